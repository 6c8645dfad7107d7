"""Files in and out, and the guard, on grids of one and three axes."""

import numpy as np
import pytest
from PIL import Image
from runtime.start_files import saved
from surrogate_common.events import Note
from surrogate_fields.colours import palette
from surrogate_fields.dataset.folder import simulations_in
from surrogate_fields.errors import Incompatible
from surrogate_runtime import Engine, Reason, rollout

LINE, BOX = (32,), (16, 18, 20)
grids = pytest.mark.parametrize("grid", [LINE, BOX])


pytestmark = pytest.mark.usefixtures("in_scratch")


def ramp(grid):
    """Different in every cell, and exact in float32."""
    return np.arange(np.prod(grid)).reshape(grid) / 2**13


@grids
@pytest.mark.parametrize("index", [np.s_[:], np.s_[:, :, 0], np.s_[0, :, 0]])
def test_a_npy_keeps_its_axes_and_is_scored(counter, counting, grid, index):
    truth = (counting([0, 10], 7, grid) + ramp(grid))[index]
    result = rollout(counter(grid=grid), saved(truth), "out.npy", after=2, steps=4)
    np.testing.assert_array_equal(np.load("out.npy"), (counting([3, 13], 4, grid) + ramp(grid))[index])
    assert result.rmse == 0 < result.persistence_rmse


@grids
def test_hdf5_carries_the_grid_and_the_inputs_into_the_next_rollout(counter, counting, grid, tmp_path):
    model = counter(grid=grid, rate=True)
    (tmp_path / "p.csv").write_text("p\n1\n2\n")
    inputs = {"constants": tmp_path / saved(ramp(grid), "c.npy"), "parameters": tmp_path / "p.csv"}
    rollout(model, saved(counting([0, 0], 2, grid)), "out.h5", steps=3, **inputs)
    second = simulations_in(tmp_path / "out.h5", Engine(model).card.problem)[1]
    np.testing.assert_array_equal(second.read()[-1, 0], 1 + 3 * (2 + ramp(grid)))
    rollout(model, "out.h5", "on.npy", steps=1)
    np.testing.assert_array_equal(np.load("on.npy")[1, 0], 1 + 4 * (2 + ramp(grid)))
    with pytest.raises(Incompatible, match="the model's is 16 x 24"):
        rollout(counter(name="flat.onnx"), "out.h5")


@pytest.mark.parametrize(
    ("grid", "shape", "message"),
    [
        (LINE, (2, 3, 32, 32), r"predicts u on 32\. Save it as \(sim, time, x\)"),
        (LINE, (3, 16, 24), "grid of 24, and the model's is 32"),
        (BOX, (3, 16, 18), r"Save it as \(sim, time, x, y, z\)"),
        (BOX, (3, 20, 18, 16), "Swap its axes into the order x, y, z"),
    ],
)
def test_frames_of_another_grid_are_refused(counter, grid, shape, message):
    with pytest.raises(Incompatible, match=message):
        rollout(counter(grid=grid), saved(np.zeros(shape)))


@grids
def test_the_guard_tells_noise_from_an_error_that_is_smooth_along_the_last_axis(counter, counting, grid):
    rng = np.random.default_rng(0)
    given = counting([0, 0], 3, grid) + 40 * np.sin(2 * np.pi * np.arange(grid[-1]) / grid[-1])
    given[0, -1] += 0.3 * rng.normal(size=grid)
    given[1, -1] += 0.3 * rng.choice([-1, 1], (*grid[:-1], 1))
    noisy, biased = Engine(counter(grid=grid), "cpu").start(given).verdicts
    assert noisy.failure is None and "due to noise" in noisy.notices[0].check
    assert biased.failure.reason is Reason.RESIDUAL


@grids
def test_a_failure_keeps_the_last_good_frame(counter, counting, grid):
    rollout(counter(grid=grid, limit=30), saved(counting([0, 24], 3, grid)), "out.npy", steps=9, keep="last")
    np.testing.assert_array_equal(np.load("out.npy"), counting([11, 30], 1, grid))


def test_a_gif_of_a_line_fills_in_as_time_goes_up(counter, counting):
    rollout(counter(grid=LINE), saved(counting([0], 3, LINE)), "out.gif", steps=4)
    lowest, highest, missing = (tuple(palette("sequential")[level]) for level in (0, 254, 255))
    with Image.open("out.gif") as gif:
        assert (gif.n_frames, gif.size) == (4, (256, 256))
        assert [gif.convert("RGB").getpixel((0, row)) for row in (255, 0)] == [lowest, missing]
        gif.seek(3)
        assert [gif.convert("RGB").getpixel((0, row)) for row in (255, 0)] == [lowest, highest]


def test_a_gif_of_a_box_is_its_middle_slice(counter, counting):
    start, notes = counting([0], 3, BOX), []
    start[..., -1, -1, 10] += 8
    start[..., 0, 0, 9] += 99
    rollout(counter(grid=BOX), saved(start), "out.gif", steps=1, report=notes.append)
    assert Note("The GIF shows one slice: x across, y up, at z index 10.") in notes
    with Image.open("out.gif") as gif:
        assert gif.size == (16 * 14, 18 * 14)
        corners = [gif.convert("RGB").getpixel(at) for at in ((0, 18 * 14 - 1), (16 * 14 - 1, 0))]
    assert corners == [tuple(palette("sequential")[level]) for level in (0, 254)]


@pytest.mark.parametrize(("grid", "version"), [(LINE, "2"), ((16, 24), "1"), (BOX, "2")])
def test_only_files_of_two_axes_have_the_version_that_callers_for_two_accept(counter, grid, version):
    assert Engine(counter(grid=grid), "cpu").card.metadata()["surrogate.format_version"] == version
