"""The page of Grad-CAM maps (the paper's figures 22-31)."""

from itertools import groupby
from pathlib import Path

from surrogate_fields.colours import ColourScale
from surrogate_fields.problem import Problem
from surrogate_models.grad_cam import Explanation

from ..reports.page import write_page
from ..reports.pictures import field_panel
from ..reports.plots import COLOURS, Line, line_plot
from ..reports.tables import number
from .page import TEMPLATES


def write_explanation(path: Path, found: Explanation, problem: Problem, simulation: int) -> None:
    plots, unit = {}, found.unit.capitalize()
    for names in _families(list(found.maps)):
        for title, curves, log in (("Mean", found.means, False), ("Strength", found.strengths, True)):
            lines = [Line(name, curves[name], found.moments) for name in names]
            plots[f"{title}, {names[0]} to {names[-1]}"] = line_plot(lines, unit, title, log_y=log)
    frames = {problem.fields[0]: (list(found.frames), ColourScale.fitted(found.frames))}
    strips = {name: (list(maps), ColourScale(0, 1)) for name, maps in found.maps.items()}
    write_page(
        path,
        TEMPLATES / "explanation.html",
        title=f"Grad-CAM: {problem.name}",
        simulation=simulation,
        unit=found.unit,
        frames=field_panel(["first frame", "last frame"], frames, problem.spacing),
        maps=field_panel(
            [number(moment) for moment in found.moments], strips, problem.spacing, largest_side=128
        ),
        plots=plots,
    )


def _families(names: list[str]) -> list[list[str]]:
    """Encoder and decoder apart, and no more blocks to a plot than there are colours."""
    sides = [list(side) for _, side in groupby(names, lambda name: name.rstrip("0123456789"))]
    if len(sides) > 2:
        sides = [names]
    return [
        side[start : start + len(COLOURS)] for side in sides for start in range(0, len(side), len(COLOURS))
    ]
