"""The guided application behind `surrogate tui`. Its own process never loads torch or JAX."""
