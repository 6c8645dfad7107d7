"""Exported runs that between them use every part of a stepper, and every number of axes."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from known_equations import excitable_dataset
from surrogate_export import export_onnx
from surrogate_fields.dataset.simulation_writer import Trajectory
from surrogate_fields.problem import Bound
from surrogate_models import load_run, train
from surrogate_models.config import MemoryKernelConfig, NetworkConfig
from surrogate_models.runs.record import WEIGHTS
from surrogate_models.runs.weights import save_stepper
from surrogate_models.stepper.stepper import Stepper
from toys import drifting_heat, smooth_noise, walled_reaction, write_dataset


def with_network(run, strength, core=None, **plan):
    """Adds an untrained network, which training would have dropped, to a core: by default the linear one."""
    torch.manual_seed(0)
    core = core or run.core()
    stepper = Stepper(replace(core.config, network=NetworkConfig("me-unet", "small", **plan)))
    stepper.load_state_dict(core.state_dict(), strict=False)
    stepper.learned.output_scale.fill_(strength)
    save_stepper(run.path / WEIGHTS, stepper)
    return load_run(run.path)


def reacting(folder, grid):
    """Two fields with a memory, and walls along the last axis."""
    boundaries = (*["periodic"] * (len(grid) - 1), "wall")
    dataset = write_dataset(folder / "dataset", partial(walled_reaction, grid=grid), boundaries)
    run = with_network(
        train(dataset, folder / "run", steps=1, history=3), 0.01, memory_kernel=MemoryKernelConfig(0.3, 0.1)
    )
    return run, export_onnx(run)


@pytest.fixture(scope="session")
def line(tmp_path_factory):
    return reacting(tmp_path_factory.mktemp("line"), (50,))


@pytest.fixture(scope="session")
def walled(tmp_path_factory):
    return reacting(tmp_path_factory.mktemp("walled"), (24, 40))


@pytest.fixture(scope="session")
def box(tmp_path_factory):
    return reacting(tmp_path_factory.mktemp("box"), (16, 18, 17))


@pytest.fixture(params=["line", "walled", "box"])
def any_axes(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def huge(tmp_path_factory):
    """A bounded density near 1e16 whose mean grows, with a constant field and a parameter."""

    def simulate(rng):
        growth = rng.uniform(0.01, 0.02)
        frames = 1e16 * (3 + drifting_heat(rng, (16, 24)) + growth * np.arange(20)[:, None, None, None])
        return Trajectory(20, [frames], smooth_noise(rng, (16, 24))[None], {"growth": growth})

    folder = tmp_path_factory.mktemp("huge")
    problem = {
        "constants": ("c",),
        "parameters": ("growth",),
        "bounds": (Bound("u", 0),),
        "spacing": (1e-9,) * 2,
    }
    dataset = write_dataset(folder / "dataset", simulate, **problem)
    run = with_network(train(dataset, folder / "run", steps=1, history=3), 1e-4, scaling="amplitude")
    return run, export_onnx(run)


@pytest.fixture(scope="session")
def equation(tmp_path_factory):
    """An equation core with a hidden field, under an untrained network."""
    folder = tmp_path_factory.mktemp("equation")
    run = train(excitable_dataset(folder / "dataset"), folder / "run", steps=2000)
    assert run.stepper.config.label == "equation core"
    run = with_network(run, 1e-3, run.stepper, core_change=True)
    return run, export_onnx(run)


@pytest.fixture(params=["line", "walled", "huge", "box", "equation"])
def exported(request):
    return request.getfixturevalue(request.param)
