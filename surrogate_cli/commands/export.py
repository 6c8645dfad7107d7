from pathlib import Path
from typing import Annotated

import typer

from ..command import Force, OwnNetwork, RunFolder, chosen_run
from ..terminal import Terminal


def command(
    terminal: Terminal,
    run: RunFolder = None,
    onnx: Annotated[bool, typer.Option("--onnx", help="Write ONNX, which is the only format.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="MODEL.onnx", help="Where to write [default: model.onnx beside RUN]."),
    ] = None,
    model: OwnNetwork = None,
    force: Force = False,
) -> object:
    """Write a run as one ONNX file, verified against torch."""
    folder = chosen_run(run, terminal)

    from surrogate_export import export_onnx, snippet
    from surrogate_models import load_run
    from surrogate_pipeline.reports.provenance import speed
    from surrogate_pipeline.reports.tables import frames

    opened = load_run(folder, model)
    export = export_onnx(opened, out, force=force, report=terminal)
    terminal.say(f"{export.path} ({export.size / 1e6:.2f} MB) agrees with torch.")
    for name, fact in speed(export).items():
        terminal.say(f"  {name}: {fact}")
    needs = frames(export.fewest_frames or 1)
    terminal.say(f"It holds {opened.stepper.config.label}, and needs {needs} to start.")
    terminal.say(f"\nRun it with `surrogate rollout`, or with onnxruntime alone:\n\n{snippet(export.path)}")
    return {"run": folder, **vars(export)}
