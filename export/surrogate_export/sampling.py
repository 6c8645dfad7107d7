"""Running the traced file on training and validation data, to see what good rollouts look like."""

from collections.abc import Sequence

import numpy as np
from surrogate_common.arrays import Array
from surrogate_fields.dataset.simulation import Simulation
from surrogate_fields.dataset.summary import blocks_of
from surrogate_fields.grid import LARGE_GRID
from surrogate_fields.inputs import stack_inputs
from surrogate_fields.problem import Problem
from surrogate_fields.scores import mean_by_step
from surrogate_fields.start_kinds import StartKind
from surrogate_models.rollout import mean_rmse
from surrogate_runtime import Engine
from surrogate_runtime.batches import batches_of
from surrogate_runtime.card import Validation
from surrogate_runtime.guard.limits import MOMENTS, TruthSample
from surrogate_runtime.guard.residual import relative_change
from surrogate_runtime.scoring import RunningScore, frame_extremes

_MOST_SIMULATIONS, _FEWEST_SIMULATIONS = 24, 4
_SAMPLED_VALUES = 2**18  # in one frame of every sampled simulation


def even_sample(simulations: Sequence[Simulation]) -> list[Simulation]:
    """Evenly spaced simulations, fewer on a larger grid."""
    cells, last = simulations[0].problem.domain.cells, len(simulations) - 1
    count = np.clip(
        _SAMPLED_VALUES // cells, _FEWEST_SIMULATIONS if cells <= LARGE_GRID else 2, _MOST_SIMULATIONS
    )
    return [simulations[i] for i in np.unique(np.linspace(0, last, count).round().astype(int))]


def sample_truth(engine: Engine, simulation: Simulation) -> TruthSample:
    """Start from true frames at several moments."""
    card, inputs, size = engine.card, simulation.inputs(), _batch_size(engine)
    firsts = [round(moment * (simulation.frames - card.tested_frames)) for moment in MOMENTS]
    checks, residuals, changes = [], [], []
    for some in (firsts[i : i + size] for i in range(0, len(firsts), size)):
        frames = np.stack([simulation.read(first, first + card.tested_frames) for first in some])
        rollout = engine.start(frames, **vars(inputs))
        checks.append(np.stack([*rollout.earlier_checks, rollout.start_checks], 1))
        residuals.append(np.stack(rollout.residuals, 1))
        times = range(card.history, card.tested_frames)
        changes.append(np.stack([relative_change(frames[:, t], frames[:, t - 1], card) for t in times], 1))
        del rollout  # so that the next one takes over its buffers
    extremes = frame_extremes(np.concatenate([frame_extremes(block) for block in blocks_of(simulation)]))
    return TruthSample(np.vstack(checks), np.vstack(residuals), np.vstack(changes), extremes.reshape(2, -1))


def _batch_size(engine: Engine) -> int:
    return max(_SAMPLED_VALUES // engine.card.problem.frame_values, 1)


def validate(
    engine: Engine, simulations: Sequence[Simulation], kind: StartKind
) -> tuple[Validation, list[Array]]:
    """The file's errors, and the checks (step, check) of those rollouts that beat persistence."""
    squares, persistence, skilful = list[Array](), list[Array](), list[Array]()
    for batch in batches_of(simulations, lambda simulation: simulation.frames, lambda _: _batch_size(engine)):
        span = kind.span(batch[0].frames)
        following = span[kind.given :]
        given = np.stack([simulation.read(span.start, following.start) for simulation in batch])
        scores = [RunningScore(frames, s.read, following) for frames, s in zip(given, batch, strict=True)]
        checks = np.zeros((len(batch), len(following), len(engine.card.checks)))
        rollout = engine.start(given, **vars(stack_inputs([s.inputs() for s in batch], np.stack)))
        for frame in rollout.frames(len(following)):
            checks[:, frame.step - 1] = frame.checks
            for score, values in zip(scores, frame.values, strict=True):
                score.add(values)
        del rollout  # so that the next one takes over its buffers
        for row, (ours, persisted) in enumerate(score.squared_errors() for score in scores):
            skilful += [checks[row]] * bool(ours.mean() <= persisted.mean())
            squares.append(ours)
            persistence.append(persisted)

    def averaged(curves: list[Array]) -> tuple[float | None, ...]:
        means = mean_by_step([np.sqrt(curve) for curve in curves])
        return tuple(_rounded(error) if np.isfinite(error) else None for error in means)

    by_length = [np.cumsum(curve) / np.arange(1, len(curve) + 1) for curve in squares]
    baseline = _rounded(mean_rmse(persistence))
    return Validation(len(squares), averaged(squares), averaged(by_length), baseline, kind), skilful


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def affordable_steps(problem: Problem, steps: int) -> int:
    """`steps`, or fewer in proportion on a large grid."""
    return min(steps, steps * LARGE_GRID // problem.domain.cells)
