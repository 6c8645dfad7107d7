"""A study whose progress and results are drawn in the terminal. Unlike a command's module, it loads NumPy."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from surrogate_common.events import Reporter
from surrogate_pipeline.studies import stage
from surrogate_pipeline.studies.settings import StudySettings
from surrogate_pipeline.studies.summary import BRIEF, by_split, summary_table

from ..terminal import Terminal


def study(
    design: str | Path,
    out: str | Path | None = None,
    settings: StudySettings | None = None,
    *,
    report: Reporter | None = None,
    **options: Any,
) -> stage.Study:
    """Run `surrogate_pipeline.study`, and print its tables or its estimate.

    Args:
        report: takes the progress in the terminal's place. A `Terminal` takes the results too.
    """
    with closing(report if isinstance(report, Terminal) else Terminal(sys.stdout)) as terminal:
        result = stage.study(design, out, settings, report=report or terminal, **options)
    for (data, split), rows in by_split(result.rows).items():
        terminal.table(*summary_table(rows, BRIEF), title=f"{data}, {split}")
    files = f"The report is {result.path / stage.REPORT}, beside {stage.SUMMARY_CSV} and {stage.RUNS_CSV}."
    terminal.say(files if result.rows else str(result.cost))
    return result
