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
    from surrogate_pipeline.reports.tables import frames

    opened = load_run(folder, model)
    export = export_onnx(opened, out, force=force, report=terminal)
    solver = f"; the solver took {export.solver_seconds * 1e3:.3g} ms" if export.solver_seconds else ""
    terminal.say(
        f"{export.path} ({export.size / 1e6:.2f} MB) agrees with torch to {export.step_difference:.1e} of a "
        f"field's spread after 1 step, and {export.rollout_difference:.1e} over {export.compared_steps}."
    )
    terminal.say(
        f"It holds {opened.stepper.config.label}, and needs {frames(export.fewest_frames or 1)} to start."
    )
    terminal.say(f"A checked step takes {export.engine_seconds * 1e3:.3g} ms on this CPU{solver}.")
    terminal.say(f"\nRun it with `surrogate rollout`, or with onnxruntime alone:\n\n{snippet(export.path)}")
    return {"run": folder, **vars(export)}
