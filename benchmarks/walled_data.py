"""Write FitzHugh-Nagumo between no-flux walls for published.py: PDEBench's 2D set, and two of ours in 3D.

    python benchmarks/walled_data.py FOLDER [--problems pdebench-diff-react walled-128] [--pdebench-tests 100]

Each gets FOLDER/<name>/train.npy and test.npy, as (sim, time, field, *grid). PDEBench's set (Takamoto et al.,
2022) is solved again from its seeds: 0 to 23 to import, and from 900 to test. All 100 test runs take 1.3 GB.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from schemes import laplacian
from scipy import fft
from scipy.integrate import solve_ivp
from surrogate_fields.grid import Grid


def diffusion_reaction(seed):
    """u_t = 0.001 ∇²u + u − u³ − 0.005 − v,  v_t = 0.005 ∇²v + u − v on [−1, 1]², from white noise to t = 5.

    Five-point finite volumes and RK45. The tolerances are SciPy's loose defaults, as PDEBench's are.
    """
    grid = Grid((128, 128), ("wall", "wall"), (2 / 128, 2 / 128))

    def rate(_, flat):
        u, v = flat.reshape(2, *grid.shape)
        du = 1e-3 * laplacian(grid, u) + u - u * u * u - 5e-3 - v
        return np.ravel([du, 5e-3 * laplacian(grid, v) + u - v])

    start = np.random.default_rng(seed).standard_normal(2 * grid.cells)
    return solve_ivp(rate, (0, 5), start, t_eval=np.linspace(0, 5, 101)).y.T.reshape(-1, 2, *grid.shape)


def fitzhugh_nagumo(grid, frames, seed):
    """Two reacting fields in a closed box: exact diffusion in cosines, split from an explicit reaction."""
    rng, axes = np.random.default_rng(seed), tuple(range(1, 1 + len(grid)))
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


def closed_box(grid, frames, *counts):
    seeds = [[(7, number, index) for index in range(count)] for number, count in enumerate(counts)]
    return partial(fitzhugh_nagumo, grid, frames), *seeds


def problems(pdebench_tests=20):
    """Each one's solver, with the seeds to import and those to test on."""
    return {
        "pdebench-diff-react": (diffusion_reaction, range(24), range(900, 900 + pdebench_tests)),
        "walled-3d": closed_box((24, 32, 40), 60, 20, 4),
        "walled-128": closed_box((128, 128, 128), 20, 6, 1),
    }


def save(path, solve, seeds):
    """One run at a time, since all may not fit in memory. The file appears only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".part")
    for index, seed in enumerate(seeds):
        frames = np.array(list(solve(seed)), np.float32)
        runs = np.lib.format.open_memmap(draft, "r+" if index else "w+", "f4", (len(seeds), *frames.shape))
        runs[index] = frames
    draft.replace(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--problems", nargs="+", default=["pdebench-diff-react", "walled-3d"], choices=list(problems())
    )
    parser.add_argument("--pdebench-tests", type=int, default=20, choices=range(1, 101), metavar="1..100")
    args = parser.parse_args()
    for name in args.problems:
        solve, *splits = problems(args.pdebench_tests)[name]
        for split, seeds in zip(("train", "test"), splits, strict=True):
            save(args.folder / name / f"{split}.npy", solve, seeds)
