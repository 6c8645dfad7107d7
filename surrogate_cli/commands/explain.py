from pathlib import Path
from typing import Annotated

import typer

from ..command import Force, OwnNetwork, RunFolder, chosen_run
from ..terminal import Terminal


def command(
    terminal: Terminal,
    run: RunFolder = None,
    out: Annotated[
        Path | None, typer.Option(metavar="PAGE.html", help="By default RUN/explain.html.")
    ] = None,
    simulation: Annotated[int, typer.Option(help="Which training simulation to look at.")] = 0,
    windows: Annotated[int, typer.Option(help="Windows of it to average over.")] = 16,
    model: OwnNetwork = None,
    force: Force = False,
) -> object:
    """Show where each block of the network bears on the loss (Grad-CAM)."""
    folder = chosen_run(run, terminal)

    from surrogate_pipeline import write_explanation
    from surrogate_pipeline.reports.tables import number

    page, found = write_explanation(
        folder, out, simulation=simulation, windows=windows, model=model, force=force, report=terminal
    )
    last = [(name, number(found.means[name][-1]), number(found.strengths[name][-1])) for name in found.maps]
    terminal.table(("Block", "Mean", "Strength"), last, title=f"At {found.unit} {number(found.moments[-1])}")
    terminal.say(f"The maps are in {page}.")
    return {"page": page, **{key: getattr(found, key) for key in ("unit", "moments", "means", "strengths")}}
