"""What an import understood, for people to check."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from ..grid import describe_shape
from ..problem import Problem
from .contents import loaded
from .finding import Paths, as_paths
from .parameters import varying
from .plan import ImportPlan, make_plan
from .settings import ImportSettings


@dataclass(frozen=True)
class Inspection:
    """How files would be imported.

    Attributes:
        layout: the format, or the program whose layout it is.
        axes: those of the first field, as stored.
        counts: the simulations in each split.
        lines: all that was decided and why, as text.
    """

    problem: Problem
    layout: str
    axes: tuple[str, ...]
    counts: dict[str, int]
    lines: tuple[str, ...]


def inspect_files(files: Paths, settings: ImportSettings | None = None, **overrides: Any) -> Inspection:
    """What `import_files` would make of these files. Reads headers and a few frames, and writes nothing.

    The arguments are those of `import_files`.
    """
    plan = make_plan(as_paths(files), replace(settings or ImportSettings(), **overrides))
    loaded.cache_clear()
    return describe(plan)


def describe(plan: ImportPlan) -> Inspection:
    """A plan in words."""
    problem, why, first = plan.problem, plan.reasons, plan.splits["train"][0].first
    files = f"{len(plan.files):,} files" if len(plan.files) > 1 else first.path
    grid, sizes = problem.domain, []
    for split, series in plan.splits.items():
        lengths = sorted({len(one.frames) for one in series})
        span = f"{lengths[0]} to {lengths[-1]}" if len(lengths) > 1 else lengths[0]
        sizes.append(f"{split} {len(series)} x {span} frames")
    trained = {name: [one.parameters[name] for one in plan.splits["train"]] for name in problem.parameters}
    fixed = [name for name in plan.splits["train"][0].parameters if name not in trained]
    unseen = [name for name in varying(list(chain(*plan.splits.values()))) if name in fixed]
    differing = f"; other splits have other values of {', '.join(unseen)}" if unseen else ""
    units = {**problem.units.fields, "time": problem.units.time, "length": problem.units.length}
    rows = {
        "Read": f"{files} ({first.layout})",
        "Axes": f"{','.join(plan.axes)} ({why['axes']})",
        "Fields": ", ".join(problem.fields),
        "Constant": problem.constants and f"{', '.join(problem.constants)} (input only)",
        "Left out": plan.left_out and f"{', '.join(plan.left_out)} (add with --field or --constant)",
        "Not read": ", ".join(plan.unread),
        "Grid": f"{grid}, spacing {describe_shape(grid.spacing)} ({why['spacing']})",
        **{f"Boundary {axis}": f"{problem.boundaries[i]} ({why[axis]})" for i, axis in enumerate(grid.names)},
        "Time step": f"{problem.frame_time:g} ({why['time']})",
        "Units": ", ".join(f"{name} in {unit}" for name, unit in units.items() if unit),
        "Table": why["table"] and f"rows matched {why['table']}",
        "Parameters": ", ".join(f"{name} {min(seen):g} to {max(seen):g}" for name, seen in trained.items()),
        "Fixed": fixed and f"{', '.join(fixed)} (the same in all training data, so not an input{differing})",
        "Split": f"{', '.join(sizes)} ({why['split']})",
    }
    lines = tuple(f"{heading + ':':<12}{text}" for heading, text in rows.items() if text)
    return Inspection(problem, first.layout, plan.axes, plan.counts, lines)
