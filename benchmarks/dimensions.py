"""1D and 3D problems from a .npy file to an ONNX rollout from frame 0, with default settings.

    python benchmarks/dimensions.py FOLDER [--problems diff_disp walled-3d] [--minutes 4]

apebench_data.py writes APEBench's scenarios into FOLDER; the reaction-diffusion problems are made here. Only
train.npy is imported, so test.npy decides nothing. The time is that of import, training and export together.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy import fft
from surrogate_export import export_onnx
from surrogate_fields import import_files
from surrogate_fields.scores import rmse
from surrogate_models import train
from surrogate_runtime import Engine

APEBENCH = ["diff_disp", "diff_burgers", "diff_ks", "phy_unbal_adv"]
# The grid, the frames, and the runs to import and to test on.
WALLED = {"walled-3d": ((24, 32, 40), 60, 20, 4), "walled-128": ((128, 128, 128), 20, 6, 1)}


def fitzhugh_nagumo(rng, grid, frames):
    """Two reacting fields in a closed box: exact diffusion in cosines, split from an explicit reaction."""
    axes = tuple(range(1, 1 + len(grid)))
    squares = sum(np.meshgrid(*[(np.pi * np.arange(n) / n) ** 2 for n in grid], indexing="ij"))
    state = fft.idctn(rng.normal(size=(2, *grid)) * np.exp(-4 * squares), axes=axes, norm="ortho")
    state = (0.4 * state / state.std()).astype(np.float32)
    decay = np.exp(-0.05 * np.multiply.outer([1, 4], squares)).astype(np.float32)
    for _ in range(frames):
        yield state
        for _ in range(5):
            u, v = state
            state = state + 0.05 * np.stack([u - u * u * u - v, 0.4 * (u - 0.5 * v)])
            state = fft.idctn(decay * fft.dctn(state, axes=axes), axes=axes)


def make_walled(folder, grid, frames, *counts):
    folder.mkdir(parents=True)
    for number, (split, count) in enumerate(zip(("train", "test"), counts, strict=True)):
        runs = np.lib.format.open_memmap(folder / f"{split}.npy", "w+", "f4", (count, frames, 2, *grid))
        for index in range(count):
            runs[index] = list(fitzhugh_nagumo(np.random.default_rng([7, number, index]), grid, frames))


def apebench_score(predictions, truths):
    """nRMSE, summed over fields and averaged over runs, then its geometric mean over the steps."""

    def norms(frames):
        return np.linalg.norm(frames.reshape(*frames.shape[:2], -1).astype(np.float64), axis=-1)

    errors = [
        (norms(ours - true) / norms(true)).sum(1) for ours, true in zip(predictions, truths, strict=True)
    ]
    return np.exp(np.log(np.mean(errors, axis=0)).mean())


def measure(folder, minutes):
    runs = np.load(folder / "test.npy", mmap_mode="r")
    axes = ",".join(["sim", "time", "field", *"xyz"[: runs.ndim - 3]])
    began = time.perf_counter()
    dataset = import_files([folder / "train.npy"], folder / "dataset", axes=axes, force=True)
    run = train(dataset, folder / "run", minutes=minutes, force=True)
    engine = Engine(export_onnx(run, force=True).path, "cpu")
    seconds, given = time.perf_counter() - began, engine.card.fewest_frames
    # `frames` raises if the guard stops a rollout.
    predictions = [
        np.stack([frame.values[0] for frame in engine.frames(one[None, :given], len(one) - given)])
        for one in runs
    ]
    ours = np.mean([rmse(predicted, one, given) for predicted, one in zip(predictions, runs, strict=True)])
    held = np.mean([rmse(one[given - 1 : given], one, given) for one in runs])
    score = apebench_score(predictions, runs[:, given:])
    return (
        f"| {folder.name} | {run.problem.domain} | {run.stepper.config.label} | {given} | {seconds:.0f} "
        f"| {ours:.2g} | {ours / held:.2g} | {score:.2g} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--problems", nargs="+", default=[*APEBENCH, "walled-3d"], choices=[*APEBENCH, *WALLED]
    )
    parser.add_argument("--minutes", type=float, default=4)
    args = parser.parse_args()
    print("| Problem | Grid | Model | Given frames | Seconds | RMSE | Of persistence's | APEBench's score |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    for name in args.problems:
        if name in WALLED and not (args.folder / name).exists():
            make_walled(args.folder / name, *WALLED[name])
        print(measure(args.folder / name, args.minutes), flush=True)


if __name__ == "__main__":
    main()
