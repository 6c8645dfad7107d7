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

COMPARED_SIMULATIONS = 5
# Shares of the search's budget, so that a problem with no good equation keeps its time for the network.
UNTIL_PROMISING, UNTIL_NEARLY_COMPLETE = 0.35, 0.6
NEARLY_COMPLETE = 0.04  # of a step's change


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

    phase.share = UNTIL_PROMISING

    def tell(found: Found) -> None:
        phase.share = 1 if found.unexplained < NEARLY_COMPLETE else max(phase.share, UNTIL_NEARLY_COMPLETE)
        detail = f"{found.unexplained:.2%} of a step unexplained"
        report(Progress("Training", 0, 1, f"looking for an equation: {detail}"))

    report(Progress("Training", 0, 1, "looking for an equation"))
    config, scaling, data = setting.config, setting.scaling, setting.data

    def stepper_of(candidate: Candidate) -> Stepper:
        stepper = Stepper(replace(config, core=candidate.config))
        stepper.core = setting.core(candidate)
        stepper.scaling.load_state_dict(scaling.state_dict())
        return stepper.to(data.device)

    def validate(candidate: Candidate) -> float:
        return data.protocol_rmse(stepper_of(candidate), COMPARED_SIMULATIONS)

    if not (found := Search(setting, phase.spend, tell, validate).run(to_beat)):
        return None
    candidate, unexplained = found
    stepper = stepper_of(candidate)
    return FittedEquation(stepper, data.validate(stepper), in_physical_units(setting, candidate, unexplained))
