"""Scores as rows of text, for the terminal, the TUI and pages alike."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from surrogate_common.text import counted
from surrogate_fields.start_kinds import StartKind
from surrogate_models.evaluation.results import Evaluation, Scores, SplitScores


class TextTable(NamedTuple):
    """A table whose cells are already text."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def number(value: float | None, digits: int = 3) -> str:
    """Records hold None for a score that was not finite."""
    if value is None or not math.isfinite(value):
        return "diverged"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e6 else f"{value:.{digits}g}"


frames = partial(counted, noun="frame")


def duration(seconds: float) -> str:
    """In the largest unit that leaves at least 1."""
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


def _by_split(
    evaluation: Evaluation, header: Sequence[str], rows: Callable[[SplitScores], Iterable[Sequence[str]]]
) -> TextTable:
    """Each split's rows, with its name beside the first."""
    splits = evaluation.splits.items()
    cells = [["" if i else name, *row] for name, split in splits for i, row in enumerate(rows(split))]
    return TextTable(["Split", *header], cells)


def score_table(
    evaluation: Evaluation, columns: Sequence[str] = tuple(_COLUMNS), starts: int | None = 0
) -> TextTable:
    """The surrogate beside its baselines. `BRIEF` and `SPECTRAL` columns each fit 80 characters.

    Under the surrogate comes its RMSE from the first `starts` ways of starting; all of them for None.
    """

    def rows(split: SplitScores) -> list[list[str]]:
        ours, *others = ([row, *(_COLUMNS[c](scores) for c in columns)] for row, scores in split.rows.items())
        from_others = (
            [f"  from {start.kind}", *(number(start.rmse) * (column == "RMSE") for column in columns)]
            for start in split.starts[:starts]
            if start.kind != StartKind(split.given)
        )
        return [ours, *from_others, *others]

    return _by_split(evaluation, ["Prediction", *columns], rows)


def field_table(evaluation: Evaluation) -> TextTable:
    """The RMSE of each field."""

    def rows(split: SplitScores) -> list[list[str]]:
        return [[row, *map(number, scores.rmse_by_field)] for row, scores in split.rows.items()]

    return _by_split(evaluation, ["Prediction", *evaluation.problem.fields], rows)


def start_table(evaluation: Evaluation) -> TextTable:
    """The surrogate's RMSE from each way that it can be started."""

    def rows(split: SplitScores) -> list[list[str]]:
        return [[str(s.kind), str(s.steps), number(s.rmse), number(s.persistence_rmse)] for s in split.starts]

    return _by_split(evaluation, ["Started from", "Steps", "RMSE", "Persistence"], rows)
