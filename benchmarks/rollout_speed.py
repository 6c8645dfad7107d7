"""The engine beside its peers, in one run.

    python benchmarks/rollout_speed.py RUN... [--batches 1 16 256] [--grids 64 256] [--device cuda]

Contenders take turns, in many short rounds, since a shared machine's speed wanders. Each is given its median.
On a grid other than the run's, the same network runs on tiled frames, which gives a speed but no error.
"""

import argparse
import logging
import math
import sys
import time
import warnings
from collections import deque
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from rollout_contenders import Contenders, solver
from surrogate_export.stage import verified_model
from surrogate_fields.grid import describe_shape
from surrogate_fields.scores import rmse
from surrogate_models import load_run
from surrogate_models.devices import choose_device
from surrogate_models.rollout import cases_of
from surrogate_models.stepper.stepper import Stepper
from surrogate_pipeline.studies import printed
from surrogate_runtime import Engine
from surrogate_solvers import SYSTEMS

LABELS = {
    "engine": "engine, checks on",
    "bare": "its bound loop, no checks",
    "eager": "eager PyTorch",
    "compiled": "torch.compile",
    "plain": "plain export, session.run",
    "paper": "paper's me-UNet, eager",
    "solver": "solver",
}
# How many times as fast the engine must be, on 2 cores at 64 x 64 and batch 1.
TARGETS = {"eager": 2, "compiled": 1, "plain": 1, "paper": 50, "solver": 3}
KOLMOGOROV_TARGET, CUDA_TARGET = 20, 5
CHECK_SHARE, CHECK_SECONDS = 0.1, 50e-6
LONGEST_ROUND = 100  # steps


def race(starters, options):
    """The seconds a step of each contender's median round."""

    def timed(frames, steps):
        began = time.perf_counter()
        deque(frames(steps), maxlen=0)
        if options.device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - began) / steps

    rounds = {name: [] for name in starters}
    for _ in range(options.rounds):
        for name, start in starters.items():
            frames = start()
            timed(frames, 1)  # compiles, primes the memory and fills the caches
            steps = min(math.ceil(options.round / min(rounds[name], default=math.inf)) or 1, LONGEST_ROUND)
            rounds[name].append(timed(frames, steps))
            time.sleep(0.25 if name == "solver" else 0.04)  # its threads stop spinning; OpenBLAS is slow to
    return {name: float(np.median(seconds)) for name, seconds in rounds.items()}


def error_of(start, cases):
    steps = cases.truth.shape[1] - cases.given
    frames = start(cases.truth[:1, : cases.given], cases.inputs.map(lambda values: values[:1]))
    predicted = np.stack([torch.as_tensor(frame[0]).cpu().numpy() for frame in frames(steps)])
    return f"{rmse(predicted, cases.truth[0], cases.given):.4g}"


def on_grid(stepper, side):
    other = Stepper(
        replace(stepper.config, problem=replace(stepper.problem, grid=(side,) * len(stepper.problem.grid)))
    )
    shapes = {name: values.shape for name, values in other.state_dict().items()}
    other.load_state_dict(
        {k: v for k, v in stepper.state_dict().items() if shapes[k] == v.shape}, strict=False
    )
    return other.eval()


def fitted(values, batch, grid):
    """The first simulation's, repeated over the batch and tiled over the grid."""
    values = values[:1].repeat(batch, axis=0)
    for axis, side in enumerate(grid, -len(grid)) if values.ndim > 2 else ():
        values = values.take(np.arange(side), axis, mode="wrap")
    return values


