"""The commands and the TUI. They ask and draw; the stages and `surrogate_pipeline` decide."""
