"""The pictures and plots of a run's report. A study's report shares the plots."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
from surrogate_common.arrays import Array
from surrogate_fields.colours import ColourScale
from surrogate_fields.grid import Grid, View
from surrogate_models.evaluation.results import Curve, Evaluation, Scores
from surrogate_models.runs.record import CORE_ALONE, EQUATION_CORE, MODEL, PERSISTENCE, RunRecord

from .pictures import LARGEST_SIDE, PictureGrid, picture_grid, pictures_of
from .plots import COLOURS, GREY, PALE, Line, line_plot

PAGE_PIXELS = 4e6  # in all of a page's films, which keeps it to a few megabytes
FEWEST_FRAMES, SHORTEST_SIDE = 12, 64  # of a film, however many a page has
LARGEST_SPACE_TIME_SIDE = 1024
STILLS = 4
_LOOKS = {
    MODEL: (COLOURS[0], "-"),
    EQUATION_CORE: (COLOURS[2], "--"),
    CORE_ALONE: (COLOURS[1], "--"),
    PERSISTENCE: (GREY, ":"),
}
BLOWN_UP = 10  # an RMSE past this says no more than "wrong"


def example_pictures(run: Path, evaluation: Evaluation) -> dict[str, dict[str, list[PictureGrid]]]:
    """Truth, prediction and error of the first simulation, by split, field and view."""
    fields, grid, pictures = evaluation.problem.fields, evaluation.problem.domain, {}
    pixels = PAGE_PIXELS / (3 * len(evaluation.splits) * len(fields))
    views = grid.views()
    if pixels / len(views) < FEWEST_FRAMES * SHORTEST_SIDE**2:
        views = views[:1]
    for name in evaluation.splits:
        truth, prediction = load_example(run, evaluation, name)
        pictures[name] = {
            field: _compared(truth[:, index], prediction[:, index], grid, views, pixels / len(views))
            for index, field in enumerate(fields)
        }
    return pictures


def load_example(run: Path, evaluation: Evaluation, split: str) -> tuple[Array, Array]:
    """The truth and the prediction of a split's first simulation, each (predicted step, field, *grid)."""
    with np.load(run / evaluation.examples) as examples:
        prediction = examples[f"{split}/prediction"]
        return examples[f"{split}/truth"][-len(prediction) :], prediction


@np.errstate(invalid="ignore", over="ignore")
def _compared(
    truth: Array, prediction: Array, grid: Grid, views: Sequence[View], pixels: float
) -> list[PictureGrid]:
    """One field, (step, *grid), in each view. The views share their colours, and each row has `pixels`."""
    true, predicted = ([pictures_of(one, grid, view) for view in views] for one in (truth, prediction))
    errors = [ours - theirs for ours, theirs in zip(predicted, true, strict=True)]
    scale = ColourScale.fitted(np.concatenate(true, axis=None))
    span = scale.high - scale.low or None  # a rollout that blows up must not wash out its early errors
    error_scale = ColourScale.fitted(
        np.clip(np.concatenate(errors, axis=None), span and -span, span), "diverging"
    )
    rows = {"truth": (true, scale), "prediction": (predicted, scale), "error": (errors, error_scale)}
    return [
        _laid_out(
            {label: (seen[index], colours) for label, (seen, colours) in rows.items()}, grid, view, pixels
        )
        for index, view in enumerate(views)
    ]


def _laid_out(
    rows: Mapping[str, tuple[Array, ColourScale]], grid: Grid, view: View, pixels: float
) -> PictureGrid:
    """Rows from `pictures_of`, each as a few stills and a film, or as its one space-time picture."""
    count, across, up = rows["truth"][0].shape
    if view.is_space_time:
        whole = {label: ([*pictures], colours) for label, (pictures, colours) in rows.items()}
        side = int(np.clip(pixels / up, LARGEST_SIDE, LARGEST_SPACE_TIME_SIDE))
        return picture_grid([f"steps 1 to {up}"], whole, grid, view, side)
    side = int(np.clip(np.sqrt(pixels / FEWEST_FRAMES), SHORTEST_SIDE, LARGEST_SIDE))
    frames = max(FEWEST_FRAMES, int(pixels / (min(across, side) * min(up, side))))
    stills, film = (np.unique(np.linspace(0, count - 1, n).round().astype(int)) for n in (STILLS, frames))
    chosen = {label: ([*values[stills], values[film]], colours) for label, (values, colours) in rows.items()}
    columns = [*(f"step {index + 1}" for index in stills), "animation"]
    return replace(picture_grid(columns, chosen, grid, view, side), film=(film + 1).tolist())


def split_plots(
    evaluation: Evaluation, name: str, rows: Mapping[str, Scores] | None = None
) -> dict[str, str]:
    """One split's error by step, tracked quantity and last spectra, as images by caption.

    Args:
        rows: the scores to draw, by label; by default the split's own.
    """
    split, quantity = evaluation.splits[name], evaluation.quantity
    lines = partial(score_lines, rows or split.rows)
    sound = [*split.true_example_quantity, *split.rows[PERSISTENCE].example_quantity]
    reach = BLOWN_UP * max((abs(value) for value in sound if value), default=1.0)
    limits = -reach, reach
    tracked = lines(lambda scores: scores.example_quantity, split.true_example_quantity)

    def spectra(index: int) -> list[Line]:
        return lines(lambda scores: scores.spectrum[index][1:], split.true_spectrum[index][1:])

    plots = {
        "Error by step": error_plot(lines(lambda scores: scores.rmse_by_step), "step"),
        f"The {quantity} in the first simulation": line_plot(tracked, "step", quantity, within=limits),
    }
    for index, field in enumerate(evaluation.problem.fields):
        plots[f"Spectrum of {field} at the last step"] = line_plot(
            spectra(index), "wavenumber", "power", log_x=True, log_y=True, within=(0, BLOWN_UP**2)
        )
    return plots


def score_lines(
    rows: Mapping[str, Scores], curve: Callable[[Scores], Curve], truth: Curve | None = None
) -> list[Line]:
    """One curve of each row, over the truth's if there is one."""
    colours = cycle(COLOURS[2:] if MODEL in rows else COLOURS)
    lines = [Line(row, curve(s), None, *(_LOOKS.get(row) or (next(colours), "-"))) for row, s in rows.items()]
    return [Line("truth", truth, colour=PALE, width=5), *lines] if truth else lines


def error_plot(lines: Sequence[Line], x_label: str, log_x: bool = False) -> str:
    """RMSE on a logarithmic axis, which a rollout that blows up runs off."""
    return line_plot(lines, x_label, "RMSE", log_x=log_x, log_y=True, within=(0, BLOWN_UP))


def training_plots(records: Mapping[str, RunRecord], baselines: Mapping[str, float | None]) -> dict[str, str]:
    """The loss and validation RMSE of runs, by label, with a level line for each baseline's RMSE."""
    losses, validations = [], []
    for label, record in records.items():
        scored = [point for point in record.curve if point.validation is not None]
        losses.append(Line(label, [p.loss for p in record.curve], [p.step for p in record.curve]))
        validations.append(Line(label, [p.validation for p in scored], [p.step for p in scored], style=".-"))
    last = max((record.steps for record in records.values()), default=0)
    validations += [Line(row, [rmse, rmse], [0, last], *_LOOKS[row]) for row, rmse in baselines.items()]
    return {
        "Training loss": line_plot(losses, "update", "loss", log_y=True),
        "Validation rollouts": error_plot(validations, "update"),
    }
