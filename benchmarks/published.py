"""Public benchmarks, from a .npy file to a guarded ONNX rollout, with our score beside the best published.

    python benchmarks/published.py FOLDER [--problems diff_kdv walled-128] [--minutes 3]

apebench_data.py and walled_data.py write the problems into FOLDER. Only train.npy is imported, so test.npy
decides nothing, and at most 20 of its runs are trained on. The time is that of import, training and export.

APEBench is scored from frame 0 alone, and PDEBench from ten frames. The published figures are from SGNO
(arXiv 2602.18801; results/main_comparison.tex in its repository) and a chart of APEBench's, which does not
name its 3D Gray-Scott scenario. OmniArch-L's is second-hand, from a pretrained model; protocols differ.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from surrogate_export import export_onnx
from surrogate_fields import import_files
from surrogate_fields.scores import rmse
from surrogate_models import train
from surrogate_models.settings import DEFAULT_MINUTES
from surrogate_runtime import Engine

MOST_SIMULATIONS = 20


def relative_errors(prediction, truth):
    """The nRMSE over the grid, as (time, field)."""

    def norms(frames):
        return np.linalg.norm(frames.reshape(*frames.shape[:2], -1).astype(np.float64), axis=-1)

    return norms(prediction - truth) / norms(truth)


def apebench_score(errors):
    """nRMSE (run, time, field), summed over fields and averaged over runs, then its geometric mean."""
    return np.exp(np.log(np.mean(errors, axis=0).sum(1)).mean())


class Benchmark(NamedTuple):
    published: str = ""
    given: int = 1
    boundary: str | None = None
    score: Callable = apebench_score


BENCHMARKS = {
    "diff_disp": Benchmark(),
    "diff_burgers": Benchmark(),
    "diff_ks": Benchmark("0.0512 (SGNO); 0.0056 (PDE-Refiner, 54 M parameters)"),
    "diff_kdv": Benchmark("0.0122 (SGNO)"),
    "phy_kolm_flow": Benchmark("0.430 (SGNO)"),
    "phy_gs_type": Benchmark("0.055 (APEBench)"),
    "phy_unbal_adv": Benchmark("5.8e-06 (SGNO)"),
    "phy_gs_type_3d": Benchmark("0.052 (APEBench)"),
    # PDEBench's score is the plain mean over runs, predicted frames and fields.
    "pdebench-diff-react": Benchmark("0.0084 (OmniArch-L); 0.12 (FNO)", 10, "wall", np.mean),
    "walled-3d": Benchmark(boundary="wall"),
    "walled-128": Benchmark(boundary="wall"),
}


def score_cells(engine, runs, benchmark):
    """The table's cells from RMSE to the guard's. A score of only the runs that finished is marked so."""
    given, scores, stops = benchmark.given, [], []
    if engine.card.fewest_frames > given:
        return "", "", "", f"cannot start: the model needs {engine.card.fewest_frames} frames"
    for truth in runs:
        rollout = engine.start(truth[None, :given])
        prediction = np.array([frame.values[0] for frame in rollout.frames(len(truth) - given)])
        if failure := rollout.verdicts[0].failure:
            stops.append(failure)
            continue
        held = rmse(truth[given - 1 : given], truth, given)
        scores.append((rmse(prediction, truth, given), held, relative_errors(prediction, truth[given:])))
    guard = f"passed {len(runs)}"
    if stops:
        first = min(stops, key=lambda failure: failure.step)
        guard = f"STOPPED {len(stops)} of {len(runs)}, first at step {first.step}: {first}"
    if not scores:
        return "", "", "", guard
    ours, held, errors = map(np.array, zip(*scores, strict=True))
    score = f"{benchmark.score(errors):.3g}" + f" (only {len(scores)} runs)" * bool(stops)
    return f"{ours.mean():.2g}", f"{ours.mean() / held.mean():.2g}", score, guard


def measure(folder, benchmark, minutes):
    runs = np.load(folder / "test.npy", mmap_mode="r")
    axes = ",".join(["sim", "time", "field", *"xyz"[: runs.ndim - 3]])
    began = time.perf_counter()
    dataset = import_files(
        [folder / "train.npy"], folder / "dataset", axes=axes, boundary=benchmark.boundary, force=True
    )
    simulations = min(MOST_SIMULATIONS, len(dataset["train"]))
    run = train(dataset, folder / "run", minutes=minutes, first_simulations=simulations, force=True)
    engine = Engine(export_onnx(run, force=True).path, "cpu")
    seconds = f"{time.perf_counter() - began:.0f}"
    *scores, guard = score_cells(engine, runs, benchmark)
    model = folder.name, run.problem.domain, run.stepper.config.label, benchmark.given, seconds
    return f"| {' | '.join(map(str, [*model, *scores, benchmark.published, guard]))} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    usual = [name for name in BENCHMARKS if name != "walled-128"]
    parser.add_argument("--problems", nargs="+", default=usual, choices=list(BENCHMARKS))
    parser.add_argument("--minutes", type=float, default=DEFAULT_MINUTES)
    args = parser.parse_args()
    if missing := [name for name in args.problems if not (args.folder / name / "test.npy").exists()]:
        parser.error(f"{args.folder} lacks {', '.join(missing)}. Run apebench_data.py or walled_data.py.")
    print(
        "| Problem | Grid | Model | Given frames | Seconds | RMSE | Of persistence's | The set's own score "
        "| Best published | Guard |\n|---|---|---|--:|--:|--:|--:|--:|---|---|"
    )
    for name in args.problems:
        print(measure(args.folder / name, BENCHMARKS[name], args.minutes), flush=True)


if __name__ == "__main__":
    main()
