"""The engine beside its peers, in one run.

    python benchmarks/rollout_speed.py RUN... [--batches 1 16 256] [--grids 64 256] [--device cuda]
    python benchmarks/rollout_speed.py RUN --footprint [--steps 1000000] [--starts 10000]

Contenders take turns, and each is given its fastest round. On a grid other than the run's, the same network
runs on tiled frames, which gives a speed but no error. `--footprint` times the command itself.
"""

import argparse
import io
import itertools
import logging
import math
import subprocess
import sys
import tempfile
import time
import warnings
from collections import deque
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import onnx
import psutil
import torch
from surrogate_export.calibration import with_card
from surrogate_export.stage import verified_model
from surrogate_export.tracing import input_shapes, trace
from surrogate_fields.scores import rmse
from surrogate_models import load_run
from surrogate_models.devices import choose_device
from surrogate_models.networks import NetworkSpec, build_network
from surrogate_models.parts.checks import CheckedStepper
from surrogate_models.rollout import cases_of
from surrogate_models.stepper import Stepper
from surrogate_runtime import Engine, sessions
from surrogate_runtime.card import OPEN
from surrogate_runtime.ring import Ring
from surrogate_solvers import SYSTEMS
from surrogate_solvers.generation import settings_of
from surrogate_solvers.plan import Plan
from surrogate_solvers.simulate import Run as Simulating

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


class Contenders:
    """Each takes given frames and fixed inputs, and returns a function that yields so many frames."""

    def __init__(self, stepper, card, device):
        self.stepper, self.device, self.shapes = stepper, device, input_shapes(stepper)
        # Limits are opened, so that a long timing is not cut short. Every check is still made.
        checks = tuple(replace(check, limits=(-OPEN, OPEN), usual=(-OPEN, OPEN)) for check in card.checks)
        self.card = replace(
            card, problem=stepper.problem, memory_shape=stepper.memory_shape, checks=checks, misfit_limits=()
        )
        graph = trace(CheckedStepper(stepper))
        self._engine = Engine(with_card(graph, self.card), device)
        self._bare = self._without_checks(graph)
        stepper.to(device)

    def _without_checks(self, graph):
        """`checks` becomes a few cells of the history, so that the same bindings fit."""
        (producer,) = (node for node in graph.graph.node if "checks" in node.output)
        producer.CopyFrom(onnx.helper.make_node("Slice", ["cells", "from", "to", "along"], ["checks"]))
        graph.graph.node.append(onnx.helper.make_node("Flatten", ["history"], ["cells"]))
        for name, value in {"from": 0, "to": len(self.card.checks), "along": 1}.items():
            graph.graph.initializer.append(onnx.numpy_helper.from_array(np.array([value]), name))
        inputs, outputs = ([value.name for value in side] for side in (graph.graph.input, graph.graph.output))
        return onnx.utils.Extractor(graph).extract_model(inputs, outputs).SerializeToString()

    @cached_property
    def _plain(self):
        example = {name: torch.zeros(2, *shape, device=self.device) for name, shape in self.shapes.items()}
        batch, file = torch.export.Dim("batch"), io.BytesIO()
        shapes = {name: {0: batch} for name in example}
        program = torch.onnx.export(self.stepper, kwargs=example, dynamic_shapes=shapes, verbose=False)
        onnx.save(program.model_proto, file)
        providers = [f"{self.device.upper()}ExecutionProvider"]
        return sessions.onnxruntime.InferenceSession(file.getvalue(), providers=providers)

    def _loop(self, step, given, fixed, convert):
        length, state = self.card.history, {name: convert(values) for name, values in fixed.items()}
        if "memory" in self.shapes:
            state["memory"] = convert(np.zeros((len(given), *self.shapes["memory"]), np.float32))
        for end in itertools.count(length if "memory" in state else given.shape[1]):
            if end <= given.shape[1]:
                state["history"] = convert(given[:, end - length : end].copy())
            state.update(
                zip([name for name in ("history", "memory") if name in state], step(state), strict=False)
            )
            if end >= given.shape[1]:
                yield state["history"][:, -1]

    def _tensor(self, values):
        return torch.from_numpy(values).to(self.device)

    def engine(self, given, fixed):
        rollout = self._engine.start(given, **fixed)
        return lambda steps: (frame.values for frame in rollout.frames(steps))

    def bare(self, given, fixed):
        ring = self._bare_ring
        ring.reset(fixed)
        ring.load(given[:, -self.card.history :])
        return lambda steps: (ring.advance(min(ring.block, left)) for left in range(steps, 0, -ring.block))

    @cached_property
    def _bare_ring(self):
        cuda = self.device == "cuda"
        session = (
            sessions.cuda_session(self._bare, 1)
            if cuda
            else sessions.cpu_session(self._bare, self._engine.threads)
        )
        return Ring(session, self.card, self.device, 1)

    def eager(self, given, fixed):
        return partial(
            itertools.islice, self._loop(lambda state: self.stepper(**state), given, fixed, self._tensor)
        )

    def compiled(self, given, fixed):
        module = torch.compile(self.stepper, dynamic=False)
        return partial(
            itertools.islice, self._loop(lambda state: module(**state), given, fixed, self._tensor)
        )

    def plain(self, given, fixed):
        return partial(itertools.islice, self._loop(partial(self._plain.run, None), given, fixed, np.asarray))

    def paper(self, given, fixed):
        frames = torch.rand(len(given), 7, *self.card.problem.grid, device=self.device)
        return lambda steps: (self._paper(frames) for _ in range(steps))

    @cached_property
    def _paper(self):
        spec = NetworkSpec(7, 1, self.card.problem.grid, self.card.problem.boundaries, "paper")
        return build_network("me-unet", spec).eval().to(self.device)


