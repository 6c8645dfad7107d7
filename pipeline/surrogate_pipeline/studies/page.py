"""A study's HTML report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from surrogate_common.options import options_of
from surrogate_models.runs.record import FUTURE_SCALING

from ..reports.page import write_page
from ..reports.tables import Table, duration
from . import figures
from .summary import BASELINES, DIVERGED, Row, Run, as_text, by_split, grouped, label_of, rmse_table, shown

TEMPLATES = Path(__file__).parent / "templates"


def write_report(path: Path, name: str, runs: Sequence[Run], rows: Sequence[Row]) -> None:
    groups = (group for of_data in grouped(runs).values() for group in of_data.values())
    on_the_grid = {label_of(group) for group in groups if not group[0].varied} | set(BASELINES)
    overviews = {}
    for title, is_test in (("Test", True), ("Out of distribution", False)):
        if chosen := [row for row in rows if row.label in on_the_grid and (row.split == "test") == is_test]:
            overviews[f"{title}: RMSE"] = figures.overview(chosen, "rmse")
            overviews[f"{title}: spectral similarity"] = figures.overview(chosen, "spectral_similarity")
    tables = by_split(rows)
    write_page(
        path,
        TEMPLATES / "study.html",
        title=f"Study: {name}",
        facts=_facts(runs),
        failures=[run for run in runs if run.outcome.failure],
        future_scaling=any(row.prediction == FUTURE_SCALING for row in rows),
        diverged=DIVERGED,
        overviews=overviews,
        sections=[_section(data, groups, tables) for data, groups in grouped(runs).items()],
    )


def _facts(runs: Sequence[Run]) -> dict[str, str]:
    records = [run.record for run in runs if run.record]
    finished = sum(run.outcome.evaluation is not None for run in runs)
    facts = {"Runs": f"{finished} of {len(runs)} finished"}
    if records:
        devices = ", ".join(dict.fromkeys(record.device for record in records))
        facts["Training"] = f"{duration(sum(record.seconds for record in records))} in all, on {devices}"
    for flag, option in options_of(runs[0].trial.variant.settings).items():
        values = dict.fromkeys(getattr(run.trial.variant.settings, option.name) for run in runs)
        if list(values) != [option.default] or option.name in ("recipe", "seed"):
            facts[flag] = ", ".join("left out" if value is None else as_text(value) for value in values)
    return facts


def _section(
    data: str, groups: dict[str, list[Run]], tables: dict[tuple[str, str], list[Row]]
) -> dict[str, Any]:
    on_the_grid = [group for group in groups.values() if not group[0].varied]
    drawn = [
        next((run for run in group if run.outcome.evaluation), group[0])
        for group in on_the_grid[: figures.MOST_LINES]
    ]
    source, splits = drawn[0].trial.source, []
    for split in source.splits:
        any_scored = any(run.scores(split) for run in drawn)
        splits.append(
            {
                "name": split,
                "simulations": source.counts[split],
                "table": _table(tables[data, split]),
                "sweeps": figures.sweeps(groups, split),
                "pictures": figures.rollout_pictures(drawn, split) if any_scored else None,
                "curves": figures.rollout_curves(drawn, split) if any_scored else {},
            }
        )
    return {
        "source": source,
        "training": figures.training_curves(drawn),
        "undrawn": len(on_the_grid) - len(drawn),
        "splits": splits,
    }


def _table(rows: Sequence[Row]) -> Table:
    brief = rmse_table(rows)
    more = [
        "Interval over",
        "From the fewest frames",
        "Validation RMSE",
        "Spectral similarity",
        "Paper",
        "Horizon",
        "Drift",
    ]
    lines = []
    for row, (name, *cells, status) in zip(rows, brief.rows, strict=True):
        similarities = (row.spectral_similarity, row.paper_spectral_similarity)
        cells += [row.interval_over or "", shown(row.earliest_rmse), shown(row.validation_rmse)]
        cells += ["" if value is None else f"{value:.4f}" for value in similarities]
        lines.append([name, status, *cells, shown(row.horizon), shown(row.drift, 2)])
    return Table([brief.header[0], brief.header[-1], *brief.header[1:-1], *more], lines)
