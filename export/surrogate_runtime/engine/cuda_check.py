"""Whether CUDA really works for onnxruntime here, and whether it gives the CPU's rollout."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from surrogate_common.arrays import Array

from ..card import ModelCard, Range
from . import sessions
from .ring import Ring
from .sessions import SQUARE

COMPARED_STEPS = 100
TOLERANCE = 1e-3  # of a field's spread
TWIN_MARGIN = 30  # times the difference that rounding the start otherwise makes on the CPU itself
_BLOWN_UP = 1e6


def cuda_obstacle() -> tuple[str, str] | None:
    """The cause and the cure, unless a convolution on the GPU gives the right answer."""
    if missing := sessions.missing_for_cuda():
        return missing
    try:
        session = sessions.cuda_session(SQUARE, 1, graphs=False)
        (square,) = session.run(None, {"x": np.full((1, 1, 1, 1), 3, np.float32)})
    except sessions.CudaProviderError as error:
        return error.cause, error.cure
    except Exception as error:  # onnxruntime's errors have no base class of their own
        return (
            f"onnxruntime could not run a convolution on the GPU ({sessions.reason(error)})",
            f"If cuDNN is missing, run {sessions.INSTALL_CUDA}. Otherwise check that the GPU is free, and "
            "that this build of onnxruntime supports it.",
        )
    return None if square.item() == 9 else ("the GPU gave a wrong answer", "Check the driver and the card.")


@dataclass(frozen=True)
class Agreement:
    steps: int
    difference: float  # the largest in any cell, as a share of the field's spread
    reproduces: bool


def _middle(ranges: tuple[Range, ...]) -> Array:
    return np.array([(low + high) / 2 for low, high in ranges], np.float32)


def _wavy_start(card: ModelCard) -> Array:
    """A still, smooth window (L, field, x, y) inside the trained range."""
    x, y = np.meshgrid(*(2 * np.pi * np.arange(side) / side for side in card.problem.grid), indexing="ij")
    wave = (np.sin(x + 1) * np.cos(2 * y) + np.sin(3 * x - y)) / 8
    frame = np.stack([(low + high) / 2 + (high - low) * wave for low, high in card.field_ranges])
    return np.repeat(frame[None], card.history, axis=0).astype(np.float32)


@np.errstate(all="ignore")
def compare_devices(path: Path, card: ModelCard) -> Agreement:
    """Roll a made-up start out on both devices, unguarded, for as long as it stays bounded on the CPU."""
    model, start = path.read_bytes(), _wavy_start(card)
    nudges = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), start.shape)
    starts = np.stack([start, start + nudges * np.spacing(start)])
    fixed = {
        "constants": _middle(card.constant_ranges)[:, None, None],
        "parameters": _middle(card.parameter_ranges),
    }
    rings = [
        Ring(sessions.cpu_session(model, sessions.usable_threads()), card, "cpu", 2),
        Ring(sessions.cuda_session(model, 2), card, "cuda", 2),
    ]
    for ring in rings:
        ring.reset(fixed)
        ring.load(starts)
    scales, worst, rounding = np.array(card.field_scales)[:, None, None], 0.0, 0.0
    for step in range(1, COMPARED_STEPS + 1):
        for ring in rings:
            ring.advance(1)
        (cpu, twin), (gpu, _) = (ring.frame(step) / scales for ring in rings)
        if not np.abs(cpu - start[-1] / scales).max() < _BLOWN_UP:
            return Agreement(step - 1, worst, step > 1)
        gap, rounding = float(np.abs(gpu - cpu).max()), max(rounding, float(np.abs(twin - cpu).max()))
        if not gap <= TOLERANCE + TWIN_MARGIN * rounding:
            return Agreement(step, gap, False)
        worst = max(worst, gap)
    return Agreement(COMPARED_STEPS, worst, True)
