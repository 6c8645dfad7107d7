"""Other tools' files: readers say what a file holds, `plan` decides what it means, `stage` writes it."""
