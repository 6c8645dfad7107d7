import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from surrogate_common.checksums import file_checksum
from surrogate_common.records import write_record
from surrogate_fields import open_dataset
from surrogate_fields.dataset.simulation_writer import Trajectory, write_simulation
from surrogate_fields.dataset.writer import writing_dataset
from surrogate_models.found_equation import FoundEquation
from surrogate_models.runs import record as runs
from surrogate_pipeline.workspace import Workspace
from toys import drifting_heat

pytestmark = pytest.mark.usefixtures("staged")


async def test_a_wrong_entry_is_explained_in_place_and_blocks_the_job(furnished, using):
    async with using() as user:
        await user.press("2", "tab")
        await user.type("-1")
        rows = user.screen.splitlines()
        below = rows[next(number for number, row in enumerate(rows) if "│ minutes" in row) + 1]
        assert "--minutes cannot be -1" in below
        assert not user.main.pane.primary_action().enabled
        await user.press("ctrl+u", "2")
        assert (
            user.command
            == "surrogate train surrogate-work/toy/dataset --out surrogate-work/toy/run-3 --minutes 2.0"
        )
        await user.press("backspace", "1", "enter")  # the settings of run-2, which is not trained again
        assert (user.main.step, user.app.workspace.run_path.name) == ("evaluate", "run-2")


async def test_a_run_that_is_an_equation_shows_it(furnished, empty, using):
    for folder in (empty / "toy").glob("run*"):
        equation = FoundEquation({"u": {"∇²u": 0.25}}, 0.001)
        write_record(folder / runs.RECORD, replace(runs.read_run(folder), equation=equation, curve=()))
    async with using() as user:
        await user.press("2")
        assert user.screen.count("∂u/∂t = 0.25 ∇²u") == 2 and "This is a fit" in user.screen


async def test_a_stopped_run_is_resumed_with_its_own_settings(furnished, empty, using):
    folder = empty / "toy" / "run-2"
    write_record(folder / runs.RECORD, replace(runs.read_run(folder), complete=False))
    async with using() as user:
        await user.press("2")
        assert user.button == "Resume"
        assert user.command.endswith("run-2 --minutes 1.0")


async def test_names_show_as_typed(furnished, empty, using):
    (empty / "toy").rename(empty / "[red]x")
    (empty / "[red]x" / "run-2").rename(empty / "[red]x" / "[b]\x1by")
    async with using((200, 60)) as user:
        assert user.screen.count("[red]x") == 3  # the subject, the list and the picture's title
        await user.press("3")
        assert "[red]x/[b]�y" in user.screen
        assert "\x1b" not in user.screen
        await user.press("5")
        assert user.command.startswith("surrogate rollout 'surrogate-work/[red]x/model.onnx'")


@pytest.mark.parametrize("file", [runs.RECORD, runs.WEIGHTS])
@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:30])])
def test_a_damaged_run_is_listed_as_damaged(furnished, empty, file, harm):
    harm(empty / "toy" / "run" / file)
    assert {run.path.name: run.state for run in Workspace(empty).runs} == {
        "run": "damaged",
        "run-2": "evaluated",
    }


def test_results_of_earlier_weights_are_not_shown(furnished, empty):
    assert Workspace(empty).run.state == "exported"
    save_file({"weight": np.zeros(3)}, empty / "toy" / "run" / runs.WEIGHTS)
    run = Workspace(empty).run
    assert (run.state, run.evaluation, run.export) == ("trained", None, None)


def test_scores_are_not_shown_once_the_test_split_has_grown(furnished, empty):
    with writing_dataset(furnished.path, furnished.manifest) as writer:
        write_simulation(writer.file("test", 2), furnished.problem, Trajectory(3, [np.ones((3, 1, 16, 16))]))
        writer.finish(furnished.manifest.counts | {"test": 3})
    run = Workspace(empty).run
    assert run.evaluation is None and run.export is not None


async def test_damage_is_explained_on_every_step(furnished, empty, using):
    (empty / "toy" / "run-2" / runs.RECORD).write_text("{")
    (empty / "toy" / "run" / "evaluation.npz").write_text("no archive")
    next((furnished.path / "data" / "train").iterdir()).write_text("no HDF5")
    shutil.copytree(furnished.path, empty / "other" / "dataset")
    (empty / "other" / "dataset" / "surrogate.json").write_text("[]")
    async with using((200, 60)) as user:
        assert "other damaged" in user.screen
        assert "cannot be read" in user.screen
        await user.press("3")
        assert "Not evaluated yet" in user.screen
        user.main.pane.runs.focus()
        await user.press("down")
        assert "run.json is damaged" in user.status
        for key in "452":
            await user.press(key)
        assert "run-2 is damaged" in user.status


async def test_files_are_read_corrected_and_imported(empty, using):
    rng = np.random.default_rng(0)
    np.save("[red]x.npy", np.stack([drifting_heat(rng, (16, 24))[:, 0] for _ in range(5)]))
    async with using((200, 60)) as user:
        await user.press("end", "tab")
        await user.type("no")
        assert not user.main.pane.primary_action().enabled
        files = user.main.pane.files
        files.location.value, files.form.controls["boundary"].value = "[red]x.npy", "wall"
        await user.settle()
        assert "16 x 24" in user.screen
        await user.press("enter")
        assert user.button == "Next: Train"
        assert open_dataset(user.app.workspace.dataset_path).problem.boundaries == ("wall", "wall")


async def test_scrubbing_shows_the_frame_that_it_names(furnished, using):
    async with using() as user:
        player = user.main.pane.visible_player
        await user.press("s", "s", "n", "right", "right", "right", "left")
        assert "frame  2/11" in user.screen
        assert np.array_equal(player.picture.images[0].values, furnished["test"][1].read()[2, 0])
        await user.pilot.click(player.scrubber, offset=(player.scrubber.size.width - 1, 0))
        assert player.position == 11
        await user.pilot.click(user.main.query("StepTab")[2])
        await user.settle()
        await user.press("shift+left")
        truth, prediction, error = (image.values for image in user.main.pane.player.picture.images)
        assert np.array_equal(truth, furnished["test"][0].read()[7, 0])  # step 1 follows the 7 given frames
        assert np.array_equal(error, prediction - truth)


async def test_every_view_survives_any_size(furnished, using):
    async with using((80, 24)) as user:
        await user.press("5", "enter", "v", "v", "3", "v", "v", "v")
        for size in ((20, 6), (200, 60)):
            await user.pilot.resize_terminal(*size)
            await user.press("5", "1", "3")
        assert all(title in user.screen for title in ("Scores", "RMSE by step", "truth", "toy/run-2"))


async def test_a_strangers_network_file_is_not_offered_for_training(furnished, empty, using):
    folder, file = empty / "toy" / "run", empty / "theirs.py"
    file.write_text("raise SystemExit")
    record = runs.read_run(folder)
    settings = replace(record.settings, model=f"{file.resolve()}:Net")
    write_record(
        folder / runs.RECORD,
        replace(record, settings=settings, model_checksum=file_checksum(file)[:16], complete=False),
    )
    async with using() as user:
        await user.press("2")
        assert user.main.pane.form.value.model is None
