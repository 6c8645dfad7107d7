"""The equation core's integrator and algebra, with coefficients that are given."""

import numpy as np
import pytest
import torch
from known_equations import integrate, laplacian, smooth
from surrogate_fields.problem import Problem
from surrogate_models.config import EquationCoreConfig, ModelConfig
from surrogate_models.cores.etdrk import Etdrk4
from surrogate_models.found_equation import FoundEquation
from surrogate_models.identification.equation.candidate import Candidate
from surrogate_models.identification.equation.gauge import shortest
from surrogate_models.rollout import roll_out
from surrogate_models.stepper.stepper import Stepper
from surrogate_models.terms import LAPLACIAN, Factor, Term

U, H = Factor(0), Factor(1)


def stepper_of(weights, problem, **config):
    core = EquationCoreConfig(tuple(weights), multipliers=("stencil",), **config)
    stepper = Stepper(ModelConfig(problem, 1, (None,) * len(problem.fields), core=core))
    stepper.core.weights[:] = torch.tensor(list(weights.values()))
    stepper.core.stencil[:] = torch.tensor([1, 0, 1, 0])
    return stepper


def predicted(stepper, starts, steps):
    return roll_out(stepper, torch.tensor(np.array(starts), dtype=torch.float32)[:, None], steps).numpy()


def test_the_integrator_is_of_fourth_order_on_both_sides_of_its_series():
    linear = torch.tensor([0, -0.3, -2.0], dtype=torch.float64)
    exact = integrate(lambda u: linear.numpy() * u + np.cos(u), [np.ones(3)], 1, 2)[-1, 0]

    def error(steps):
        state, scheme = torch.ones(3, dtype=torch.float64), Etdrk4(linear, torch.tensor(1 / steps).double())
        for _ in range(steps):
            state = scheme.step(state, lambda u, _: u.cos())
        return np.abs(state.numpy() - exact)

    assert (error(2) / error(4) > 10).all() and error(8).max() < 1e-5


@pytest.mark.parametrize("boundary", ["periodic", "wall"])
def test_a_flux_is_the_finite_volume_one(boundary):
    rng, mode = np.random.default_rng(0), {"periodic": "wrap", "wall": "edge"}[boundary]

    def rate(u, v):
        padded_u, padded_v = np.pad([u, v], ((0, 0), (1, 1)), mode)
        return np.diff(0.2 * (padded_u[1:] + padded_u[:-1]) / 2 * np.diff(padded_v)), 0.3 * laplacian(
            v, [1], boundary
        )

    truth = integrate(rate, [smooth(rng, 33, 1) for _ in "uv"], 1, 4)
    weights = {Term(0, pair=(U, H), pairing="flux"): 0.2, Term(1, (H,), LAPLACIAN): 0.3}
    stepper = stepper_of(weights, Problem("p", ("u", "v"), (33,), (boundary,)), substeps=4)
    np.testing.assert_allclose(predicted(stepper, [truth[0]], 3)[0], truth[1:], atol=1e-4)


def test_a_stiff_start_gets_more_substeps_and_leaves_its_neighbour_alone():
    weights = {Term(0, (U,), LAPLACIAN): 0.5, Term(0, (U, U, U)): -1}
    stepper = stepper_of(weights, Problem("p", ("u",), (32,), ("periodic",)), substeps=2)
    mild, stiff = (size * smooth(np.random.default_rng(0), 32)[None] for size in (0.2, 2))
    both = predicted(stepper, [mild, stiff], 2)
    truth = integrate(lambda u: 0.5 * laplacian(u, [1]) - u**3, stiff, 1, 3)
    np.testing.assert_allclose(both[1], truth[1:], atol=3e-3)
    np.testing.assert_allclose(both[0], predicted(stepper, [mild], 2)[0], atol=1e-6)


def test_a_change_of_the_hidden_variable_shortens_the_equation_and_keeps_its_predictions():
    # Gray–Scott, with h + u − 1 in place of its h.
    weights = {
        Term(0, (U,)): -0.6,
        Term(0, (U,), LAPLACIAN): 0.4,
        Term(0, (U, U)): 1,
        Term(0, (U, U, U)): -1,
        Term(0, (U, U, H)): 1,
        Term(1, (U,)): -0.4,
        Term(1, (U,), LAPLACIAN): -0.4,
        Term(1, (H,)): -0.2,
        Term(1, (H,), LAPLACIAN): 0.8,
    }
    long = Candidate(EquationCoreConfig(()), {"weights": torch.zeros(0)}, torch.zeros(0, 32))
    long = long.changed(1, weights, hidden=1)
    short = shortest(long, 1)
    assert {term: weight for term, weight in short.weights.items() if abs(weight) > 1e-6} == pytest.approx(
        {
            Term(0, (U,)): -0.6,
            Term(0, (U,), LAPLACIAN): 0.4,
            Term(0, (U, U, H)): 1,
            Term(1): 0.2,
            Term(1, (H,)): -0.2,
            Term(1, (H,), LAPLACIAN): 0.8,
            Term(1, (U, U, H)): -1,
        }
    )
    start, frames = 0.5 + 0.1 * smooth(np.random.default_rng(0), 32)[None], []
    for candidate in (long, short):
        stepper = stepper_of(candidate.weights, Problem("p", ("u",), (32,), ("wall",)), hidden=1, substeps=4)
        stepper.core.initial[:] = candidate.coefficients["initial"]
        frames.append(predicted(stepper, [start], 5))
    np.testing.assert_allclose(*frames, atol=1e-4)


def test_an_equation_reads_as_it_would_be_written():
    equation = FoundEquation(
        {"u": {"∇²u": -2e-5, "1": 0.5, "u h": 1.00001}, "h": {}}, 0.03, hidden=("h",), time="s"
    )
    assert equation.lines() == ["∂u/∂t = −2e-05 ∇²u + 0.5 + u h", "∂h/∂t = 0"]
    assert all(
        words in equation.caption()
        for words in ("is a fit", "3% of a step", "stand in", "lacks h", "time in s")
    )
