"""Everything that an import decides before it writes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..dataset import OOD_PREFIX
from ..errors import BadInput
from ..events import Reporter, silent
from ..problem import LARGEST_SIDE, SMALLEST_SIDE, Boundary, Problem
from ..simulation import WHOLE
from .arranging import Arranger
from .axes import FEWEST_FRAMES
from .contents import Contents, loaded
from .finding import default_name, find_contents
from .naming import name_fields
from .parameters import parameters_of
from .seams import judge_seam
from .series import Series, channels, extent, gather
from .settings import ImportSettings
from .splits import divide
from .steps import point_spacing, time_step

SAMPLED_VALUES = 2**23


@dataclass(frozen=True)
class Plan:
    problem: Problem
    splits: dict[str, list[Series]]
    fields: tuple[str, ...]  # the stored names of the problem's fields
    constants: tuple[str, ...]
    region: tuple[slice, slice]
    axes: tuple[str, ...]
    reasons: dict[str, str]  # for each thing decided, what decided it
    left_out: tuple[str, ...]
    files: tuple[Path, ...]


def make_plan(paths: Sequence[Path], settings: ImportSettings, report: Reporter = silent) -> Plan:
    loaded.cache_clear()  # a file may have changed since it was last loaded
    found = _with_ood_sets(paths, settings, report)
    arrange = Arranger(settings, several=len(found) > 1)
    found = [arrange(contents) for contents in found]
    first = found[0]
    fields, constants = name_fields(first, settings, arrange.left_out)
    _require_alike(found, [*fields, *constants], settings)
    series = [one[settings.kept] for one in gather(found)]
    for one in series:
        if len(one.frames) < FEWEST_FRAMES:
            raise BadInput(
                f"There are too few frames in {one.origin}: {len(one.frames)}.",
                f"Give simulations of at least {FEWEST_FRAMES} frames, and check --axes and any thinning.",
            )
    frame_time = settings.time_step * settings.thin_time if settings.time_step else time_step(series)
    steps = settings.steps or [point_spacing(series, axis) for axis in "xy"]
    series = [
        replace(o, parameters=own) for o, own in zip(series, parameters_of(series, settings), strict=True)
    ]
    ordinary = [one for one in series if not (one.first.split or "").startswith(OOD_PREFIX)] or series
    varying = tuple(name for name in series[0].parameters if len({o.parameters[name] for o in ordinary}) > 1)
    splits, how = divide(series, settings.shares, shuffle=bool(varying))
    reasons = {
        "axes": _because(settings.axes, not arrange.guessed, "from the shape and the values"),
        "time": _because(settings.time_step, frame_time, "none in the file; add --time-step"),
        "spacing": _because(settings.spacing, all(steps), "none in the file; add --spacing"),
        "split": how,
    }
    boundaries, stops = list(settings.boundaries or first.boundaries), [extent(first, axis) for axis in "xy"]
    reasons |= dict.fromkeys("xy", _because(settings.boundary, True, ""))
    if not (first.exact and all(boundaries)):
        sample = _sample(splits["train"], list(fields))
        _require_precision(sample, list(fields.values()))
        still = [name for i, name in enumerate(fields) if not np.ptp(sample[:, :, i], axis=1).any()]
        if len(still) < len(fields) and not (settings.field or first.exact):
            sample = sample[:, :, [name not in still for name in fields]]
            constants |= {name: fields.pop(name) for name in still}
        pictures = sample.reshape(-1, *sample.shape[-2:])
        for i, axis in enumerate("xy"):
            boundaries[i], repeats, sign = judge_seam(np.moveaxis(pictures, i + 1, 0), axis, boundaries[i])
            stops[i] -= repeats and not first.exact
            reasons[axis] = sign or reasons[axis]
    thin = settings.thin_space
    kinds = (boundaries[0] or "wall", boundaries[1] or "wall")
    _require_even_thinning(stops, kinds, thin)
    problem = Problem(
        name=default_name(paths),
        fields=tuple(fields.values()),
        grid=(len(range(0, stops[0], thin)), len(range(0, stops[1], thin))),
        boundaries=kinds,
        spacing=((steps[0] or 1.0) * thin, (steps[1] or 1.0) * thin),
        frame_time=frame_time or float(settings.thin_time),
        constants=tuple(constants.values()),
        parameters=varying,
        bounds=settings.limits,
    )
    return Plan(
        problem,
        splits,
        tuple(fields),
        tuple(constants),
        (slice(0, stops[0], thin), slice(0, stops[1], thin)),
        channels(first)[next(iter(fields))][0].axes or (),
        reasons,
        tuple(arrange.left_out),
        tuple(dict.fromkeys(path for contents in found for path in (contents.path, *contents.linked))),
    )


def _because(given: object, stated: object, otherwise: str) -> str:
    return "as given" if given else "from the file" if stated else otherwise


def ood_sets(settings: ImportSettings) -> list[tuple[str, Path]]:
    sets = []
    for text in settings.ood_set:
        name, _, path = ("", "", text) if Path(text).exists() or "=" not in text else text.partition("=")
        name = re.sub(r"[^\w.-]+", "-", name or default_name(path)).removeprefix(OOD_PREFIX)
        sets.append((name, Path(path).expanduser()))
    return sets


def _with_ood_sets(paths: Sequence[Path], settings: ImportSettings, report: Reporter) -> list[Contents]:
    sets = ood_sets(settings)
    found = find_contents(paths, report, without=[path for _, path in sets])
    for name, path in sets:
        found += [replace(contents, split=OOD_PREFIX + name) for contents in find_contents([path], report)]
    return found


def _require_alike(found: Sequence[Contents], names: Sequence[str], settings: ImportSettings) -> None:
    first, thin = found[0], settings.thin_space
    nx, ny = (extent(first, axis) for axis in "xy")
    if not all((SMALLEST_SIDE - 1) * thin < side <= LARGEST_SIDE * thin + 1 for side in (nx, ny)):
        thinned = f", thinned by {thin}," if thin > 1 else ""
        raise BadInput(
            f"The grid of {first.origin} is {nx} x {ny}, and each side{thinned} must be from "
            f"{SMALLEST_SIDE} to {LARGEST_SIDE}.",
            "Check --axes, and add --thin-space to thin a larger grid.",
        )

    def summary(contents: Contents) -> str:
        held = ", ".join(name for name in names if name in channels(contents)) or ", ".join(
            channels(contents)
        )
        stated = "" if settings.boundary else "".join(f", {kind}" for kind in contents.boundaries if kind)
        return f"{held} on {extent(contents, 'x')} x {extent(contents, 'y')} points{stated}"

    expected = summary(first)
    for contents in found:
        if summary(contents) != expected:
            raise BadInput(
                f"{first.origin} holds {expected}, but {contents.origin} holds {summary(contents)}.",
                "Import together only files with the same fields and grid.",
            )


def _require_even_thinning(sides: Sequence[int], boundaries: Sequence[Boundary], thin: int) -> None:
    for axis, side, kind in zip("xy", sides, boundaries, strict=True):
        if kind == "periodic" and side % thin:
            raise BadInput(
                f"--thin-space {thin} would leave an uneven gap at the seam of {axis}, which is "
                f"periodic with {side} points.",
                f"Choose a factor of {side}.",
            )


def _require_precision(sample: Array, names: Sequence[str]) -> None:
    for name, values in zip(names, np.moveaxis(sample, 2, 0), strict=True):
        size, span = np.abs(values).max(), np.ptp(values)
        # Below the first limit the variation is float64's own rounding, so nothing is lost.
        if 1e-12 * size < span < 1e-6 * size or 0 < size < 1e-36:
            raise BadInput(
                f"'{name}' varies by only {span:g} around {values.mean():g}, which float32 cannot hold.",
                "Subtract its typical value, or change its units, before saving it.",
            )


def _sample(series: Sequence[Series], names: Sequence[str]) -> Array:
    """Frames from all over the simulations, as (sim, time, field, x, y)."""
    frame = len(names) * extent(series[0].first, "x") * extent(series[0].first, "y")
    budget = min(48, max(2, SAMPLED_VALUES // frame))
    chosen = series[:: -(-len(series) // max(1, budget // 6))]
    count = min(budget // len(chosen), *(len(one.frames) for one in chosen))
    spread = [one[:: (len(one.frames) - 1) // (count - 1)][:count] for one in chosen]
    frames = [one.read(names, WHOLE, np.float64) for one in spread]
    return np.nan_to_num(np.array(frames), copy=False, posinf=0, neginf=0)
