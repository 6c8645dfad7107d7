"""Starts as files in the current folder."""

import numpy as np


def saved(values, name="start.npy"):
    np.save(name, values)
    return name
