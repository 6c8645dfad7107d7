"""Judging a rollout without the truth. docs/guard.md explains each rule.

`checks` lists what is computed at every step, one entry a check, from the quantities in `terms`. `limits` has
the rules that set their limits at export. `start` and `residual` judge the given frames, `verdicts` has the
outcomes, and `expectation` gives the error to expect.
"""
