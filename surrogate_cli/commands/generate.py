from pathlib import Path
from typing import Annotated

import surrogate_solvers
import typer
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
    surrogate_solvers.estimate(system, settings)  # plans the dataset, and refuses bad names, without NumPy
    dataset = surrogate_solvers.generate(system, out, settings, force=force, report=terminal)
    problem, manifest = dataset.problem, dataset.manifest
    counts = ", ".join(f"{manifest.counts[split]} {split}" for split in dataset.splits)
    shape = f"{settings.frames} frames of {', '.join(problem.fields)} on {problem.domain} cells"
    terminal.say(f"{dataset.path} holds {problem.name}: {counts}; each {shape}.")
    return {"dataset": dataset.path, **vars(manifest)}
