"""Space-time pictures of one axis, and slices of three."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from surrogate_common.events import Preview
from surrogate_fields.dataset.simulation import Simulation
from surrogate_fields.grid import Grid

from surrogate_cli.tui.examples import read_example
from surrogate_cli.tui.widgets.movie import Movie

pytestmark = pytest.mark.usefixtures("staged")
LINE, BOX = (48,), (16, 24, 20)


def grid_of(shape):
    return Grid(shape, ("periodic",) * len(shape), (1.0,) * len(shape))


def drawn(picture):
    """How many columns and rows of the widget hold the picture."""
    rows = [picture.render_line(y).text.count("▀") for y in range(picture.size.height)]
    return max(rows), np.count_nonzero(rows)


@pytest.mark.parametrize("grid", [LINE])
async def test_one_axis_is_drawn_against_time_up_to_the_present_frame(furnished, using):
    frames = furnished["train"][0].read()[:, 0]
    async with using() as user:
        picture = user.main.pane.visible_player.picture
        assert np.array_equal(picture.images[0].values, frames.T)
        assert drawn(picture) == (picture.size.width, picture.size.height - 2)
        await user.press("left", "left", "t", "comma")
        values = picture.images[0].values
        assert np.array_equal(values[:, :10], frames[:10].T) and np.isnan(values[:, 10:]).all()
        assert "x across, time up, frames 0 to 11" in user.screen and "Slice" not in user.screen
        await user.press("3")
        assert np.array_equal(user.main.pane.player.picture.images[0].values, frames[7:].T)
        assert "steps 1 to 5" in user.screen


def test_a_long_history_is_drawn_a_page_at_a_time():
    grid, frames = grid_of((16,)), np.arange(2500.0 * 16).reshape(-1, 16)
    movie, (view,) = Movie.of_field("u", grid, range(2500), frames), grid.views()
    assert np.array_equal(movie.images(1999, view)[0].values, frames[1000:2000].T)
    assert movie.caption(2000, view).endswith("frames 2,000 to 2,499")


@pytest.mark.parametrize("grid", [BOX])
async def test_keys_turn_and_move_a_slice_and_only_it_is_read(furnished, using, monkeypatch):
    frame, sizes, read = furnished["train"][0].read()[1, 0], [], Simulation.read

    def counted(*arguments):
        sizes.append((values := read(*arguments)).size)
        return values

    async with using((80, 24)) as user:
        monkeypatch.setattr(Simulation, "read", counted)
        for keys, caption, values in (
            (["right"], "x across, y up, at z index 10", frame[:, :, 10]),
            (["greater_than_sign"], "at z index 19", frame[:, :, 19]),
            (["t", "less_than_sign", "full_stop"], "x across, z up, at y index 3", frame[:, 3]),
            (["t", "comma"], "y across, z up, at x index 7", frame[7]),
            (["T", "T"], "at z index 19", frame[:, :, 19]),
        ):
            await user.press(*keys)
            assert caption in user.screen and "Slice" in user.screen
            assert np.array_equal(user.main.pane.visible_player.picture.images[0].values, values)
    assert max(sizes) == 24 * 20


@pytest.mark.parametrize("grid", [BOX])
@pytest.mark.parametrize("keys", [["3", "shift+left"], ["5", "enter"]])
async def test_truth_and_prediction_are_sliced_alike(furnished, using, keys):
    async with using() as user:
        await user.press(*keys, "t", "comma")
        truth, prediction, error = (image.values for image in user.main.pane.player.picture.images)
    assert np.array_equal(truth, furnished["test"][0].read()[7, 0, :, 11])
    assert np.array_equal(prediction, 1.125 * truth) and np.array_equal(error, truth / 8)
    assert not Path("frames").exists()


@pytest.mark.parametrize(
    ("grid", "caption", "stretched"), [(LINE, "time up", True), (BOX, "z index 10", False)]
)
async def test_the_training_preview_names_its_view(furnished, using, caption, stretched):
    async with using() as user:
        await user.press("2", "v", "tab", "3")
        pane = user.main.pane
        pane.primary_action().on_event(Preview(np.ones((1, 16, 24)), np.ones((1, 16, 24)), "step 5"))
        await user.settle()
        assert caption in user.screen
        assert (drawn(pane.picture)[1] == pane.picture.size.height - 2) == stretched


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_example_is_read_from_any_archive(tmp_path, save):
    truth = np.random.default_rng(0).random((9, 2, *BOX), np.float32)
    save(tmp_path / "a.npz", **{"test/truth": truth, "test/prediction": np.asfortranarray(2 * truth[7:])})
    grid = grid_of(BOX)
    images = read_example(tmp_path / "a.npz", "test", 1, grid).images(1, grid.views()[2])
    assert np.array_equal([image.values for image in images], np.multiply.outer([1, 2, 1], truth[8, 1, 8]))


def test_a_large_example_is_not_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr("surrogate_cli.tui.examples.SCALE_VALUES", 2 * 32**3)
    truth, grid = np.zeros((100, 1, 32, 32, 32), np.float32), grid_of((32,) * 3)
    growing = truth + np.arange(100, dtype=np.float32).reshape(-1, 1, 1, 1, 1)
    np.savez(tmp_path / "a.npz", **{"test/truth": truth, "test/prediction": growing})
    tracemalloc.start()
    error = read_example(tmp_path / "a.npz", "test", 0, grid).images(50, grid.views()[0])[2]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < truth.nbytes / 5
    assert (error.values.max(), error.scale.high) == (50, 99)
