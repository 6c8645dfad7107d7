from pathlib import Path
from typing import Annotated

import typer
from surrogate_pipeline.studies.settings import StudySettings

from ..command import Force
from ..terminal import Terminal


def command(
    terminal: Terminal,
    settings: StudySettings,
    design: Annotated[
        str, typer.Argument(metavar="STUDY", help="architectures, data-efficiency, or your own FILE.toml.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default surrogate-work/study-<name>.")
    ] = None,
    force: Force = False,
) -> object:
    """Train many networks or settings, and compare them."""
    from ..studies.stage import study

    terminal.result = result = study(design, out, settings, force=force, report=terminal)
    if error := result.error():
        raise error
    return result
