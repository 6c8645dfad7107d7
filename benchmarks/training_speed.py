"""One training update of ours against a plain eager loop over the same network, batch and unrolling.

    python benchmarks/training_speed.py DATASET [--minutes 15] [--unroll 4] [--compile]

The plain loop is float32, with torch's own memory layout, circular padding and Adam.
`--minutes` only picks the width.
"""

import argparse
import copy
import time
from unittest import mock

import numpy as np
import torch
from surrogate_common.events import silent
from surrogate_fields import open_dataset
from surrogate_models import TrainSettings
from surrogate_models.budget import Budget
from surrogate_models.devices import choose_device
from surrogate_models.identification.stage import Identification
from surrogate_models.recipes import curriculum, default
from surrogate_models.training_data import TrainingData


def update(recipe):
    began = time.perf_counter()
    recipe.optimizer.zero_grad()
    loss = recipe()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(recipe.parameters(), 1.0)
    recipe.optimizer.step()
    loss.item()
    return time.perf_counter() - began


def circular(x, cells, _):
    return torch.nn.functional.pad(x, [cells] * 2 * (x.ndim - 2), "circular")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--unroll", type=int, default=4)
    parser.add_argument("--updates", type=int, default=40)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()

    settings = TrainSettings("me-unet", minutes=args.minutes, first_simulations=6, without=("equation",))
    data = TrainingData(open_dataset(args.dataset), settings, choose_device(args.device))
    identification = Identification(data, settings, Budget(settings, time.monotonic), silent)
    stepper = default.DefaultRecipe.candidates(identification, settings)[0].to(data.device)
    ours = default.DefaultRecipe(copy.deepcopy(stepper), data, settings)
    plain = default.DefaultRecipe(stepper, data, TrainSettings(without=("soap",)))
    if args.compile:
        ours.stepper.learned.network.compile()
    curriculum.LOW_ERROR = curriculum.ON_A_CORE = curriculum.Curriculum(((0.0, args.unroll),), 1, 1)
    for recipe in (ours, plain):
        recipe.train().begin_round(0, [0], range(recipe.batch))
    stepper.learned.half_precision = False
    stepper.learned.network.to(memory_format=torch.contiguous_format)
    seconds = []
    for _ in range(args.updates + 3):
        with mock.patch("surrogate_models.networks.compact_unet.pad", circular):
            theirs = update(plain)
        seconds.append((update(ours), theirs))
    fast, slow = np.mean(seconds[3:], axis=0)
    print("| Width | Batch | Unroll | Ours, ms | Plain, ms | Ratio |\n|---|---|---|---|---|---|")
    print(
        f"| {ours.learned.config.width} | {ours.batch} | {args.unroll} "
        f"| {1e3 * fast:.0f} | {1e3 * slow:.0f} | {slow / fast:.2f} |"
    )


if __name__ == "__main__":
    main()
