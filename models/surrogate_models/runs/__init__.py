"""Run folders: their records, their weights, and opening them."""
