"""Running the traced file on training and validation data, to see what sound rollouts look like."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from surrogate_common.arrays import Array
from surrogate_fields.dataset.simulation import Simulation
from surrogate_fields.dataset.summary import blocks_of
from surrogate_fields.scores import mean_by_step
from surrogate_fields.start_kinds import StartKind
from surrogate_models.rollout import cases_of, mean_rmse
from surrogate_runtime import Engine
from surrogate_runtime.card import Validation
from surrogate_runtime.guard.residual import pace

# Where in a simulation starts are taken: more at first, when things change fastest.
MOMENTS = (0, 0.03, 0.1, 0.25, 0.5, 0.75, 1)
_MOST_SIMULATIONS, _FEWEST_SIMULATIONS = 24, 4
_SAMPLED_VALUES = 2**18  # in one frame of every sampled simulation


@dataclass(frozen=True)
class TrueSample:
    """Of one simulation."""

    checks: Array  # (moment, window, check)
    misfits: Array  # (moment, given frames beyond the history)
    paces: Array  # the same
    extremes: Array  # (2, field): the least and greatest over all of its frames


def spread_over(simulations: Sequence[Simulation]) -> list[Simulation]:
    """An even sample, smaller for a larger grid."""
    problem = simulations[0].problem
    count = np.clip(_SAMPLED_VALUES // math.prod(problem.grid), _FEWEST_SIMULATIONS, _MOST_SIMULATIONS)
    return [
        simulations[i] for i in np.unique(np.linspace(0, len(simulations) - 1, count).round().astype(int))
    ]


def sample_truth(engine: Engine, simulation: Simulation) -> TrueSample:
    """Start from true frames at several moments."""
    given = engine.card.history + len(engine.card.misfit_limits)
    firsts = [round(moment * (simulation.frames - given)) for moment in MOMENTS]
    frames = np.stack([simulation.read(first, first + given) for first in firsts])
    rollout = engine.start(
        frames,
        constants=simulation.constants(),
        parameters=simulation.parameters(),
    )
    checks = np.stack([*rollout.earlier_checks, rollout.start_checks], 1)
    paces = pace(frames[:, 1:], frames[:, :-1], engine.card)[:, engine.card.history - 1 :]
    blocks = np.array([(block.min((0, 2, 3)), block.max((0, 2, 3))) for block in blocks_of(simulation)])
    extremes = np.stack([blocks[:, 0].min(0), blocks[:, 1].max(0)])
    return TrueSample(checks, np.stack(rollout.misfits, 1), paces, extremes)


def validate(
    engine: Engine, simulations: Sequence[Simulation], kind: StartKind
) -> tuple[Validation, list[Array]]:
    """The file's errors, and the checks (step, check) of those rollouts that beat persistence."""
    squares, persistence, sound = list[Array](), list[Array](), list[Array]()
    for cases in cases_of(simulations, start=kind):
        future = cases.truth[:, cases.given :]
        predicted = np.full_like(future, np.nan)
        checks = np.zeros((*future.shape[:2], len(engine.card.checks)))
        rollout = engine.start(cases.truth[:, : cases.given], **vars(cases.inputs))
        for frame in rollout.frames(future.shape[1]):
            predicted[:, frame.step - 1], checks[:, frame.step - 1] = frame.values, frame.checks
        ours, held = cases.squared_errors(predicted), cases.squared_errors(cases.persist())
        sound += [checks[row] for row in range(len(ours)) if ours[row].mean() <= held[row].mean()]
        squares += ours
        persistence += held

    def averaged(curves: list[Array]) -> tuple[float | None, ...]:
        means = mean_by_step([np.sqrt(curve) for curve in curves])
        return tuple(_rounded(error) if np.isfinite(error) else None for error in means)

    by_length = [np.cumsum(curve) / np.arange(1, len(curve) + 1) for curve in squares]
    held_error = _rounded(mean_rmse(persistence))
    return Validation(len(squares), averaged(squares), averaged(by_length), held_error, kind), sound


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
