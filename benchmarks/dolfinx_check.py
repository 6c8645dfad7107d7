"""Our finite-element matrices and trajectories against real DOLFINx.

    micromamba create -y -p dolfinx-env -c conda-forge fenics-dolfinx=0.11 scipy
    python benchmarks/dolfinx_check.py dolfinx-env/bin/python [--mesh 100] [--frames 10]

The DOLFINx side runs in that interpreter with none of our code. It states each weak form afresh, assembles
it on an ordinary mesh, joins opposite sides, and steps with sparse LU. Exits with 1 if anything differs.
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

NAMES = ("advection", "diffusion", "cdd-wave", "cdd-diffusion", "cdd")
TOLERANCE = 1e-9


def dolfinx_solution(name, values, state, frames):
    import ufl
    from dolfinx import fem, mesh
    from mpi4py import MPI

    n, side, speed = values["mesh"], values["side"], values["speed"]
    square = mesh.create_rectangle(MPI.COMM_SELF, [[0, 0], [side, side]], [n, n], mesh.CellType.quadrilateral)
    space = fem.functionspace(square, ("Lagrange", 1))
    x, y = (np.rint(space.tabulate_dof_coordinates()[:, :2] * n / side).astype(int) % n).T
    join = sparse.csr_array((np.ones(len(x)), (x * n + y, np.arange(len(x)))))
    u, w = ufl.TrialFunction(space), ufl.TestFunction(space)

    def matrix(integrand):
        return join @ fem.assemble_matrix(fem.form(integrand * ufl.dx)).to_scipy() @ join.T

    mass, along_x, along_y = matrix(u * w), matrix(u.dx(0) * w), matrix(u.dx(1) * w)
    stiffness = matrix(ufl.inner(ufl.grad(u), ufl.grad(w)))
    step = values["frame_time"] / values["steps"]
    if name == "advection":
        upwind = w + side / n / (2 * speed) * -speed * w.dx(0)  # SUPG, for the velocity (−speed, 0)
        advance = crank_nicolson(matrix(u * upwind), speed * matrix(u.dx(0) * upwind), step)
    elif name == "diffusion":
        advance = crank_nicolson(mass, -values["diffusivity"] * stiffness, step)
    elif name == "cdd":
        advance = midpoint(mass, speed * along_x, speed * along_y, speed, step)
    else:
        diffusion, a, b = -values["diffusivity"] * stiffness, -speed * along_x, -speed * along_y
        operator = sparse.bmat([[diffusion, a, b], [a, diffusion, None], [b, None, diffusion]])
        advance = crank_nicolson(sparse.block_diag([mass] * 3), operator, step)
    flat = state.ravel()
    for _ in range(frames * values["steps"]):
        flat = advance(flat)
    identify_dynamics = probe_field(n).ravel()
    return np.stack([m @ identify_dynamics for m in (mass, along_x, along_y, stiffness)]), flat.reshape(
        state.shape
    )


def probe_field(n):
    """Matrices are compared by what they do to white noise, which holds every wave."""
    return np.random.RandomState(0).normal(size=(n, n))


def crank_nicolson(mass, operator, step):
    solve, explicit = splu(sparse.csc_array(mass - step / 2 * operator)).solve, mass + step / 2 * operator
    return lambda state: solve(explicit @ state)


def midpoint(mass, along_x, along_y, speed, step):
    solve = splu(sparse.csc_array(mass)).solve

    def rate(state):
        rho, m_x, m_y, q = state.reshape(4, -1)
        curvature = q / np.maximum(np.maximum(rho, np.hypot(m_x, m_y)), 1e-3 * rho.max())
        loads = (
            speed * mass @ q - along_x @ m_x - along_y @ m_y,
            -along_x @ rho,
            -along_y @ rho,
            -along_x @ (m_x * curvature) - along_y @ (m_y * curvature),
        )
        return np.concatenate([solve(load) for load in loads])

    return lambda state: state + step * rate(state + step / 2 * rate(state))


def our_solution(name, options):
    from surrogate_solvers import SYSTEMS
    from surrogate_solvers.elements import symbols

    system = SYSTEMS[name]
    # The damping of q is applied exactly in time, which a sparse loop cannot do; a test covers it.
    values = system.defaults | {"mesh": options.mesh, "stabilisation": 0.0}
    state = system.start(values, "usual", np.random.default_rng(0))[: len(system.fields)]
    last = next(islice(system.evolve(values, state), options.frames, None))
    *matrices, stiffness_x, stiffness_y = symbols(options.mesh, values["side"])
    waves = np.fft.rfft2(probe_field(options.mesh)) * [*matrices, stiffness_x + stiffness_y]
    return (name, values, state, options.frames), (np.fft.irfft2(waves, state.shape[1:]).reshape(4, -1), last)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", type=Path, help="an interpreter that has DOLFINx")
    parser.add_argument("--mesh", type=int, default=100)
    parser.add_argument("--frames", type=int, default=10)
    options = parser.parse_args()
    tasks, ours = zip(*(our_solution(name, options) for name in NAMES), strict=True)
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder) / "exchange"
        exchange.write_bytes(pickle.dumps(tasks))
        path = f"{options.python.absolute().parent}{os.pathsep}{os.environ['PATH']}"  # for its C compiler
        command = [options.python, __file__, "--inside", exchange]
        subprocess.run(command, check=True, env=os.environ | {"PATH": path})
        version, theirs = pickle.loads(exchange.read_bytes())
    print(f"Largest relative difference from DOLFINx {version}\n")
    print(f"| System | Matrices | Every field after {options.frames} frames |\n|---|---|---|")
    errors = []
    for name, mine, reference in zip(NAMES, ours, theirs, strict=True):
        for first, second in zip(mine, reference, strict=True):
            errors.append(
                max(np.abs(a - b).max() / np.abs(b).max() for a, b in zip(first, second, strict=True))
            )
        print(f"| {name} | {errors[-2]:.0e} | {errors[-1]:.0e} |")
    sys.exit(not all(error < TOLERANCE for error in errors))


def inside(exchange):
    import dolfinx

    solutions = [dolfinx_solution(*task) for task in pickle.loads(exchange.read_bytes())]
    exchange.write_bytes(pickle.dumps((dolfinx.__version__, solutions)))


if __name__ == "__main__":
    inside(Path(sys.argv[2])) if sys.argv[1:2] == ["--inside"] else main()
