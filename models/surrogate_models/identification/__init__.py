"""What the default recipe finds out from the training data before it trains."""
