"""Runs gathered over their seeds into rows, with intervals. A run that failed or diverged keeps its row."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from surrogate_models.evaluation.results import Scores
from surrogate_models.runs.record import CORE_ALONE, FUTURE_SCALING, MODEL, PERSISTENCE, RunRecord
from surrogate_models.settings import DEFAULT_MODEL

from ..reports.tables import Table, number
from . import printed
from .design import short_name
from .trials import Outcome, Trial

DIVERGED = 2.0  # an RMSE as large as the truth's whole range
AUTOMATIC = "default model"  # no network was named, so validation chose whether to have one
BASELINES = (CORE_ALONE, PERSISTENCE)


def as_text(value: Any) -> str:
    if isinstance(value, tuple):
        return "+".join(value) or "nothing"
    return short_name(value) if isinstance(value, str) else str(value)


@dataclass(frozen=True)
class Run:
    trial: Trial
    record: RunRecord | None
    outcome: Outcome

    @property
    def family(self) -> str:
        """Its place on the grid, apart from the seed."""
        variant = self.trial.variant
        words = [
            short_name(value) if key == "model" else f"{key.replace('_', ' ')} {as_text(value)}"
            for key, value in variant.grid.items()
            if key != "seed"
        ]
        return ", ".join(words) or (
            short_name(variant.settings.model) if variant.settings.model else AUTOMATIC
        )

    @property
    def varied(self) -> str | None:
        return None if self.trial.variant.varied == "seed" else self.trial.variant.varied

    @property
    def label(self) -> str:
        """Shared by the runs that differ only in their seed."""
        if key := self.varied:
            return (
                f"{self.family}, {key.replace('_', ' ')} {as_text(getattr(self.trial.variant.settings, key))}"
            )
        return self.family

    @property
    def model(self) -> str | None:
        """What made its predictions."""
        return self.record.config.label if self.record and self.record.config else None

    @property
    def legend(self) -> str:
        return label_of([self])

    @property
    def predictions(self) -> tuple[str, ...]:
        return (MODEL, FUTURE_SCALING) if self.trial.variant.settings.recipe == "paper" else (MODEL,)

    def scores(self, split: str, prediction: str = MODEL) -> Scores | None:
        scored = self.outcome.evaluation.splits.get(split) if self.outcome.evaluation else None
        return scored.rows.get(prediction) if scored else None


def label_of(runs: Sequence[Run]) -> str:
    """Their shared label, with what they are made of where that is more or less than the network named."""
    label, named = runs[0].label, runs[0].trial.variant.settings.model
    models = sorted({run.model for run in runs if run.model})
    return (
        label
        if not models or (named and models == [short_name(named)])
        else f"{label} ({' or '.join(models)})"
    )


@dataclass(frozen=True)
class Row:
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
        return f"{self.label}, scaled by future frames" if self.prediction == FUTURE_SCALING else self.label


def _infinite_if_none(values: Iterable[float | None]) -> list[float]:
    return [math.inf if value is None else value for value in values]


def interval(values: Sequence[float]) -> tuple[float, float] | tuple[None, None]:
    """Student's 95% interval for the mean of scores that cannot be negative."""
    from scipy.special import stdtrit

    if len(values) < 2 or not all(map(math.isfinite, values)):
        return None, None
    reach = float(stdtrit(len(values) - 1, 0.975)) * statistics.stdev(values) / math.sqrt(len(values))
    return max(0.0, statistics.fmean(values) - reach), statistics.fmean(values) + reach


def status_of(runs: Sequence[Run], split: str, prediction: str) -> str:
    failed = sum(run.outcome.failure is not None for run in runs)
    scored = [scores for run in runs if (scores := run.scores(split, prediction))]
    rollouts = _infinite_if_none(rmse for scores in scored for rmse in scores.rmse_by_simulation)
    counts = {"failed": failed, "unfinished": len(runs) - failed - len(scored)}
    parts = [word if len(runs) == 1 else f"{n} of {len(runs)} runs {word}" for word, n in counts.items() if n]
    if diverged := sum(rmse > DIVERGED for rmse in rollouts):
        parts.append(f"{diverged} of {len(rollouts)} rollouts diverged")
    return "; ".join(parts)


def row_of(runs: Sequence[Run], split: str, prediction: str) -> Row:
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
        if not baseline:
            records = [run.record for run in runs if run.record and run.outcome.evaluation]
            known["parameters"] = max(record.parameter_count for record in records)
            if prediction == MODEL:
                earliest = [
                    s[0].rmse
                    for run in runs
                    if (e := run.outcome.evaluation) and split in e.splits and (s := e.splits[split].starts)
                ]
                known["earliest_rmse"] = statistics.fmean(_infinite_if_none(earliest)) if earliest else None
                known["validation_rmse"] = statistics.fmean(
                    _infinite_if_none(r.validation_rmse for r in records)
                )
    label, status = prediction if baseline else label_of(runs), status_of(runs, split, prediction)
    return Row(first.trial.source.label, split, label, prediction, len(runs), status, **known)


def grouped(runs: Iterable[Run]) -> dict[str, dict[str, list[Run]]]:
    """By data, then by label."""
    groups: dict[str, dict[str, list[Run]]] = defaultdict(dict)
    for run in runs:
        groups[run.trial.source.label].setdefault(run.label, []).append(run)
    return groups


def summarise(runs: Sequence[Run]) -> list[Row]:
    rows: list[Row] = []
    for groups in grouped(runs).values():
        on_the_grid = [group[0] for group in groups.values() if not group[0].varied]
        for split in on_the_grid[0].trial.source.splits:
            rows += (row_of(group, split, kind) for group in groups.values() for kind in group[0].predictions)
            for baseline in BASELINES:
                having = [run for run in on_the_grid if run.scores(split, baseline)]
                rows += [row_of(having[:1], split, baseline)] if having else []
    return rows


def shown(value: float | None, digits: int = 3) -> str:
    return "" if value is None else number(value, digits)


def rmse_table(rows: Sequence[Row]) -> Table:
    """Rows of one split, in the columns that fit a terminal."""
    return Table(
        ["Run", "Parameters", "RMSE", "95% interval", "Paper", "Status"],
        [
            [
                row.name,
                "" if row.parameters is None else f"{row.parameters:,}",
                shown(row.rmse),
                f"{shown(row.rmse_low, 2)} to {shown(row.rmse_high, 2)}" if row.interval_over else "",
                shown(row.paper_rmse, 4),
                row.status,
            ]
            for row in rows
        ],
    )


def by_split(rows: Iterable[Row]) -> dict[tuple[str, str], list[Row]]:
    tables = defaultdict(list)
    for row in rows:
        tables[row.data, row.split].append(row)
    return tables
