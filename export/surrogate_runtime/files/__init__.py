"""The files that a rollout reads and writes."""
