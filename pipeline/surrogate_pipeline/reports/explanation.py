"""The page of Grad-CAM maps (the paper's figures 22-31)."""

from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import surrogate_models
from surrogate_common.events import Reporter, silent
from surrogate_fields.colours import ColourScale
from surrogate_fields.grid import Grid
from surrogate_fields.problem import Problem
from surrogate_models.runs.record import RECORD, find_run

from .page import TEMPLATES, PageArtifact, write_page
from .pictures import PictureGrid, picture_grid, pictures_of
from .plots import COLOURS, Line, line_plot
from .tables import number

if TYPE_CHECKING:
    from surrogate_models.grad_cam import Explanation


def write_explanation(
    run: str | Path | None = None,
    out: str | Path | None = None,
    *,
    simulation: int = 0,
    windows: int = 16,
    model: str | None = None,
    force: bool = False,
    report: Reporter = silent,
) -> tuple[Path, "Explanation"]:
    """Write a run's Grad-CAM page, by default RUN/explain.html, and give its path and the maps.

    Args:
        simulation, windows: as for `surrogate_models.explain`.
        model: the run's own network, as for `surrogate_models.load_run`.
        force: draw the page again even if it is up to date.
    """
    folder = find_run(run)
    page = PageArtifact(Path(out)) if out else PageArtifact(folder / "explain.html", part_of=RECORD)
    page.require_free()
    opened = surrogate_models.load_run(folder, model)
    found = surrogate_models.explain(opened, simulation=simulation, windows=windows, report=report)
    sources = (opened.checksum, simulation, windows, found.strengths)
    page.refresh(sources, lambda draft: _draw(draft, found, opened.problem, simulation), force, report)
    return page.path, found


def _draw(path: Path, found: "Explanation", problem: Problem, simulation: int) -> None:
    plots, unit = {}, found.unit.capitalize()
    for names in _families(list(found.maps)):
        for title, curves, log in (("Mean", found.means, False), ("Strength", found.strengths, True)):
            lines = [Line(name, curves[name], found.moments) for name in names]
            plots[f"{title}, {names[0]} to {names[-1]}"] = line_plot(lines, unit, title, log_y=log)
    grid, field, names = problem.domain, problem.fields[0], ["first frame", "last frame"]
    frames, profiles, scale = [], {}, ColourScale.fitted(found.frames)
    for view in grid.views():
        if view.is_space_time:  # two frames make no picture
            lines = [
                Line(name, frame, range(len(frame))) for name, frame in zip(names, found.frames, strict=True)
            ]
            profiles[field] = line_plot(lines, f"{view.across} index", field)
        else:
            frames.append(
                picture_grid(names, {field: ([*pictures_of(found.frames, grid, view)], scale)}, grid, view)
            )
    write_page(
        path,
        TEMPLATES / "explanation.html",
        title=f"Grad-CAM: {problem.name}",
        simulation=simulation,
        unit=found.unit,
        frames=frames,
        profiles=profiles,
        maps=[_maps(found, grid, index) for index in range(len(grid.views()))],
        plots=plots,
    )


def _maps(found: "Explanation", grid: Grid, index: int) -> PictureGrid:
    """A row for each block, in one of the grid's views. Training takes the place of time."""
    rows, view, columns = {}, grid.views()[index], [*map(number, found.moments)]
    for name, maps in found.maps.items():
        own = replace(grid, shape=maps.shape[1:])
        rows[name] = [*pictures_of(maps, own, own.views()[index])], ColourScale(0, 1)
    if not view.is_space_time:
        return picture_grid(columns, rows, grid, view, largest_side=128)
    span = " to ".join(dict.fromkeys((columns[0], columns[-1])))
    drawn = picture_grid([f"{found.unit} {span}"], rows, grid, view)
    return replace(drawn, caption=f"{view.across} across, training up")


def _families(names: list[str]) -> list[list[str]]:
    """Encoder and decoder apart, and no more blocks to a plot than there are colours."""
    sides = [list(side) for _, side in groupby(names, lambda name: name.rstrip("0123456789"))]
    if len(sides) > 2:
        sides = [names]
    return [
        side[start : start + len(COLOURS)] for side in sides for start in range(0, len(side), len(COLOURS))
    ]
