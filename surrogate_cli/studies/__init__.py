"""The terminal's side of a study."""
