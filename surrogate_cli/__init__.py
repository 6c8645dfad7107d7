"""The commands, the TUI, reports, and the workflows that join the stages."""
