import numpy as np
import pytest
import torch
from surrogate_export import export_onnx
from surrogate_models import NetworkSpec, train
from surrogate_models.networks import afno, build_network, pde_transformer, vit
from surrogate_models.networks.afno import FourierMixer
from surrogate_models.networks.kan_unet import KANConvolution
from surrogate_models.networks.me_unet import UNet
from surrogate_models.networks.pde_transformer import WindowAttention
from surrogate_models.settings import NETWORKS
from surrogate_runtime import Engine
from torch import nn
from torch.nn import functional
from toys import smooth_noise, walled_reaction, write_dataset

PERIODIC, WALLED = ("periodic", "periodic"), ("periodic", "wall")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def full_size(model):
    with torch.device("meta"):
        return build_network(model, NetworkSpec(7, 1, (64, 64), PERIODIC, "paper"))


def count(network):
    return sum(parameter.numel() for parameter in network.parameters())


def test_me_unet_has_the_layers_that_the_paper_counts():
    network = full_size("me-unet")
    called, shapes = [], {}
    for module in network.modules():
        module.register_forward_hook(lambda module, *_: called.append(module))
    for name, block in network.blocks().items():
        block.register_forward_hook(lambda _, __, out, name=name: shapes.update({name: out.shape[1:3]}))
    network.eval()(torch.empty(2, 7, 64, 64, device="meta"))
    kinds = (nn.Conv2d, nn.AvgPool2d, nn.ConvTranspose2d, nn.BatchNorm2d)
    assert [sum(isinstance(module, kind) for module in called) for kind in kinds] == [23, 5, 5, 22]
    levels = [(64, 64), (128, 32), (256, 16), (512, 8), (1024, 4)]
    assert [shapes[f"d{i}"] for i in range(5)] == [shapes[f"u{4 - i}"] for i in range(5)] == levels


def test_parameter_counts_at_the_papers_sizes():
    counts = {model: count(full_size(model)) for model in NETWORKS}
    millions = {"me-unet": 82.4, "vit": 85.5, "afno": 58.8, "pde-transformer": 88.3, "kan-unet": 384.2}
    assert {model: round(n / 1e6, 1) for model, n in counts.items()} == millions
    # With the conditioning layers that we leave out, PDE-B has 130.6 M.
    modulations = sum(depth * 6 * width * (width + 1) for width, depth in ((192, 2), (384, 12), (768, 8)))
    embeddings = sum(width * (256 + width + 2 + 1001) for width in (192, 384, 768))
    assert counts["pde-transformer"] + modulations + embeddings + 2 * 384 * 385 == pytest.approx(
        130.6e6, 1e-3
    )


@pytest.mark.parametrize("model", ["vit", "afno", "pde-transformer", "kan-unet"])
def test_the_full_sizes_fit_together(model):
    network = full_size(model).to("meta")
    assert network(torch.empty(2, 7, 64, 64, device="meta")).shape == (2, 1, 64, 64)


def shift_error(module, x, shift):
    with torch.no_grad():
        wanted = module.eval()(x).roll(shift, (2, 3))
        return float((module(x.roll(shift, (2, 3))) - wanted).std() / wanted.std())


@pytest.mark.parametrize(("boundaries", "equivariant"), [(PERIODIC, True), (WALLED, False)])
def test_periodic_parts_commute_with_shifts_by_their_stride(boundaries, equivariant):
    spec = NetworkSpec(2, 2, (64, 96), boundaries)
    x = torch.randn(1, 2, 64, 96)
    errors = [
        shift_error(UNet(spec, (8,) * 6), x, (32, 32)),
        shift_error(build_network("me-unet", spec), x, (4, 12)),
        shift_error(build_network("kan-unet", spec), x / 4, (4, 12)),
        shift_error(build_network("afno", spec).head, x, (1, 3)),
        shift_error(build_network("pde-transformer", spec).down[0], torch.randn(1, 8, 16, 24), (8, 8)),
    ]
    assert [error < 1e-4 for error in errors] == [equivariant] * 5


@pytest.mark.parametrize(
    ("boundary", "last"), [("periodic", {0, 1, 2, 3, 12, 13, 14, 15}), ("wall", {12, 13, 14, 15})]
)
def test_shifted_windows_cross_a_seam_but_not_a_wall(boundary, last):
    attention = WindowAttention(NetworkSpec(1, 1, (64, 64), (boundary, boundary)), (16, 16), 8, shifted=True)
    tokens = torch.randn(1, 256, 8, requires_grad=True)
    attention(tokens)[0, 15 * 16 + 5].sum().backward()
    rows, columns = tokens.grad.abs().sum(2).reshape(16, 16).nonzero().T.tolist()
    assert (set(rows), set(columns)) == (last, set(range(4, 12)))