def solver(manifest):
    """One simulation, going on from round to round."""
    plan = Plan.of(manifest.source["system"], replace(settings_of(manifest), frames=10_000))
    frames = Simulating(plan, "test", 0).frames(plan.families["test"])
    next(frames)
    return lambda: partial(itertools.islice, frames)


def race(starters, options):
    """The seconds a step of each contender's fastest round."""

    def timed(frames, steps):
        began = time.perf_counter()
        deque(frames(steps), maxlen=0)
        if options.device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - began) / steps

    best = {}
    for _ in range(options.rounds):
        for name, start in starters.items():
            frames = start()
            timed(frames, 1)  # compiles, primes the memory and fills the caches
            steps = min(math.ceil(options.round / best.get(name, math.inf)) or 1, LONGEST_ROUND)
            best[name] = min(best.get(name, math.inf), timed(frames, steps))
            time.sleep(0.03)  # the last contender's threads stop spinning
    return best


def error_of(start, cases, fixed):
    steps = cases.truth.shape[1] - cases.given
    frames = start(cases.truth[:1, : cases.given], {name: values[:1] for name, values in fixed.items()})
    predicted = np.stack([torch.as_tensor(frame[0]).cpu().numpy() for frame in frames(steps)])
    return f"{rmse(predicted, cases.truth[0], cases.given):.4g}"


def on_grid(stepper, side):
    other = Stepper(replace(stepper.blueprint, problem=replace(stepper.problem, grid=(side, side))))
    shapes = {name: values.shape for name, values in other.state_dict().items()}
    other.load_state_dict(
        {k: v for k, v in stepper.state_dict().items() if shapes[k] == v.shape}, strict=False
    )
    return other.eval()


def fitted(values, batch, grid):
    """The first simulation's, repeated over the batch and tiled over the grid."""
    values = values[:1].repeat(batch, axis=0)
    if values.ndim < 4:
        return values
    rows, columns = (np.arange(side) % old for side, old in zip(grid, values.shape[-2:], strict=True))
    return np.ascontiguousarray(values[..., rows, :][..., columns])


def misses(best, name, options):
    targets = {"eager": CUDA_TARGET} if options.device == "cuda" else dict(TARGETS)
    if name == "kolmogorov" and "solver" in targets:
        targets["solver"] = KOLMOGOROV_TARGET
    for peer, target in targets.items():
        if peer in best and best[peer] / best["engine"] < target:
            yield f"{name}: {best[peer] / best['engine']:.2f}x {LABELS[peer]}, and the target is {target}x"
    cost = best["engine"] - best.get("bare", math.inf)
    if options.device == "cpu" and cost > max(CHECK_SECONDS, CHECK_SHARE * best["engine"]):
        yield f"{name}: checks and bookkeeping take {cost * 1e6:.0f} µs a step"


