"""Whether CUDA really works for onnxruntime here, and whether it gives the CPU's rollout."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from surrogate_common.arrays import Array
from surrogate_fields.inputs import Inputs
from surrogate_fields.problem import PREDICTED_FRAMES

from ..agreement import Agreement, compare_rollouts, twin_of
from ..card import ModelCard, Range
from . import sessions
from .ring import Ring
from .sessions import SQUARE


def cuda_obstacle() -> tuple[str, str] | None:
    """The cause and the cure, unless a convolution on the GPU gives the right result."""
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


def _middle(ranges: tuple[Range, ...]) -> Array:
    return np.array([(low + high) / 2 for low, high in ranges], np.float32)


def _wavy_start(card: ModelCard) -> Array:
    """A still, smooth window (time, field, *grid) inside the trained range."""
    x, *others = np.meshgrid(*(2 * np.pi * np.arange(n) / n for n in card.problem.grid), indexing="ij")
    y = sum(others)
    wave = (np.sin(x + 1) * np.cos(2 * y) + np.sin(3 * x - y)) / 8
    frame = np.stack([(low + high) / 2 + (high - low) * wave for low, high in card.field_ranges])
    return np.repeat(frame[None], card.history, axis=0).astype(np.float32)


def compare_devices(path: Path, card: ModelCard) -> Agreement:
    """Roll a made-up start out on both devices, unguarded, for as long as it stays bounded on the CPU."""
    model, start = path.read_bytes(), _wavy_start(card)
    inputs = Inputs(
        card.problem.domain.uniform(_middle(card.constant_ranges)), _middle(card.parameter_ranges)
    )

    def frames(ring: Ring) -> Iterator[Array]:
        ring.reset(inputs)
        ring.load(np.stack([start, twin_of(start, card)]))
        for step in range(1, PREDICTED_FRAMES + 1):
            ring.advance(1)
            yield ring.frame(step)

    cpu = frames(Ring(sessions.cpu_session(model, sessions.usable_threads()), card, "cpu", 2))
    gpu = frames(Ring(sessions.cuda_session(model, 2, not card.has_loop), card, "cuda", 2))
    return compare_rollouts(zip((both[0] for both in gpu), cpu, strict=True), start[-1], card)
