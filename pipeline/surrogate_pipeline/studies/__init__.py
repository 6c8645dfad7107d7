"""Many training runs compared in one report."""