@torch.inference_mode()
def compare(run, model, options):
    manifest, name, card = run.dataset().manifest, run.problem.name, Engine(model, "cpu").card
    cases = next(cases_of(run.dataset()["test"][:1], run.stepper.history))
    fixed = {key: values for key in ("constants", "parameters") if (values := getattr(cases, key)).size}
    names = [
        key
        for key in LABELS
        if key not in options.without and (key != "solver" or "system" in manifest.source)
    ]
    print(f"\n{name}: ms a simulation's step (how many times as fast the engine is)\n")
    print(f"| Grid | Batch | {' | '.join(LABELS[key] for key in names)} |\n|{'---|' * (len(names) + 2)}")
    cell_seconds, missed = {}, []
    for side in options.grids or [None]:
        own = side is None or (side, side) == run.problem.grid
        with torch.inference_mode(False):
            stepper = load_run(run.path).stepper if own else on_grid(run.stepper, side)
            contenders, grid = Contenders(stepper, card, options.device), stepper.problem.grid
            if "plain" in names:
                contenders._plain  # noqa: B018
        for batch in options.batches:
            torch.compiler.reset()
            given = fitted(cases.truth[:, : cases.given], batch, grid)
            given = given if batch == 1 else given[:, -card.history :]
            inputs = {key: fitted(values, batch, grid) for key, values in fixed.items()}
            cells = batch * math.prod(grid)
            starters = {
                key: solver(manifest) if key == "solver" else partial(getattr(contenders, key), given, inputs)
                for key in names
                if (key != "solver" or (own and batch == 1)) and (key != "bare" or batch == 1)
                if key == "engine" or cell_seconds.get(key, 0) * cells < options.longest
            }
            best = race(starters, options)
            cell_seconds |= {key: seconds / cells for key, seconds in best.items()}
            shown = {key: f"{s / batch * 1e3:.3g} ({s / best['engine']:.3g}x)" for key, s in best.items()}
            shown["engine"] = shown["engine"].partition(" ")[0]
            print(
                f"| {grid[0]} x {grid[1]} | {batch} | {' | '.join(shown.get(key, '') for key in names)} |",
                flush=True,
            )
            if own and batch == 1:
                missed += misses(best, name, options) if grid == (64, 64) else []
                steppers = [key for key in ("engine", "eager", "compiled", "plain") if key in names]
                errors = {key: error_of(getattr(contenders, key), cases, fixed) for key in steppers}
                if name in SYSTEMS:
                    errors |= {"paper": f"{SYSTEMS[name].paper_rmse['test']} as published", "solver": "0"}
                print(f"| RMSE | | {' | '.join(errors.get(key, '') for key in names)} |", flush=True)
    return missed


def footprint(run, model, options, folder):
    def measured(label, start, *words):
        command = [
            sys.executable,
            "-m",
            "surrogate_cli",
            "rollout",
            model,
            "--from",
            start,
            "--force",
            *words,
        ]
        command += ["--out", folder / "out.npy", "--device", options.device]
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        peak = 0
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, psutil.Process(process.pid).memory_info().rss)
            time.sleep(0.01)
        seconds = time.perf_counter() - began
        print(f"| {label} | {process.returncode} | {seconds:.2f} | {peak / 1e6:.0f} |", flush=True)
        return seconds, peak

    one, many, start = folder / "one.npy", folder / "many.npy", run.dataset()["test"][0].read(0, 7)
    np.save(one, start[None])
    print("\n| `surrogate rollout` | Exit status | Seconds | Peak MB |\n|---|---|---|---|")
    seconds = min(measured("1 step, from launch to exit", one, "--steps", 1)[0] for _ in range(3))
    missed = [f"one step takes {seconds:.2f} s from launch"] * (seconds > 1)
    peaks = [measured(f"{n:,} steps", one, "--steps", n, "--every", 100)[1] for n in (1000, options.steps)]
    missed += ["memory grows with the steps"] * (peaks[1] > 1.1 * peaks[0])
    peaks = []
    for count in (1000, options.starts):
        np.save(many, np.broadcast_to(start, (count, *start.shape)))
        words = ("--steps", 10, "--keep", "last", "--summary", folder / "out.csv")
        peaks.append(measured(f"{count:,} starts of 10 steps", many, *words)[1])
    return missed + ["memory grows with the starts"] * (peaks[1] > 1.1 * peaks[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--batches", nargs="+", type=int, default=[1])
    parser.add_argument("--grids", nargs="+", type=int, help="default: the run's own")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--without", nargs="+", choices=list(LABELS)[1:], default=[])
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--round", type=float, default=0.15, help="seconds")
    parser.add_argument(
        "--longest", type=float, default=4, help="a peer whose step would take longer is left out"
    )
    parser.add_argument("--footprint", action="store_true")
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--starts", type=int, default=10_000)
    options, missed = parser.parse_args(), []
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    choose_device(options.device)
    for path in options.runs:
        with tempfile.TemporaryDirectory() as name:
            run, folder = load_run(path), Path(name)
            # Export keeps its record in the run's folder, and a benchmark should leave that alone.
            model = folder / "model.onnx"
            model.write_bytes(verified_model(run)[0])
            missed += (
                footprint(run, model, options, folder) if options.footprint else compare(run, model, options)
            )
    sys.exit("Missed: " + "; ".join(missed) if missed else 0)


if __name__ == "__main__":
    main()
