import numpy as np
import pytest
from surrogate_common.errors import Unsupported
from surrogate_fields.grid import Grid, View
from surrogate_fields.problem import Problem
from surrogate_fields.spectral import power_spectrum


def periodic(*shape):
    return Grid(shape, ("periodic",) * len(shape), (1.0,) * len(shape))


def test_a_line_is_drawn_against_time_up_to_the_frame_shown():
    frames = np.arange(24.0).reshape(3, 2, 4)
    picture = periodic(4).picture(frames, 1)
    assert np.array_equal(picture[1, :, :2], frames[:2, 1].T)
    assert np.isnan(picture[..., 2]).all() and np.isfinite(frames).all()


def test_a_box_is_drawn_as_its_middle_slices():
    grid, frames = periodic(4, 6, 8), np.random.default_rng(0).random((2, 1, 4, 6, 8))
    expected = frames[1, :, :, :, 4], frames[1, :, :, 3], frames[1, :, 2]
    for view, slice_ in zip(grid.views(), expected, strict=True):
        assert np.array_equal(grid.picture(frames, view=view), slice_)
    assert str(View("x", "z", 1, 3)) == "x across, z up, at y index 3"


@pytest.mark.parametrize("shape", [(2049,), (513, 16), (15, 16, 16), (129, 128, 128), (16,) * 4])
def test_a_grid_past_the_limits_is_refused(shape):
    with pytest.raises(Unsupported, match=" x ".join(map(str, shape))):
        Problem("p", ("u",), shape, ("periodic",) * len(shape))


@pytest.mark.parametrize("boundaries", [("wall",), ("wall", "periodic"), ("periodic", "wall", "wall")])
def test_the_spectrum_across_a_wall_is_that_of_the_mirrored_field(boundaries):
    shape = (16, 18, 21)[: len(boundaries)]
    mirrored = frames = np.random.default_rng(0).normal(size=(2, 1, *shape))
    for axis, boundary in enumerate(boundaries, 2):
        if boundary == "wall":
            mirrored = np.concatenate([mirrored, np.flip(mirrored, axis)], axis)
    sides = mirrored.shape[2:]
    power = np.abs(np.fft.fftn(mirrored, axes=range(2, frames.ndim), norm="forward")) ** 2
    wavenumbers = np.meshgrid(*(np.fft.fftfreq(side) * min(sides) for side in sides), indexing="ij")
    shells = np.rint(np.hypot.reduce(np.abs(wavenumbers)))
    expected = np.stack([power[..., shells == k].mean(-1) for k in range(min(sides) // 2 + 1)], -1)
    assert np.allclose(power_spectrum(frames, Grid(shape, boundaries, (1.0,) * len(shape))), expected)
