"""Every network goes through the one export path, to operators that a GPU has."""

import json
from dataclasses import replace
from pathlib import Path
from runpy import run_path
from typing import get_args

import numpy as np
import onnx_ir
import onnxruntime
import pytest
import torch
from surrogate_common.records import parse_record, to_plain
from surrogate_export.checked_stepper import CheckedStepper
from surrogate_export.tracing import trace
from surrogate_fields import BadInput
from surrogate_fields.problem import Problem, Tracked
from surrogate_fields.scores import tracked_quantity
from surrogate_models.config import (
    CoreConfig,
    EquationCoreConfig,
    LinearCoreConfig,
    ModelConfig,
    Multiplier,
    NetworkConfig,
)
from surrogate_models.cores import CORES, Core
from surrogate_models.networks import register
from surrogate_models.stepper.stepper import Stepper
from surrogate_models.terms import LAPLACIAN, Factor, Operator, Term
from surrogate_runtime.engine import sessions
from surrogate_runtime.guard.checks import STATISTICS, Statistic
from surrogate_runtime.guard.limits import SizeRule
from toys import smooth_noise

# With a float32 CUDA kernel at opset 18, by onnxruntime's docs/OperatorKernels.md.
CUDA_KERNELS = """
Abs Add AveragePool Cast Ceil Clip Concat Conv ConvTranspose Cos DepthToSpace Div Einsum Equal Erf Exp
Expand Flatten Gather Gemm Greater Identity InstanceNormalization LayerNormalization Less Loop MatMul Max
MaxPool Min Mul Neg Pow Reciprocal ReduceL2 ReduceMax ReduceMean ReduceMin ReduceSum Relu Reshape Resize
Sigmoid Sign Sin Slice Softmax SpaceToDepth Split Sqrt Squeeze Sub Tanh Transpose Unsqueeze Where
"""
CUDA_OPERATORS = set(CUDA_KERNELS.split())
FLOW = Problem(
    "flow", ("w",), (16, 24), ("periodic",) * 2, (0.1, 0.3), tracked=Tracked("w", "energy", "kinetic-energy")
)


class Circular(torch.nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.first = torch.nn.Conv2d(spec.inputs, 16, (3, 5), padding=(1, 2), padding_mode="circular")
        self.second = torch.nn.Conv2d(16, spec.outputs, (5, 3), padding=(2, 1), padding_mode="circular")

    def forward(self, x):
        return self.second(self.first(x))


class Branching(Circular):
    def forward(self, x):
        return x[:, :1] if x.sum() > 0 else -x[:, :1]


class BeyondTheTracer(Circular):
    def forward(self, x):
        x = super().forward(x)
        pooled = torch.nn.functional.adaptive_avg_pool2d(x, 2).mean((2, 3), keepdim=True)
        return (
            torch.fft.irfft2(torch.fft.rfft2(x))
            + torch.nn.functional.rms_norm(x.mT, [16], eps=1.0).mT
            + pooled
        )


class Singular(Circular):
    def forward(self, x):
        return super().forward(x) + torch.linalg.svdvals(x).sum()


def checked(model, **plan):
    torch.manual_seed(0)
    name = model if isinstance(model, str) else register(model)
    stepper = Stepper(ModelConfig(FLOW, 2, ("constant",), network=NetworkConfig(name, "small", **plan)))
    for parameter in stepper.parameters():  # heads start at zero, which would hide the rest
        parameter.data += 0.01 * torch.randn_like(parameter) * (not parameter.any())
    return CheckedStepper(stepper).eval()


def operators_once_the_batch_is_known(model, folder):
    options = onnxruntime.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 3)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folder / "folded.onnx")
    onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return {node.op_type for node in onnx_ir.load(folder / "folded.onnx").graph.all_nodes()}


def test_default_models_use_only_operators_that_cuda_has(exported, tmp_path):
    assert operators_once_the_batch_is_known(exported[1].path, tmp_path) <= CUDA_OPERATORS


@pytest.mark.parametrize(
    ("model", "plan"),
    [
        (Circular, {"potential": True, "mean_pattern": True}),
        ("vit", {"scaling": "range"}),
        (run_path(str(Path(__file__).parents[2] / "examples/my_network.py"))["ResNet"], {}),
        ("afno", {}),
        ("pde-transformer", {}),
        ("kan-unet", {}),
    ],
)
def test_other_networks_agree_with_torch_in_operators_that_cuda_has(model, plan, tmp_path):
    graph = require_agreement(checked(model, **plan))
    assert operators_once_the_batch_is_known(graph, tmp_path) <= CUDA_OPERATORS


