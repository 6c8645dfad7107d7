"""How a start is unlike what the model is known to be good for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from surrogate_common.arrays import Array
from surrogate_fields.inputs import Inputs

from ..card import ModelCard, constant_checksum
from .verdicts import UNSKILLED, Failure, Reason

SAME_SETTING = 1e-5  # relative

_unlike = partial(Failure, 0, reason=Reason.UNLIKE_TRAINING)


@dataclass(frozen=True)
class StartContext:
    """What a caller knows of its starts beyond their frames. It informs the guard, and no prediction."""

    initial: bool = False  # they are their simulations' first frames
    following: Array | None = None  # the next true frames, (batch, field, *grid), to test the model on
    settings: Sequence[Mapping[str, float]] = ()  # stored with each simulation


def start_notices(
    row: int, checks: Array, given: int, inputs: Inputs[Array], context: StartContext, card: ModelCard
) -> Iterator[Failure]:
    """The notices of one start.

    Args:
        row: its place in `context`.
        checks: those of its last window, (check,).
        given: how many frames it has.
    """
    if card.validation.unskilled:
        yield UNSKILLED
    if card.memory_shape and given < (protocol := min(card.tested_frames, card.validation.kind.given)):
        later = [] if context.initial else card.validations_for(given, midway=True)
        if not card.starts or (any(one.unskilled for one in later) and not card.validation.unskilled):
            yield _unlike("number of frames that prime the model's memory", given, protocol)
    for name in card.ignored_inputs:
        yield _unlike(f"the model ignores {name}, and should be trained again")
    for name, values in zip(card.problem.constants, inputs.present().get("constants", ()), strict=True):
        if name in card.fixed_constants and card.fixed_constants[name] != constant_checksum(values):
            yield _unlike(f"the constant {name} is not the one that every training simulation had")
    watched = [(check.name, value, check.usual) for check, value in zip(card.checks, checks, strict=True)]
    for kind, names, ranges in (
        ("parameter", card.problem.parameters, card.parameter_ranges),
        ("constant", card.problem.constants, card.constant_ranges),
    ):
        for name, values, usual in zip(names, inputs.present().get(f"{kind}s", ()), ranges, strict=False):
            watched += [(f"{kind} {name}", value, usual) for value in sorted({values.min(), values.max()})]
    for name, value, (low, high) in watched:
        if value < low or value > high:
            yield Failure(0, name, float(value), low if value < low else high)
    settings = context.settings[row] if context.settings else {}
    for name, value in card.settings.items():
        if not np.isclose(settings.get(name, value), value, SAME_SETTING, 0):
            yield _unlike(f"the setting {name} is {settings[name]:g}, and was {value:g} in training")
