"""A rollout's result in brief, of the same size however many simulations it had."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from surrogate_common.errors import SurrogateError
from surrogate_common.text import counted
from surrogate_fields.errors import CheckFailed, InvalidData

from .files.outcomes import SimulationOutcome
from .guard.verdicts import STOPPED_CURE, UNSKILLED, Failure, Verdict, not_finite

LISTED = 20  # the summary has them all
_SHOWN = 5
_ALIKE = 1.5  # errors within this factor are given as one, the larger


@dataclass
class RolloutResult:
    """What `rollout` returns: how many simulations passed, why others failed, and the error to expect."""

    steps: int
    device: str
    expected_rmse: float | None  # None where it is unknown
    validation_simulations: int
    validated_steps: int
    # On validation, from starts of as many frames: at initial conditions, and in the middle of simulations.
    initial_rmse: float | None = None
    midway_rmse: float | None = None
    scored_steps: int = 0
    out: Path | None = None  # None where no frames were written
    summary: Path | None = None
    simulations: int = 0
    failed: int = 0
    unusual: int = 0  # of those that passed
    untested: int = 0  # too few frames were given to test the model on them
    promised: int = 0  # those that `expected_rmse` is for: passed, tested and usual
    not_finite: list[int] = field(default_factory=list)  # starts, the first few
    failures: dict[int, Failure] = field(default_factory=dict)  # by simulation, the first few
    notices: dict[int, list[Failure]] = field(default_factory=dict)
    seconds_per_step: float | None = None  # of one simulation, with reading and writing
    rmse: float | None = None  # against the frames that follow the start, over those that passed
    persistence_rmse: float | None = None

    def tally(self, outcomes: Iterable[SimulationOutcome]) -> None:
        """Count every simulation's outcome in."""
        seconds = steps = scored = rmse = persistence = 0.0
        for outcome in outcomes:
            self._count(outcome.simulation, outcome.verdict)
            seconds, steps = seconds + outcome.seconds, steps + outcome.good_steps
            if outcome.rmse is not None and outcome.persistence_rmse is not None:
                scored, rmse = scored + 1, rmse + outcome.rmse
                persistence += outcome.persistence_rmse
        self.seconds_per_step = seconds / steps if steps else None
        if scored:
            self.rmse, self.persistence_rmse = rmse / scored, persistence / scored
        if not self.promised:
            self.expected_rmse = None

    def _count(self, simulation: int, verdict: Verdict) -> None:
        self.simulations += 1
        if verdict.failure:
            self.failed += 1
            if len(self.failures) < LISTED:
                self.failures[simulation] = verdict.failure
            if verdict.failure == not_finite(0) and len(self.not_finite) < LISTED:
                self.not_finite.append(simulation)
            return
        unusual, untested = verdict.unusual, verdict.residual is None
        self.unusual, self.untested = self.unusual + unusual, self.untested + untested
        self.promised += not unusual and not untested
        if verdict.notices and len(self.notices) < LISTED:
            self.notices[simulation] = verdict.notices

    def lines(self) -> list[str]:
        """The result in words."""
        passed = self.simulations - self.failed
        speed = f", at {self.seconds_per_step * 1e3:.3g} ms a step" if self.seconds_per_step else ""
        lines = [
            f"{passed:,} of {counted(self.simulations, 'simulation')} passed every check for "
            f"{counted(self.steps, 'step')} on the {'GPU' if self.device == 'cuda' else 'CPU'}{speed}.",
            f"Error to expect: {self._expectation()}.",
        ]
        if self.rmse is not None:
            which = " for those that passed" if self.failed else ""
            lines.append(
                f"Measured over the {self.scored_steps:,} frames that follow: RMSE {self.rmse:.3g}{which} "
                f"(persistence {self.persistence_rmse:.3g})."
            )
        return lines + [f"Wrote {path}" for path in (self.out, self.summary) if path]

    def warnings(self) -> list[str]:
        """The first few notices, in words."""
        lines, named = [], {n: [x for x in found if x != UNSKILLED] for n, found in self.notices.items()}
        if any(UNSKILLED in found for found in self.notices.values()):
            lines.append(f"Notice: {UNSKILLED}. Train it for longer.")
        for simulation, found in [item for item in named.items() if item[1]][:_SHOWN]:
            more = f" (and {len(found) - 1} more)" if len(found) > 1 else ""
            lines.append(
                f"Notice: simulation {simulation} starts unlike the training data: {found[0]}{more}."
            )
        if self.unusual > _SHOWN:
            lines.append(f"{self.unusual:,} starts are unusual in all; --summary lists them.")
        return lines

    def error(self) -> SurrogateError | None:
        """What a command should end with."""
        if self.not_finite:
            return InvalidData(
                f"The start of simulation {', '.join(map(str, self.not_finite))} holds NaN or infinity.",
                "Correct or remove those starts. Any others were rolled out.",
            )
        if not self.failed:
            return None
        causes = [Verdict(failure).describe(n) for n, failure in list(self.failures.items())[:_SHOWN]]
        if self.failed > _SHOWN:
            causes.append(f"{self.failed:,} failed in all; --summary lists them.")
        return CheckFailed("\n".join(causes), STOPPED_CURE)

    def _expectation(self) -> str:
        if self.steps > self.validated_steps:
            return f"unknown, past the validated horizon of {self.validated_steps:,} steps"
        basis = counted(self.validation_simulations, "validation simulation")
        if self.expected_rmse is not None:
            rest = self.simulations - self.failed - self.promised if self.promised else self.unusual
            others = f"; unknown for the {counted(rest, 'unusual or untested start')}" if rest else ""
            return f"RMSE {self._figures()} over {counted(self.steps, 'step')}, from {basis}{others}"
        if self.failed == self.simulations:
            return "unknown, since no simulation passed"
        if self.unusual:
            return "unknown, after an unusual start"
        if self.initial_rmse is None:
            return "unknown, since validation from such a start diverged, or was not recorded in this file"
        if not self.untested:
            return "unknown, since validation from the middle of simulations diverged"
        return (
            "unknown, since testing the model on a start takes one frame more than it reads. If the physics, "
            f"units and time step are the model's, validation gave {self._figures()}"
        )

    def _figures(self) -> str:
        initial, midway = self.initial_rmse or self.expected_rmse or 0.0, self.midway_rmse
        if midway is None or max(initial, midway) <= _ALIKE * min(initial, midway):
            return f"{max(initial, midway or 0):.3g}"
        return f"{initial:.3g} from initial conditions and {midway:.3g} from later frames"
