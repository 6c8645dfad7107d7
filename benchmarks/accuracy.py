"""Train and score our recipe and its rivals on the same data for the same time, and write the table.

    python benchmarks/accuracy.py FOLDER                                   everything, 15 minutes each
    python benchmarks/accuracy.py FOLDER --systems cdd --contenders ours --seeds 0 1 2
    python benchmarks/accuracy.py FOLDER --contenders ours ours-without-memory ours-without-soap
    python benchmarks/accuracy.py FOLDER --device cuda --minutes 5 --most 1    one short piece; repeat it

Datasets are FOLDER/<system>, generated if absent; SYSTEM+noise has 1% of noise, and is scored against the
clean frames. Any imported dataset there can be named too. Each result is kept as it is made, so the same
command goes on where it stopped. rivals.py says how to install the rivals.
"""

import argparse
import json
import time
from itertools import product
from operator import itemgetter
from pathlib import Path

import numpy as np
import rivals
import torch
from surrogate_export.stage import verified_model
from surrogate_fields import open_dataset
from surrogate_fields.dataset.folder import Manifest
from surrogate_fields.dataset.simulation_writer import Trajectory, write_simulation
from surrogate_fields.dataset.writer import writing_dataset
from surrogate_fields.problem import PREDICTED_FRAMES
from surrogate_fields.scores import score_rollout
from surrogate_fields.start_kinds import StartKind
from surrogate_models import train
from surrogate_models.rollout import cases_of, mean_rmse
from surrogate_models.training import schedule
from surrogate_runtime import Engine
from surrogate_runtime.engine import sessions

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


def fit(contender, dataset, folder, seed, args):
    """A trained rival, or our run."""
    if contender in rivals.RIVALS:
        return rivals.train_plainly(contender, dataset, args.minutes, seed, args.device)
    settings = {
        "minutes": args.minutes,
        "seed": seed,
        "device": args.device,
        "first_simulations": args.simulations,
    }
    if contender == "convnext-unet-our-recipe":
        settings["model"] = rivals.convnext_unet
    elif contender != "ours":
        settings["without"] = (contender.removeprefix("ours-without-"),)
    return train(dataset, folder, force=True, **settings)


class Exported:
    """Our run as its ONNX file. Scores are of the bare loop, in which nothing stops or clamps a rollout."""

    def __init__(self, run):
        self.engine = Engine(model := verified_model(run)[0], "cpu")
        self.session = sessions.cpu_session(model, torch.get_num_threads())

    def predict(self, cases, steps=None):
        card, steps = self.engine.card, steps or cases.truth.shape[1] - cases.given
        predictions = np.empty((len(cases.truth), steps, *card.problem.frame_shape), np.float32)
        for row, truth in enumerate(cases.truth[:, None]):
            feed = {name: np.zeros((1, *shape), np.float32) for name, shape in card.input_shapes.items()}
            feed |= cases.inputs.map(itemgetter([row])).present()
            for step in range(card.history - cases.given, steps):
                if step <= 0:
                    feed["history"] = truth[:, cases.given + step - card.history : cases.given + step]
                feed |= zip(("history", "memory"), self.session.run(None, feed)[:-1], strict=False)
                predictions[row, max(step, 0)] = feed["history"][0, -1]
        return predictions

    def stopped_at(self, simulations, steps):
        """The step at which the guard stops each rollout; None if it passes."""
        stops = []
        for cases in cases_of(simulations):
            rollout = self.engine.start(cases.truth[:, : cases.given], **cases.inputs.present())
            list(rollout.frames(steps, every=steps))
            stops += [verdict.failure and verdict.failure.step for verdict in rollout.verdicts]
        return stops


def score(predict, dataset, clean, split):
    """Rollouts start from `dataset`'s frames, and are scored against those of `clean`."""
    scores = [
        score_rollout(prediction, truth, cases.given, dataset.problem)
        for cases, true in zip(cases_of(dataset[split]), cases_of(clean[split]), strict=True)
        for prediction, truth in zip(predict(cases), true.truth, strict=True)
    ]
    return {
        "rmse": np.mean([s.rmse for s in scores]),
        "std": np.std([s.rmse for s in scores]),
        "horizon": np.mean([s.horizon for s in scores]),
        "drift": np.mean([s.drift_by_step for s in scores], axis=0).max(),
    }


