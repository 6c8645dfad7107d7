"""Runs gathered over their seeds into rows, with intervals. A run that failed or diverged keeps its row."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from surrogate_models.evaluation.results import Scores, SplitScores
from surrogate_models.runs.record import CORE_ALONE, FUTURE_SCALING, MODEL, PERSISTENCE, RunRecord
from surrogate_models.settings import DEFAULT_MODEL

from ..reports.tables import TextTable, number
from . import printed
from .design import short_name
from .protocols import PROTOCOLS
from .trials import Trial, TrialOutcome

DIVERGED = 2.0  # an RMSE as large as the truth's whole range
AUTOMATIC = "default model"  # no network was named, so validation chose whether to have one
BASELINES = (CORE_ALONE, PERSISTENCE)


def as_text(value: Any) -> str:
    """A setting's value, as labels and tables show it."""
    if isinstance(value, tuple):
        return "+".join(value) or "nothing"
    return short_name(value) if isinstance(value, str) else str(value)


def _named(key: str, value: Any) -> str:
    return as_text(value) if key == "model" else f"{key.replace('_', ' ')} {as_text(value)}"


@dataclass(frozen=True)
class TrialResult:
    """A trial with its record and outcome, as far as it has got."""

    trial: Trial
    record: RunRecord | None
    outcome: TrialOutcome

    @property
    def family(self) -> str:
        """Its place on the grid, apart from the seed."""
        variant = self.trial.variant
        words = [_named(key, value) for key, value in variant.grid.items() if key != "seed"]
        return ", ".join(words) or as_text(variant.settings.model or AUTOMATIC)

    @property
    def varied(self) -> str | None:
        """The setting in which it leaves the grid, unless that is the seed."""
        return None if self.trial.variant.varied == "seed" else self.trial.variant.varied

    @property
    def label(self) -> str:
        """Shared by the runs that differ only in their seed."""
        key, settings = self.varied, self.trial.variant.settings
        return f"{self.family}, {_named(key, getattr(settings, key))}" if key else self.family

    @property
    def model(self) -> str | None:
        """What made its predictions."""
        return self.record.config.label if self.record and self.record.config else None

    @property
    def legend(self) -> str:
        """Its name in plots."""
        return label_of([self])

    @property
    def predictions(self) -> tuple[str, ...]:
        """The rows of its evaluation that are not baselines."""
        return PROTOCOLS[self.trial.variant.settings.recipe].predictions

    def split(self, name: str) -> SplitScores | None:
        """None until it is scored."""
        return self.outcome.evaluation.splits.get(name) if self.outcome.evaluation else None

    def scores(self, split: str, prediction: str = MODEL) -> Scores | None:
        """None until it is scored, or if it has no such row."""
        return scored.rows.get(prediction) if (scored := self.split(split)) else None


def label_of(runs: Sequence[TrialResult]) -> str:
    """Their shared label, with what they are made of where that is more or less than the network named."""
    label, named = runs[0].label, runs[0].trial.variant.settings.model
    models = sorted({run.model for run in runs if run.model})
    as_named = not models or (named and models == [short_name(named)])
    return label if as_named else f"{label} ({' or '.join(models)})"


@dataclass(frozen=True)
class SummaryRow:
    """One line of summary.csv: the runs that differ only in their seed, on one split."""

    data: str
    split: str
    label: str
    prediction: str
    runs: int
    status: str  # empty if every run finished and no rollout diverged
    parameters: int | None = None
    validation_rmse: float | None = None
    rmse: float | None = None  # None if no run finished; infinite if a rollout was not finite
    rmse_low: float | None = None
    rmse_high: float | None = None
    interval_over: str | None = None
    spectral_similarity: float | None = None
    horizon: float | None = None
    drift: float | None = None
    paper_rmse: float | None = None
    paper_spectral_similarity: float | None = None
    earliest_rmse: float | None = None  # from frame 0, given as few frames as the model reads

    @property
    def name(self) -> str:
        """The label, and how it was scaled if that is the paper's way."""
        return f"{self.label}, scaled by future frames" if self.prediction == FUTURE_SCALING else self.label


def _infinite_if_none(values: Iterable[float | None]) -> list[float]:
    return [math.inf if value is None else value for value in values]


def _mean(values: Iterable[float | None]) -> float | None:
    return statistics.fmean(every) if (every := _infinite_if_none(values)) else None


def interval(values: Sequence[float]) -> tuple[float, float] | tuple[None, None]:
    """Student's 95% interval for the mean of scores that cannot be negative."""
    from scipy.special import stdtrit

    if len(values) < 2 or not all(map(math.isfinite, values)):
        return None, None
    reach = float(stdtrit(len(values) - 1, 0.975)) * statistics.stdev(values) / math.sqrt(len(values))
    return max(0.0, statistics.fmean(values) - reach), statistics.fmean(values) + reach


