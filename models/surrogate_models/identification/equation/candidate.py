"""An equation while it is being fitted, and the frames that it is fitted to."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from msgspec import structs
from surrogate_fields.inputs import Inputs, stack_inputs
from torch import Tensor

from ...config import EquationCoreConfig, ModelConfig
from ...cores.equation import coefficient_shapes
from ...cores.equation_core import EquationCore
from ...scaling import Scaling
from ...terms import Term
from ...training_data import Clip, TrainingData


class Stretches(NamedTuple):
    """Runs of frames of one length, in the equation's units."""

    frames: Tensor  # (stretch, time, field, *grid)
    inputs: Inputs[Tensor]


@dataclass(frozen=True, eq=False)
class Candidate:
    """An equation's config with all that is fitted."""

    config: EquationCoreConfig
    coefficients: Mapping[str, Tensor]
    forcings: Tensor

    @property
    def weights(self) -> dict[Term, float]:
        return dict(zip(self.config.terms, self.coefficients["weights"].tolist(), strict=True))

    def changed(self, fields: int, weights: Mapping[Term, float] | None = None, **config: Any) -> "Candidate":
        """With other terms or settings. Coefficients that this brings in are 0."""
        weights = dict(sorted((self.weights if weights is None else weights).items()))
        made = structs.replace(self.config, terms=tuple(weights), **config)
        known = {**self.coefficients, "weights": torch.tensor(list(weights.values()))}
        coefficients = {
            name: known[name] if name in known and known[name].shape == shape else torch.zeros(shape)
            for name, shape in coefficient_shapes(made, fields).items()
        }
        return Candidate(made, coefficients, self.forcings)

    def having(self, **coefficients: Tensor) -> "Candidate":
        """With other values for some coefficients."""
        return replace(self, coefficients={**self.coefficients, **coefficients})


class Setting:
    """What stays the same throughout a search: the data, and the units that equations are written in.

    Attributes:
        noise: the frames' white noise, in standard deviations.
        field_origins, constant_origins: what each is measured from, in physical units.
        parameter_sizes: what each parameter is divided by.
        conserved: (field, 1, ..., 1), true where a law sets the mean.
        empty: the candidate with no terms.
        powers: those of the parameters that a term may have as a factor.
    """

    def __init__(
        self, config: ModelConfig, scaling: Scaling, data: TrainingData, clips: list[Clip], noise: float
    ) -> None:
        self.config, self.scaling, self.data = config, scaling, data
        problem, self.noise = config.problem, noise
        self.grid, self.fields, self.constants = problem.domain, len(problem.fields), len(problem.constants)
        count, largest = len(problem.parameters), data.parameters.abs().amax(0).clamp_min(1e-30)
        self.parameter_sizes: list[float] = largest.tolist()
        constants = [clip.inputs.constants[None] for clip in clips if clip.inputs.constants is not None]
        self.field_origins = _origins([clip.frames for clip in clips])
        self.constant_origins = _origins(constants) if constants else []
        field_origins, constant_origins = (
            self.grid.uniform(torch.tensor(origins))
            for origins in (self.field_origins, self.constant_origins)
        )
        self._units = {
            "field_offsets": (scaling.centre - field_origins) / scaling.std,
            "constant_offsets": (scaling.constant_centre - constant_origins) / scaling.constant_std,
            "parameter_units": torch.stack([scaling.condition_std, scaling.condition_centre])[:, :count]
            / largest,
        }
        self.conserved = self.grid.uniform(torch.tensor([law is not None for law in config.laws]))
        self.powers = [
            (index, power)
            for index, values in enumerate(data.parameters.T)
            for power in (1, -1)
            if values.max() > values.min() and (power > 0 or values.min() > 0)
        ]
        self.empty = Candidate(
            EquationCoreConfig(()), {"weights": torch.zeros(0)}, torch.zeros(0, *self.grid.shape)
        )

    def core(self, candidate: Candidate) -> EquationCore:
        """The candidate as a core."""
        core = EquationCore(replace(self.config, core=candidate.config))
        core.load_state_dict({**self._units, **candidate.coefficients, "forcings": candidate.forcings})
        return core

    def stretches(self, places: Sequence[tuple[int, int]], length: int) -> Stretches:
        """The frames from each (training simulation, first frame)."""
        frames = torch.stack(
            [self.data.frames(index, first, first + length).cpu() for index, first in places]
        )
        inputs = stack_inputs([self.data.inputs(index) for index, _ in places], torch.stack)
        return Stretches(*self.core(self.empty).variables(self.scaling(frames, inputs)))

    def spread(self, count: int, length: int, first: int = 0) -> Stretches:
        """Stretches from all over the training data. More are early, when there is most change."""
        lengths = self.data.lengths
        length = min(length, min(lengths) - first)
        simulations = np.linspace(0, len(lengths), count, endpoint=False).astype(int).tolist()
        moments = (np.arange(count) * 0.618 % 1) ** 2
        places = [
            (i, first + round(at * (lengths[i] - length - first)))
            for i, at in zip(simulations, moments, strict=True)
        ]
        return self.stretches(list(dict.fromkeys(places)), length)

    def openings(self, count: int, length: int, first: int = 0) -> Stretches:
        """The first frames of some simulations."""
        lengths = self.data.lengths
        simulations = np.unique(np.linspace(0, len(lengths) - 1, count).round().astype(int)).tolist()
        return self.stretches([(index, first) for index in simulations], min(length, min(lengths) - first))


def _origins(blocks: list[Tensor]) -> list[float]:
    """For each variable of (sample, variable, *grid): 0, about which equations are short.

    Far from 0, as with kelvins, powers are too alike to tell apart. Then it is a round number in the range.
    """
    ends = torch.cat([extreme for block in blocks for extreme in block.flatten(2).aminmax(dim=2)])
    origins = []
    for low, high in zip(ends.amin(0).tolist(), ends.amax(0).tolist(), strict=True):
        far = 0 < high - low < max(low, -high)
        origins.append(round((low + high) / 2, -math.floor(math.log10(high - low))) if far else 0.0)
    return origins
