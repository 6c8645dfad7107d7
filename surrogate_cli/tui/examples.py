"""An evaluation's example rollouts, mapped from their file so that a 3D one need not fit in memory."""

import math
import struct
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
from surrogate_common.arrays import Array
from surrogate_fields.grid import Grid

from .widgets.movie import Movie
from .widgets.picture import compared

SCALE_VALUES = 2**23  # of a larger rollout, evenly spaced frames set the colour scales
_LOCAL_HEADER = struct.Struct("<26xHH")  # of a zip member: the lengths of its name and its extra field


def read_example(path: Path, split: str, field: int, grid: Grid) -> Movie:
    """Truth, prediction and error of a split's first simulation."""
    prediction = _mapped(path, f"{split}/prediction")[:, field]
    truth = _mapped(path, f"{split}/truth")[-len(prediction) :, field]
    sampled = slice(None, None, -math.ceil(prediction.size / SCALE_VALUES))  # errors are largest at the end
    # One scale for all the errors, so that they can be seen to grow.
    scales = [image.scale for image in compared(truth[sampled], prediction[sampled])]
    arrange = partial(compared, colours=scales[0].colours, error=scales[2])
    return Movie(grid, range(1, len(prediction) + 1), [truth, prediction], arrange, "step")


def _mapped(path: Path, name: str) -> Array:
    """An array of an .npz file. `numpy.load` maps only .npy files."""
    with zipfile.ZipFile(path) as archive, path.open("rb") as file:
        member = archive.getinfo(f"{name}.npy")
        if member.compress_type != zipfile.ZIP_STORED:
            return np.lib.format.read_array(archive.open(member))
        file.seek(member.header_offset)
        file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), 1)
        np.lib.format.read_magic(file)
        shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
        return np.memmap(file, dtype, "r", file.tell(), shape, "F" if fortran_order else "C")
