"""A work folder whose every number is made up, so that screens are the same on any machine."""

import asyncio
import json
import os
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from surrogate_common.checksums import file_checksum
from surrogate_common.records import write_record
from surrogate_common.storage import WORK_FOLDER
from surrogate_export.record import Export
from surrogate_fields import open_dataset
from surrogate_fields.grid import Grid
from surrogate_fields.start_kinds import StartKind
from surrogate_models.config import ModelConfig, NetworkConfig
from surrogate_models.evaluation import results
from surrogate_models.runs import record as runs
from surrogate_models.runs.tensor_files import METADATA_KEY, crc
from surrogate_models.settings import Round, TrainSettings
from surrogate_runtime.card import OPEN, Check, ModelCard, Validation
from surrogate_runtime.guard.verdicts import Failure, Verdict
from toys import write_dataset

from surrogate_cli.tui import live_rollout, tasks
from surrogate_cli.tui.app import SurrogateApp
from surrogate_cli.tui.job_process import JobProcess

FRAMES = 12
STEPS_SCORED = FRAMES - 7


def bands(rng=None, grid=(16, 16)):
    """Level bands that move along the last axis, and in 3D rise along x, as (time, 1, *grid)."""
    heights = np.stack([np.roll(np.arange(grid[-1]) // 4 + 1.0, time) for time in range(FRAMES)])
    heights = heights.reshape(FRAMES, *[1] * len(grid), -1)
    if len(grid) == 3:
        heights = heights + np.arange(grid[0])[:, None, None] // 4 + np.arange(grid[1])[:, None] // 8
    return np.broadcast_to(heights, (FRAMES, 1, *grid)).astype(np.float32)


def scores(error):
    rising = [error * step for step in range(1, STEPS_SCORED + 1)]
    return results.Scores(
        rmse=3 * error,
        rmse_std=error,
        rmse_by_simulation=[3 * error],
        rmse_by_field=[3 * error],
        rmse_by_step=rising,
        spectral_similarity=1 - error,
        spectral_similarity_by_step=rising,
        spectral_similarity_without_mean=1 - error,
        log_spectrum_error=error,
        horizon=STEPS_SCORED,
        drift_by_step=rising,
        worst_drift=error,
        spectrum=[[2.0, 0.7, 0.13, 0.017, 0.0021]],
        example_quantity=[640 + value for value in rising],
    )


def write_run(folder, dataset, error=0.0021, minutes=None):
    folder.mkdir(parents=True)
    arrays = {"weight": np.array([error])}
    save_file(arrays, folder / runs.WEIGHTS, {METADATA_KEY: json.dumps({"crc32": crc(arrays)})})
    record = runs.RunRecord(
        settings=TrainSettings(minutes=minutes),
        dataset="../dataset",
        dataset_checksum=dataset.checksum("train", "valid"),
        model_checksum=None,
        versions={},
        device="CPU",
        threads=1,
        config=ModelConfig(dataset.problem, 2, (None,), network=NetworkConfig("me-unet", "small")),
        findings=("Conservation: the mean of u is constant.",),
        validation_rmse=3 * error,
        baselines={runs.PERSISTENCE: 0.31},
        rounds=(Round(100, True),) * 5,
        curve=tuple(runs.CurvePoint(100 * n, 0.9 / n**2, 15 * error / n) for n in range(1, 6)),
        seconds=20.0,
        complete=True,
    )
    write_record(folder / runs.RECORD, record)
    weights = file_checksum(folder / runs.WEIGHTS)[:16]
    rows = {runs.MODEL: scores(error), runs.PERSISTENCE: scores(0.11)}
    starts = tuple(results.StartScores(StartKind(n), STEPS_SCORED, error * 21 / n, 0.33) for n in (2, 7))
    split = results.SplitScores(
        2, 7, STEPS_SCORED, rows, [[2.0, 0.7, 0.11, 0.011, 0.0007]], [640.0] * 5, starts
    )
    evaluation = results.Evaluation(
        dataset.problem, "mass", weights, dataset.checksum("test"), {"test": split}, "evaluation.npz"
    )
    write_record(folder / results.EVALUATION, evaluation)
    truth = bands(grid=dataset.problem.grid)
    np.savez(folder / evaluation.examples, **{"test/truth": truth, "test/prediction": truth[7:] * 1.125})
    return weights


@pytest.fixture
def empty(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    monkeypatch.setattr("surrogate_cli.tui.main_screen.PREPARE_AFTER", 3600)  # mount only what a test visits
    return WORK_FOLDER


@pytest.fixture
def grid():
    """Of the dataset toy. Tests parametrise it."""
    return (16, 16)


@pytest.fixture
def furnished(empty, grid):
    """The dataset toy, with run-2 evaluated, and then run evaluated and exported."""
    dataset = write_dataset(
        empty / "toy" / "dataset",
        partial(bands, grid=grid),
        ("periodic",) * len(grid),
        train=2,
        valid=1,
        test=2,
    )
    write_run(empty / "toy" / "run-2", dataset, error=0.013, minutes=1.0)
    weights, model = write_run(empty / "toy" / "run", dataset), empty / "toy" / "model.onnx"
    model.write_bytes(b"stands for a model")
    export = Export(model, 520_000, file_checksum(model), weights, 2e-7, 3e-5, 100, 2.5e-4, 5e-3)
    write_record(empty / "toy" / "run" / "export.json", export)
    os.utime(empty / "toy" / "run-2" / runs.RECORD, (0, 0))
    os.utime(empty / "toy" / "run-2" / runs.WEIGHTS, (0, 0))
    return dataset


def card_of(problem):
    checks = (Check("mean of u", "u", "level"), Check("roughness of u", "u", "size"))
    errors = (0.0021, 0.0043, 0.0067)
    return ModelCard(problem, 2, None, checks, (1.0,), validation=Validation(2, errors, errors))


@pytest.fixture
def staged(monkeypatch):
    """Jobs answer at once and in this process. The rollout fails a check after its only frame."""

    def problem():
        return open_dataset(WORK_FOLDER / "toy" / "dataset").problem

    def roll_out(model, start, settings, report):
        truth = bands(grid=problem().grid)[7:8]
        values, limits = np.stack([truth * 1.125, truth], 1), np.array([[2.0, -OPEN], [3.0, 0.5]])
        values.tofile("frames")
        report(live_rollout.RolloutStarted(card_of(problem()), "cpu", *limits, Path("frames"), values.shape))
        frame = live_rollout.RolloutFrame(1, np.array([2.5, 0.375]), 0.0031, np.array([truth.max() / 8]))
        report(live_rollout.FrameBatch([frame], 4000.0))
        return Verdict(Failure(2, "roughness of u", 0.75, 0.5), residual=0.01)

    answers = {
        tasks.sample: lambda *arguments, report: (Grid((16, 16), ("periodic",) * 2, (1, 1)), bands()[:, 0]),
        tasks.describe_model: lambda model, report: (card_of(problem()), "import onnxruntime\n\nsteps = 100"),
        live_rollout.roll_out: roll_out,
    }

    async def run(job, receive=lambda event: None):
        return answers.get(job.call.func, job.call.func)(*job.call.args, **job.call.keywords, report=receive)

    monkeypatch.setattr(JobProcess, "run", run)
    for view in ("system", "files"):
        monkeypatch.setattr(f"surrogate_cli.tui.panes.data.{view}.DEBOUNCE", 0)


class Driver:
    """Presses keys as a user would, and waits for what they set going."""

    def __init__(self, pilot):
        self.pilot, self.app, self.main = pilot, pilot.app, pilot.app.main_screen

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.settle()

    async def type(self, text):
        await self.pilot.press(*text)
        await self.settle()

    async def settle(self):
        await self.pilot.pause()
        while any(not w.is_finished for w in self.app.workers):
            await asyncio.gather(*(worker.wait() for worker in self.app.workers), return_exceptions=True)
            await self.pilot.pause()

    @property
    def screen(self):
        """What can be read on it."""
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def status(self):
        return str(self.main.bar.status.content)

    @property
    def button(self):
        return str(self.main.bar.button.label).removeprefix("⏎ ")

    @property
    def command(self):
        return str(self.main.bar.command.content).removeprefix("$ ")


@pytest.fixture
def driver_of():
    return Driver


@pytest.fixture
def using():
    """`async with using() as user` starts the application."""

    @asynccontextmanager
    async def start(size=(120, 36)):
        async with SurrogateApp().run_test(size=size) as pilot:
            user = Driver(pilot)
            await user.settle()
            yield user

    return start
