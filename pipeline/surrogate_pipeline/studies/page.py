"""A study's HTML report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from surrogate_common.options import options_of
from surrogate_models.runs.record import FUTURE_SCALING

from ..reports.figures import training_plots
from ..reports.page import write_page
from ..reports.tables import duration
from . import figures, summary
from .summary import SummaryRow, TrialResult

TEMPLATES = Path(__file__).parent / "templates"


def write_report(path: Path, name: str, runs: Sequence[TrialResult], rows: Sequence[SummaryRow]) -> None:
    """Write the page of the study called `name`."""
    by_data = summary.grouped(runs).values()
    groups = (group for of_data in by_data for group in of_data.values())
    on_the_grid = {*summary.BASELINES, *(summary.label_of(group) for group in groups if not group[0].varied)}
    overviews = {}
    for title, is_test in (("Test", True), ("Out of distribution", False)):
        if chosen := [row for row in rows if row.label in on_the_grid and (row.split == "test") == is_test]:
            overviews[f"{title}: RMSE"] = figures.overview(chosen, "rmse")
            overviews[f"{title}: spectral similarity"] = figures.overview(chosen, "spectral_similarity")
    write_page(
        path,
        TEMPLATES / "study.html",
        title=f"Study: {name}",
        facts=_facts(runs),
        failures=[run for run in runs if run.outcome.failure],
        future_scaling=any(row.prediction == FUTURE_SCALING for row in rows),
        diverged=summary.DIVERGED,
        overviews=overviews,
        tables={key: summary.summary_table(of_split) for key, of_split in summary.by_split(rows).items()},
        sections=[_section(of_data) for of_data in by_data],
    )


def _facts(runs: Sequence[TrialResult]) -> dict[str, str]:
    records = [run.record for run in runs if run.record]
    finished = sum(run.outcome.evaluation is not None for run in runs)
    facts = {"Runs": f"{finished} of {len(runs)} finished"}
    if records:
        devices = ", ".join(dict.fromkeys(record.device for record in records))
        facts["Training"] = f"{duration(sum(record.seconds for record in records))} in all, on {devices}"
    for flag, option in options_of(runs[0].trial.variant.settings).items():
        values = dict.fromkeys(getattr(run.trial.variant.settings, option.name) for run in runs)
        if list(values) != [option.default] or option.name in ("recipe", "seed"):
            facts[flag] = ", ".join("left out" if one is None else summary.as_text(one) for one in values)
    return facts


def _section(groups: dict[str, list[TrialResult]]) -> dict[str, Any]:
    on_the_grid = [group for group in groups.values() if not group[0].varied]
    firsts = [next((run for run in group if run.outcome.evaluation), group[0]) for group in on_the_grid]
    # Those with scores come first, so that each run has the same colour in every plot.
    drawn = sorted(firsts, key=lambda run: not run.outcome.evaluation)[: figures.MOST_LINES]
    source, records = drawn[0].trial.source, {run.legend: run.record for run in drawn if run.record}
    scored = [split for split in source.splits if any(run.scores(split) for run in drawn)]
    return {
        "source": source,
        "training": training_plots(records, {}),
        "undrawn": len(on_the_grid) - len(drawn),
        "sweeps": {split: figures.sweeps(groups, split) for split in source.splits},
        "pictures": {split: figures.rollout_pictures(drawn, split) for split in scored},
        "curves": {split: figures.rollout_curves(drawn, split) for split in scored},
    }
