"""What jobs do, in their own process. They return nothing that would load torch in the application."""

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surrogate_common.events import Reporter


@dataclass(frozen=True)
class FileSummary:
    """What some files were understood to hold."""

    name: str
    lines: tuple[str, ...]
    in_place: bool = False  # they are a dataset already


def stage(name: str, *arguments: object, report: Reporter, force: bool = False) -> None:
    """Call the stage `module.function`. Panes read its results from the disk."""
    module, _, function = name.rpartition(".")
    forced = {"force": True} if force else {}
    getattr(importlib.import_module(module), function)(*arguments, report=report, **forced)


def read_files(path: Path, settings: Any, *, report: Reporter) -> FileSummary:
    """What importing `path` with these `ImportSettings` would make of it."""
    from surrogate_fields import inspect_files, is_dataset, open_dataset

    if is_dataset(path):
        problem = open_dataset(path).problem
        lines = (f"Dataset: {path}", f"Fields: {', '.join(problem.fields)}")
        return FileSummary(problem.name, lines, in_place=True)
    inspection = inspect_files(path, settings)
    return FileSummary(inspection.problem.name, inspection.lines)


def describe_model(model: Path, *, report: Reporter) -> Any:
    """An exported file's card, and the lines that run it."""
    from surrogate_export import snippet
    from surrogate_runtime import Engine

    return Engine(model, "cpu", threads=1).card, snippet(model)


def open_report(run: Path, *, report: Reporter, force: bool = False) -> str:
    """Write the HTML report, and say whether a browser took it."""
    import webbrowser

    from surrogate_pipeline.reports.run_report import write_report

    page = write_report(run, force=force, report=report)
    opened = webbrowser.open(page.resolve().as_uri())
    return f"Opened {page}." if opened else f"Wrote {page}. No browser was found to show it."


def sample(system: str, frames: int, settings: Any, *, report: Reporter) -> Any:
    """The grid of a fresh simulation, and the frames (time, *grid) of its observed field."""
    from surrogate_solvers import first_frames

    fresh = first_frames(system, frames, settings)
    return fresh.problem.domain, fresh.frames[:, 0]
