"""Each command's work as bare library calls, with no checks, records or progress. commands.py runs them."""

import io
import itertools
import os
import shutil
import sys
from pathlib import Path

GIVEN, PREDICTED, PLOTS = 7, 100, 5
BATCH, UNROLL = 4, 2  # the default recipe's, on average


def _simulate(job):
    import numpy as np
    from pattern_system import SYSTEM

    seed, frames, side = job
    values = SYSTEM.defaults | {"mesh": side, "side": 0.8 * side}
    states = SYSTEM.evolve(values, SYSTEM.start(values, "usual", np.random.default_rng(seed)))
    np.load("raw.npy", "r+")[seed] = np.concatenate(list(itertools.islice(states, frames)))


def solve(count, frames, side):
    """It also leaves the files that `import` and `rollout` are timed on."""
    from multiprocessing import Pool

    import numpy as np

    raw = np.lib.format.open_memmap("raw.npy", "w+", "f4", (count, frames, side, side))
    with Pool() as pool:
        pool.map(_simulate, [(seed, frames, side) for seed in range(count)])
    raw.flush()
    np.save("starts.npy", raw[: max(1, count // 16), :GIVEN, None])


def copy():
    import h5py  # noqa: F401

    with Path("raw.npy").open("rb") as source, Path("copy").open("wb") as target:
        shutil.copyfileobj(source, target, 2**23)
        target.flush()
        os.fsync(target.fileno())
    Path("copy").unlink()


def _opened():
    import torch
    from surrogate_models import load_run

    run = load_run("run")
    learned = run.stepper.learned
    return run, learned.network, torch.rand(BATCH, learned.spec.inputs, *learned.spec.grid)


def _predict(run, split):
    from surrogate_models.rollout import cases_of

    for cases in cases_of(run.dataset()[split]):
        cases.predict(run.stepper)


def train(updates):
    """The network's passes, with Adam, and the validation rollouts that choose among its checkpoints."""
    import torch

    run, network, inputs = _opened()
    optimizer = torch.optim.Adam(network.parameters())
    for _ in range(updates):
        optimizer.zero_grad()
        for _ in range(UNROLL):
            network(inputs).square().mean().backward()
        optimizer.step()
    _predict(run, "valid")


def evaluate():
    _predict(_opened()[0], "test")


def export():
    """torch's own exporter, and the validation rollouts that the guard's limits need."""
    import torch

    run, network, inputs = _opened()
    torch.onnx.export(network, (inputs,), verbose=False)
    _predict(run, "valid")


def rollout(steps, count=None):
    import numpy as np
    import onnxruntime

    session, given, frames = onnxruntime.InferenceSession("model.onnx"), np.load("starts.npy")[:count], []
    state = {x.name: np.zeros((len(given), *x.shape[1:]), "f4") for x in session.get_inputs()}
    state["history"] = given[:, -state["history"].shape[1] :]
    for _ in range(steps):
        state = dict(zip(state, session.run(None, state), strict=False))
        frames.append(state["history"][:, -1])
    np.save("bare.npy", np.stack(frames, 1))


def plot():
    from matplotlib.figure import Figure

    for _ in range(PLOTS):
        figure = Figure()
        figure.subplots().plot(range(PREDICTED))
        figure.savefig(io.BytesIO(), format="svg")


def explain():
    _, network, inputs = _opened()
    network(inputs.repeat(16 // BATCH, 1, 1, 1)).sum().backward()
    plot()


def load():
    import onnxruntime
    import torch  # noqa: F401

    onnxruntime.InferenceSession("model.onnx")


def screen():
    import numpy  # noqa: F401
    from textual.app import App

    App().run(headless=True, auto_pilot=lambda pilot: pilot.exit(None))


def study(updates):
    train(updates)
    evaluate()
    plot()


def whole(updates, steps):
    copy()
    study(updates)
    export()
    rollout(steps)


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(int, sys.argv[2:]))
