import numpy as np
import pytest
import torch
from surrogate_fields.problem import Bound, Problem
from surrogate_models.config import ModelConfig
from surrogate_models.networks import build_network
from surrogate_models.networks.padding import pad
from surrogate_models.networks.spec import NetworkSpec
from surrogate_models.recipes.curriculum import choose_curriculum
from surrogate_models.recipes.soap import Soap
from surrogate_models.stepper.constraints import Constraints
from surrogate_models.stepper.potential import PotentialGradient
from surrogate_models.transforms import Modes, multiplier

PERIODIC, MIXED = ("periodic", "periodic"), ("periodic", "wall")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("boundaries", [PERIODIC, MIXED, ("wall", "periodic"), ("wall", "wall")])
@pytest.mark.parametrize("grid", [(16, 24), (17, 19)])
def test_modes_come_back_as_the_field(grid, boundaries):
    modes, field = Modes(Problem("p", ("u",), grid, boundaries)), torch.randn(3, 2, *grid)
    one = multiplier(torch.ones(modes.shape, dtype=torch.complex64))
    torch.testing.assert_close(modes.synthesise(modes.analyse(field)[:, :, None] * one), field)


def test_potential_gradient_of_one_wave():
    k = 2 * np.pi * 3 / 24
    phase = k * torch.arange(24.0).expand(1, 1, 16, 24)
    along_x, along_y = PotentialGradient(Problem("p", ("u",), (16, 24), PERIODIC))(phase.sin())[0]
    torch.testing.assert_close(along_y, phase.cos()[0, 0] / k)
    assert along_x.abs().max() < 1e-5


def test_ghost_cells_and_their_gradient():
    x = torch.randn(1, 2, 5, 4, dtype=torch.float64, requires_grad=True)
    wrapped = np.pad(x.detach().numpy(), ((0, 0), (0, 0), (2, 2), (0, 0)), "wrap")
    expected = np.pad(wrapped, ((0, 0), (0, 0), (0, 0), (2, 2)), "edge")
    np.testing.assert_array_equal(pad(x, 2, MIXED).detach(), expected)
    assert torch.autograd.gradcheck(lambda x: pad(x, 2, MIXED), x)


def test_the_network_wraps_only_where_the_grid_does():
    network = build_network("me-unet", NetworkSpec(2, 1, (32, 128), MIXED))
    x = torch.randn(1, 2, 32, 128)
    torch.testing.assert_close(network(x.roll(8, 2)), network(x).roll(8, 2))
    poked = x.clone()
    poked[..., 0] += 1
    change = (network(poked) - network(x)).abs()
    assert change[..., 0].max() > 1e-3
    assert change[..., -1].max() == 0


@pytest.mark.parametrize("grid", [(17, 31), (16, 16), (18, 22)])
def test_the_network_keeps_any_grid(grid):
    network = build_network("me-unet", NetworkSpec(2, 3, grid, MIXED))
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
def test_the_one_step_error_alone_decides_the_course(one_step_loss, unroll):
    losses = [(0.1, 1.0), *((progress, one_step_loss) for progress in (0.3, 0.4, 0.45)), (0.7, 0.5)]
    assert choose_curriculum(False, 0.9, losses).unroll(0.9) == unroll
