"""A study's results as CSV files: one line a run and split, and one a row of the report's tables."""

import csv
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_type_hints

from surrogate_common.options import options_of
from surrogate_common.storage import committed
from surrogate_models.evaluation.results import Scores

from .summary import TrialResult, as_text, status_of

_SCORES = [name for name, kind in get_type_hints(Scores).items() if kind in (float, float | None)]


def _cell(value: object) -> object:
    """A spreadsheet runs text that begins like a formula, unless an apostrophe comes first."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value


def write_sheet(path: Path, lines: Sequence[Mapping[str, object]]) -> None:
    """A CSV file whose columns are the lines' keys."""
    with committed(path) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
        # Quoted, so that a program which splits at semicolons cannot find a formula inside a cell either.
        writer = csv.DictWriter(file, lines[0], quoting=csv.QUOTE_NONNUMERIC)
        writer.writeheader()
        writer.writerows({key: _cell(value) for key, value in line.items()} for line in lines)


def run_lines(runs: Sequence[TrialResult]) -> list[dict[str, object]]:
    """One line a run, split and kind of prediction."""
    scored = [(run, split) for run in runs for split in run.trial.source.splits]
    return [_line(run, split, kind) for run, split in scored for kind in run.predictions]


def _line(run: TrialResult, split: str, prediction: str) -> dict[str, object]:
    settings, record, scores = run.trial.variant.settings, run.record, run.scores(split, prediction)
    chosen = {option.name: getattr(settings, option.name) for option in options_of(settings).values()}
    measured = {name: getattr(scores, name) for name in _SCORES} if scores else {}
    return {
        "data": run.trial.source.label,
        "split": split,
        "prediction": prediction,
        "run": run.trial.folder.name,
        "status": status_of([run], split, prediction),
        **{key: as_text(value) if isinstance(value, tuple | str) else value for key, value in chosen.items()},
        "made_of": run.model,
        "parameters": record and record.parameter_count,
        "steps_taken": record and record.steps,
        "seconds": record and record.seconds,
        "validation_rmse": record and record.validation_rmse,
        **dict.fromkeys(_SCORES),
        **{name: math.inf if value is None else value for name, value in measured.items()},
        "failure": run.outcome.failure,
    }
