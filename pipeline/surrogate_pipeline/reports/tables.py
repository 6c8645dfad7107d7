"""Scores as rows of text, for the terminal, the TUI and pages alike."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from surrogate_fields.start_kinds import StartKind
from surrogate_models.evaluation.results import Evaluation, Scores


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def number(value: float | None, digits: int = 3) -> str:
    """Records hold None for a score that was not finite."""
    if value is None or not math.isfinite(value):
        return "diverged"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e6 else f"{value:.{digits}g}"


def frames(count: int) -> str:
    return f"{count} frame{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    units = ((3600, "h"), (60, "min"), (1, "s"), (1e-3, "ms"))
    size, unit = next((pair for pair in units if seconds >= pair[0]), (1e-6, "µs"))
    return f"{number(seconds / size)} {unit}"


_COLUMNS: dict[str, Callable[[Scores], str]] = {
    "RMSE": lambda scores: number(scores.rmse),
    "± std": lambda scores: number(scores.rmse_std, 2),
    "Horizon": lambda scores: number(scores.horizon),
    "Drift": lambda scores: number(scores.worst_drift, 2),
    "Spectral similarity": lambda scores: f"{scores.spectral_similarity:.4f}",
    "Without mean": lambda scores: f"{scores.spectral_similarity_without_mean:.4f}",
    "Log spectrum error": lambda scores: number(scores.log_spectrum_error, 2),
}
BRIEF = ("RMSE", "Horizon", "Drift")
SPECTRAL = ("Spectral similarity", "Without mean", "Log spectrum error")


def score_table(
    evaluation: Evaluation, columns: Sequence[str] = tuple(_COLUMNS), starts: int | None = 0
) -> Table:
    """The surrogate beside its baselines. `BRIEF` and `SPECTRAL` columns each fit 80 characters.

    Under the surrogate comes its RMSE from the first `starts` ways of starting; all of them for None.
    """
    rows = []
    for name, split in evaluation.splits.items():
        ours, *others = (
            ["" if place else name, row, *(_COLUMNS[column](scores) for column in columns)]
            for place, (row, scores) in enumerate(split.rows.items())
        )
        from_others = (
            ["", f"  from {start.kind}", *(number(start.rmse) * (column == "RMSE") for column in columns)]
            for start in split.starts[:starts]
            if start.kind != StartKind(split.given)
        )
        rows += [ours, *from_others, *others]
    return Table(["Split", "Prediction", *columns], rows)


def field_table(evaluation: Evaluation) -> Table:
    """The RMSE of each field."""
    rows = [
        ["" if place else name, row, *map(number, scores.rmse_by_field)]
        for name, split in evaluation.splits.items()
        for place, (row, scores) in enumerate(split.rows.items())
    ]
    return Table(["Split", "Prediction", *evaluation.problem.fields], rows)


def start_table(evaluation: Evaluation) -> Table:
    """The surrogate's RMSE from each way that it can be started."""
    rows = [
        [
            "" if place else name,
            str(start.kind),
            str(start.steps),
            number(start.rmse),
            number(start.persistence_rmse),
        ]
        for name, split in evaluation.splits.items()
        for place, start in enumerate(split.starts)
    ]
    return Table(["Split", "Started from", "Steps", "RMSE", "Persistence"], rows)
