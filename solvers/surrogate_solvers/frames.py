"""A solver's own frames, held to the contract of `System.evolve`."""

from collections.abc import Iterator
from itertools import count

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import InvalidOption, UserCodeError
from surrogate_fields.grid import AXIS_NAMES

from .system import USUAL, System, Values

BLOWN_UP = 1e30  # still finite as float32


def solver_frames(
    system: System, values: Values, family: str, rng: np.random.Generator, axes: int | None = None
) -> Iterator[Array]:
    """Frame 0 and every later frame, each (field, *mesh).

    Args:
        axes: how many the mesh must have, if that is known.
    """
    allowed = [axes] if axes else range(1, len(AXIS_NAMES) + 1)
    frames = iter(system.evolve(values, system.start(values, family, rng)))
    for number in count():
        with np.errstate(all="ignore"):
            frame = next(frames, None)
        if frame is None:
            raise UserCodeError(
                f"{system.name} stopped after {number} frames.", "Make `evolve` yield without end."
            )
        state = np.asarray(frame)
        if state.ndim - 1 not in allowed or len(state) != len(system.fields) or np.iscomplexobj(state):
            shapes = (f"({len(system.fields)}, {', '.join(AXIS_NAMES[:ndim])})" for ndim in allowed)
            raise UserCodeError(
                f"{system.name} gave a frame of {state.dtype} with shape {state.shape}.",
                f"Make `evolve` yield real arrays shaped {' or '.join(shapes)}.",
            )
        if not -BLOWN_UP < state.min() <= state.max() < BLOWN_UP:
            time = number * values["frame_time"]
            raise InvalidOption(
                f"The {system.name} solver blew up by t = {time:g} (frame {number}).",
                "Shorten its time step, or choose milder values with --set; "
                "`surrogate list SYSTEM` names them.",
            )
        yield state


def first_mesh(system: System, values: Values) -> tuple[int, ...]:
    """The shape of the solver's mesh, from frame 0 of one start."""
    return next(solver_frames(system, values, USUAL, np.random.default_rng(0))).shape[1:]
