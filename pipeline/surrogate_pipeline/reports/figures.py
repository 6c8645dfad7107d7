"""The pictures and plots of a run's report. A study's report shares the plots."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
from surrogate_common.arrays import Array
from surrogate_fields.colours import ColourScale
from surrogate_fields.problem import Problem
from surrogate_models.evaluation.results import Curve, Evaluation, Scores
from surrogate_models.runs.record import CORE_ALONE, MODEL, PERSISTENCE, RunRecord

from .pictures import LARGEST_SIDE, PictureGrid, picture_grid
from .plots import COLOURS, GREY, PALE, Line, line_plot

PAGE_PIXELS = 4e6  # in all of a page's films, which keeps it to a few megabytes
FEWEST_FRAMES = 12
STILLS = 4
_LOOKS = {MODEL: (COLOURS[0], "-"), CORE_ALONE: (COLOURS[1], "--"), PERSISTENCE: (GREY, ":")}
BLOWN_UP = 10  # an RMSE past this says no more than "wrong"


def example_panels(run: Path, evaluation: Evaluation) -> dict[str, dict[str, PictureGrid]]:
    """Truth, prediction and error of the first simulation, by split and field."""
    problem, panels = evaluation.problem, {}
    pixels = PAGE_PIXELS / (3 * len(evaluation.splits) * len(problem.fields))
    for name in evaluation.splits:
        truth, prediction = load_example(run, evaluation, name)
        panels[name] = {
            field: _panel(truth[:, index], prediction[:, index], problem, pixels)
            for index, field in enumerate(problem.fields)
        }
    return panels


def load_example(run: Path, evaluation: Evaluation, split: str) -> tuple[Array, Array]:
    """The truth and the prediction of a split's first simulation, each (predicted step, field, *grid)."""
    with np.load(run / evaluation.examples) as examples:
        prediction = examples[f"{split}/prediction"]
        return examples[f"{split}/truth"][-len(prediction) :], prediction


@np.errstate(invalid="ignore", over="ignore")
def _panel(truth: Array, prediction: Array, problem: Problem, pixels: float) -> PictureGrid:
    side = int(np.clip(np.sqrt(pixels / FEWEST_FRAMES), 64, LARGEST_SIDE))
    frames = max(FEWEST_FRAMES, int(pixels / min(truth[0].size, side**2)))
    stills, film = (
        np.unique(np.linspace(0, len(truth) - 1, n).round().astype(int)) for n in (STILLS, frames)
    )
    scale, error = ColourScale.fitted(truth), prediction - truth
    span = scale.high - scale.low or None  # a rollout that blows up must not wash out its early errors
    error_scale = ColourScale.fitted(np.clip(error[film], span and -span, span), "diverging")
    rows = {"truth": (truth, scale), "prediction": (prediction, scale), "error": (error, error_scale)}
    panel = picture_grid(
        [*(f"step {index + 1}" for index in stills), "animation"],
        {label: ([*values[stills], values[film]], colours) for label, (values, colours) in rows.items()},
        problem.spacing,
        side,
    )
    return replace(panel, film=(film + 1).tolist())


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
