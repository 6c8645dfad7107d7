"""What a study's unfinished runs will cost, from a few timed updates of each network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from surrogate_common.errors import BadInput, SurrogateError, Unavailable
from surrogate_common.events import Event, Note
from surrogate_common.parallel import JobSettings, map_jobs
from surrogate_fields.problem import GIVEN_FRAMES, PREDICTED_FRAMES
from surrogate_models.settings import DEFAULT_MINUTES, TrainSettings

from ..reports.tables import duration
from .design import short_name
from .protocols import PROTOCOLS
from .sources import StudyData
from .timing import time_training
from .trials import Trial, cause_of

PREPARATION_SECONDS = 5  # to read the data, identify the system and score the baselines
_SETS_THE_SPEED = ("model", "recipe", "size", "minutes", "steps", "batch", "without")


@dataclass(frozen=True)
class Cost:
    """A study's estimate. `device` is None where nothing was timed."""

    runs: int
    unfinished: int
    seconds: float  # of training and scoring, one run after another
    solver_seconds: float
    device: str | None = None
    gpu: bool = False
    why_cpu: str = ""
    untimed: tuple[str, ...] = ()  # why some runs are left out of `seconds`

    def __str__(self) -> str:
        text = f"{self.unfinished} of {self.runs} runs are left"
        if self.device:
            where = self.device if self.gpu else f"one core of this {self.device}"
            text += f": roughly {duration(self.seconds)} in all, on {where}"
        solving = f" Generating the data takes about {duration(self.solver_seconds)} of one core."
        text = f"{text}.{solving if self.solver_seconds else ''} {self.why_cpu}".rstrip()
        return "\n".join([text, *(f"Left out of the estimate: {why}" for why in self.untimed)])


def estimate_cost(
    runs: int, unfinished: Sequence[Trial], sources: Sequence[StudyData], jobs: JobSettings
) -> Cost:
    """Time each kind of run that is `unfinished`, out of `runs` in all, in a worker process."""
    cost = Cost(runs, len(unfinished), 0.0, sum(source.solver_seconds for source in sources))
    if not unfinished:
        return cost
    add = partial(_add_trials, cost, bool(jobs.cluster))
    try:
        (cost,) = map_jobs(add, [unfinished], JobSettings(), Path())
        return cost
    except BadInput:
        raise
    except SurrogateError as error:  # a network killed the worker, and the other runs must still go on
        return replace(cost, untimed=(error.cause,))


def _add_trials(cost: Cost, on_cluster: bool, trials: Sequence[Trial]) -> Cost:
    from surrogate_models.devices import choose_device, describe

    seconds, devices, untimed, events = 0.0, [], dict[object, str](), list[Event]()
    for trial in trials:
        settings = trial.variant.settings
        # A login node need not have the GPU that the runs will.
        asked = "auto" if on_cluster and settings.device == "cuda" else settings.device
        devices.append(choose_device(asked, events.append))
        network = short_name(settings.model), trial.source.problem.grid
        try:
            seconds += 0 if network in untimed else _seconds(trial, devices[-1].type)
        except Unavailable:
            raise
        except Exception as error:  # a user's network may raise anything
            untimed[network] = f"{network[0]} on {trial.source.label}. {cause_of(error)}"
    device = max(devices, key=lambda device: device.type == "cuda")
    # A study's runs report nothing, so its estimate says why they leave a GPU idle.
    why_cpu = next((event.text for event in events if isinstance(event, Note) and not on_cluster), "")
    found = (describe(device), device.type == "cuda", why_cpu, tuple(untimed.values()))
    return Cost(cost.runs, cost.unfinished, seconds, cost.solver_seconds, *found)


def _seconds(trial: Trial, device: Any) -> float:
    settings, source, record = trial.variant.settings, trial.source, trial.record()
    # Only what sets the speed is kept, so that runs which differ in the rest are timed once.
    kept: dict[str, Any] = {name: getattr(settings, name) for name in _SETS_THE_SPEED}
    shape = len(source.problem.fields), source.problem.grid, source.problem.boundaries
    update, frame = time_training(*shape, TrainSettings(**kept, device=device))
    protocol, rollout = PROTOCOLS[settings.recipe], min(PREDICTED_FRAMES, source.frames - 1) * frame
    scored = sum(source.counts[split] for split in source.splits) * len(protocol.predictions)
    scoring = PREPARATION_SECONDS + scored * rollout
    if settings.steps:
        steps, validations = settings.steps, min(10, max(1, settings.steps // 20))
    elif settings.minutes is None and protocol.epochs:
        frames = min(source.frames, settings.first_frames or source.frames)
        simulations = settings.first_simulations or source.counts["train"]
        windows = simulations * (frames - (settings.history or GIVEN_FRAMES))
        validations = protocol.epochs
        steps = validations * -(-windows // (settings.batch or protocol.batch or 1))
    else:
        budget = 60 * (settings.minutes or DEFAULT_MINUTES)
        return scoring + max(0, budget - (record.seconds if record else 0))
    training = steps * update + validations * source.counts["valid"] * rollout
    return scoring + training * max(0, 1 - (record.steps if record else 0) / max(steps, 1))
