"""The pictures and plots of a run's report."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from surrogate_common.arrays import Array
from surrogate_fields.colours import ColourScale
from surrogate_fields.problem import Problem
from surrogate_models.evaluation.results import Curve, Evaluation, Scores, SplitScores
from surrogate_models.runs.record import CORE_ALONE, MODEL, PERSISTENCE, RunRecord

from .pictures import LARGEST_SIDE, Panel, field_panel
from .plots import COLOURS, GREY, PALE, Line, line_plot

PAGE_PIXELS = 4e6  # in all of a page's films, which keeps it to a few megabytes
FEWEST_FRAMES = 12
STILLS = 4
_LOOKS = {MODEL: (COLOURS[0], "-"), CORE_ALONE: (COLOURS[1], "--"), PERSISTENCE: (GREY, ":")}
_BLOWN_UP = 10  # an RMSE past this says no more than "wrong"


def example_panels(run: Path, evaluation: Evaluation) -> dict[str, dict[str, Panel]]:
    """Truth, prediction and error of the first simulation, by split and field."""
    problem, panels = evaluation.problem, {}
    pixels = PAGE_PIXELS / (3 * len(evaluation.splits) * len(problem.fields))
    with np.load(run / evaluation.examples) as examples:
        for name in evaluation.splits:
            prediction = examples[f"{name}/prediction"]
            truth = examples[f"{name}/truth"][-len(prediction) :]
            panels[name] = {
                field: _panel(truth[:, index], prediction[:, index], problem, pixels)
                for index, field in enumerate(problem.fields)
            }
    return panels


@np.errstate(invalid="ignore", over="ignore")
def _panel(truth: Array, prediction: Array, problem: Problem, pixels: float) -> Panel:
    side = int(np.clip(np.sqrt(pixels / FEWEST_FRAMES), 64, LARGEST_SIDE))
    frames = max(FEWEST_FRAMES, int(pixels / min(truth[0].size, side**2)))
    stills, film = (
        np.unique(np.linspace(0, len(truth) - 1, n).round().astype(int)) for n in (STILLS, frames)
    )
    scale, error = ColourScale.fitted(truth), prediction - truth
    span = scale.high - scale.low or None  # a rollout that blows up must not wash out its early errors
    error_scale = ColourScale.fitted(np.clip(error[film], span and -span, span), "diverging")
    rows = {"truth": (truth, scale), "prediction": (prediction, scale), "error": (error, error_scale)}
    panel = field_panel(
        [*(f"step {index + 1}" for index in stills), "animation"],
        {label: ([*values[stills], values[film]], colours) for label, (values, colours) in rows.items()},
        problem.spacing,
        side,
    )
    return replace(panel, film=(film + 1).tolist())


def split_plots(split: SplitScores, evaluation: Evaluation) -> dict[str, str]:
    def lines(curve: Callable[[Scores], Curve], truth: Curve | None = None) -> list[Line]:
        rows = [
            Line(row, curve(scores), None, *_LOOKS.get(row, (COLOURS[2], "-.")))
            for row, scores in split.rows.items()
        ]
        return [Line("truth", truth, colour=PALE, width=5), *rows] if truth else rows

    def spectra(index: int) -> list[Line]:
        return lines(lambda scores: scores.spectrum[index][1:], split.true_spectrum[index][1:])

    quantity, truth = evaluation.quantity, split.true_example_quantity
    sound = [*truth, *split.rows[PERSISTENCE].example_quantity]
    reach = _BLOWN_UP * max((abs(value) for value in sound if value), default=1.0)
    plots = {
        "Error by step": line_plot(
            lines(lambda scores: scores.rmse_by_step), "step", "RMSE", log_y=True, within=(0, _BLOWN_UP)
        ),
        f"The {quantity} in the first simulation": line_plot(
            lines(lambda scores: scores.example_quantity, truth), "step", quantity, within=(-reach, reach)
        ),
    }
    for index, field in enumerate(evaluation.problem.fields):
        plots[f"Spectrum of {field} at the last step"] = line_plot(
            spectra(index), "wavenumber", "power", log_x=True, log_y=True, within=(0, _BLOWN_UP**2)
        )
    return plots


def training_plots(record: RunRecord) -> dict[str, str]:
    if not record.curve:
        return {}
    loss = Line("loss", [point.loss for point in record.curve], [point.step for point in record.curve])
    scored = [point for point in record.curve if point.validation is not None]
    validation = [Line("network", [p.validation for p in scored], [p.step for p in scored], style="o-")]
    validation += [
        Line(row, [rmse, rmse], [0, record.steps], *_LOOKS[row]) for row, rmse in record.baselines.items()
    ]
    return {
        "Training loss": line_plot([loss], "update", "loss", log_y=True),
        "Validation rollouts": line_plot(validation, "update", "RMSE", log_y=True, within=(0, _BLOWN_UP)),
    }
