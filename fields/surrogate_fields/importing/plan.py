"""Everything that an import decides before it writes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..dataset import OOD_PREFIX
from ..events import Reporter, silent
from ..problem import Problem
from ..simulation import WHOLE
from .arranging import Arranger
from .checks import (
    require_alike,
    require_enough_frames,
    require_even_thinning,
    require_precision,
    require_sequence,
)
from .contents import Contents, loaded
from .finding import default_name, find_contents
from .joining import join_arrays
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
    require_alike(found, [*fields, *constants], settings)
    series = [one[settings.kept] for one in gather(found)]
    require_enough_frames(series)
    if 2 in arrange.guessed:
        require_sequence(series[0], list(fields))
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
        require_precision(sample, list(fields.values()))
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
    require_even_thinning(stops, kinds, thin)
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
    found = join_arrays(find_contents(paths, report, without=[path for _, path in sets]), settings)
    for name, path in sets:
        unseen = join_arrays(find_contents([path], report), settings)
        found += [replace(contents, split=OOD_PREFIX + name) for contents in unseen]
    return found


def _sample(series: Sequence[Series], names: Sequence[str]) -> Array:
    """Frames from all over the simulations, as (sim, time, field, x, y)."""
    frame = len(names) * extent(series[0].first, "x") * extent(series[0].first, "y")
    budget = min(48, max(2, SAMPLED_VALUES // frame))
    chosen = series[:: -(-len(series) // max(1, budget // 6))]
    count = min(16, budget // len(chosen), *(len(one.frames) for one in chosen))
    spread = [one[:: (len(one.frames) - 1) // (count - 1)][:count] for one in chosen]
    frames = [one.read(names, WHOLE, np.float64) for one in spread]
    sample: Array = np.nan_to_num(np.array(frames), copy=False, posinf=0, neginf=0)
    return sample
