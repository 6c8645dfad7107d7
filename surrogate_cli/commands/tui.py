import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from surrogate_common.errors import InvalidOption, Unavailable
from surrogate_common.storage import WORK_FOLDER

from ..terminal import Terminal


def command(
    terminal: Terminal,
    folder: Annotated[
        Path, typer.Argument(metavar="[FOLDER]", help="Where datasets and runs are kept.")
    ] = WORK_FOLDER,
) -> object:
    """Go from data to a checked model in a guided application, with live pictures."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise Unavailable(
            "The TUI needs a terminal.", "Use `ssh -t` or `docker run -it`, or `surrogate run`."
        )
    if folder.is_file():
        raise InvalidOption(f"{folder} is a file.", "Name a folder to work in; files are imported in step 1.")
    # ssh and tmux hide a terminal's true colour from programs. Apple's really lacks it.
    if os.environ.get("TERM_PROGRAM") != "Apple_Terminal":
        os.environ.setdefault("TEXTUAL_COLOR_SYSTEM", "truecolor")

    from ..tui.app import SurrogateApp

    app = SurrogateApp(folder)
    app.run()
    if app.return_code:
        raise typer.Exit(app.return_code)
    return {"dataset": app.workspace.dataset_path, "run": app.workspace.run_path}
