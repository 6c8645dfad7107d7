"""Everything that an import decides before it writes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.events import Reporter, silent

from ..dataset.folder import OOD_PREFIX
from ..grid import AXIS_NAMES, Boundary
from ..problem import Problem, Statable
from .agreement import boundary_of, require_same_boundaries, require_same_units, units_of
from .arranging import Arranger
from .checks import require_alike, require_enough_frames, require_even_thinning
from .contents import Contents, Index, loaded
from .finding import default_name, find_contents
from .joining import join_arrays
from .naming import name_fields, normal_components
from .parameters import input_parameters, varying, with_parameters
from .precision import require_field_precision
from .sampling import SampledFrames
from .seams import judge_seam
from .series import Series, gather
from .settings import ImportSettings, for_each_axis
from .splits import divide, named_splits
from .steps import ChosenStep, choose_step

_NEGLIGIBLE = 1e-6  # of a vector's largest component


@dataclass(frozen=True)
class ImportPlan:
    """What to copy, and as what.

    Attributes:
        fields, constants: each stored name, with the problem's name for it.
        region: the points that are kept along each of the grid's axes.
        axes: those of the first field, as stored.
        reasons: for each thing decided, what decided it.
        left_out: arrays that an option could add.
        unread: data that none could.
        ranges: (2, field): the least and greatest of the fields and constants, in the sampled frames.
    """

    problem: Problem
    splits: dict[str, list[Series]]
    fields: dict[str, str]
    constants: dict[str, str]
    region: Index
    axes: tuple[str, ...]
    reasons: dict[str, str]
    left_out: tuple[str, ...]
    files: tuple[Path, ...]
    unread: tuple[str, ...] = ()
    ranges: Array | None = None

    @property
    def counts(self) -> dict[str, int]:
        """The simulations in each split."""
        return {split: len(held) for split, held in self.splits.items()}


@dataclass(frozen=True)
class _ChosenBoundary:
    kind: Boundary
    stated: bool
    points: int  # without a repeated end point
    reason: str


def make_plan(paths: Sequence[Path], settings: ImportSettings, report: Reporter = silent) -> ImportPlan:
    """Decide how to import the files. All are checked, but only training data decides the problem."""
    loaded.cache_clear()  # a file may have changed since it was last loaded
    found = _with_ood_sets(paths, settings, report)
    arrange = Arranger(settings, found)
    found, series = _simulations(found, arrange, settings)
    series, matching = with_parameters(series, settings)
    splits, how = divide(series, settings.shares, lambda pool: bool(varying(pool)))
    training = splits["train"]
    first, thin = training[0].first, settings.thin_space
    parts = list({id(part): part for one in training for part in one.kept_parts}.values())

    fields, constants = name_fields(first, settings, arrange.left_out, _flat_components(training, settings))
    require_alike(first, found, [*fields, *constants], settings)
    require_same_units(found, fields | constants, settings.scalar)
    time = choose_step(
        series, training, "time", settings.time_step and settings.time_step * settings.thin_time
    )
    names = AXIS_NAMES[: len(first.grid)]
    spacings = zip(names, for_each_axis("--spacing", settings.steps, first.grid), strict=True)
    steps = [choose_step(series, training, axis, given) for axis, given in spacings]

    sample = ranges = None
    # A folder that is used in place is planned each time it is opened, so read none of it needlessly.
    narrow = all(np.can_cast(first.channels[name][0].dtype, np.float32) for name in fields | constants)
    if not (first.exact and all(map(first.boundaries.get, names)) and narrow):
        fields, constants, sample, ranges = _sampled(training, fields, constants, settings)
    kinds = zip(names, for_each_axis("--boundary", settings.boundaries, first.grid), strict=True)
    ends = [_choose_boundary(parts, axis, sample, given) for axis, given in kinds]
    require_even_thinning([end.points for end in ends], [end.kind for end in ends], thin)

    units = units_of(parts, fields | constants)
    stated: dict[Statable, bool] = {
        "frame_time": time.stated,
        "spacing": all(step.stated for step in steps),
        "boundaries": all(end.stated for end in ends),
    }
    problem = Problem(
        name=default_name(paths),
        fields=tuple(fields.values()),
        grid=tuple(len(range(0, end.points, thin)) for end in ends),
        boundaries=tuple(end.kind for end in ends),
        spacing=tuple((step.size or 1.0) * thin for step in steps),
        frame_time=time.size or float(settings.thin_time),
        constants=tuple(constants.values()),
        parameters=input_parameters(series, training),
        bounds=settings.limits,
        units=replace(
            units,
            time=units.time if time.in_file_units else None,
            length=units.length if all(step.in_file_units for step in steps) else None,
        ),
        stated=tuple(name for name, known in stated.items() if known),
    )
    axes, source = arrange.readings[first.channels[next(iter(fields))][0].name]
    reasons = {
        "axes": source,
        "time": _because([time], settings.time_step, "--time-step"),
        "spacing": _because(steps, settings.spacing, "--spacing"),
        **{axis: end.reason for axis, end in zip(names, ends, strict=True)},
        "split": how,
        "table": matching,
    }
    others = (name for contents in found for name in contents.channels if name not in first.channels)
    unread = [name for contents in found for name in contents.unread]
    unread += [f"{name} (not in every file)" for name in others]
    return ImportPlan(
        problem,
        splits,
        fields,
        constants,
        tuple(slice(0, end.points, thin) for end in ends),
        axes,
        reasons,
        tuple(arrange.left_out),
        tuple(dict.fromkeys(path for contents in found for path in (contents.path, *contents.linked))),
        tuple(dict.fromkeys(unread)),
        ranges,
    )


def _simulations(
    found: Sequence[Contents], arrange: Arranger, settings: ImportSettings
) -> tuple[list[Contents], list[Series]]:
    """The contents with their axes, and the simulations in them. Training files set the pattern."""
    named = named_splits(found, settings.shares)
    order = sorted(range(len(found)), key=lambda i: (named[i] != "train", named[i] != "valid"))
    arranged = {i: arrange(found[i]) for i in order}
    first, every = arranged[order[0]], [arranged[i] for i in range(len(found))]
    fields, constants = name_fields(first, settings, arrange.left_out, normal_components(first, settings))
    require_alike(first, every, [*fields, *constants], settings)
    if not settings.boundary:
        require_same_boundaries(every)
    series = [one[settings.kept] for one in gather(every)]
    require_enough_frames(series, settings)
    return every, series


def _flat_components(training: Sequence[Series], settings: ImportSettings) -> list[str]:
    """The vectors' components that point out of the grid and are zero, as 1D and 2D solvers write them."""
    flat = []
    for name in normal_components(training[0].first, settings):
        labels = training[0].first.channels[name][0].labels
        sizes = (
            np.abs(SampledFrames.of(training, labels).values)
            .swapaxes(0, 2)
            .reshape(len(labels), -1)
            .max(axis=1)
        )
        if not sizes[labels.index(name)] > _NEGLIGIBLE * sizes.max():
            flat.append(name)
    return flat


