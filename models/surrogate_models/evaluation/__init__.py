"""Scoring a run's rollouts beside the baselines."""
