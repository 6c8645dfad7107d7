"""Turning the kept frames into the file that was asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.storage import committed, require_space
from surrogate_fields.colours import ColourScale, palette
from surrogate_fields.dataset.simulation_writer import Trajectory, create_field, describe_file
from surrogate_fields.inputs import Inputs
from surrogate_fields.problem import Problem

from .inputs import Lookup
from .store import FrameStore, write_header

GIF_SIMULATIONS = 4
GIF_FRAMES = 300
_PANEL_PIXELS = 256
_GAP = 4


@dataclass(frozen=True)
class KeptFrames:
    """What a writer is given."""

    store: FrameStore
    times: Array  # of each frame, counted from the last given one
    problem: Problem
    inputs: Inputs[Lookup]


def _write_npy(path: Path, kept: KeptFrames) -> None:
    store, length = kept.store, len(kept.times)
    if length == store.length:
        store.sync()
        store.close()
        store.path.replace(path)
        return
    with committed(path) as draft:
        write_header(draft, store.shape(length))
        with draft.open("ab") as file:
            for simulation in range(store.simulations):
                file.writelines(block.data for block in store.blocks(simulation, length))


def _write_hdf5(path: Path, kept: KeptFrames) -> None:
    """One file of a dataset's layout, with a trajectory for each simulation."""
    store, problem, length = kept.store, kept.problem, len(kept.times)
    count, names, lookups = store.simulations, problem.parameters, kept.inputs.present()
    require_space(path.parent, store.path.stat().st_size)
    with committed(path) as draft, h5py.File(draft, "w") as file:
        describe_file(file, problem, Trajectory(length, (), parameters=dict.fromkeys(names, 0.0)))
        file.attrs["n_trajectories"] = count
        file["dimensions/time"][:] = kept.times
        group = file["t0_fields"]
        fields = [create_field(group, name, (count, length, *problem.grid), True) for name in problem.fields]
        constants = [create_field(group, name, (count, *problem.grid), False) for name in problem.constants]
        for simulation in range(count):
            time = 0
            for block in store.blocks(simulation, length):
                for channel, array in enumerate(fields):
                    array[simulation, time : time + len(block)] = block[:, channel]
                time += len(block)
            for channel, array in enumerate(constants):
                array[simulation] = lookups["constants"](simulation)[channel]
        for column, name in enumerate(names):
            del file["scalars"][name]
            file["scalars"][name] = [lookups["parameters"](row)[column] for row in range(count)]
            file["scalars"][name].attrs.update(sample_varying=True, time_varying=False)


def _write_gif(path: Path, kept: KeptFrames) -> None:
    """Simulations side by side and fields one above another, each on its own scale for the whole time."""
    from PIL import Image

    store, length, grid = kept.store, len(kept.times), kept.problem.domain
    times, space_time = range(0, length, -(-length // GIF_FRAMES)), grid.views()[0].is_space_time
    columns, colours = [], None
    for simulation in range(min(store.simulations, GIF_SIMULATIONS)):
        # Only the cells that are drawn are held, as (time, field, across, up).
        shown = np.stack([grid.picture(store.read(simulation, time, 1)).copy() for time in times])
        colours = colours or ColourScale.fitted(shown[:, 0]).colours  # a GIF has one palette
        scales = [ColourScale.fitted(field, colours) for field in shown.swapaxes(0, 1)]
        moments = (grid.picture(shown[..., 0], i) if space_time else shown[i] for i in range(len(shown)))
        columns.append(np.array([list(map(ColourScale.levels, scales, fields)) for fields in moments]))
    sides = columns[0].shape[-2:]
    tall, wide = (max(_PANEL_PIXELS // (side if space_time else max(sides)), 1) for side in sides)

    def picture(levels: Array) -> Image.Image:
        levels = levels.repeat(wide, -1).repeat(tall, -2)  # (simulation, field, row, column)
        levels = np.pad(levels, ((0, 0), (0, 0), (0, _GAP), (0, _GAP)), constant_values=255)
        image = Image.fromarray(np.hstack([np.vstack(panels) for panels in levels])[:-_GAP, :-_GAP].copy())
        image.putpalette(palette(colours or "sequential").tobytes())
        return image

    pictures = map(picture, np.stack(columns, axis=1))
    with committed(path) as draft:
        next(pictures).save(
            draft, "GIF", save_all=True, append_images=pictures, duration=60, loop=0, optimize=False
        )


WRITERS: dict[str, Callable[[Path, KeptFrames], None]] = {
    ".npy": _write_npy,
    ".h5": _write_hdf5,
    ".hdf5": _write_hdf5,
    ".gif": _write_gif,
}
