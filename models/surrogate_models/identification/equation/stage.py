"""From training frames to a validated equation core."""

import math
from dataclasses import dataclass, replace

import torch
from surrogate_common.events import Progress, Reporter
from surrogate_common.text import counted
from surrogate_fields.grid import describe_shape

from ...budget import Phase
from ...cores.equation_core import EquationCore
from ...found_equation import FoundEquation
from ...stepper.stepper import Stepper
from ..linear_core import FittedCore
from .candidate import Candidate, Setting
from .search import Found, Search
from .units import in_physical_units

COMPARED_SIMULATIONS = 4
HIDDEN_HANDICAP = 1.2  # on the validation RMSE, for each hidden field


@dataclass(frozen=True)
class FittedEquation(FittedCore):
    """An equation core with its validation errors, and its equation in the data's names and units."""

    found: FoundEquation

    @property
    def discretisation(self) -> str:
        """How it is stepped, in words."""
        core = self.stepper.core
        assert isinstance(core, EquationCore)
        points, least = (
            describe_shape(core.basis.fine_shape),
            counted(math.ceil(core.config.substeps), "substep"),
        )
        return f"with products on {points} points and at least {least} a frame"


@torch.no_grad()
def fit_equation(setting: Setting, phase: Phase, to_beat: float, report: Reporter) -> FittedEquation | None:
    """The equation that validates best, if the search finds any.

    Args:
        setting: the data, and the stepper to put it in.
        phase: limits the search.
        to_beat: another core's validation RMSE, as a share of persistence's.
        report: is told the progress.
    """

    def tell(found: Found) -> None:
        detail = f"{found.unexplained:.2%} of a step unexplained"
        report(Progress("Training", 0, 1, f"looking for an equation: {detail}"))

    report(Progress("Training", 0, 1, "looking for an equation"))
    config, scaling, data = setting.config, setting.scaling, setting.data
    found = Search(setting, phase.spend, tell).run(to_beat)

    def stepper_of(candidate: Candidate) -> Stepper:
        stepper = Stepper(replace(config, core=candidate.config))
        stepper.core = setting.core(candidate)
        stepper.scaling.load_state_dict(scaling.state_dict())
        return stepper.to(data.device)

    def error(candidate: Candidate) -> float:
        rmse = data.protocol_rmse(stepper_of(candidate), COMPARED_SIMULATIONS)
        return float(rmse * HIDDEN_HANDICAP**candidate.config.hidden)

    if not found:
        return None
    candidate, unexplained = (
        found[0] if len(found) == 1 else min(found[::-1], key=lambda one: error(one.candidate))
    )
    stepper = stepper_of(candidate)
    return FittedEquation(stepper, data.validate(stepper), in_physical_units(setting, candidate, unexplained))
