import csv
import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image
from runtime.start_files import saved
from surrogate_common.events import Note, Progress
from surrogate_fields import BadInput, CheckFailed
from surrogate_fields.colours import ColourScale, palette
from surrogate_fields.dataset.folder import simulations_in
from surrogate_fields.scores import rmse
from surrogate_runtime import Engine, rollout
from typer.testing import CliRunner

from surrogate_cli.main import build_app

pytestmark = pytest.mark.usefixtures("in_scratch")


def corner(path):
    values = np.load(path)
    return values.reshape(*values.shape[:2], -1)[..., 0].tolist()


@pytest.mark.parametrize(
    ("index", "shape"), [(np.s_[:], (2, 4, 1)), (np.s_[:, :, 0], (2, 4)), (np.s_[0, :, 0], (4,))]
)
def test_it_writes_only_predicted_frames_with_the_inputs_axes(counter, counting, index, shape):
    start = np.asfortranarray(counting([0, 10])[index].astype(">f8"))
    rollout(counter(), saved(start), "out.npy", steps=4)
    out = np.load("out.npy")
    assert out.shape == (*shape, 16, 24)
    np.testing.assert_array_equal(out, counting([3, 13], 4)[index])


def test_start_scores_step_n_against_the_frame_n_later(counter, counting):
    truth, notes = counting([0, 5], frames=12), []
    exact = rollout(counter(), saved(truth), after=6, steps=8, report=notes.append)
    assert (exact.rmse, exact.scored_steps) == (0, 5)
    assert Note("5 frames follow --start, so only those steps are scored.") in notes
    assert exact.persistence_rmse == pytest.approx(rmse(truth[0, 6:7], truth[0], 7))
    truth[:, 9:] += np.linspace(0, 1, 24)
    result = rollout(counter(), saved(truth), after=6, steps=5, every=5)
    assert result.rmse == pytest.approx(rmse(counting([7], 5)[0], truth[0], 7))


