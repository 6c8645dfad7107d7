from pathlib import Path
from typing import Annotated

import typer
from surrogate_pipeline.early_checks import require_system
from surrogate_solvers.settings import GenerateSettings

from ..command import Force
from ..terminal import Terminal


def command(
    terminal: Terminal,
    settings: GenerateSettings,
    system: Annotated[
        str, typer.Argument(metavar="SYSTEM", help="A name from `surrogate list`, or your own FILE.py.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DATASET", help="Where to write [default: surrogate-work/SYSTEM/dataset]."),
    ] = None,
    force: Force = False,
) -> object:
    """Simulate a system and store it as a dataset."""
    require_system(system, settings.set)

    from surrogate_solvers import generate

    dataset = generate(system, out, settings, force=force, report=terminal)
    problem, manifest = dataset.problem, dataset.manifest
    counts = ", ".join(f"{manifest.counts[split]} {split}" for split in dataset.splits)
    shape = (
        f"{settings.frames} frames of {', '.join(problem.fields)} on {problem.grid[0]} x {problem.grid[1]}"
    )
    terminal.say(f"{dataset.path} holds {problem.name}: {counts}; each {shape}.")
    return {"dataset": dataset.path, **vars(manifest)}
