"""A study's plots and pictures. The numbers in the docstrings are the paper's figures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm, Normalize
from surrogate_common.arrays import Array
from surrogate_common.text import printable
from surrogate_fields.colours import ColourScale
from surrogate_fields.grid import View
from surrogate_models.runs.record import MODEL, PERSISTENCE

from ..reports.figures import error_plot, load_example, score_lines, split_plots
from ..reports.pictures import PictureGrid, picture_grid, pictures_of
from ..reports.plots import COLOURS, Line, drawing, embed, line_plot
from .summary import DIVERGED, SummaryRow, TrialResult, as_text, row_of, shown

MOST_LINES = len(COLOURS)
_AXES = {
    "first_frames": "Frames a simulation",
    "first_simulations": "Simulations",
    "history": "Frames of history",
}


def overview(rows: Sequence[SummaryRow], score: str) -> str:
    """Runs by data, coloured by `rmse` or `spectral_similarity` (3, 6)."""
    names = list(dict.fromkeys(row.name for row in rows))
    columns = list(dict.fromkeys((row.data, row.split) for row in rows))
    headings = [printable(data if split == "test" else f"{data}\n{split}") for data, split in columns]
    values = np.full((len(names), len(columns)), np.nan)
    margin = 0.3 + 0.075 * max(map(len, names))
    width, height = margin + 1.15 * len(columns), 0.5 + 0.3 * len(names)
    with drawing(width, height) as figure:
        axes = figure.add_axes((margin / width, 0, 1 - margin / width, 1 - 0.5 / height))
        for row in rows:
            y, x, value = names.index(row.name), columns.index((row.data, row.split)), getattr(row, score)
            text = row.status if value is None else shown(value) if score == "rmse" else f"{value:.4f}"
            axes.text(x, y, text.split()[-1], ha="center", va="center")
            values[y, x] = np.nan if value is None else min(max(value, 1e-9), DIVERGED)
        low, high = (np.nanmin(values), np.nanmax(values)) if np.isfinite(values).any() else (1, 1)
        # The scale runs on past the largest value, so that dark text can be read on every cell.
        if score == "rmse":
            axes.imshow(values, "Reds", LogNorm(low, 1.01 * high * (high / low) ** 0.7), aspect="auto")
        else:
            axes.imshow(values, "Blues", Normalize(low, high + 0.7 * (high - low) + 1e-4), aspect="auto")
        axes.set_xticks(range(len(columns)), headings, fontsize=8)
        axes.set_yticks(range(len(names)), [printable(name) for name in names])
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.grid(False)
        axes.set_frame_on(False)
        return embed(figure)


def rollout_curves(runs: Sequence[TrialResult], split: str) -> dict[str, str]:
    """Scores by step, the tracked quantity and the last spectra (4, 5, 7, 11, 12, 21)."""
    evaluation = next(e for run in runs if (e := run.outcome.evaluation) and run.scores(split))
    rows = {run.legend: scores for run in runs if (scores := run.scores(split))}
    rows[PERSISTENCE] = evaluation.splits[split].rows[PERSISTENCE]
    similarity = score_lines(rows, lambda scores: scores.spectral_similarity_by_step)
    drift = score_lines(rows, lambda scores: scores.drift_by_step)
    return split_plots(evaluation, split, rows) | {
        "Spectral similarity": line_plot(similarity, "step", "cosine similarity"),
        "Drift of the tracked quantity": line_plot(drift, "step", "drift", log_y=True, within=(1e-9, 1e2)),
    }


def rollout_pictures(runs: Sequence[TrialResult], split: str) -> list[PictureGrid]:
    """The first field of the first simulation in each view, a row for each of a few steps (4, 5, 7, 8)."""
    grid = runs[0].trial.source.problem.domain
    seen: dict[View, dict[str, Array]] = {view: {} for view in grid.views()}
    scored = [(run, e) for run in runs if (e := run.outcome.evaluation) and run.scores(split)]
    # A run with a longer history is given more frames, so take the frames that every run predicts.
    first = max(evaluation.splits[split].given for _, evaluation in scored)
    steps = min(e.splits[split].given + e.splits[split].steps for _, e in scored) - first
    if steps < 1:
        return []
    for run, evaluation in scored:
        start = first - evaluation.splits[split].given
        example = [one[start : start + steps, 0] for one in load_example(run.trial.folder, evaluation, split)]
        for view, columns in seen.items():
            columns["truth"], columns[run.legend] = (pictures_of(one, grid, view) for one in example)
    grids = []
    for view, columns in seen.items():
        moments = {f"step {index + 1}": index for index in (0, (steps - 1) // 2, steps - 1)}
        rows = {
            label: (
                [pictures[index] for pictures in columns.values()],
                ColourScale.fitted(columns["truth"][index]),
            )
            for label, index in ({f"steps 1 to {steps}": 0} if view.is_space_time else moments).items()
        }
        grids.append(picture_grid([*columns], rows, grid, view, 512 if view.is_space_time else 128))
    return grids


def sweeps(groups: Mapping[str, Sequence[TrialResult]], split: str) -> dict[str, str]:
    """The error along each setting that is varied alone (9)."""
    plots = {}
    for key in dict.fromkeys(filter(None, (group[0].varied for group in groups.values()))):
        curves: dict[str, dict[Any, float | None]] = {}
        for group in groups.values():
            if group[0].varied in (None, key) and (value := _value_of(group[0], key)) is not None:
                curves.setdefault(group[0].family, {})[value] = row_of(group, split, MODEL).rmse
        lines = []
        for family, points in list(curves.items())[:MOST_LINES]:
            places = sorted(points)
            x = [place if isinstance(place, int | float) else printable(as_text(place)) for place in places]
            lines.append(Line(family, [points[place] for place in places], x, style="o-"))
        name = _AXES.get(key, key.replace("_", " ").capitalize())
        plots[name] = error_plot(lines, name, log_x=key == "learning_rate")
    return plots


def _value_of(run: TrialResult, key: str) -> Any:
    """A setting's value, or what it came to where it was left out."""
    source, config = run.trial.source, run.record and run.record.config
    whole = {"first_frames": source.frames, "first_simulations": source.counts["train"]}
    value = getattr(run.trial.variant.settings, key)
    return (whole | {"history": config and config.history}).get(key) if value is None else value