def _sampled(
    training: Sequence[Series],
    fields: Mapping[str, str],
    constants: Mapping[str, str],
    settings: ImportSettings,
) -> tuple[dict[str, str], dict[str, str], Array, Array]:
    """The fields that change, the constants, sampled frames of those fields, and the ranges of all."""
    names, thin = {**fields, **constants}, settings.thin_space
    sample = SampledFrames.of(training, list(names))
    ranges = sample.require_no_missing(names, thin)
    values = dict(zip(names, np.moveaxis(sample.values, 2, 0), strict=True))
    still = [name for name in fields if not np.ptp(values[name], axis=1).any()]
    for name, ours in names.items():
        kept = sample.thinned(values[name], thin)
        if (kept != kept.astype(np.float32)).any():
            after = sample.thinned(sample.successors(name), thin) if name in fields else None
            require_field_precision(ours, kept, after)
    if len(still) == len(fields) or settings.field or training[0].first.exact:
        still = []
    changing = {name: ours for name, ours in fields.items() if name not in still}
    fixed = {**constants, **{name: fields[name] for name in still}}
    places = [list(names).index(name) for name in changing | fixed]
    return changing, fixed, sample.values[:, :, places[: len(changing)]], ranges[:, places]


def _choose_boundary(
    training: Sequence[Contents], axis: str, sample: Array | None, given: Boundary | None
) -> _ChosenBoundary:
    first, (kind, stated) = training[0], boundary_of(training, axis)
    reason = "from the file" if stated else "as inferred when the file was imported"
    if given:
        reason = f"as given; the files say {kind}" if stated and kind != given else "as given"
        kind, stated = given, True
    points = first.extent(axis)
    if sample is not None and not (first.exact and kind):
        frames = np.moveaxis(sample.reshape(-1, *first.grid), AXIS_NAMES.index(axis) + 1, 0)
        known, (kind, repeats, sign) = kind, judge_seam(frames.reshape(*frames.shape[:2], -1), axis, kind)
        points -= repeats and not first.exact
        reason = "; ".join(filter(None, (known and reason, sign)))
    return _ChosenBoundary(kind or "wall", stated, points, reason)


def _because(choices: Sequence[ChosenStep], given: object, option: str) -> str:
    if given:
        return "; ".join(["as given", *(choice.remark for choice in choices if choice.remark)])
    count = sum(choice.stated for choice in choices)
    if count == len(choices):
        return "from the file"
    return f"{'only some' if count else 'none'} in the file; add {option}"


def ood_sets(settings: ImportSettings) -> list[tuple[str, Path]]:
    """The name and path of each --ood-set."""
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
