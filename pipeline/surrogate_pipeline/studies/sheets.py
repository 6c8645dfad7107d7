"""A study's results as CSV files: one line a run and split, and one a row of the report's tables."""

import csv
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from surrogate_common.options import options_of
from surrogate_common.storage import committed

from .summary import Row, Run, as_text, status_of

_SCORES = (
    "rmse",
    "rmse_std",
    "spectral_similarity",
    "spectral_similarity_without_mean",
    "log_spectrum_error",
    "horizon",
    "worst_drift",
)


def _cell(value: object) -> object:
    """A spreadsheet runs text that begins like a formula, unless an apostrophe comes first."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value


def _write(path: Path, lines: Sequence[Mapping[str, object]]) -> None:
    with committed(path) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
        # Quoted, so that a program which splits at semicolons cannot find a formula inside a cell either.
        writer = csv.DictWriter(file, lines[0], quoting=csv.QUOTE_NONNUMERIC)
        writer.writeheader()
        writer.writerows({key: _cell(value) for key, value in line.items()} for line in lines)


def write_summary(path: Path, rows: Sequence[Row]) -> None:
    _write(path, [vars(row) for row in rows])


def write_runs(path: Path, runs: Sequence[Run]) -> None:
    _write(
        path,
        [
            _line(run, split, kind)
            for run in runs
            for split in run.trial.source.splits
            for kind in run.predictions
        ],
    )


def _line(run: Run, split: str, prediction: str) -> dict[str, object]:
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
