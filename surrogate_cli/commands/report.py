from pathlib import Path
from typing import Annotated

import surrogate_pipeline
import typer

from ..command import Force, RunFolder, chosen_run
from ..terminal import Terminal


def command(
    terminal: Terminal,
    run: RunFolder = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="PAGE.html", help="By default report.html, beside DIR/run or in the run folder."
        ),
    ] = None,
    force: Force = False,
) -> object:
    """Write one self-contained HTML page about a run."""
    folder = chosen_run(run, terminal)
    page = surrogate_pipeline.write_report(folder, out, force=force, report=terminal)
    terminal.say(f"The report is {page.absolute().as_uri()}")
    return {"run": folder, "report": page}