def status_of(runs: Sequence[TrialResult], split: str, prediction: str) -> str:
    """How many runs failed, are unsupported or are unfinished, and how many rollouts diverged."""
    scored = [scores for run in runs if (scores := run.scores(split, prediction))]
    rollouts = _infinite_if_none(rmse for scores in scored for rmse in scores.rmse_by_simulation)
    counts = Counter(run.outcome.status or "unfinished" for run in runs if not run.scores(split, prediction))
    parts = [word if len(runs) == 1 else f"{n} of {len(runs)} runs {word}" for word, n in counts.items()]
    if diverged := sum(rmse > DIVERGED for rmse in rollouts):
        parts.append(f"{diverged} of {len(rollouts)} rollouts diverged")
    return "; ".join(parts)


def row_of(runs: Sequence[TrialResult], split: str, prediction: str) -> SummaryRow:
    """The mean scores of runs that differ only in their seed."""
    first, baseline = runs[0], prediction in BASELINES
    known: dict[str, Any] = {}
    model = first.trial.variant.settings.model or DEFAULT_MODEL
    if not baseline and not first.varied and all(model in (run.model or model) for run in runs):
        place = (first.trial.source.system or "", split)
        known["paper_rmse"] = printed.RMSE.get(place, {}).get(model)
        known["paper_spectral_similarity"] = printed.SPECTRAL_SIMILARITY.get(place, {}).get(model)
    if scored := [scores for run in runs if (scores := run.scores(split, prediction))]:
        means, by_seed = _infinite_if_none(scores.rmse for scores in scored), len(scored) > 1
        low, high = interval(means if by_seed else _infinite_if_none(scored[0].rmse_by_simulation))
        known |= {
            "rmse": statistics.fmean(means),
            "rmse_low": low,
            "rmse_high": high,
            "interval_over": None if low is None else "seeds" if by_seed else "simulations",
            "spectral_similarity": statistics.fmean(scores.spectral_similarity for scores in scored),
            "horizon": statistics.fmean(scores.horizon for scores in scored),
            "drift": max(_infinite_if_none(scores.worst_drift for scores in scored)),
        }
        records = [run.record for run in runs if run.record and run.outcome.evaluation]
        if not baseline:
            known["parameters"] = max(record.parameter_count for record in records)
        if prediction == MODEL:
            splits = filter(None, (run.split(split) for run in runs))
            known["earliest_rmse"] = _mean(start.rmse for one in splits for start in one.starts[:1])
            known["validation_rmse"] = _mean(record.validation_rmse for record in records)
    label, status = prediction if baseline else label_of(runs), status_of(runs, split, prediction)
    return SummaryRow(first.trial.source.label, split, label, prediction, len(runs), status, **known)


def grouped(runs: Iterable[TrialResult]) -> dict[str, dict[str, list[TrialResult]]]:
    """By data, then by label."""
    groups: dict[str, dict[str, list[TrialResult]]] = defaultdict(dict)
    for run in runs:
        groups[run.trial.source.label].setdefault(run.label, []).append(run)
    return groups


def summarise(runs: Sequence[TrialResult]) -> list[SummaryRow]:
    """For each dataset and split, a row a label and then the baselines."""
    rows: list[SummaryRow] = []
    for groups in grouped(runs).values():
        on_the_grid = [group[0] for group in groups.values() if not group[0].varied]
        for split in on_the_grid[0].trial.source.splits:
            rows += (row_of(group, split, kind) for group in groups.values() for kind in group[0].predictions)
            for baseline in BASELINES:
                having = [run for run in on_the_grid if run.scores(split, baseline)]
                rows += [row_of(having[:1], split, baseline)] if having else []
    return rows


def shown(value: float | None, digits: int = 3) -> str:
    """Empty where there is no score."""
    return "" if value is None else number(value, digits)


def _similarity(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}"


_COLUMNS: dict[str, Callable[[SummaryRow], str]] = {
    "Run": lambda row: row.name,
    "Status": lambda row: row.status,
    "Parameters": lambda row: "" if row.parameters is None else f"{row.parameters:,}",
    "RMSE": lambda row: shown(row.rmse),
    "95% interval": lambda row: " to ".join(filter(None, (shown(row.rmse_low, 2), shown(row.rmse_high, 2)))),
    "Paper": lambda row: shown(row.paper_rmse, 4),
    "Interval over": lambda row: row.interval_over or "",
    "From the fewest frames": lambda row: shown(row.earliest_rmse),
    "Validation RMSE": lambda row: shown(row.validation_rmse),
    "Spectral similarity": lambda row: _similarity(row.spectral_similarity),
    "Paper's similarity": lambda row: _similarity(row.paper_spectral_similarity),
    "Horizon": lambda row: shown(row.horizon),
    "Drift": lambda row: shown(row.drift, 2),
}
BRIEF = ("Run", "Parameters", "RMSE", "95% interval", "Paper", "Status")  # these fit a terminal


def summary_table(rows: Sequence[SummaryRow], columns: Sequence[str] = tuple(_COLUMNS)) -> TextTable:
    """Rows of one split."""
    return TextTable(columns, [[_COLUMNS[column](row) for column in columns] for row in rows])


def by_split(rows: Iterable[SummaryRow]) -> dict[tuple[str, str], list[SummaryRow]]:
    """By the data's label and the split."""
    tables = defaultdict(list)
    for row in rows:
        tables[row.data, row.split].append(row)
    return tables
