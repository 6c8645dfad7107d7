"""`rollout --from SYSTEM:FAMILY`. The runtime knows nothing of solvers, so the two are joined here."""

from dataclasses import replace
from pathlib import Path

import surrogate_solvers as solvers
from surrogate_common.errors import Unavailable
from surrogate_fields.compatibility import require_compatible
from surrogate_fields.problem import GIVEN_FRAMES
from surrogate_fields.tables import read_parameters
from surrogate_runtime import Engine, RolloutSettings
from surrogate_runtime.files.starts import Starts, starts_from


def resolve_start(start: str, model: Path, settings: RolloutSettings) -> Path | Starts:
    """A fresh simulation's first frames if `start` names a system, and otherwise the path.

    The model's own system is simulated with the settings that the model was trained on.
    """
    name = start if start.endswith(".py") else start.rpartition(":")[0] or start
    if (Path(start).exists() and not start.endswith(".py")) or not solvers.is_system(name):
        return Path(start)
    card, system = Engine(model, "cpu", threads=1).card, solvers.find_system(name)
    problem = card.problem
    frames = (
        max(GIVEN_FRAMES, card.history + 1) if settings.after is None else settings.after + 1 + settings.steps
    )
    values = {key: value for key, value in card.settings.items() if system.name == problem.name}
    if settings.parameters:
        given = read_parameters(settings.parameters, problem.parameters)[0]
        values |= zip(problem.parameters, given, strict=True)
    settable = (*system.settings, *problem.parameters)
    chosen = tuple(f"{key}={value}" for key, value in values.items() if key in settable)
    several = len(problem.fields) > 1
    try:
        sample = solvers.first_frames(start, frames, grid=problem.grid[0], all_fields=several, set=chosen)
    except ModuleNotFoundError as error:
        raise Unavailable(
            f"Starting from {start} needs the solvers, and {error.name} is not installed.",
            "Install pde-surrogate with its dependencies, or give --from a file.",
        ) from error
    require_compatible(problem, sample.problem, start)
    starts = starts_from(sample.frames[None] if several else sample.frames[None, :, 0], start, problem)
    return replace(starts, initial=True)
