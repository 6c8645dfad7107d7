"""The quantities that checks are computed from, in NumPy or in torch, which export traces into the file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from surrogate_common.arrays import Array
from surrogate_fields.problem import Bound, Problem
from surrogate_fields.spectral import along_axes, real_basis

SMALL_SCALES = 0.5  # wavenumbers above this share of the grid's highest
_FLAT = 1e-3  # of the training standard deviation: ratios are never taken to less than this
_ROUNDING = 1e-6  # nor to less than this share of the field's offset


@dataclass(frozen=True)
class ModelledField:
    """What the guard needs to know of how a model treats one field.

    Attributes:
        index: the field's place in the problem.
        history: the frames that a step reads.
        law: whether the field's mean is held "constant" or "linear" in time.
        centre, std: its mean and standard deviation in training.
        clipped: the model imposes `bound`.
        extrapolates: the model can mean something far outside the training range.
    """

    problem: Problem
    index: int
    history: int
    law: str | None
    centre: float
    std: float
    bound: Bound | None
    clipped: bool
    extrapolates: bool


def term_tables(fields: Sequence[ModelledField]) -> dict[str, Array]:
    """The constant arrays that `Terms` needs. Each spans one axis of the grid at most."""
    grid = fields[0].problem.domain
    centre, std = np.array([(field.centre, field.std) for field in fields]).T
    tables = {
        "centre": grid.uniform(centre),
        "per_std": 1 / std[:, None],
        "least_variance": (_FLAT + _ROUNDING * np.abs(centre) / std)[:, None] ** 2,
        "growing": np.array([[field.law == "linear"] for field in fields]),
    }
    for axis, name in enumerate(grid.names):
        tables[f"basis_{name}"], k = real_basis(grid.shape[axis], grid.boundaries[axis])
        tables[f"k_squared_{name}"] = (k / np.pi).reshape(-1, *[1] * (grid.ndim - 1 - axis)) ** 2
    return tables


def _mode_weights(xp: Any, tables: Mapping[str, Any], problem: Problem) -> list[Any]:
    """For each spectral sum of `Terms`, its weights (*grid). onnxruntime computes them once, as it loads."""
    squares = [tables[f"k_squared_{name}"] for name in problem.domain.names]
    squared = sum(squares[1:], squares[0])  # as a share of an axis's highest
    varying = xp.sign(squared)
    weights = [varying, squared, varying * (squared > SMALL_SCALES**2)]
    if problem.quantity.kind == "kinetic-energy":  # of a vorticity, in two dimensions
        stretched = squares[0] + squares[1] * (problem.spacing[0] / problem.spacing[1]) ** 2
        weights.append(varying / (2 * np.pi**2 * stretched + (1 - varying)))
    return weights


class Terms:
    """One window's quantities, each field in units of its training standard deviation.

    They are laid out for few, small operators. Export drops any that no check uses.

    Args:
        xp: the array namespace, `numpy` or `torch`.
        tables: those of `term_tables`, as that namespace's arrays.
        step: the window and the one after it, each (batch, time, field, *grid), and how far the constraints
            moved the new frame, (batch, field).

    Attributes:
        cells, change: the newest frame about its training mean, and its change, (batch, field, cell).
        mean, variance: of that frame. These and the rest are (batch, field, 1).
        gradient_power, small_scale_power: weighted sums over its power spectrum.
        kinetic_energy: another, which is empty unless the problem tracks it.
        drift: how far its mean departs from the conservation law.
        correction: how far the constraints moved the new frame.
    """

    def __init__(self, xp: Any, tables: Mapping[str, Any], fields: Sequence[ModelledField], *step: Any):
        history, next_history, correction = step
        self.xp, per_std, problem, length = xp, tables["per_std"], fields[0].problem, fields[0].history
        flat = (-1, len(fields), problem.domain.cells)
        # Scaling comes before any square, which would overflow at SI magnitudes.
        frame = (history[:, -1] - tables["centre"]) * per_std.reshape(tables["centre"].shape)
        self.cells = frame.reshape(flat)
        self.mean = self.cells.mean(-1, keepdims=True)
        modes = along_axes(frame, [tables[f"basis_{name}"] for name in problem.domain.names])
        weights = _mode_weights(xp, tables, problem)
        sums = xp.stack(weights).reshape(len(weights), -1) @ (modes * modes).reshape(*flat, 1)
        sums = sums.reshape(*flat[:2], len(weights))
        self.variance, self.gradient_power, self.small_scale_power, self.kinetic_energy = (
            sums[..., row : row + 1] for row in range(4)
        )

        newer, older = (history[:, -1], history[:, -2]) if length > 1 else (next_history[:, 0], history[:, 0])
        self.change = (newer - older).reshape(flat) * per_std
        self.drift = self.change.mean(-1, keepdims=True)
        if length > 2 and any(field.law == "linear" for field in fields):
            earlier = (older - history[:, -3]).reshape(flat).mean(-1, keepdims=True)
            self.drift = self.drift - earlier * (tables["growing"] * per_std)
        self.correction = correction[..., None] * per_std