def from_the_start(model, dataset, split):
    """The RMSE from frame 0, given as few frames as the model reads."""
    every = cases_of(dataset[split], start=StartKind(model.engine.card.history))
    return mean_rmse([errors for cases in every for errors in cases.squared_errors(model.predict(cases))])


def overshoots(model, simulations):
    """How far each long test rollout leaves the range of the true ones, as a share of that range."""
    shares = []
    for cases in cases_of(simulations):
        frames, truth = model.predict(cases, LONG_ROLLOUT), cases.truth
        if (
            "linear" in model.engine.card.made["laws"]
        ):  # such a field grows without bound, so compare it with its own mean
            frames, truth = (values / values.mean((3, 4), keepdims=True) for values in (frames, truth))
        outside = [np.max([truth.min() - one.min(), one.max() - truth.max(), 0]) for one in frames]
        shares += np.nan_to_num(np.array(outside, float) / np.ptp(truth), nan=np.inf, posinf=np.inf).tolist()
    return shares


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
    columns = ["System", "Split", "Contender", "Model", "Seed", "Seconds", "RMSE", "From frame 0", "Horizon"]
    columns += ["Worst drift", "Stopped", "Long: blow up", "Long: overshoot", "Long: stopped"]
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for result in results:
        for split, s in result["splits"].items():
            earliest = f"{s['earliest']:.2g}" if "earliest" in s else ""
            long = long_rollouts(result if split == "test" else {})
            print(
                f"| {result['system']} | {split} | {result['contender']} | {result.get('model', '')} "
                f"| {result['seed']} | {result['seconds']:.0f} | {s['rmse']:.2g} ± {s['std']:.1g} "
                f"| {earliest} | {s['horizon']:.0f} | {s['drift']:.1g} | {s.get('stopped', '')} | {long} |"
            )


def measure(system, contender, seed, folder, args):
    dataset, clean = (dataset_of(name, args.folder) for name in (system, system.removesuffix("+noise")))
    began, splits = schedule.clock(), args.splits or dataset.scored_splits
    trained = fit(contender, dataset, folder, seed, args)
    result = {"system": system, "contender": contender, "seed": seed, "seconds": schedule.clock() - began}
    model = trained if contender in rivals.RIVALS else Exported(trained)
    result["splits"] = {split: score(model.predict, dataset, clean, split) for split in splits}
    if model is trained:
        return result
    for split, scores in result["splits"].items():
        scores["earliest"] = from_the_start(model, dataset, split)
        scores["stopped"] = sum(
            step is not None for step in model.stopped_at(dataset[split], PREDICTED_FRAMES)
        )
    if not args.splits:
        starts = dataset["test"][: args.long_starts]
        result |= {
            "overshoots": overshoots(model, starts),
            "stopped_at": model.stopped_at(starts, LONG_ROLLOUT),
        }
    return result | {"model": trained.stepper.config.label}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--systems", nargs="+", default=SYSTEMS)
    parser.add_argument(
        "--contenders", nargs="+", default=["ours", *rivals.RIVALS, "convnext-unet-our-recipe"]
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--simulations", type=int, help="our recipe trains on only so many")
    parser.add_argument("--long-starts", type=int, default=10, help="test starts of the long rollouts")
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
        name += f"_{args.simulations}" * bool(args.simulations)
        saved = args.folder / "results" / f"{'_'.join([name, *(args.splits or [])])}.json"
        if not saved.exists() and args.most:
            args.most -= 1
            result = measure(system, contender, seed, saved.with_suffix(""), args)
            saved.parent.mkdir(parents=True, exist_ok=True)
            saved.write_text(json.dumps(result))
        if saved.exists():
            results.append(json.loads(saved.read_text()))
    print_table(results)


if __name__ == "__main__":
    main()