U, H, C, F = (Factor(variable) for variable in (0, 1, ~0, ~1))
EVERY_KIND = (
    Term(0, (F,)),
    Term(0, (C, U), parameters=((0, -1),)),
    Term(0, (U,), Operator((0, 0, 0))),
    Term(0, (U,), Operator((1,))),
    Term(0, (U, U, H), LAPLACIAN),
    Term(0, (U, H)),
    Term(0, pair=(Factor(0, Operator(laplacians=-1)), U), pairing="cross"),
    Term(1, (U,)),
    Term(1, pair=(C, H), pairing="flux"),
)
EVERY_PART = EquationCoreConfig(EVERY_KIND, 1, 1, 1.5, 3, 4, 3, 2, get_args(Multiplier))


@pytest.mark.parametrize(
    ("core", "model"),
    [(EVERY_PART, None), (EVERY_PART, BeyondTheTracer), (EquationCoreConfig(EVERY_KIND[2:4]), None)],
)
def test_an_equation_agrees_with_torch_in_operators_that_cuda_has(core, model, tmp_path):
    torch.manual_seed(0)
    problem = replace(FLOW, spacing=(1, 1.2), constants=("c",), parameters=("p",))
    network = model and NetworkConfig(register(model), "small", core_change=True)
    stepper = Stepper(ModelConfig(problem, 1, (None,), core=core, network=network))
    for name in (*stepper.core.shapes, "forcings"):
        stepper.core.get_buffer(name).uniform_(0.01, 0.05).mul_(0.01 if name == "observer" else 1)
    stepper.core.parameter_units.fill_(1)
    graph = require_agreement(CheckedStepper(stepper).eval(), on_cuda=not model)
    assert model or operators_once_the_batch_is_known(graph, tmp_path) <= CUDA_OPERATORS


def require_agreement(module, on_cuda=True):
    """Of the module's graph with torch, on every device. Gives the graph."""
    graph = trace(module).SerializeToString()
    inputs = {name: torch.rand(3, *shape) + 0.5 for name, shape in module.card.input_shapes.items()}
    if module.stepper.config.has_equation and "memory" in inputs:  # its modes, and whether it has begun
        inputs["memory"] = torch.cat([inputs["memory"][:, :-1] / 1000, torch.tensor([[0], [1], [1]])], 1)
    opened = [sessions.cpu_session(graph, 1, 3)]
    if on_cuda and not sessions.missing_for_cuda():
        opened.append(sessions.cuda_session(graph, 3, graphs=False))
    with torch.no_grad():
        single = module(*inputs.values())
        double = module.double()(*(values.double() for values in inputs.values()))
    for session in opened:
        found = session.run(None, {name: values.numpy() for name, values in inputs.items()})
        for ours, theirs, exact in zip(found, single, double, strict=True):
            rounding = float((theirs - exact).abs().max())  # the KAN's cubes amplify it
            np.testing.assert_allclose(ours, exact, rtol=1e-3, atol=1e-4 + 10 * rounding)
    return graph


@pytest.mark.parametrize("model", [Circular, BeyondTheTracer])
def test_circular_padding_is_made_standard_and_tiny_constants_are_kept(model):
    module, history = checked(model, scaling="amplitude"), torch.rand(3, 2, 1, 16, 24)
    history[0] = 0  # only a 1e-20 in the graph keeps this finite
    graph = trace(module)
    assert "Pad" not in {node.op_type for node in graph.graph.node}
    assert b".py" not in graph.SerializeToString()
    found, _ = sessions.cpu_session(graph.SerializeToString(), 1, 3).run(None, {"history": history.numpy()})
    np.testing.assert_allclose(found, module(history)[0].detach(), atol=1e-5)


class ReactionConfig(CoreConfig, frozen=True, tag="reaction"):
    degree: int = 3
    label = "reaction core"


class Reaction(Core):
    def __init__(self, config):
        super().__init__()
        self.degree = config.core.degree

    def forward(self, window, memory):
        return -0.1 * window.frames[:, -1] ** self.degree, memory


def test_a_core_that_is_added_as_the_architecture_page_says(monkeypatch):
    monkeypatch.setitem(CORES, ReactionConfig, Reaction)
    problem = Problem("p", ("u",), (16,), ("wall",), parameters=("p",))
    config = ModelConfig(problem, 1, (None,), core=ReactionConfig())
    assert (config.label, config.ignored_inputs, config.extrapolates) == ("reaction core", ("p",), False)
    for core in (config.core, LinearCoreConfig(2)):
        assert parse_record(json.dumps(to_plain(core)), LinearCoreConfig | ReactionConfig, "run") == core

    graph = trace(CheckedStepper(Stepper(config))).SerializeToString()
    u = np.linspace(-1, 1, 16, dtype=np.float32).reshape(1, 1, 1, 16)
    found = sessions.cpu_session(graph, 1, None).run(None, {"history": u, "parameters": u[0, 0, :, :1]})
    np.testing.assert_allclose(found[0], u - 0.1 * u**3, atol=1e-6)


