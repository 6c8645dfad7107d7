"""Judging a rollout without the truth: the checks, their limits and the verdicts."""