def test_good_frames_are_kept_and_the_summary_names_each_failure(counter, counting):
    result = rollout(
        counter(limit=30), saved(counting([20, 24])), "out.npy", steps=999, every=2, summary="s.csv"
    )
    np.testing.assert_array_equal(corner("out.npy"), [[24, 26, 28, 30], [28, 30, np.nan, np.nan]])
    assert isinstance(result.error(), CheckFailed)
    assert (
        rollout("model.onnx", "start.npy", "out.npy", steps=999, every=2, summary=Path("s.csv")).failures
        == result.failures
    )
    with Path("s.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    columns = ("simulation", "verdict", "first_bad_step", "check", "value", "limit", "final mean of u")
    assert [rows[1][name] for name in columns] == ["1", "failed", "5", "mean of u", "31", "30", "30"]


def test_keep_last_and_none(counter, counting, tmp_path):
    model, start = counter(limit=30), saved(counting([0, 24]))
    rollout(model, start, "last.npy", steps=9, keep="last")
    assert corner("last.npy") == [[11], [30]]
    assert rollout(model, start, "none.npy", steps=9, keep="none").out is None
    assert not (tmp_path / "none.npy").exists()


def test_the_error_to_expect_is_known_only_where_validation_reaches(counter, counting):
    def expectation(offsets, steps):
        return rollout(counter(), saved(counting(offsets)), steps=steps, keep="none").lines()[1]

    assert "RMSE 0.004 over 4 steps, from 3 validation simulations" in expectation([0], 4)
    assert "unknown, past the validated horizon of 10" in expectation([0], 11)
    assert "unknown, after an unusual start" in expectation([99], 4)
    assert "from 3 validation simulations; unknown for the 1 unusual" in expectation([0, 99], 4)


def test_an_interrupted_screening_goes_on_after_its_last_whole_batch(counter, counting, tmp_path):
    model, start, events = counter(), saved(counting(range(10))), []

    def interrupt(event):
        if isinstance(event, Progress) and event.done > 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rollout(model, start, "out.npy", steps=3, batch=3, report=interrupt)
    assert not (tmp_path / "out.npy").exists()
    with (tmp_path / ".surrogate/out.npy.d/new/.outcomes").open("a") as journal:
        journal.write('{"simulation": 6, "verd')
    result = rollout(model, start, "out.npy", steps=3, report=events.append)
    assert Note("Going on after the 6 simulations that are finished.") in events
    assert corner("out.npy") == [[n + 3, n + 4, n + 5] for n in range(10)]
    assert result.simulations == 10 and not (tmp_path / ".surrogate/out.npy.d/new").exists()


def test_only_its_own_result_is_reused_or_extended(counter, counting, tmp_path):
    model, start, events = counter(), saved(counting()), []
    first = rollout(model, start, "out.npy", steps=2)
    assert rollout(model, start, "out.npy", steps=2, report=events.append) == first
    assert not any(isinstance(event, Progress) for event in events)
    rollout(model, start, "out.npy", steps=3)
    with pytest.raises(BadInput, match="--steps was 3, now 2"):
        rollout(model, start, "out.npy", steps=2)
    with pytest.raises(BadInput, match="--from was"):
        rollout(model, saved(counting([7]), "other.npy"), "out.npy", steps=3)
    assert corner("out.npy") == [[3, 4, 5]]
    (tmp_path / "mine.npy").write_text("mine")
    for options in ({"out": "mine.npy"}, {"summary": "mine.npy"}, {"out": start, "force": True}):
        with pytest.raises(BadInput, match=r"did not write it|another of this command's files"):
            rollout(model, start, **options)
    with pytest.raises(BadInput, match="did not write it"):
        rollout(model, start, "mine.npy", steps=1, force=True)
    assert (tmp_path / "mine.npy").read_text() == "mine"
    rollout(model, start, "out.npy", steps=1, force=True)
    assert corner("out.npy") == [[3]]


def test_hdf5_carries_constants_and_parameters_into_the_next_rollout(counter, counting, tmp_path):
    model, start = counter(rate=True), saved(counting([0, 0], frames=2))
    (tmp_path / "p.csv").write_text("p\n1\n2\n")
    with pytest.raises(BadInput, match=r"needs the constants c.* --constants"):
        rollout(model, start)
    conditions = {
        "constants": tmp_path / saved(np.full((16, 24), 0.5), "c.npy"),
        "parameters": tmp_path / "p.csv",
    }
    rollout(model, start, "out.h5", steps=3, **conditions)
    second = simulations_in(tmp_path / "out.h5", Engine(model).card.problem)[1]
    assert second.read()[:, 0, 0, 0].tolist() == [3.5, 6, 8.5]
    rollout(model, "out.h5", "on.npy", steps=1)
    assert corner("on.npy") == [[7], [11]]
    rollout(model, start, "again.npy", steps=1, **conditions | {"constants": tmp_path / "out.h5"})
    assert corner("again.npy") == [[2.5], [3.5]]
    rollout(model, start, "sparse.h5", steps=9, every=3, **conditions)
    with pytest.raises(BadInput, match=r"time step 0\.5, and sparse\.h5 has 1\.5"):
        rollout(model, "sparse.h5")


def test_a_gif_runs_from_the_lowest_colour_to_the_highest(counter, counting):
    rollout(counter(), saved(counting()), "out.gif", steps=5)
    with Image.open("out.gif") as gif:
        assert (gif.n_frames, gif.size) == (5, (160, 240))
        assert gif.convert("RGB").getpixel((0, 0)) == tuple(palette("sequential")[0])
        gif.seek(4)
        assert gif.convert("RGB").getpixel((0, 0)) == tuple(palette("sequential")[254])


def test_pictures_have_x_to_the_right_and_y_up_and_diverge_from_zero():
    field = np.array([[-1, 0, 0], [np.nan, 0, 2]])
    scale = ColourScale.fitted(field)
    assert scale == ColourScale(-2, 2, "diverging")
    assert scale.levels(field).tolist() == [[127, 254], [127, 127], [64, 255]]


def test_memory_does_not_grow_with_the_steps(counter, counting):
    def peak(steps):
        tracemalloc.start()
        rollout(counter(limit=1e9), saved(counting()), f"{steps}.npy", steps=steps, every=10)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(10) + 50_000 > peak(10_000)  # the frames that it writes are 1.5 MB


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((1, 3, 24, 16), {}, "grid of 24 x 16, and the model's is 16 x 24. Swap"),
        ((1, 3, 2, 16, 24), {}, r"Save it as \(sim, time, x, y\)"),
        ((0, 3, 16, 24), {}, "at least one simulation"),
        ((1, 1, 16, 24), {}, "has 1 frames, and the model starts from 2"),
        ((1, 3, 16, 24), {"after": 3}, "Choose a frame from 1 to 2"),
        ((1, 3, 16, 24), {"out": "x.png"}, "End --out in"),
        ((1, 3, 16, 24), {"steps": 10**12}, "--every or --keep"),
        ((1, 3, 16, 24), {"parameters": "p.csv"}, "takes no parameters"),
    ],
)
def test_bad_input_names_its_cure(counter, shape, options, message):
    with pytest.raises(BadInput, match=message):
        rollout(counter(), saved(np.zeros(shape)), **options)


