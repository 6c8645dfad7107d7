"""The rollout job, on a real exported model."""

from functools import partial

import numpy as np
import pytest
from surrogate_export import export_onnx
from surrogate_fields.scores import rmse
from surrogate_models import train
from surrogate_runtime import Engine, RolloutSettings
from toys import drifting_heat, write_dataset

from surrogate_cli.tui import live_rollout


@pytest.mark.parametrize("shape", [(32,), (16, 16, 18)])
def test_the_file_holds_the_engines_frames_beside_the_truth(shape, tmp_path, monkeypatch):
    heat = partial(drifting_heat, grid=shape, frames=15)
    dataset = write_dataset(tmp_path / "dataset", heat, ("periodic",) * len(shape), train=3, valid=1, test=1)
    train(dataset.path, tmp_path / "run", steps=1)
    export_onnx(tmp_path / "run", model := tmp_path / "model.onnx")
    start, truth = dataset["test"][0], dataset["test"][0].read()
    rollout = Engine(model, "cpu").start(truth[None, :7])
    predicted = np.concatenate([frame.values for frame in rollout.frames(8)])

    def roll_out(steps):
        events = []
        live_rollout.roll_out(model, start, RolloutSettings(steps=steps, after=6), report=events.append)
        (started,) = (event for event in events if isinstance(event, live_rollout.RolloutStarted))
        batches = (event for event in events if isinstance(event, live_rollout.FrameBatch))
        values = started.take_frames()
        assert not started.file.exists()
        return values, [frame for batch in batches for frame in batch.frames]

    values, frames = roll_out(8)
    np.testing.assert_allclose(values[:, 0], predicted, atol=1e-6)
    assert np.array_equal(values[:, 1], truth[7:])
    overall = np.sqrt(np.mean([frame.rmse**2 for frame in frames]))
    assert overall == pytest.approx(rmse(values[:, 0], truth, 7))

    # Past the simulation's end there is no truth, and of too many frames only some are kept.
    monkeypatch.setattr(live_rollout, "MOST_VALUES", 3 * truth[0].size)
    values, frames = roll_out(10)
    assert [(frame.step, frame.rmse) for frame in frames] == [(4, None), (8, None)]
    np.testing.assert_allclose(values, predicted[[3, 7], None], atol=1e-6)
