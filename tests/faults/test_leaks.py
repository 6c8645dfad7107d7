"""Nothing in test or OOD data, not even its length or its presence, reaches a model."""

import numpy as np
import pytest
from surrogate_export import export_onnx
from surrogate_fields.dataset.folder import Manifest
from surrogate_fields.dataset.simulation_writer import Trajectory, write_simulation
from surrogate_fields.dataset.writer import writing_dataset
from surrogate_fields.problem import Problem
from surrogate_models import evaluate, train
from toys import smooth_noise, walled_reaction, wave

GRID = (16, 16)


def reaction(rng, frames):
    """One field of two, so the network gets a memory."""
    return walled_reaction(rng, GRID, frames)[:, :1]


def dataset(folder, simulate, held_out, conditioned):
    """`held_out` gives each scored split's simulations as (seed, frames, scale)."""
    inputs = {"constants": ("c",), "parameters": ("p",)} if conditioned else {}
    problem = Problem("toy", ("u",), GRID, ("periodic", "wall" if conditioned else "periodic"), **inputs)
    splits = {"train": [(n, 16, 1) for n in range(4)], "valid": [(4, 16, 1), (5, 16, 1)], **held_out}
    with writing_dataset(folder, Manifest(problem, {"held out": held_out}, {})) as writer:
        for split, simulations in splits.items():
            for index, (seed, frames, scale) in enumerate(simulations):
                rng = np.random.default_rng(seed)
                constants = scale * smooth_noise(rng, GRID)[None] if conditioned else None
                numbers = {"p": scale * rng.random(), "setting": scale}
                trajectory = Trajectory(frames, [scale * simulate(rng, frames)], constants, numbers)
                write_simulation(writer.file(split, index), problem, trajectory)
        return writer.finish({split: len(simulations) for split, simulations in splits.items()})


def drawn(rng):
    def simulations():
        count = rng.integers(1, 4)
        return [
            (int(rng.integers(99, 999)), int(rng.integers(2, 30)), 10 ** rng.uniform(-3, 3))
            for _ in range(count)
        ]

    return {"test": simulations(), "ood-other": simulations(), "ood-short": [(7, 3, 1)]}


@pytest.mark.parametrize(
    ("simulate", "settings"),
    [(wave, {}), (reaction, {"model": "me-unet", "without": ("core",)})],
    ids=["core", "network"],
)
def test_changing_shortening_or_removing_them_leaves_the_weights_and_the_onnx_file(
    tmp_path, simulate, settings
):
    rng, made = np.random.default_rng(0), set()
    for number, held_out in enumerate([{"test": [(6, 16, 1)]}, {}, drawn(rng), drawn(rng)]):
        folder = tmp_path / str(number)
        data = dataset(folder / "dataset", simulate, held_out, conditioned=bool(settings))
        run = train(data, folder / "run", steps=8, device="cpu", **settings)
        made.add(((run.path / "weights.safetensors").read_bytes(), export_onnx(run).path.read_bytes()))
    assert len(made) == 1
    assert run.stepper.history > 1 or run.stepper.memory_shape


def test_a_simulation_too_short_for_the_model_is_said_to_be_unscored(tmp_path):
    data = dataset(tmp_path / "dataset", wave, {"test": [(6, 16, 1)], "ood-short": [(7, 3, 1)]}, False)
    notes = []
    evaluation = evaluate(train(data, tmp_path / "run", steps=1, history=3), report=notes.append)
    assert list(evaluation.splits) == ["test"] and evaluation.too_short == {"ood-short": 1}
    assert any("cannot be scored" in getattr(note, "text", "") for note in notes)
