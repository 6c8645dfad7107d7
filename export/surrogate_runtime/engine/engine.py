"""The small class that runs an exported file."""

import weakref
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from surrogate_common.arrays import Array
from surrogate_common.errors import NotFound, Unavailable, Unreadable, unknown_name
from surrogate_fields.errors import CheckFailed, Incompatible
from surrogate_fields.inputs import Inputs, input_shapes
from surrogate_fields.problem import Problem

from ..card import read_card
from ..guard.start import StartContext
from ..guard.verdicts import STOPPED_CURE
from ..settings import Device
from . import sessions
from .guarded import Frame, GuardedRollout
from .ring import Ring


class Engine:
    """Rolls out an exported surrogate, checking every step.

        engine = Engine("model.onnx")
        for frame in engine.frames(given, steps=100):  # given: (batch, time, field, *grid)
            print(frame.step, frame.values.max())

    `card` is the file's description of itself. `device` is where it really runs, and `why_cpu` says why
    `auto` did not choose CUDA.
    """

    def __init__(
        self, model: str | Path | bytes, device: Device = "auto", threads: int | None = None
    ) -> None:
        if device not in ("auto", "cpu", "cuda"):
            raise unknown_name("device", device, ("auto", "cpu", "cuda"))
        self.threads = threads or sessions.usable_threads()
        source = "The model" if isinstance(model, bytes) else model
        self._model = model if isinstance(model, bytes) else _read(Path(model))
        self._cpu_sessions: dict[int, Any] = {}
        self._idle: deque[Ring] = deque(maxlen=2)
        try:
            metadata = self._cpu_session(self.threads).get_modelmeta().custom_metadata_map
        except Exception as error:  # onnxruntime's errors have no base class of their own
            raise Unreadable(
                f"{source} is not an ONNX file that onnxruntime can load ({sessions.reason(error)}).",
                "Check that it is whole, or make it again with `surrogate export --onnx`.",
            ) from error
        self.card = read_card(metadata, source)
        self.device, self.why_cpu = "cpu", ""
        if device != "cpu" and (obstacle := sessions.missing_for_cuda() or self._try_cuda()):
            self.why_cpu, cure = obstacle
            if device == "cuda":
                raise Unavailable(f"CUDA cannot be used: {self.why_cpu}.", f"{cure} Or use --device cpu.")

    def frames(
        self,
        given: ArrayLike,
        steps: int,
        *,
        constants: ArrayLike | None = None,
        parameters: ArrayLike | None = None,
        every: int = 1,
        strict: bool = False,
    ) -> Iterator[Frame]:
        """Yield checked frames. If a simulation fails, the others finish and then `CheckFailed` is raised.

        Args:
            given: (batch, time, field, *grid) in physical units, with at least `card.fewest_frames` frames.
            steps: how many frames to predict.
            constants: ([batch,] constant, *grid), for a model that takes any.
            parameters: ([batch,] parameter), likewise.
            every: yield only every Nth frame. All are checked.
            strict: treat a notice as a failure.
        """
        rollout = self.start(given, constants=constants, parameters=parameters, strict=strict)
        yield from rollout.frames(steps, every)
        failures = [verdict.describe(row) for row, verdict in enumerate(rollout.verdicts) if verdict.failure]
        if failures:
            raise CheckFailed(" ".join(failures[:5]), STOPPED_CURE)

    def start(
        self,
        given: ArrayLike,
        *,
        constants: ArrayLike | None = None,
        parameters: ArrayLike | None = None,
        strict: bool = False,
        context: StartContext | None = None,
    ) -> GuardedRollout:
        """Like `frames`, for a caller who wants the limits and notices, and verdicts in place of an error."""
        card, problem = self.card, self.card.problem
        with np.errstate(over="ignore"):
            frames = np.asarray(given, np.float32)
        shape = problem.frame_shape
        if frames.shape[2:] != shape or frames.shape[1] < card.fewest_frames or not len(frames):
            cure = f"Give (batch, time, {str(shape)[1:-1]}), with at least {card.fewest_frames} frames."
            raise Incompatible(f"The given frames have the shape {frames.shape}.", cure)
        inputs = _batch_inputs(Inputs(constants, parameters), problem, len(frames))
        ring = self._ring(len(frames))
        used = frames[:, -self.frames_used(frames.shape[1]) :]
        rollout = GuardedRollout(ring, used, inputs, strict, context or StartContext())
        weakref.finalize(rollout, self._idle.append, ring)
        return rollout

    def frames_used(self, available: int) -> int:
        """How many of the last given frames count: the history, and those that prime or test the model."""
        return available if self.card.memory_shape else min(available, self.card.tested_frames)

    def _ring(self, batch: int) -> Ring:
        for ring in list(self._idle):
            if ring.batch == batch:
                self._idle.remove(ring)
                return ring
        if self.device == "cuda":
            try:
                return self._cuda_ring(batch)
            except Exception as error:
                cause = f"The GPU cannot run a batch of {batch} ({sessions.reason(error)})."
                raise Unavailable(cause, "Use a smaller --batch, or --device cpu.") from error
        # A thread to a simulation beats sharing out each operator, once there are enough simulations.
        workers = min(batch, self.threads) if 2 * batch > self.threads else 1
        return Ring(self._cpu_session(1 if workers > 1 else self.threads), self.card, "cpu", batch, workers)

    def _cpu_session(self, threads: int) -> Any:
        if threads not in self._cpu_sessions:
            self._cpu_sessions[threads] = sessions.cpu_session(self._model, threads)
        return self._cpu_sessions[threads]

    def _cuda_ring(self, batch: int) -> Ring:
        ring = Ring(
            sessions.cuda_session(self._model, batch, not self.card.has_loop), self.card, "cuda", batch
        )
        ring.capture()  # cuDNN is loaded only by the first step
        return ring

    def _try_cuda(self) -> tuple[str, str] | None:
        try:
            self._idle.append(self._cuda_ring(1))
        except Exception as error:
            return sessions.cuda_failure(error)
        self.device = "cuda"
        return None


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise NotFound(
            f"{path} is a folder, not an ONNX file." if path.exists() else f"{path} does not exist.",
            "Give the file that `surrogate export --onnx` wrote.",
        )
    return path.read_bytes()


def _batch_inputs(given: Inputs[ArrayLike], problem: Problem, batch: int) -> Inputs[Array]:
    """As float32 with a batch axis, if they are those that the model takes."""
    shapes, inputs = input_shapes(problem).present(), {}
    for kind, values in vars(given).items():
        if shape := shapes.get(kind):
            if values is None or np.shape(values) not in (shape, (1, *shape), (batch, *shape)):
                found = "none were given" if values is None else f"they have the shape {np.shape(values)}"
                raise Incompatible(
                    f"This model needs {kind} ({', '.join(getattr(problem, kind))}), and {found}.",
                    f"Give them with the shape {(batch, *shape)}, or {shape} for the whole batch.",
                )
            inputs[kind] = np.broadcast_to(np.asarray(values, np.float32), (batch, *shape))
        elif values is not None and np.size(values):
            raise Incompatible(f"This model takes no {kind}.", "Leave them out.")
    return Inputs(**inputs)
