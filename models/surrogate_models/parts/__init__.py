"""The replaceable parts of a stepper."""
