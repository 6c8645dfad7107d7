import json

import numpy as np
import pytest
import torch
from surrogate_fields import BadInput
from surrogate_models import train
from surrogate_models.grad_cam import explain, grad_cam, to_unit_range
from torch import nn
from typer.testing import CliRunner

from surrogate_cli.main import build_app


def test_a_case_worked_out_by_hand():
    """With a = (2x, -x) and y = 3 relu(a₀) + 5 relu(a₁), the mean of a ∂L/∂a over channels is y ∂L/∂y / 2.

    For L = Σ (y - t)² that is y (y - t). A block that the head ignores has no map at all.
    """
    first, head, dead = nn.Conv2d(1, 2, 1, bias=False), nn.Conv2d(2, 1, 1, bias=False), nn.Conv2d(1, 1, 1)
    first.weight.data = torch.tensor([2.0, -1.0]).view(2, 1, 1, 1)
    head.weight.data = torch.tensor([3.0, 5.0]).view(1, 2, 1, 1)
    x = torch.tensor([[[[1.0, -1.0], [0.0, 2.0]]], [[[0.5, 0.0], [-2.0, 1.0]]]])

    maps = grad_cam(
        {"first": first, "dead": dead}, lambda: (head(first(x).relu_()) + 0 * dead(x) - 4).square().sum()
    )

    # y is (6, 5, 0, 12) and (3, 0, 10, 6), so y (y - 4) is (12, 5, 0, 96) and (-3, 0, 60, 12).
    assert maps["first"].tolist() == [[4.5, 2.5], [30, 54]]
    assert to_unit_range(maps["first"].numpy()) == pytest.approx(np.array([[2, 0], [27.5, 51.5]]) / 51.5)
    assert not to_unit_range(maps["dead"].numpy()).any()


def test_the_command_follows_every_block_by_epoch(heat, tmp_path):
    train(heat, tmp_path, recipe="paper", steps=12, batch=7, snapshots=3)  # an epoch is 21 windows
    result = CliRunner().invoke(build_app(), ["explain", str(tmp_path), "--json"])
    found = json.loads(result.stdout)
    assert (found["unit"], found["moments"]) == ("epoch", pytest.approx([4 / 3, 8 / 3, 4]))
    assert list(found["means"]) == ["d0", "d1", "u0", "u1"]
    assert all(len(set(means)) == 3 and 0 < min(means) < 1 for means in found["means"].values())
    assert (tmp_path / "explain.html").read_text().count('class="field') == 2 + 4 * 3


def test_a_transformer_without_snapshots(heat, tmp_path):
    run = train(heat, tmp_path, model="afno", steps=3, without=("core",))
    found = explain(run)
    assert {name: maps.shape for name, maps in found.maps.items()} == dict.fromkeys(
        ("b0", "b1", "b2"), (1, 4, 4)
    )
    assert all(strength > 0 for (strength,) in found.strengths.values())
    with pytest.raises(BadInput, match="Give 0 to 2"):
        explain(run, simulation=3)


def test_a_network_that_names_no_blocks(heat, tmp_path):
    def pointwise(spec):
        return nn.Conv2d(spec.inputs, spec.outputs, 1)

    with pytest.raises(BadInput, match=r"blocks\(\)"):
        explain(train(heat, tmp_path, model=pointwise, steps=1, without=("core",)))
