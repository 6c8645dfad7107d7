"""Train and score our recipe and its rivals on the same data for the same time, and write the table.

    python benchmarks/accuracy.py FOLDER                                   everything, 15 minutes each
    python benchmarks/accuracy.py FOLDER --systems cdd --contenders ours --seeds 0 1 2
    python benchmarks/accuracy.py FOLDER --contenders ours ours-without-memory ours-without-soap
    python benchmarks/accuracy.py FOLDER --device cuda --minutes 5 --most 1    one short piece; repeat it

Datasets are FOLDER/<system>, generated if absent; SYSTEM+noise has 1% of noise, and any imported dataset
there can be named too. Each result is kept as it is made, so the same command goes on where it stopped.
rivals.py says how to install the rivals.
"""

import argparse
import json
import time
from itertools import product
from pathlib import Path

import numpy as np
import rivals
import torch
from surrogate_export.stage import verified_model
from surrogate_fields import open_dataset
from surrogate_fields.dataset.folder import Manifest
from surrogate_fields.dataset.simulation_writer import Trajectory, write_simulation
from surrogate_fields.dataset.writer import writing_dataset
from surrogate_fields.scores import score_rollout
from surrogate_fields.start_kinds import StartKind
from surrogate_models import train
from surrogate_models.rollout import cases_of, mean_rmse, roll_out
from surrogate_models.training import schedule
from surrogate_runtime import Engine

SYSTEMS = ["advection", "diffusion", "cdd-wave", "cdd-diffusion", "cdd", "kolmogorov"]
SYSTEMS += [f"gray-scott-{letter}" for letter in "abcd"]
LONG_ROLLOUT = 1000
BLOWN_UP = 1  # an overshoot of the truth's whole range
NOISE = 0.01  # of a field's standard deviation


def dataset_of(name, folder):
    if (folder / name).exists():
        return open_dataset(folder / name)
    if not name.endswith("+noise"):
        from surrogate_solvers import generate

        return generate(name, folder / name)
    clean, rng = dataset_of(name.removesuffix("+noise"), folder), np.random.default_rng(0)
    amplitude = NOISE * clean["train"][0].read().std((0, 2, 3), keepdims=True)
    with writing_dataset(folder / name, Manifest(clean.problem, {"noise": NOISE}, {})) as writer:
        for split in clean.splits:
            for index, simulation in enumerate(clean[split]):
                frames = simulation.read()
                noisy = Trajectory(len(frames), [frames + amplitude * rng.normal(size=frames.shape)])
                write_simulation(writer.file(split, index), clean.problem, noisy)
        return writer.finish(clean.manifest.counts)


def fit(contender, dataset, folder, minutes, seed, device):
    """A function from cases to predictions, and our run if it is ours."""
    if contender in rivals.RIVALS:
        return rivals.train_plainly(contender, dataset, minutes, seed, device).predict, None
    settings = {"minutes": minutes, "seed": seed, "device": device}
    if contender == "convnext-unet-our-recipe":
        settings["model"] = rivals.convnext_unet
    elif contender != "ours":
        settings["without"] = (contender.removeprefix("ours-without-"),)
    run = train(dataset, folder, force=True, **settings)
    stepper = run.stepper
    return lambda cases: cases.predict(stepper), run


def score(predict, dataset, split):
    scores = [
        score_rollout(prediction, truth, cases.given, dataset.problem)
        for cases in cases_of(dataset[split])
        for prediction, truth in zip(predict(cases), cases.truth, strict=True)
    ]
    return {
        "rmse": np.mean([s.rmse for s in scores]),
        "std": np.std([s.rmse for s in scores]),
        "horizon": np.mean([s.horizon for s in scores]),
        "drift": np.mean([s.drift_by_step for s in scores], axis=0).max(),
    }


def from_the_start(stepper, dataset, split):
    """The RMSE from frame 0, given as few frames as the model reads."""
    every = cases_of(dataset[split], start=StartKind(stepper.history))
    return mean_rmse([errors for cases in every for errors in cases.squared_errors(cases.predict(stepper))])


