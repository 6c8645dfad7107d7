from pathlib import Path
from typing import Annotated

import typer
from surrogate_common.errors import SurrogateError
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
    from surrogate_pipeline.studies.stage import REPORT, RUNS_CSV, SUMMARY_CSV
    from surrogate_pipeline.studies.summary import by_split, rmse_table

    from ..studies.stage import study

    terminal.result = result = study(design, out, settings, force=force, report=terminal)
    if settings.only == "estimate":
        terminal.say(str(result.cost))
        return result
    for (data, split), rows in by_split(result.rows).items():
        terminal.table(*rmse_table(rows), title=f"{data}, {split}")
    terminal.say(f"The report is {result.path / REPORT}, beside {SUMMARY_CSV} and {RUNS_CSV}.")
    if result.cost and result.failures == result.cost.runs:
        raise SurrogateError(
            "Every run failed.", "Mend the cause given above, and run the same command again."
        )
    return result