def misses(step_seconds, name, options):
    targets = {"eager": CUDA_TARGET} if options.device == "cuda" else dict(TARGETS)
    if name == "kolmogorov" and "solver" in targets:
        targets["solver"] = KOLMOGOROV_TARGET
    for peer, target in targets.items():
        if peer in step_seconds and (ratio := step_seconds[peer] / step_seconds["engine"]) < target:
            yield f"{name}: {ratio:.2f}x {LABELS[peer]}, and the target is {target}x"
    cost = step_seconds["engine"] - step_seconds.get("bare", math.inf)
    if options.device == "cpu" and cost > max(CHECK_SECONDS, CHECK_SHARE * step_seconds["engine"]):
        yield f"{name}: checks and bookkeeping take {cost * 1e6:.0f} µs a step"


@torch.inference_mode()
def compare(run, model, options):
    manifest, name, card = run.dataset().manifest, run.problem.name, Engine(model, "cpu").card
    cases = next(cases_of(run.dataset()["test"][:1], run.stepper.history))
    names = [
        key
        for key in LABELS
        if key not in options.without
        and (key != "plain" or not card.has_loop)  # torch cannot export it
        and (key != "paper" or len(run.problem.grid) == 2)
        and (key != "solver" or "system" in manifest.source)
    ]
    print(f"\n{name}: ms a simulation's step (how many times as fast the engine is)\n")
    print(f"| Grid | Batch | {' | '.join(LABELS[key] for key in names)} |\n|{'---|' * (len(names) + 2)}")
    cell_seconds, missed = {}, []
    for side in options.grids or [None]:
        own = side is None or {side} == set(run.problem.grid)
        with torch.inference_mode(False):
            stepper = load_run(run.path).stepper if own else on_grid(run.stepper, side)
            contenders, grid = Contenders(stepper, card, options.device), stepper.problem.grid
            if "plain" in names:
                contenders._plain  # noqa: B018
        for batch in options.batches:
            torch.compiler.reset()
            given = fitted(cases.truth[:, : cases.given], batch, grid)
            given = given if batch == 1 else given[:, -card.history :]
            inputs = cases.inputs.map(partial(fitted, batch=batch, grid=grid))
            cells = batch * math.prod(grid)
            starters = {
                key: solver(manifest) if key == "solver" else partial(getattr(contenders, key), given, inputs)
                for key in names
                if (key != "solver" or (own and batch == 1)) and (key != "bare" or batch == 1)
                if key == "engine" or cell_seconds.get(key, 0) * cells < options.longest
            }
            step_seconds = race(starters, options)
            cell_seconds |= {key: seconds / cells for key, seconds in step_seconds.items()}
            shown = {
                key: f"{s / batch * 1e3:.3g} ({s / step_seconds['engine']:.3g}x)"
                for key, s in step_seconds.items()
            }
            shown["engine"] = shown["engine"].partition(" ")[0]
            print(
                f"| {describe_shape(grid)} | {batch} | {' | '.join(shown.get(key, '') for key in names)} |",
                flush=True,
            )
            if own and batch == 1:
                missed += misses(step_seconds, name, options) if grid == (64, 64) else []
                steppers = [key for key in ("engine", "eager", "compiled", "plain") if key in names]
                errors = {key: error_of(getattr(contenders, key), cases) for key in steppers}
                if name in SYSTEMS:
                    published = min(printed.RMSE[name, "test"].values())
                    errors |= {"paper": f"{published} as published", "solver": "0"}
                print(f"| RMSE | | {' | '.join(errors.get(key, '') for key in names)} |", flush=True)
    return missed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--batches", nargs="+", type=int, default=[1])
    parser.add_argument("--grids", nargs="+", type=int, help="default: the run's own")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--without", nargs="+", choices=list(LABELS)[1:], default=[])
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--round", type=float, default=0.06, help="seconds")
    parser.add_argument(
        "--longest", type=float, default=4, help="a peer whose step would take longer is left out"
    )
    options, missed = parser.parse_args(), []
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    choose_device(options.device)
    for run in map(load_run, options.runs):
        missed += compare(run, verified_model(run)[0], options)
    sys.exit("Missed: " + "; ".join(missed) if missed else 0)


if __name__ == "__main__":
    main()
