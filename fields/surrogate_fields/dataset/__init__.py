"""Our own files: a folder of simulations in The Well's layout, with a manifest."""
