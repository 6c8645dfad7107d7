"""Timing a few real updates on random data. Runs in a worker, with the threads that a run will have."""

import timeit
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import surrogate_models
from surrogate_common.events import Event, Measurement
from surrogate_fields.dataset.folder import Dataset, Manifest
from surrogate_fields.dataset.simulation_writer import Trajectory, write_simulation
from surrogate_fields.dataset.writer import writing_dataset
from surrogate_fields.grid import Boundary
from surrogate_fields.problem import GIVEN_FRAMES, Problem
from surrogate_models.settings import DEFAULT_MODEL, Round, TrainSettings

from .protocols import PROTOCOLS

SAMPLES = 4  # the most that are timed at once on a CPU
UPDATES = 3
# The first round warms up. The last has no update, so it times what else a round does.
_ROUNDS = (Round(1, True), Round(UPDATES, True), Round(0, True))


@cache
def time_training(
    fields: int, grid: tuple[int, ...], boundaries: tuple[Boundary, ...], settings: TrainSettings
) -> tuple[float, float]:
    """The seconds that one update takes, and one predicted frame. `settings.device` is not "auto"."""
    import torch

    def note_round(event: Event) -> None:
        if isinstance(event, Measurement) and event.name == "validation":
            ends.append(perf_counter())

    ends, device = list[float](), settings.device
    problem = Problem("random", tuple(f"u{index}" for index in range(fields)), grid, boundaries)
    batch = samples = settings.batch or PROTOCOLS[settings.recipe].batch
    if batch and device == "cpu":
        samples = min(batch, SAMPLES)
    brief = replace(
        settings, model=settings.model or DEFAULT_MODEL, batch=samples, replay=_ROUNDS, replay_stops=()
    )
    with TemporaryDirectory() as folder:
        dataset = _random_dataset(Path(folder), problem)
        stepper = surrogate_models.train(dataset, dataset.path / "run", brief, report=note_round).stepper
    with_updates, without = np.diff(ends[-3:])
    # The floor is for a round whose other work is so slow that its scatter hides the updates.
    update = max(with_updates - without, with_updates / 10) / UPDATES * (batch or 1) / (samples or 1)

    history = torch.rand(SAMPLES, stepper.history, *problem.frame_shape, device=device)
    memory = history.new_ones(SAMPLES, *stepper.memory_shape) if stepper.memory_shape else None
    stepper.to(device).requires_grad_(False)
    frames = min(timeit.repeat(lambda: stepper(history, memory).next_history.cpu(), number=1, repeat=2))
    return float(update), frames / SAMPLES


def _random_dataset(folder: Path, problem: Problem) -> Dataset:
    rng, shape = np.random.default_rng(0), (2 * GIVEN_FRAMES, *problem.frame_shape)
    with writing_dataset(folder, Manifest(problem, {}, {})) as writer:
        for split in ("train", "valid"):
            write_simulation(writer.file(split, 0), problem, Trajectory(shape[0], [rng.random(shape, "f")]))
        return writer.finish({"train": 1, "valid": 1})
