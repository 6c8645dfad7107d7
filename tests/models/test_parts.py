from itertools import product

import numpy as np
import pytest
import torch
from surrogate_fields.grid import Grid
from surrogate_fields.problem import Bound, Problem
from surrogate_models.config import ModelConfig
from surrogate_models.networks import build_network
from surrogate_models.networks.padding import pad
from surrogate_models.networks.spec import NetworkSpec
from surrogate_models.recipes.curriculum import choose_curriculum
from surrogate_models.recipes.soap import Soap
from surrogate_models.stepper.constraints import Constraints
from surrogate_models.stepper.potential import PotentialGradient
from surrogate_models.transforms import Modes

PERIODIC, MIXED = ("periodic", "periodic"), ("periodic", "wall")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def grid_of(shape, boundaries):
    return Grid(shape, boundaries, (1.0,) * len(shape))


GRIDS = [
    grid_of(shape, boundaries)
    for shape in [(16,), (17,), (16, 24), (17, 19), (6, 9, 8)]
    for boundaries in product(MIXED, repeat=len(shape))
]


@pytest.mark.parametrize("grid", [grid for grid in GRIDS if grid.periodic], ids=str)
def test_modes_are_those_of_the_fft(grid):
    field = torch.randn(2, *grid.shape)
    real, imaginary = Modes(grid).analyse(field).unbind(1)
    expected = torch.fft.rfftn(field, dim=grid.axes, norm="forward")
    torch.testing.assert_close(torch.complex(real, imaginary), expected)


@pytest.mark.parametrize("grid", GRIDS, ids=repr)
def test_modes_come_back_as_the_field(grid):
    modes, field = Modes(grid), torch.randn(3, 2, *grid.shape)
    one = modes.multiplier(torch.ones(modes.shape, dtype=torch.complex64))
    torch.testing.assert_close(modes.synthesise(modes.analyse(field)[:, :, None] * one), field)


@pytest.mark.parametrize("shape", [(24,), (16, 24), (6, 8, 24)])
def test_potential_gradient_of_one_wave(shape):
    k = 2 * np.pi * 3 / 24
    phase = k * torch.arange(24.0).expand(1, 1, *shape)
    *across, along = PotentialGradient(grid_of(shape, ("periodic",) * len(shape)))(phase.sin())[0]
    torch.testing.assert_close(along, phase.cos()[0, 0] / k)
    assert all(component.abs().max() < 1e-5 for component in across)


@pytest.mark.parametrize("boundaries", [("wall",), ("periodic",), MIXED, ("wall", *MIXED)])
def test_ghost_cells_and_their_gradient(boundaries):
    x = torch.randn(1, 2, *(5, 4, 3)[: len(boundaries)], dtype=torch.float64, requires_grad=True)
    expected = x.detach().numpy()
    for axis, boundary in enumerate(boundaries, 2):
        widths = [(2 * (other == axis),) * 2 for other in range(x.ndim)]
        expected = np.pad(expected, widths, "wrap" if boundary == "periodic" else "edge")
    np.testing.assert_array_equal(pad(x, 2, boundaries).detach(), expected)
    assert torch.autograd.gradcheck(lambda x: pad(x, 2, boundaries), x)


def test_the_network_wraps_only_where_the_grid_does():
    network = build_network("me-unet", NetworkSpec(2, 1, (32, 128), MIXED))
    x = torch.randn(1, 2, 32, 128)
    torch.testing.assert_close(network(x.roll(8, 2)), network(x).roll(8, 2))
    poked = x.clone()
    poked[..., 0] += 1
    change = (network(poked) - network(x)).abs()
    assert change[..., 0].max() > 1e-3
    assert change[..., -1].max() == 0


@pytest.mark.parametrize("grid", [(17, 31), (16, 16), (18, 22), (17,), (16,), (6, 7, 8)])
def test_the_network_keeps_any_grid(grid):
    network = build_network("me-unet", NetworkSpec(2, 3, grid, (*MIXED, "wall")[: len(grid)]))
    assert network(torch.randn(2, 2, *grid)).shape == (2, 3, *grid)


def test_each_field_keeps_its_own_law():
    problem = Problem("p", ("a", "b", "c"), (16, 16), PERIODIC)
    constraints = Constraints(ModelConfig(problem, 3, ("constant", "linear", None)))
    history = torch.tensor([1.0, 3.0, 5.0]).view(1, 3, 1, 1, 1).expand(1, 3, 3, 16, 16)
    frame, correction = constraints(history, torch.full((1, 3, 16, 16), 0.5), whole_grid=True)
    assert frame.mean((2, 3)).tolist() == [[5.0, 7.0, 5.5]]
    assert correction.tolist() == [[0.5, 1.5, 0.0]]


@pytest.mark.parametrize("bound", [Bound("c", 0, 1), Bound("c", 0, None), Bound("c", None, 1)])
def test_bounds_and_conservation_hold_together(bound):
    problem = Problem("p", ("c",), (16, 16), PERIODIC, bounds=(bound,))
    history = torch.rand(4, 1, 1, 16, 16)
    frame, correction = Constraints(ModelConfig(problem, 1, ("constant",)))(
        history, torch.randn(4, 1, 16, 16), True
    )
    assert bound.low is None or frame.min() >= 0
    assert bound.high is None or frame.max() <= 1
    torch.testing.assert_close(frame.mean((2, 3)), history[:, 0].mean((2, 3)))
    assert correction.min() > 0.1


def test_soap_beats_adam_where_inputs_are_correlated():
    inputs = torch.randn(256, 12) * torch.logspace(0, -1.5, 12) @ torch.linalg.qr(torch.randn(12, 12)).Q
    targets = inputs @ torch.randn(12, 24)

    def final_loss(optimizer_class):
        weights = torch.zeros(24, 12, requires_grad=True)
        optimizer = optimizer_class([weights], lr=0.05, betas=(0.9, 0.99))
        for step in range(200):
            optimizer.param_groups[0]["lr"] = 0.1 * (1 - step / 200)
            optimizer.zero_grad()
            (loss := (inputs @ weights.T - targets).square().mean()).backward()
            optimizer.step()
        return loss.item()

    assert final_loss(Soap) < 0.6 * final_loss(torch.optim.Adam)


@pytest.mark.parametrize(("one_step_loss", "unroll"), [(0.005, 4), (0.04, 8)])
def test_the_one_step_error_alone_decides_the_curriculum(one_step_loss, unroll):
    losses = [(0.1, 1.0), *((progress, one_step_loss) for progress in (0.3, 0.4, 0.45)), (0.7, 0.5)]
    config = ModelConfig(Problem("p", ("u",), (16,), ("wall",)), 1, (None,))
    assert choose_curriculum(config, 0.9, losses).unroll(0.9) == unroll
