"""One and three axes, by the same code as two."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from surrogate_common.errors import Unsupported
from surrogate_common.events import Preview
from surrogate_fields.grid import Grid
from surrogate_fields.problem import Problem
from surrogate_models import TrainSettings, evaluate, explain, train
from surrogate_models.config import MemoryKernelConfig, ModelConfig, NetworkConfig, Symmetry
from surrogate_models.recipes.sampler import Sampler
from surrogate_models.stepper.memory_kernel import MemoryKernel
from surrogate_models.stepper.stepper import Stepper
from surrogate_models.symmetry import apply_symmetry
from surrogate_models.training_data import TrainingData
from toys import drifting_heat, walled_reaction, write_dataset

LINE, BOX = (40,), (16, 17, 18)
WALLED_BOX = ("periodic", "periodic", "wall")


@pytest.mark.parametrize("grid", [LINE, BOX], ids=str)
def test_the_linear_core_solves_advection_and_diffusion(tmp_path, grid):
    run = train(write_dataset(tmp_path / "data", lambda rng: drifting_heat(rng, grid, 14)), tmp_path / "run")
    assert (run.stepper.config.label, run.stepper.laws) == ("linear core", ("constant",))
    scores = evaluate(run).splits["test"].rows
    assert scores["surrogate"].rmse < 1e-5 < 0.01 < scores["persistence"].rmse
    assert scores["surrogate"].spectral_similarity == pytest.approx(1)


@pytest.mark.parametrize(("grid", "boundaries"), [(LINE, ("wall",)), (BOX, WALLED_BOX)], ids=str)
def test_the_network_learns_a_reaction_between_walls(tmp_path, grid, boundaries):
    data = write_dataset(tmp_path / "data", lambda rng: walled_reaction(rng, grid, 10), boundaries, 4, 1, 1)
    events = []
    run = train(data, tmp_path / "run", model="me-unet", without=("core",), steps=60, report=events.append)
    assert run.record.validation_rmse < 0.6 * run.record.baselines["persistence"]
    pictures = {event.prediction.shape for event in events if isinstance(event, Preview)}
    assert pictures == {(2, 40, 5) if grid == LINE else (2, 16, 17)}
    assert explain(run, windows=2).maps["d0"].shape == (1, *grid)


@pytest.mark.parametrize("resident", [True, False])
def test_a_crop_is_a_part_of_the_moved_frames(tmp_path, monkeypatch, resident):
    monkeypatch.setattr("surrogate_models.training_data.RESIDENT_BYTES", 1e9 * resident)
    shape, crop = (24, 24, 22), (18, 18, 20)
    dataset = write_dataset(tmp_path, lambda rng: rng.normal(size=(4, 2, *shape)), WALLED_BOX, 1, 1, 1)
    grid, data = dataset.problem.domain, TrainingData(dataset, TrainSettings(), torch.device("cpu"))
    moves = Symmetry((0,), (), (1, -1)), Symmetry((2,), (), (1, 1)), Symmetry((), (0, 1), (1, 1))
    config = ModelConfig(dataset.problem, 1, (None, None), network=NetworkConfig("me-unet", "small"))
    sampler = Sampler(data, Stepper(replace(config, symmetries=moves)), range(24), [0], 1, 0.0, crop)
    batch = sampler.draw()
    for row, (stream, *_) in enumerate(sampler.queues):
        frames = torch.from_numpy(dataset["train"][0].read(stream.time, stream.time + 1))
        for move in stream.moves:
            frames = apply_symmetry(frames, move, grid)
        expected = frames.roll([-cells for cells in stream.offset], grid.axes)[..., :18, :18, :20]
        assert torch.equal(batch.history[row], expected)
    assert len({tuple(queue[0].moves) for queue in sampler.queues}) > 4


def test_the_memory_decays_and_diffuses_along_each_axis_by_its_spacing():
    grid = Grid((16, 20, 24), WALLED_BOX, (1.0, 2.0, 0.5))
    x, y, z = np.meshgrid(*map(np.arange, grid.shape), indexing="ij")
    k = np.array([2 * np.pi / 16, 4 * np.pi / 20, np.pi / 24])
    wave = torch.tensor(np.sin(k[0] * x) * np.cos(k[1] * y) * np.cos(k[2] * (z + 0.5)), dtype=torch.float32)
    frames = torch.stack([wave, 0 * wave])[None, :, None]
    memory = MemoryKernel(grid, 1, MemoryKernelConfig(0.2, 0.7)).after(frames)
    factor = np.exp(-0.2 - 0.7 * ((k / grid.spacing) ** 2).sum())
    torch.testing.assert_close(memory[0, 0], factor * wave)


@pytest.mark.parametrize("grid", [LINE, BOX], ids=str)
@pytest.mark.parametrize(
    "choice",
    [{"model": name} for name in ("vit", "afno", "pde-transformer", "kan-unet")]
    + [{"recipe": "paper"}, {"size": "paper"}],
    ids=str,
)
def test_what_the_paper_has_only_in_2d_says_so(grid, choice):
    problem = Problem("p", ("u",), grid, ("periodic",) * len(grid))
    with pytest.raises(Unsupported, match=f"2D grids only, and this one is {len(grid)}D"):
        TrainSettings(**choice).require_suits(problem)
