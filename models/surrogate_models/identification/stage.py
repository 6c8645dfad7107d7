"""What is learnt from the data before any network is trained, and said to the user as it is found."""

import math
from dataclasses import replace

from surrogate_common.events import Note, Reporter
from surrogate_fields.problem import GIVEN_FRAMES
from surrogate_fields.scores import half_range

from ..config import ModelConfig
from ..scaling import Scaling
from ..settings import TrainSettings
from ..training_data import TrainingData
from .linear_core import FittedCore, fit_core
from .statistics import find_laws, fit_scaling, measure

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
        findings: what the user was told.
    """

    def __init__(self, data: TrainingData, settings: TrainSettings, report: Reporter) -> None:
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
