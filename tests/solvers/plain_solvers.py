"""The same discretisations as ours, the plain way: the libraries' own steppers, and sparse LU.

Tests compare our values with these, and benchmarks/generation.py our speed. Each is an `evolve`.
"""

from functools import cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from surrogate_solvers import dislocations, elements, transport


def assemble(values):
    mesh = values["mesh"]
    x, y = np.divmod(np.arange(mesh**2), mesh)
    nodes = np.stack([(x + i) % mesh * mesh + (y + j) % mesh for i, j in elements.CORNERS], axis=1)
    places = np.repeat(nodes, 4, axis=1).ravel(), np.tile(nodes, 4).ravel()
    cells = elements.cell_matrices(values["side"] / mesh)
    return elements.Matrices(*(sparse.csr_array((np.tile(c.ravel(), mesh**2), places)) for c in cells))


def factorise(matrix):
    # The ordering and pivoting that fill these matrices least, and so solve fastest.
    matrix = sparse.csc_array(matrix)
    matrix.eliminate_zeros()
    return splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0.01, options={"SymmetricMode": True}).solve


def crank_nicolson(mass, operator, values, state):
    steps = transport.linear_steps(values)
    half = operator * (values["frame_time"] / steps / 2)
    solve, explicit = factorise(mass - half), sparse.csr_array(mass + half)
    while True:
        yield state
        for _ in range(steps):
            state = solve(explicit @ state.ravel()).reshape(state.shape)


def sparse_transport(values, state):
    return crank_nicolson(*transport.semi_discrete(values, assemble(values)), values, state)


def sparse_reduced_cdd(values, state):
    matrices = assemble(values)
    operator = sparse.block_array(dislocations.reduced_blocks(values, matrices))
    return crank_nicolson(sparse.block_diag([matrices.mass] * 3), operator, values, state[:3])


def sparse_cdd(values, state):
    mass, slope_x, slope_y, stiffness_x, stiffness_y = assemble(values)
    solve, steps = factorise(mass), dislocations.full_steps(values)
    travel = values["speed"] * values["frame_time"] / steps

    def change(state):
        rho, m_x, m_y, q = state.reshape(4, -1)
        flux_x, flux_y = dislocations.curvature_flux(state).reshape(2, -1)
        loads = [slope_x @ m_x + slope_y @ m_y, slope_x @ rho, slope_y @ rho]
        rates = -solve(np.stack([*loads, slope_x @ flux_x + slope_y @ flux_y], axis=1)).T
        rates[0] += q
        return travel * rates.reshape(state.shape)

    def damping(q):  # one Euler step of it, where ours is exact
        gradient = solve(np.stack([slope_x @ q, slope_y @ q], axis=1)).T
        load = stiffness_x @ q + stiffness_y @ q + slope_x @ gradient[0] + slope_y @ gradient[1]
        return dislocations.damping_length(values) * travel * solve(load)

    while True:
        yield state
        for _ in range(steps):
            state = state + change(state + change(state) / 2)
            state[3] -= damping(state[3].ravel()).reshape(state.shape[1:])


@cache
def _exponax_frame(settings):
    import exponax
    import jax

    values = dict(settings)
    steps = round(values["frame_time"] / values["time_step"])
    stepper = exponax.stepper.reaction.GrayScott(
        2,
        values["side"],
        values["mesh"],
        values["time_step"],
        diffusivity_1=values["diffusivity_u"],
        diffusivity_2=values["diffusivity_v"],
        feed_rate=values["feed"],
        kill_rate=values["kill"],
    )
    repeated = exponax.RepeatedStepper(stepper, steps)  # stays in Fourier space within a frame
    return jax.jit(lambda state: repeated(state))


def exponax_gray_scott(values, state):
    frame = _exponax_frame(tuple(values.items()))
    while True:
        yield state
        state = np.asarray(frame(state[::-1]))[::-1]


@cache
def _jax_cfd_frame(settings):
    import jax
    from jax_cfd import base as cfd
    from surrogate_solvers import kolmogorov

    values = dict(settings)
    grid, steps = kolmogorov.staggered_grid(values), kolmogorov.solver_steps(values)
    push = cfd.forcings.kolmogorov_forcing(grid, values["forcing"], values["forcing_waves"])
    drag = cfd.forcings.linear_forcing(grid, -values["drag"])
    step = cfd.equations.semi_implicit_navier_stokes(
        density=1,
        viscosity=values["viscosity"],
        dt=values["frame_time"] / steps,
        grid=grid,
        forcing=lambda v: tuple(a + b for a, b in zip(push(v), drag(v), strict=True)),
    )

    @jax.jit
    def frame(velocity):
        periodic = [cfd.boundaries.periodic_boundary_conditions(2)] * 2
        flow = cfd.funcutils.repeated(step, steps)(
            cfd.initial_conditions.wrap_variables(velocity, grid, periodic)
        )
        return [component.data for component in flow], cfd.finite_differences.curl_2d(flow).data

    return frame


def jax_cfd_vorticity(values, velocity):
    """Frames 1 onwards are the vorticity alone."""
    frame, velocity = _jax_cfd_frame(tuple(values.items())), list(velocity)
    yield None
    while True:
        velocity, vorticity = frame(velocity)
        yield np.roll(vorticity, 1, (0, 1))[None]  # the library's lies at the cells' upper corners


PEER_OF = {
    **dict.fromkeys(("advection", "diffusion"), sparse_transport),
    **dict.fromkeys(("cdd-wave", "cdd-diffusion"), sparse_reduced_cdd),
    "cdd": sparse_cdd,
    "kolmogorov": jax_cfd_vorticity,
    **{f"gray-scott-{letter}": exponax_gray_scott for letter in "abcd"},
}