def overshoots(stepper, dataset):
    """How far each long test rollout leaves the range of the true ones, as a share of that range."""
    shares = []
    for cases in cases_of(dataset["test"]):
        inputs = cases.inputs.map(torch.from_numpy)
        frames = roll_out(stepper, torch.from_numpy(cases.truth[:, : cases.given]), LONG_ROLLOUT, inputs)
        frames, truth = frames.numpy(), cases.truth
        if "linear" in stepper.laws:  # such a field grows without bound, so compare it with its own mean
            frames, truth = (values / values.mean((3, 4), keepdims=True) for values in (frames, truth))
        outside = [np.max([truth.min() - one.min(), one.max() - truth.max(), 0]) for one in frames]
        shares += np.nan_to_num(np.array(outside, float) / np.ptp(truth), nan=np.inf, posinf=np.inf).tolist()
    return shares


def stopped_at(run, dataset):
    """The step at which the guard stops each long test rollout of the exported file; None if it passes."""
    engine, steps = Engine(verified_model(run)[0], "cpu"), []
    for cases in cases_of(dataset["test"]):
        given = cases.truth[:, : cases.given]
        rollout = engine.start(given, **cases.inputs.present())
        list(rollout.frames(LONG_ROLLOUT, every=LONG_ROLLOUT))
        steps += [verdict.failure and verdict.failure.step for verdict in rollout.verdicts]
    return steps


def long_rollouts(result):
    """How many blow up, the largest overshoot of the others, and how many the guard stops."""
    if "overshoots" not in result:
        return " | | "
    bounded = [share for share in result["overshoots"] if share < BLOWN_UP]
    stops = sorted(step for step in result["stopped_at"] if step is not None)
    when = f" (steps {stops[0]} to {stops[-1]})" if stops else ""
    count = len(result["overshoots"])
    return f"{count - len(bounded)} of {count} | {max(bounded, default=np.nan):.0%} | {len(stops)}{when}"


def print_table(results):
    columns = ["System", "Split", "Contender", "Seed", "Seconds", "RMSE", "From frame 0", "Horizon"]
    columns += ["Worst drift", "Blow up", "Overshoot", "Stopped"]
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for result in results:
        for split, s in result["splits"].items():
            earliest = f"{s['earliest']:.2g}" if "earliest" in s else ""
            long = long_rollouts(result if split == "test" else {})
            print(
                f"| {result['system']} | {split} | {result['contender']} | {result['seed']} "
                f"| {result['seconds']:.0f} | {s['rmse']:.2g} ± {s['std']:.1g} | {earliest} "
                f"| {s['horizon']:.0f} | {s['drift']:.1g} | {long} |"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--systems", nargs="+", default=SYSTEMS)
    parser.add_argument(
        "--contenders", nargs="+", default=["ours", *rivals.RIVALS, "convnext-unet-our-recipe"]
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--splits", nargs="+", help="test and OOD by default; ablations use valid")
    parser.add_argument("--most", type=int, default=-1, help="stop after this many new results")
    parser.add_argument("--one-core", action="store_true", help="count the budget in one thread's CPU time")
    args = parser.parse_args()
    if args.one_core:
        torch.set_num_threads(1)
        schedule.clock = time.process_time

    results = []
    for system, contender, seed in product(args.systems, args.contenders, args.seeds):
        name = f"{system}_{contender}_{args.minutes:g}min_{'core' if args.one_core else args.device}_{seed}"
        saved = args.folder / "results" / f"{'_'.join([name, *(args.splits or [])])}.json"
        if not saved.exists() and args.most:
            args.most -= 1
            dataset, began = dataset_of(system, args.folder), schedule.clock()
            predict, run = fit(contender, dataset, saved.with_suffix(""), args.minutes, seed, args.device)
            result = {
                "system": system,
                "contender": contender,
                "seed": seed,
                "seconds": schedule.clock() - began,
            }
            result["splits"] = {s: score(predict, dataset, s) for s in args.splits or dataset.scored_splits}
            for split, scores in result["splits"].items() if run else ():
                scores["earliest"] = from_the_start(run.stepper, dataset, split)
            if run and not args.splits:
                result |= {
                    "overshoots": overshoots(run.stepper, dataset),
                    "stopped_at": stopped_at(run, dataset),
                }
            saved.parent.mkdir(parents=True, exist_ok=True)
            saved.write_text(json.dumps(result))
        if saved.exists():
            results.append(json.loads(saved.read_text()))
    print_table(results)


if __name__ == "__main__":
    main()
