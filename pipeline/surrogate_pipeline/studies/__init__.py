"""Many training runs compared in one report, and the page that explains a network."""
