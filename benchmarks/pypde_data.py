"""Write three sets of simulations with py-pde, a solver that is not ours, in its own file format.

    python -m venv pypde && pypde/bin/pip install py-pde h5py
    pypde/bin/python benchmarks/pypde_data.py FOLDER [--simulations 24] [--frames 107] [--side 48]
    surrogate run FOLDER/periodic        # or walled, or two-field

periodic: a Burgers equation. walled: Allen-Cahn between no-flux walls, on a grid that is not square.
two-field: FitzHugh-Nagumo waves.
Prints how far each set moves from frame 6, which is the error of persistence.
"""

import argparse
from pathlib import Path

import numpy as np
import pde


def smooth(grid, rng, width):
    """Unit noise that is smooth over `width` cells, and obeys the grid's boundaries."""
    field = pde.ScalarField.random_normal(grid, rng=rng).smooth(width * grid.discretization[0])
    return (field - field.average) / field.fluctuations


def periodic(side, rng):
    grid = pde.UnitGrid([side, side], periodic=True)
    state = 0.5 * smooth(grid, rng, 5) + rng.uniform(0.2, 0.5)
    state.label = "u"
    return pde.PDE({"u": "0.7 * laplace(u) - u * d_dx(u) - 0.5 * u * d_dy(u)"}), state, 0.25


def walled(side, rng):
    state = 0.3 * smooth(pde.UnitGrid([side, side * 5 // 6]), rng, 2)
    state.label = "c"
    return pde.AllenCahnPDE(interface_width=1.5), state, 0.25


def two_field(side, rng):
    grid = pde.UnitGrid([side, side], periodic=True)
    state = pde.FieldCollection([smooth(grid, rng, 4), 0.4 * smooth(grid, rng, 4)], labels=["u", "v"])
    return (
        pde.PDE({"u": "laplace(u) + u - u**3 - v", "v": "0.2 * laplace(v) + 0.15 * (u - 0.5 * v)"}),
        state,
        0.3,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--simulations", type=int, default=24)
    parser.add_argument("--frames", type=int, default=107)
    parser.add_argument("--side", type=int, default=48)
    arguments = parser.parse_args()
    print("| Set | Deviation | RMS change after frame 6 |\n|---|---|---|")
    for number, system in enumerate((periodic, walled, two_field)):
        name, equation, stored = system.__name__.replace("_", "-"), None, []
        for index in range(arguments.simulations):
            made, state, interval = system(arguments.side, np.random.default_rng([number, index]))
            equation = equation or made  # keeps its compiled operators
            storage = pde.FileStorage(arguments.folder / name / f"run{index}.hdf5", write_mode="truncate")
            end = interval * (arguments.frames - 1)
            equation.solve(state, end, dt=interval / 10, tracker=storage.tracker(interval), backend="numpy")
            stored.append(np.array(storage.data))
            storage.close()
        frames = np.array(stored)
        change = np.sqrt(np.mean((frames[:, 7:] - frames[:, 6:7]) ** 2))
        print(f"| {name} | {frames.std():.3f} | {change:.3f} |", flush=True)


if __name__ == "__main__":
    main()