@pytest.mark.parametrize("tokens", [(4, 6), (5, 7)])
def test_afno_mixes_as_a_complex_mlp_between_ffts_would(tokens):
    mixer, x = FourierMixer(tokens, 6, blocks=2), 20 * torch.randn(3, *tokens, 6)

    def layer(modes, linear):
        bias = torch.complex(*linear.bias[:, 0].chunk(2, 1))
        return torch.einsum("...bi,bio->...bo", modes, torch.complex(linear.real, linear.imaginary)) + bias

    modes = layer(torch.fft.rfft2(x, dim=(1, 2), norm="ortho").unflatten(3, (2, 3)), mixer.mlp[0])
    modes = layer(torch.complex(modes.real.relu(), modes.imag.relu()), mixer.mlp[2])
    modes = torch.view_as_complex(functional.softshrink(torch.view_as_real(modes), 0.01))
    wanted = torch.fft.irfft2(modes.flatten(3), tokens, dim=(1, 2), norm="ortho")
    assert wanted.std() > 0.01
    torch.testing.assert_close(mixer(x.flatten(1, 2)).view_as(x) - x, wanted, atol=1e-5, rtol=0)


def test_a_kan_convolution_is_a_chebyshev_series_plus_silu():
    layer = KANConvolution(1, 1, NetworkSpec(1, 1, (16, 16), PERIODIC))
    *series, base = layer.weight.detach().sum((0, 2, 3)).tolist()
    wanted = (
        np.polynomial.chebyshev.chebval(1.7, series) + base * 1.7 / (1 + np.exp(-1.7)) + layer.bias.item()
    )
    assert layer(torch.full((1, 1, 4, 4), 1.7)).detach().numpy() == pytest.approx(wanted, abs=1e-5)


def test_kan_unet_stays_finite_far_from_what_it_was_trained_on():
    network = build_network("kan-unet", NetworkSpec(1, 1, (16, 16), PERIODIC)).eval()
    assert network(1000 * torch.randn(1, 1, 16, 16)).isfinite().all()


@pytest.mark.parametrize("grid", [(16, 16), (17, 75), (130, 19)])
@pytest.mark.parametrize("model", [*NETWORKS, "five levels"])
def test_any_grid_and_channels(model, grid):
    spec = NetworkSpec(3, 2, grid, WALLED)
    network = UNet(spec, (4,) * 6) if model == "five levels" else build_network(model, spec)
    assert network(torch.randn(1, 3, *grid)).shape == (1, 2, *grid)


@pytest.mark.parametrize("model", [*NETWORKS, "five levels"])
def test_each_network_learns_a_small_problem(model):
    rng, spec = np.random.default_rng(0), NetworkSpec(1, 1, (16, 16), PERIODIC)
    network = UNet(spec, (8,) * 6) if model == "five levels" else build_network(model, spec)
    fields = torch.tensor(
        np.array([[smooth_noise(rng, (16, 16), 2) / 3] for _ in range(328)]), dtype=torch.float32
    )

    def error(x):
        wanted = 3 * x.roll(1, 2)
        return (network(x) - wanted).square().mean() / wanted.square().mean()

    optimizer = torch.optim.Adam(network.parameters(), 3e-3 if "unet" not in model else 1e-2, (0.8, 0.99))
    for batch in fields[8:].split(8):
        optimizer.zero_grad()
        error(batch).backward()
        optimizer.step()
    network.eval()
    assert error(fields[:8]) < 0.4


@pytest.fixture(scope="module")
def walled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("walled")
    return write_dataset(
        folder, lambda rng: walled_reaction(rng, (17, 38), 9), WALLED, train=2, valid=1, test=1
    )


@pytest.mark.parametrize(
    ("model", "recipe"),
    [("vit", "default"), ("afno", "paper"), ("pde-transformer", "default"), ("kan-unet", "paper")],
)
def test_networks_export_and_run_in_the_engine(walled, tmp_path, monkeypatch, model, recipe):
    # Tracing takes seconds a block, so leave out those that only repeat the others.
    for module, depth in ((vit, 1), (afno, 1), (pde_transformer, (2, 0, 0, 0, 0))):
        monkeypatch.setitem(module.DEPTHS, "small", depth)
    run = train(walled, tmp_path / "run", model=model, recipe=recipe, steps=2, batch=2, without=("core",))
    for parameter in run.stepper.learned.network.head.parameters():
        nn.init.normal_(parameter, std=1e-3)  # an answer that can be seen, and that the guard lets through
    given = walled["test"][0].read(0, run.stepper.history)[None].repeat(3, axis=0)
    memory = run.stepper.memory_shape and torch.zeros(3, *run.stepper.memory_shape)
    wanted = run.stepper(torch.from_numpy(given), memory).next_history[:, -1].detach().numpy()
    frame = next(iter(Engine(export_onnx(run).path, "cpu").start(given).frames(1)))
    assert np.abs(frame.values - wanted).max() < 0.01 * np.abs(wanted - given[:, -1]).max() + 1e-6
