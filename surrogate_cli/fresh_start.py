"""`rollout --from SYSTEM:FAMILY`. The runtime knows nothing of solvers, so the two are joined here."""

from pathlib import Path

from surrogate_fields.errors import BadInput
from surrogate_fields.problem import GIVEN_FRAMES
from surrogate_fields.tables import read_parameters
from surrogate_runtime import Engine, RolloutSettings
from surrogate_runtime.starts import Starts, starts_from


def resolve_start(start: str, model: Path, settings: RolloutSettings) -> Path | Starts:
    """A fresh simulation's first frames if `start` names a system, and otherwise the path."""
    name = start if start.endswith(".py") else start.rpartition(":")[0] or start
    if Path(start).exists() and not start.endswith(".py"):
        return Path(start)
    from surrogate_solvers.catalogue import is_system

    if not is_system(name):
        return Path(start)
    card = Engine(model, "cpu", threads=1).card
    problem = card.problem
    frames = (
        max(GIVEN_FRAMES, card.history + 1) if settings.after is None else settings.after + 1 + settings.steps
    )
    values = read_parameters(settings.parameters, problem.parameters)[0] if settings.parameters else ()
    chosen = tuple(f"{key}={value}" for key, value in zip(problem.parameters, values, strict=False))
    several = len(problem.fields) > 1
    try:
        from surrogate_solvers import first_frames

        sample = first_frames(start, frames, grid=problem.grid[0], all_fields=several, set=chosen)
    except ModuleNotFoundError as error:
        raise BadInput(
            f"Starting from {start} needs the solvers, and {error.name} is not installed.",
            "Install pde-surrogate with its dependencies, or give --from a file.",
        ) from error
    return starts_from(sample.frames[None] if several else sample.frames[None, :, 0], start, problem)