def test_inputs_that_the_model_ignores_stay_in_the_contract():
    problem = Problem("p", ("u",), (16, 16), ("wall", "wall"), constants=("c",), parameters=("p",))
    graph = trace(CheckedStepper(Stepper(ModelConfig(problem, 1, (None,), core=LinearCoreConfig(1)))))
    assert [
        (x.name, x.shape) for x in sessions.cpu_session(graph.SerializeToString(), 1, None).get_inputs()
    ] == [
        ("history", ["batch", 1, 1, 16, 16]),
        ("constants", ["batch", 1, 16, 16]),
        ("parameters", ["batch", 1]),
    ]


@pytest.mark.parametrize(("model", "why"), [(Branching, "reads a tensor's values"), (Singular, "svd")])
def test_a_network_that_cannot_be_exported_says_why_and_prints_nothing(model, why, capfd):
    with pytest.raises(BadInput, match=f"cannot be exported to ONNX: .*{why}.* no branch"):
        trace(checked(model))
    assert capfd.readouterr() == ("", "")


def test_spectral_checks_know_a_smooth_field_from_a_checkerboard():
    module, smooth = (
        CheckedStepper(Stepper(ModelConfig(FLOW, 1, (None,)))),
        smooth_noise(np.random.default_rng(0), (16, 24)),
    )
    board = (-1.0) ** np.add.outer(np.arange(16), np.arange(24))
    frames = np.stack([smooth, board])[:, None]
    checks = module(torch.tensor(frames[:, None], dtype=torch.float32))[-1].numpy()
    found = {check.name: values for check, values in zip(module.card.checks, checks.T, strict=True)}
    assert found["tracked quantity (energy)"] == pytest.approx(tracked_quantity(frames, FLOW), rel=1e-4)
    assert found["small-scale share of w"] == pytest.approx([0, 1], abs=1e-4)
    assert found["roughness of w"][1] == pytest.approx(2**0.5, rel=1e-4)


def test_numpy_computes_the_same_checks_as_torch():
    module, history = checked(Circular), torch.rand(3, 2, 1, 16, 24)
    with torch.no_grad():
        step, wanted = module.stepper(history), module(history)[-1]
    arrays = (x.numpy() for x in (history, step.next_history, step.correction))
    np.testing.assert_allclose(module.checks.compute(np, module.checks.tables(), *arrays), wanted, rtol=1e-3)


@pytest.mark.parametrize("grid", [(48,), (16, 24, 20)])
def test_spectral_checks_read_each_axis_of_any_grid(grid):
    problem = Problem("p", ("u",), grid, (*["periodic"] * (len(grid) - 1), "wall"))
    module, cells = CheckedStepper(Stepper(ModelConfig(problem, 1, (None,)))), np.indices(grid) + 0.5
    shares = [2 * (3 + 2 * axis) / side for axis, side in enumerate(grid)]  # of the highest wavenumber
    waves = np.stack([5 + np.cos(np.pi * share * x) for share, x in zip(shares, cells, strict=True)])
    session = sessions.cpu_session(trace(module).SerializeToString(), 1, None)
    checks = session.run(None, {"history": waves[:, None, None].astype(np.float32)})[-1]
    found = {check.name: values for check, values in zip(module.card.checks, checks.T, strict=True)}
    assert found["roughness of u"] == pytest.approx(shares, rel=1e-4)
    assert found["small-scale share of u"] == pytest.approx([float(s > 0.5) for s in shares], abs=1e-4)
    assert found["standard deviation of u"] == pytest.approx([0.5**0.5] * len(grid), rel=1e-4)


def test_the_checks_of_the_largest_grid_store_no_table_of_its_size():
    problem = Problem("p", ("u",), (128,) * 3, ("periodic", "periodic", "wall"))
    assert trace(CheckedStepper(Stepper(ModelConfig(problem, 1, (None,))))).ByteSize() < 200_000


def test_one_entry_adds_a_check(monkeypatch):
    largest = Statistic(lambda t: t.xp.amax(t.change * t.change, -1, keepdims=True), SizeRule(3))
    monkeypatch.setitem(STATISTICS, "largest change", largest)
    module = CheckedStepper(Stepper(ModelConfig(FLOW, 2, (None,))))
    history = torch.rand(1, 2, 1, 16, 24).numpy()
    checks = sessions.cpu_session(trace(module).SerializeToString(), 1).run(None, {"history": history})[-1]
    assert module.card.checks[-1].name == "largest change of w"
    assert checks[0, -1] == pytest.approx(abs(np.diff(history, axis=1)).max() / history[:, 1].std(), rel=1e-4)
