"""Self-contained HTML pages and their parts. Only `plots` loads matplotlib."""
