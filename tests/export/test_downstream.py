"""The programs in export/examples/ give the engine's numbers. Their check.sh builds the compiled ones."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from surrogate_fields.scores import rmse
from surrogate_models import evaluate
from surrogate_runtime import Engine

EXAMPLES = Path(__file__).parents[2] / "export" / "examples"
BUILT = os.environ.get("SURROGATE_EXAMPLES")


def engine_frames(export, given, steps):
    rollout = Engine(export.path, "cpu").start(given)
    return np.stack([frame.values for frame in rollout.frames(steps)], axis=1)


def test_plain_onnxruntime_reproduces_evaluate(any_axes, tmp_path):
    run, export = any_axes
    truth = np.stack([simulation.read() for simulation in run.dataset()["test"]])
    np.save(tmp_path / "start.npy", truth[:, :7])
    program = [sys.executable, EXAMPLES / "rollout.py", export.path, "start.npy", "13", "out.npy"]
    subprocess.run(program, cwd=tmp_path, check=True)
    predicted = np.load(tmp_path / "out.npy")
    np.testing.assert_allclose(predicted, engine_frames(export, truth[:, :7], 13), atol=1e-5)
    score = np.mean([rmse(*pair, 7) for pair in zip(predicted, truth, strict=True)])
    assert score == pytest.approx(evaluate(run).splits["test"].rows["surrogate"].rmse, rel=1e-4)


@pytest.mark.skipif(not BUILT, reason="export/examples/check.sh builds and runs these")
@pytest.mark.parametrize("program", ["rollout_cpp", "rollout_fortran"])
def test_compiled_programs(any_axes, tmp_path, program):
    run, export = any_axes
    given = run.dataset()["test"][0].read(0, 7)

    def roll_out(start, steps, model=export.path):
        start.tofile(tmp_path / "start.f32")
        words = [Path(BUILT) / program, model, "start.f32", str(steps), "out.f32"]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert roll_out(given, 13).returncode == 0
    wanted = engine_frames(export, given[None], 13)
    np.testing.assert_allclose(
        np.fromfile(tmp_path / "out.f32", "f4").reshape(wanted.shape), wanted, atol=1e-5
    )
    stopped = roll_out(1000 * given, 13)
    assert stopped.returncode == 3 and "outside" in stopped.stderr
    assert roll_out(given, 1, "start.f32").returncode == 2


@pytest.mark.skipif(not BUILT, reason="export/examples/check.sh builds and runs these")
def test_a_caller_for_two_axes_gets_four_numbers_or_a_refusal(any_axes):
    run, export = any_axes
    words = [Path(BUILT) / "two_axes_caller", export.path]
    said = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    if len(run.problem.grid) == 2:
        assert said == "3 2 24 40 -1 -1 opened"
    else:
        assert said.startswith("-1 " * 6) and "open it with surrogate_open_nd" in said
