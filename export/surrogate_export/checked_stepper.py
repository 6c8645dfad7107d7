"""Statistics that tell a sound rollout from a broken one without the truth. Export sets their limits."""

from typing import NamedTuple

import numpy as np
import torch
from surrogate_fields.inputs import Inputs
from surrogate_models.stepper.stepper import Step, Stepper
from surrogate_models.transforms import real_waves
from torch import Tensor, nn

SMALL_SCALES = 0.5  # wavenumbers above this share of the grid's highest
_FLAT = 1e-3  # of the training spread: ratios are never taken to less than this
_ROUNDING = 1e-6  # nor to less than this share of the field's offset
# What `forward` computes for each field. The last five are relative to the frame's own spread.
_STATISTICS = (
    *("minimum", "maximum", "mean", "kinetic-energy", "spread"),
    *("roughness", "small-scale share", "increment", "correction", "conservation error"),
)


class Column(NamedTuple):
    name: str
    field: str
    statistic: str
    of_next_frame: bool = False


def _columns(stepper: Stepper) -> list[Column]:
    problem, tracked = stepper.problem, stepper.problem.quantity
    bounded = {bound.field for bound in problem.bounds}
    columns = []
    for field, law in zip(problem.fields, stepper.laws, strict=True):
        wanted = ["minimum", "maximum", "mean"]
        wanted += ["conservation error"] * (law is not None and stepper.history > 1 + (law == "linear"))
        wanted += ["correction"] * (law is not None or field in bounded)
        for statistic in (*wanted, "spread", "increment", "small-scale share", "roughness"):
            ahead = statistic == "correction" or (statistic == "increment" and stepper.history == 1)
            columns.append(Column(f"{statistic} of {field}", field, statistic, ahead))
    return [Column(f"tracked quantity ({tracked.label})", tracked.field, tracked.kind), *columns]


class Checks(nn.Module):
    """A window and the step taken from it, to (batch, column). It is laid out for few, small operators."""

    centre: Tensor
    per_spread: Tensor
    flat: Tensor
    growing: Tensor
    along_x: Tensor
    along_y: Tensor
    energies: Tensor
    chosen: Tensor
    units: Tensor
    offsets: Tensor

    def __init__(self, stepper: Stepper) -> None:
        super().__init__()
        problem, self.laws, self.columns = stepper.problem, stepper.laws, _columns(stepper)
        centre, spread = (x.double().flatten().numpy() for x in (stepper.scaling.centre, stepper.scaling.std))
        (along_x, kx), (along_y, ky) = map(real_waves, problem.grid, problem.boundaries)
        squared = (kx[:, None] ** 2 + ky**2) / np.pi**2
        stretched = kx[:, None] ** 2 + (ky * problem.spacing[0] / problem.spacing[1]) ** 2
        kinetic = np.divide(0.5, stretched, out=np.zeros_like(stretched), where=stretched > 0)
        energies = np.stack([kinetic, squared > 0, squared, squared > SMALL_SCALES**2], -1)

        area, chosen, affine = np.prod(problem.spacing) * np.prod(problem.grid), [], []
        for column in self.columns:
            field = problem.fields.index(column.field)
            level = np.array([spread[field], centre[field]])
            forms = dict.fromkeys(("minimum", "maximum", "mean"), level) | {
                "integral": level * area,
                "kinetic-energy": np.array([(spread[field] * problem.spacing[0]) ** 2 * area, 0]),
                "spread": np.array([spread[field], 0]),
            }
            affine.append(forms.get(column.statistic, (1, 0)))
            source = "mean" if column.statistic == "integral" else column.statistic
            chosen.append(field * len(_STATISTICS) + _STATISTICS.index(source))
        self.register_buffer("chosen", torch.tensor(chosen))
        for name, values in {
            "centre": centre[:, None, None],
            "per_spread": 1 / spread[:, None],
            "flat": (_FLAT + _ROUNDING * np.abs(centre) / spread)[:, None] ** 2,
            "growing": np.array([[law == "linear"] for law in self.laws]),
            "along_x": along_x,
            "along_y": along_y.T,
            "energies": energies.reshape(-1, 4).T,
            "units": np.array(affine)[:, 0],
            "offsets": np.array(affine)[:, 1],
        }.items():
            self.register_buffer(name, torch.tensor(np.ascontiguousarray(values), dtype=torch.float32))

    def forward(self, history: Tensor, step: Step) -> Tensor:
        # Scaling comes before any square, which would overflow at SI magnitudes.
        frame = (history[:, -1] - self.centre) * self.per_spread[..., None]
        modes = (self.along_x @ frame @ self.along_y).flatten(2)[..., None]
        kinetic, variance, fine = (self.energies @ (modes * modes)).flatten(2).split([1, 1, 2], -1)

        newer, older = (
            (history[:, -1], history[:, -2]) if history.shape[1] > 1 else (step[0][:, 0], history[:, 0])
        )
        change = (newer - older).flatten(2) * self.per_spread
        drift = change.mean(-1, keepdim=True)
        if "linear" in self.laws and history.shape[1] > 2:
            earlier = (older - history[:, -3]).flatten(2).mean(-1, keepdim=True)
            drift = drift - earlier * (self.growing * self.per_spread)
        signed = torch.cat([step.correction[..., None] * self.per_spread, drift], -1)
        squares = torch.cat([fine, (change * change).mean(-1, keepdim=True), signed * signed], -1)
        sizes = torch.cat([variance, squares / (variance + self.flat)], -1).sqrt()

        cells = frame.flatten(2)
        levels = [cells.amin(-1, keepdim=True), cells.amax(-1, keepdim=True), cells.mean(-1, keepdim=True)]
        statistics = torch.cat([*levels, kinetic, sizes], -1).flatten(1)
        return statistics.index_select(1, self.chosen) * self.units + self.offsets


class CheckedStepper(nn.Module):
    """The stepper with its checks, as an exported file has them."""

    def __init__(self, stepper: Stepper) -> None:
        super().__init__()
        self.stepper, self.checks = stepper, Checks(stepper)
        self.output_names = ["next_history", *["next_memory"] * (stepper.memory_shape is not None), "checks"]

    def forward(
        self,
        history: Tensor,
        memory: Tensor | None = None,
        constants: Tensor | None = None,
        parameters: Tensor | None = None,
    ) -> tuple[Tensor, ...]:
        step = self.stepper(history, memory, Inputs(constants, parameters))
        memories = () if step.next_memory is None else (step.next_memory,)
        return step.next_history, *memories, self.checks(history, step)
