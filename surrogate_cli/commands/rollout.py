from pathlib import Path
from typing import Annotated

import typer
from surrogate_common.storage import require_present
from surrogate_runtime.settings import RolloutSettings

from ..command import Force
from ..terminal import Terminal


def command(
    terminal: Terminal,
    model: Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="A file from `surrogate export`.")],
    start: Annotated[
        str,
        typer.Option(
            "--from",
            metavar="FILE",
            help="A .npy shaped (sim, time, [field,] x[, y[, z]]), our HDF5, a dataset (its test split), "
            "or SYSTEM[:FAMILY] for a fresh simulation.",
        ),
    ],
    settings: RolloutSettings,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A .npy, .h5 or .gif [default: a .npy under surrogate-work/]."),
    ] = None,
    force: Force = False,
) -> object:
    """Continue simulations with an exported model, checking every step."""
    require_present(model, "Give the file that `surrogate export --onnx` wrote.")

    from surrogate_pipeline.fresh_start import resolve_start
    from surrogate_runtime import rollout

    result = rollout(
        model, resolve_start(start, model, settings), out, settings, force=force, report=terminal
    )
    terminal.result = result
    for line in result.lines():
        terminal.say(line)
    if error := result.error():
        raise error
    return result
