"""What an exported file says about itself, in its metadata."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import Unreadable
from surrogate_common.records import parse_record, to_plain
from surrogate_fields.inputs import input_shapes
from surrogate_fields.problem import GIVEN_FRAMES, Problem
from surrogate_fields.start_kinds import StartKind

FORMAT_VERSION = 1
# Of files with one or three axes, so that a caller written for two refuses them instead of misreading memory.
ANY_AXES_VERSION = 2
METADATA_KEY = "surrogate"
OPEN = 3.4e38  # a limit that every finite float32 is inside, and infinity and NaN are not
SKILL = 0.8  # a model with more than this share of persistence's error loses to it on some starts
# Files from version 0.1 clamp their output half a range beyond the training data's. This is just short of it.
_BEFORE_THE_CLAMP = 0.4

Range: TypeAlias = tuple[float, float]
# How limits follow a start that lies outside `usual`: a level's are shifted, a size's are scaled.
CheckKind: TypeAlias = Literal["level", "size", "fixed"]


@dataclass(frozen=True)
class Check:
    """One column of the `checks` output."""

    name: str
    field: str
    kind: CheckKind
    of_next_frame: bool = False  # it describes the frame that comes out, not the window that went in
    limits: Range = (-OPEN, OPEN)
    usual: Range = (-OPEN, OPEN)  # for a start
    unit: float = 1.0  # of a level: how far it moves when the whole field moves by 1
    widest: Range = (-OPEN, OPEN)  # the limits go no further, whatever the start


@dataclass(frozen=True)
class Validation:
    """The file's RMSE on validation simulations; None where a rollout was no longer finite."""

    simulations: int = 0
    error_by_step: tuple[float | None, ...] = ()
    error_by_length: tuple[float | None, ...] = ()  # of rollouts of 1, 2, ... steps
    persistence_error: float | None = None
    kind: StartKind = StartKind(GIVEN_FRAMES)  # how the rollouts were started

    def error_at(self, steps: int) -> float | None:
        """Of rollouts of this length; None past the validated horizon."""
        return self.error_by_length[steps - 1] if 0 < steps <= len(self.error_by_length) else None

    @property
    def error(self) -> float:
        """Of the whole rollouts; infinite if they diverged."""
        error = self.error_at(len(self.error_by_length))
        return float("inf") if error is None else error

    @property
    def unskilled(self) -> bool:
        """Whether the model was little or no better than persistence."""
        return self.persistence_error is not None and self.error > SKILL * self.persistence_error


@dataclass(frozen=True)
class ModelCard:
    """An exported file's metadata. Its attributes' names are the keys that are stored."""

    problem: Problem
    history: int
    memory_shape: tuple[int, ...] | None
    checks: tuple[Check, ...]
    field_scales: tuple[float, ...]  # each field's standard deviation in training
    field_ranges: tuple[Range, ...] = ()
    constant_ranges: tuple[Range, ...] = ()
    parameter_ranges: tuple[Range, ...] = ()
    # Of the one-step residual, when history + 1, history + 2, ... frames are given:
    misfit_limits: tuple[float, ...] = ()
    # That residual is a share of the change, so it runs high near a steady state. Frames that change by more
    # than `brisk_pace` of their standard deviation are held to tighter limits.
    brisk_pace: float = 0.0
    brisk_misfit_limits: tuple[float, ...] = ()
    validation: Validation = Validation()  # by the paper's protocol
    starts: tuple[Validation, ...] = ()  # from each way of starting, that one included
    fewest_frames: int = 1  # to start from; never fewer than `history`
    settings: dict[str, float] = field(default_factory=dict)  # the same in every training simulation
    fixed_constants: dict[str, str] = field(default_factory=dict)  # likewise, each by its checksum
    ignored_inputs: tuple[str, ...] = ()  # only a run from version 0.1 can have any
    has_loop: bool = False  # the state decides how many substeps a step takes
    made: dict[str, Any] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        object.__setattr__(self, "fewest_frames", max(self.history, self.fewest_frames))
        if self.problem.domain.ndim != 2:
            object.__setattr__(self, "format_version", ANY_AXES_VERSION)

    @property
    def tested_frames(self) -> int:
        """The history, and the frames after it for which the one-step residual has a limit."""
        return self.history + len(self.misfit_limits)

    @property
    def std(self) -> Array:
        """Each field's standard deviation in training, (field, 1, ..., 1)."""
        return self.problem.domain.uniform(np.array(self.field_scales))

    @property
    def input_shapes(self) -> dict[str, tuple[int, ...]]:
        """The file's inputs in order, each without its batch axis."""
        state = {"history": (self.history, *self.problem.frame_shape), "memory": self.memory_shape}
        return {name: shape for name, shape in state.items() if shape} | input_shapes(self.problem).present()

    def validations_for(self, given: int, midway: bool) -> list[Validation]:
        """Those that a start of this many frames is, or lies between."""
        if not self.starts:  # version 0.1 measured only the paper's protocol
            return [self.validation] * (given >= min(self.tested_frames, GIVEN_FRAMES) and not midway)
        kinds = [one for one in self.starts if one.kind.midway == midway]
        fewer = [one for one in kinds if one.kind.given <= given]
        more = [one for one in kinds if one.kind.given >= given]
        return list(dict.fromkeys(fewer[-1:] + more[:1]))

    def metadata(self) -> dict[str, str]:
        """The JSON, and the checks again as lines of text for programs without a JSON parser."""
        return {
            METADATA_KEY: json.dumps(to_plain(self), ensure_ascii=False),
            f"{METADATA_KEY}.format_version": str(self.format_version),
            f"{METADATA_KEY}.fewest_frames": str(self.fewest_frames),
            f"{METADATA_KEY}.check_names": "\n".join(" ".join(c.name.split()) for c in self.checks),
            f"{METADATA_KEY}.check_low": "\n".join(str(check.limits[0]) for check in self.checks),
            f"{METADATA_KEY}.check_high": "\n".join(str(check.limits[1]) for check in self.checks),
        }


def read_card(metadata: Mapping[str, str], source: object) -> ModelCard:
    """The card in an ONNX file's metadata. Errors call the file `source`."""
    if METADATA_KEY not in metadata:
        raise Unreadable(
            f"{source} is an ONNX file, but not a surrogate: it has no '{METADATA_KEY}' metadata.",
            "Make one with `surrogate export --onnx`.",
        )
    card = parse_record(metadata[METADATA_KEY], ModelCard, source, ANY_AXES_VERSION)
    return card if card.starts or "network" not in card.made else _from_version_0_1(card)


def _from_version_0_1(card: ModelCard) -> ModelCard:
    """Its graph cannot be changed, so the guard is told where it clamps and what it ignores."""
    made = card.made
    if not made["network"]:
        return replace(card, ignored_inputs=card.problem.constants)
    if made["linear_core"] or made["recipe"] != "default" or "linear" in made["laws"]:
        return card
    extremes: dict[str, Range] = {}
    for name, (low, high) in zip(card.problem.fields, card.field_ranges, strict=False):
        margin = _BEFORE_THE_CLAMP * (high - low)
        extremes |= dict.fromkeys((f"minimum of {name}", f"maximum of {name}"), (low - margin, high + margin))
    return replace(card, checks=tuple(replace(c, widest=extremes.get(c.name, c.widest)) for c in card.checks))


def constant_checksum(values: Array) -> str:
    """Identifies a constant field by its float32 values."""
    return hashlib.sha256((np.asarray(values, np.float32) + 0).tobytes()).hexdigest()[:16]  # -0 is 0
