"""Periodic padding is exported as a convolution dilated by the grid's side, which cuDNN may not accept."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from surrogate_export.checked_stepper import CheckedStepper
from surrogate_export.tracing import trace
from surrogate_fields.problem import Problem
from surrogate_models.config import ModelConfig, NetworkConfig
from surrogate_models.settings import DEFAULT_MODEL
from surrogate_models.stepper.stepper import Stepper
from surrogate_runtime.engine import sessions

NEEDS_GPU = pytest.mark.skipif(sessions.missing_for_cuda() is not None, reason="needs a CUDA device")


@pytest.mark.parametrize("side", [256, 512])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, NEEDS_GPU])])
def test_a_large_periodic_grid_agrees_with_torch(device, side):
    torch.manual_seed(0)
    problem = Problem("p", ("u",), (side, side), ("periodic",) * 2)
    stepper = Stepper(ModelConfig(problem, 2, (None,), network=NetworkConfig(DEFAULT_MODEL, "small")))
    for parameter in stepper.parameters():  # heads start at zero, which would hide the padding
        parameter.data += 0.1 * torch.randn_like(parameter) * (not parameter.any())
    module, history = CheckedStepper(stepper).eval(), torch.rand(1, 2, 1, side, side)
    graph = trace(module)
    attributes = (attribute for node in graph.graph.node for attribute in node.attribute)
    assert [side, side] in [list(each.ints) for each in attributes if each.name == "dilations"]
    model = graph.SerializeToString()
    session = sessions.cpu_session(model, 1) if device == "cpu" else sessions.cuda_session(model, 1, False)
    found, _ = session.run(None, {"history": history.numpy()})
    with torch.no_grad():
        np.testing.assert_allclose(found, module(history)[0], atol=2e-5 if device == "cpu" else 1e-4)


def test_the_gpu_script_tries_these_first():
    script = (Path(__file__).parents[2] / "benchmarks" / "gpu.sh").read_text()
    assert Path(__file__).name in re.findall(r"-m pytest .*", script)[0]
