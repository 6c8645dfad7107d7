"""What is learnt from the data before any network is trained, and said to the user as it is found."""

import math
from dataclasses import replace

from surrogate_common.events import Note, Reporter
from surrogate_fields.grid import LARGE_GRID
from surrogate_fields.problem import GIVEN_FRAMES
from surrogate_fields.scores import half_range

from ..budget import Budget, Phase
from ..config import ModelConfig
from ..found_equation import EXACT
from ..scaling import Scaling
from ..settings import TrainSettings
from ..training_data import TrainingData
from .equation.candidate import Setting
from .equation.search import SOLVED
from .equation.stage import FittedEquation, fit_equation
from .linear_core import FittedCore, fit_core
from .statistics import find_laws, fit_scaling, measure

USEFUL = 0.5  # of persistence's error, which merely fading to the mean can reach
SMALL = 0.1  # of persistence's error, as a solved problem's must also be
SEARCH_SHARE, LONGEST_SEARCH = 0.6, 400  # of the budget, and in seconds
_LAWS = {"constant": "constant", "linear": "linear in time"}


def _summary(core: FittedCore) -> str:
    frames = "one frame" if core.stepper.history == 1 else f"{core.stepper.history} frames"
    return f"validation RMSE {core.validation.rmse:.2g} from {frames}"


class Identification:
    """Making one runs system identification.

    Attributes:
        clips: the sample of training frames that was studied.
        statistics, scaling, config: of the data, and of a stepper with its laws and no parts.
        persistence: the validation errors of predicting no change.
        core: the best core that was fitted, if any.
        linear_core: the linear core without scheduling, which the scores show as a baseline.
        equation: the best equation core that was found, if any.
        findings: what the user was told.
    """

    def __init__(self, data: TrainingData, settings: TrainSettings, budget: Budget, report: Reporter) -> None:
        self.data, self._report = data, report
        self.findings: list[str] = []
        problem = data.problem
        self.clips = data.sample(settings.history or data.longest_history)
        self.statistics = measure(self.clips, problem.domain)
        relative_noise = self.statistics.noise / self.statistics.std
        self.record(f"Noise: at most {relative_noise.max():.1e} of a field's standard deviation.")

        # One given frame is left over, so that the engine can test the model on it.
        longest = settings.history or min(data.longest_history, GIVEN_FRAMES - 1)
        laws = (
            (None,) * len(problem.fields) if "laws" in settings.without else find_laws(data, self.statistics)
        )
        if longest == 1:  # a slope takes two frames
            laws = tuple(None if law == "linear" else law for law in laws)
        held = [
            f"the mean of {name} is {_LAWS[law]}"
            for name, law in zip(problem.fields, laws, strict=True)
            if law
        ]
        self.record(f"Conservation: {'; '.join(held) or 'no law found'}.")

        self.config = ModelConfig(problem, settings.history or (2 if "linear" in laws else 1), laws)
        self.scaling = Scaling(replace(self.config, history=longest))
        fit_scaling(self.scaling, data, self.clips, self.statistics)
        self.persistence = data.validate(None)
        histories = range(self.config.history, longest + 1)
        self.core, self.linear_core = fit_core(
            self.config, self.scaling, data, self.clips, histories, "scheduling" not in settings.without
        )
        if self.core and self.linear_core:
            self.record(
                f"Linear core: {_summary(self.linear_core)} (persistence: {self.persistence.rmse:.2g})."
            )
            if self.core is not self.linear_core:
                self.record(f"With weights that follow the mean's growth rate: {_summary(self.core)}.")
        self.equation: FittedEquation | None = None
        wanted = settings.recipe == "default" and not {"core", "equation"} & set(settings.without)
        solved = self.core and self.solves(self.core) and not self.core.stepper.config.ignored_inputs
        if wanted and not solved and problem.domain.cells > LARGE_GRID:
            self.record("Equation core: none is looked for on a grid this large.")
        elif wanted and not solved:
            seconds = min(SEARCH_SHARE * settings.seconds, LONGEST_SEARCH)
            self._find_equation(budget.phase(seconds, seconds))

    def _find_equation(self, phase: Phase) -> None:
        rival = self.core.validation if self.core else self.persistence
        to_beat = rival.rmse / max(self.persistence.rmse, SOLVED)
        noise = math.prod(self.statistics.white_noise / self.statistics.std) ** (1 / len(self.statistics.std))
        found = fit_equation(
            Setting(self.config, self.scaling, self.data, self.clips, noise), phase, to_beat, self._report
        )
        hurried = " in the time that it had" * (phase.stopped_at is not None)
        if found is None or not self.is_useful(found):
            self.record(f"Equation core: the search found no equation that fits{hurried}.")
            return
        self.equation = found
        self.record(f"Equation core: validation RMSE {found.validation.rmse:.2g}, {found.discretisation}.")
        self._report(Note(str(found.found)))
        if found.validation.selection_metric < rival.selection_metric:
            self.core = found

    def is_useful(self, core: FittedCore) -> bool:
        """Whether it is good enough to show, and to build on."""
        return core.validation.rmse < USEFUL * self.persistence.rmse

    def is_close(self, core: FittedCore) -> bool:
        """Whether it leaves only a small part of persistence's error."""
        return core.validation.rmse < SMALL * self.persistence.rmse

    def solves(self, core: FittedCore) -> bool:
        """Whether it leaves only noise, or an error that is too small to matter."""
        beyond_noise = math.sqrt(max(core.validation.rmse**2 - self.noise_floor**2, 0))
        # What an exact equation leaves is rounding that chaos has amplified, which no network mends.
        if isinstance(core, FittedEquation) and core.found.unexplained < EXACT:
            return self.is_close(core)
        return beyond_noise <= min(max(SOLVED, self.noise_floor / 2), SMALL * self.persistence.rmse)

    @property
    def noise_floor(self) -> float:
        """The RMSE that noise in the validation data gives a perfect model."""
        ratios = [
            self.statistics.noise / half_range(t) for cases in self.data.validation_cases for t in cases.truth
        ]
        return sum(math.sqrt((ratio**2).mean()) for ratio in ratios) / len(ratios)

    def record(self, finding: str) -> None:
        """Tell the user, and keep it for the run record."""
        self.findings.append(finding)
        self._report(Note(finding))
