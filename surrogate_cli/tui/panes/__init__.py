"""One pane a step."""
