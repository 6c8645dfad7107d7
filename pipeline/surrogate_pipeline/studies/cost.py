"""What a study's unfinished runs will cost, from a few timed passes of each network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from surrogate_common.errors import BadInput, SurrogateError
from surrogate_common.events import Event, Note
from surrogate_common.parallel import JobSettings, map_jobs
from surrogate_fields.problem import GIVEN_FRAMES, PREDICTED_FRAMES, Problem
from surrogate_models.settings import DEFAULT_MINUTES, TrainSettings

from ..reports.tables import duration
from .sources import Source
from .trials import Trial

PREPARATION_SECONDS = 5  # to read the data, study it and score the baselines
_SETS_THE_PACE = ("model", "recipe", "size", "minutes", "steps", "batch", "without")


@dataclass(frozen=True)
class Pace:
    device: str
    gpu: bool
    batch: int
    epochs: int  # of a run of the paper's recipe that is given no budget
    update: float  # seconds
    frame: float  # seconds to predict one
    why_cpu: str = ""  # if there is a GPU that `auto` did not take


@dataclass(frozen=True)
class Cost:
    runs: int
    unfinished: int
    seconds: float  # of training and scoring, one run after another
    solver_seconds: float
    device: str | None
    gpu: bool
    why_cpu: str = ""

    def __str__(self) -> str:
        text = f"{self.unfinished} of {self.runs} runs are left"
        if self.device:
            where = self.device if self.gpu else f"one core of this {self.device}"
            text += f": roughly {duration(self.seconds)} in all, on {where}"
        solving = f" Generating the data takes about {duration(self.solver_seconds)} of one core."
        return f"{text}.{solving if self.solver_seconds else ''} {self.why_cpu}".rstrip()


def _time(job: tuple[Problem, TrainSettings]) -> tuple[tuple[Problem, TrainSettings], Pace]:
    from surrogate_models.devices import choose_device

    from .pace import measure_pace

    events: list[Event] = []
    choose_device(job[1].device, events.append)  # a study's runs report nothing, so its estimate says this
    why_cpu = " ".join(event.text for event in events if isinstance(event, Note))
    return job, replace(measure_pace(job), why_cpu=why_cpu)


def _shape(trial: Trial, on_cluster: bool) -> tuple[Problem, TrainSettings]:
    """Only what sets the pace, so that runs which differ in the rest are timed once."""
    problem, settings = trial.source.problem, trial.variant.settings
    kept = {name: getattr(settings, name) for name in _SETS_THE_PACE}
    bare = Problem("", tuple(map(str, range(len(problem.fields)))), problem.grid, problem.boundaries)
    # A login node need not have the GPU that the runs will.
    device = "auto" if on_cluster and settings.device == "cuda" else settings.device
    return bare, replace(TrainSettings(**kept), device=device)


def estimate_cost(
    runs: int, unfinished: Sequence[Trial], sources: Sequence[Source], jobs: JobSettings
) -> Cost:
    shapes = [_shape(trial, bool(jobs.cluster)) for trial in unfinished]
    paces: dict[tuple[Problem, TrainSettings], Pace] = {}
    try:
        paces.update(map_jobs(_time, list(dict.fromkeys(shapes)), JobSettings(workers=1), Path()))
    except BadInput:
        raise
    except SurrogateError:
        pass  # a network killed the worker; it will kill its own run too, and the others must still go on
    seconds = sum(
        _seconds(trial, paces[shape])
        for trial, shape in zip(unfinished, shapes, strict=True)
        if shape in paces
    )
    pace = max(paces.values(), key=lambda pace: pace.gpu, default=None)
    solving = sum(source.solver_seconds for source in sources)
    if pace is None:
        return Cost(runs, len(unfinished), seconds, solving, None, False)
    why_cpu = "" if jobs.cluster else max(other.why_cpu for other in paces.values())
    return Cost(runs, len(unfinished), seconds, solving, pace.device, pace.gpu, why_cpu)


def _seconds(trial: Trial, pace: Pace) -> float:
    settings, source, record = trial.variant.settings, trial.source, trial.record()
    horizon = min(PREDICTED_FRAMES, source.frames - 1)
    rollouts = sum(source.counts[split] for split in source.splits) * (2 if settings.recipe == "paper" else 1)
    scoring = PREPARATION_SECONDS + rollouts * horizon * pace.frame
    if settings.steps:
        steps, validations = settings.steps, min(10, max(1, settings.steps // 20))
    elif settings.minutes is None and settings.recipe == "paper":
        frames = min(source.frames, settings.first_frames or source.frames) - (
            settings.history or GIVEN_FRAMES
        )
        windows = frames * (settings.first_simulations or source.counts["train"])
        steps, validations = pace.epochs * -(-windows // pace.batch), pace.epochs
    else:
        return scoring + max(
            0, 60 * (settings.minutes or DEFAULT_MINUTES) - (record.seconds if record else 0)
        )
    training = steps * pace.update + validations * source.counts["valid"] * horizon * pace.frame
    return scoring + training * max(0, 1 - (record.steps if record else 0) / max(steps, 1))
