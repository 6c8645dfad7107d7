"""What an exported file says about itself, in its metadata."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from surrogate_fields.errors import BadInput
from surrogate_fields.problem import Problem
from surrogate_fields.records import parse_record, to_plain

FORMAT_VERSION = 1
METADATA_KEY = "surrogate"
OPEN = 3.4e38  # a limit that every finite float32 is inside, and infinity and NaN are not
USUAL_SIZE_MARGIN = 1.5  # a size is usual within this factor of those seen
SKILL = 0.8  # a model with more than this share of persistence's error loses to it on some starts

Range: TypeAlias = tuple[float, float]
# How limits follow a start that lies outside `usual`: a level's are shifted, a size's are scaled.
Kind: TypeAlias = Literal["level", "size", "fixed"]


@dataclass(frozen=True)
class Check:
    """One column of the `checks` output."""

    name: str
    field: str
    kind: Kind
    of_next_frame: bool = False  # it describes the frame that comes out, not the window that went in
    limits: Range = (-OPEN, OPEN)
    usual: Range = (-OPEN, OPEN)  # for a start
    unit: float = 1.0  # of a level: how far it moves when the whole field moves by 1


@dataclass(frozen=True)
class Validation:
    """The file's RMSE on validation simulations; None where a rollout was no longer finite."""

    simulations: int = 0
    error_by_step: tuple[float | None, ...] = ()
    error_by_length: tuple[float | None, ...] = ()  # of rollouts of 1, 2, ... steps
    persistence_error: float | None = None

    def error_at(self, steps: int) -> float | None:
        return self.error_by_length[steps - 1] if 0 < steps <= len(self.error_by_length) else None

    @property
    def unskilled(self) -> bool:
        error = self.error_at(len(self.error_by_length))
        return self.persistence_error is not None and (
            error is None or error > SKILL * self.persistence_error
        )


@dataclass(frozen=True)
class ModelCard:
    problem: Problem
    history: int
    memory_shape: tuple[int, ...] | None
    checks: tuple[Check, ...]
    field_scales: tuple[float, ...]  # each field's typical spread in training
    field_ranges: tuple[Range, ...] = ()
    constant_ranges: tuple[Range, ...] = ()
    parameter_ranges: tuple[Range, ...] = ()
    misfit_limits: tuple[float, ...] = ()  # when history + 1, history + 2, ... frames are given
    # The misfit is a share of the change, so it runs high near a steady state. Frames that change by more
    # than `brisk_pace` of their spread are held to tighter limits.
    brisk_pace: float = 0.0
    brisk_misfit_limits: tuple[float, ...] = ()
    validation: Validation = Validation()
    made: dict[str, Any] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION

    def metadata(self) -> dict[str, str]:
        """The JSON, and the checks again as lines of text for programs without a JSON parser."""
        return {
            METADATA_KEY: json.dumps(to_plain(self), ensure_ascii=False),
            f"{METADATA_KEY}.format_version": str(self.format_version),
            f"{METADATA_KEY}.check_names": "\n".join(" ".join(c.name.split()) for c in self.checks),
            f"{METADATA_KEY}.check_low": "\n".join(str(check.limits[0]) for check in self.checks),
            f"{METADATA_KEY}.check_high": "\n".join(str(check.limits[1]) for check in self.checks),
        }


def read_card(metadata: Mapping[str, str], source: object) -> ModelCard:
    if METADATA_KEY not in metadata:
        raise BadInput(
            f"{source} is an ONNX file, but not a surrogate: it has no '{METADATA_KEY}' metadata.",
            "Make one with `surrogate export --onnx`.",
        )
    return parse_record(metadata[METADATA_KEY], ModelCard, source, FORMAT_VERSION)
