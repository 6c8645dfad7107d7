"""All five steps for real, in processes of their own."""

import shlex
import subprocess
import sys

import numpy as np
import psutil
from surrogate_models.runs.record import read_run
from typer.testing import CliRunner

from surrogate_cli.main import build_app


async def test_enter_walks_from_nothing_to_a_checked_model(empty, using):
    before = set(psutil.Process().children(recursive=True))
    async with using() as user:
        data = user.main.panes["data"]
        await user.press("home")
        assert data.system.player.movie, "a sample was simulated"
        for key, text in {
            "train": "4",
            "valid": "1",
            "test": "1",
            "ood": "0",
            "grid": "16",
            "frames": "20",
        }.items():
            data.system.form.controls[key].value = text
        await user.press("2")
        user.main.pane.form.controls["steps"].value = "2"
        await user.press("1")
        await user.settle()

        commands = []
        for work, after in (
            ("Generate", "Next: Train"),
            ("Train", "Next: Evaluate"),
            ("Evaluate", "Next: Export"),
            ("Export", "Next: Rollout"),
        ):
            assert user.button == work
            commands.append(user.command)
            await user.press("enter")
            assert user.button == after, user.status
            await user.press("enter")
        assert "onnxruntime" in user.main.panes["export"].code

        user.main.pane.form.controls["steps"].value = "10"
        await user.settle()
        commands.append(user.command)
        await user.press("enter")
        assert "Every step passed" in user.status
        assert [frame.step for frame in user.main.pane.frames] == list(range(1, 11))
        truth, prediction = user.main.pane.player.movie.fields
        assert np.array_equal(truth, user.app.workspace.dataset["test"][0].read(7, 17)[:, 0])
        assert 0 < np.abs(prediction - truth).max() < np.abs(truth[-1] - truth[0]).max()
        assert user.screen.splitlines()[0].count("✓") == 5
        scored = user.app.workspace.run.evaluation
    assert set(psutil.Process().children(recursive=True)) <= before

    assert read_run(empty / "advection" / "run").settings.steps == 2
    assert (empty / "advection" / "model.onnx").is_file()
    assert scored.splits["test"].rows["surrogate"].rmse < scored.splits["test"].rows["persistence"].rmse
    # The commands that were shown find the same work done; other settings would be refused.
    for command in commands:
        result = CliRunner().invoke(build_app(), shlex.split(command)[1:])
        assert result.exit_code == 0, (command, result.output)


def test_the_application_loads_nothing_heavy():
    panes = ", ".join(
        f"surrogate_cli.tui.panes.{s}" for s in ("data", "train", "evaluate", "export", "rollout")
    )
    code = f"import sys, surrogate_cli.tui.app, {panes}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "jax", "onnxruntime", "matplotlib", "numba"} & set(loaded.split())


def test_without_a_terminal_it_says_so():
    result = CliRunner().invoke(build_app(), ["tui"])
    assert result.exit_code == 2
    assert "needs a terminal" in result.output
