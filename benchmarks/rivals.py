"""Rival networks from their own packages, and the plain way to train them. Used by accuracy.py.

They are not dependencies of the product: `pip install neuraloperator 'the_well[benchmark]'` in an
environment of their own, beside this project.
"""

import copy
import math

import numpy as np
import torch
from surrogate_fields.problem import GIVEN_FRAMES
from surrogate_fields.scores import rmse
from surrogate_models.networks import NetworkSpec, build_network
from surrogate_models.rollout import cases_of
from surrogate_models.training import schedule
from torch import nn

BATCH, VALIDATIONS = 4, 5


def fno(spec):
    from neuralop.models import FNO

    return FNO((16, 16), spec.inputs, spec.outputs, hidden_channels=spec.width, positional_embedding=None)


def convnext_unet(spec):
    from the_well.benchmark.models import UNetConvNext

    return UNetConvNext(spec.inputs, spec.outputs, 2, spec.grid, stages=2, init_features=spec.width)


def me_unet(spec):
    return build_network("me-unet", spec)


# Each network with its width and peak rate: the best of (16, 2e-3), (16, 8e-3) and (8, 8e-3) on validation
# rollouts of gray-scott-b, after 36 s. A long budget or a GPU doubles the width.
RIVALS = {
    "fno": (fno, 16, 2e-3),
    "convnext-unet": (convnext_unet, 8, 8e-3),
    "plain-me-unet": (me_unet, 8, 8e-3),
}


class Plain(nn.Module):
    """Seven standardised frames in, the standardised increment out."""

    def __init__(self, network, frames):
        super().__init__()
        self.network = network
        self.centre, self.std = frames.mean(), frames.std()
        self.change = frames.diff(dim=1).std()

    def forward(self, history):
        return self.network(((history - self.centre) / self.std).flatten(1, 2))

    @torch.no_grad()
    def predict(self, cases):
        history, frames = torch.from_numpy(cases.truth[:, : cases.given]).to(self.centre.device), []
        for _ in range(cases.truth.shape[1] - cases.given):
            frames.append(history[:, -1] + self.change * self(history))
            history = torch.cat([history[:, 1:], frames[-1][:, None]], 1)
        return torch.stack(frames, 1).cpu().numpy()


def train_plainly(name, dataset, minutes, seed, device):
    """One-step MSE with Adam and a cosine schedule. Validation rollouts choose the checkpoint, as ours."""
    began = schedule.clock()
    torch.manual_seed(seed)
    (build, width, peak), problem, fields = RIVALS[name], dataset.problem, len(dataset.problem.fields)
    width *= 1 if minutes < 8 and device == "cpu" else 2
    spec = NetworkSpec(GIVEN_FRAMES * fields, fields, problem.grid, problem.boundaries, width=width)
    frames = torch.from_numpy(np.stack([simulation.read() for simulation in dataset["train"]])).to(device)
    windows = frames.unfold(1, GIVEN_FRAMES + 1, 1).movedim(-1, 2)
    model, valid = Plain(build(spec).to(device), frames), list(cases_of(dataset["valid"]))
    optimizer, best, kept, step = torch.optim.Adam(model.parameters()), math.inf, model, 0
    for stretch in range(1, VALIDATIONS + 1):
        while (progress := (schedule.clock() - began) / (60 * minutes)) < stretch / VALIDATIONS:
            step += 1
            optimizer.param_groups[0]["lr"] = (
                peak * min(1, step / 30) * (1 + math.cos(math.pi * progress)) / 2
            )
            batch = windows[tuple(torch.randint(count, (BATCH,)) for count in windows.shape[:2])]
            optimizer.zero_grad()
            (model(batch[:, :-1]) - (batch[:, -1] - batch[:, -2]) / model.change).square().mean().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        error = np.mean(
            [rmse(p, t, c.given) for c in valid for p, t in zip(model.predict(c), c.truth, strict=True)]
        )
        if error < best:
            best, kept = error, copy.deepcopy(model)
    return kept