def test_exit_statuses(counter, counting, tmp_path):
    def run(start, *words):
        arguments = ["rollout", str(counter(limit=30)), "--from", start, "--json", *words]
        finished = CliRunner().invoke(build_app(), arguments)
        return finished.exit_code, json.loads(finished.stdout)

    status, result = run(saved(counting([0, 24])), "--steps", "9")
    assert (status, result["failures"]) == (
        3,
        {"1": {"step": 5, "check": "mean of u", "value": 31, "limit": 30, "reason": "out of range"}},
    )
    status, result = run(saved(counting([0, np.nan])), "--steps", "1")
    assert (status, result["error"]["cause"]) == (2, "The start of simulation 1 holds NaN or infinity.")
    np.testing.assert_array_equal(corner(result["out"]), [[3], [np.nan]])
    (tmp_path / "cut.npy").write_bytes((tmp_path / "start.npy").read_bytes()[:-8])
    assert "not a whole .npy" in run("cut.npy")[1]["error"]["cause"]
    assert "does not exist" in run("absent.npy")[1]["error"]["cause"]


def test_rollout_and_doctor_work_in_a_deployment(counter, counting):
    absent = "torch jax scipy matplotlib onnx textual yaml jinja2 safetensors psutil loky"
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({absent.split()}))\n"
        "from surrogate_cli.main import build_app\n"
        f"for words in ['rollout', 'model.onnx', '--from', {saved(counting())!r}, '--out', 'out.gif'], "
        "['doctor', 'model.onnx']: assert not build_app()(words, standalone_mode=False)"
    )
    counter()
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr
    assert "1 of 1 simulation passed" in finished.stdout
    assert "counter: u on 16 x 24" in finished.stdout and "Install torch" in finished.stdout


def test_a_setting_is_read_for_each_simulation_of_a_file_only_if_it_varies(counter, counting):
    model = counter(settings={"speed": 1.0})
    for name, speed, noticed in (("shared.h5", 2.0, [0, 1, 2]), ("varying.h5", [1.0, 2.0, 1.0], [1])):
        rollout(model, saved(counting([0, 1, 2])), name, steps=3)
        with h5py.File(name, "r+") as file:
            file["scalars"].create_dataset("speed", data=speed).attrs["sample_varying"] = np.ndim(speed) > 0
        assert list(rollout(model, name, steps=1).notices) == noticed
