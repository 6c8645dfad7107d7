import numpy as np
import pytest
from surrogate_fields.problem import Problem, Tracked
from surrogate_fields.scores import rmse, score_rollout, tracked_quantity
from surrogate_fields.spectral import power_spectrum

PERIODIC = Problem("p", ("u",), (16, 16), ("periodic", "periodic"))
X = 2 * np.pi * np.arange(16)[:, None] / 16 * np.ones(16)


def frames_of(*fields):
    return np.stack(fields)[:, None]


def test_rmse_is_in_units_of_half_the_whole_range():
    truth = np.arange(11.0)[:, None, None, None] * np.ones((1, 16, 16))
    assert rmse(truth[7:] + 1, truth, 7) == pytest.approx(1 / 5)


def test_a_flat_truth_gives_finite_scores():
    truth = np.full((10, 1, 16, 16), 4.0)
    scores = score_rollout(truth[7:] + 0.04, truth, 7, PERIODIC)
    assert scores.rmse == pytest.approx(0.01)
    assert scores.drift_by_step == pytest.approx([0.01] * 3)
    assert np.isfinite(scores.log_spectrum_error)


def test_a_rollout_that_blows_up_scores_as_the_worst():
    truth = frames_of(*[np.sin(X)] * 10)
    prediction = truth[7:].copy()
    prediction[1:] = np.nan
    scores = score_rollout(prediction, truth, 7, PERIODIC)
    assert (scores.rmse, scores.horizon) == (np.inf, 1)
    assert scores.spectral_similarity_by_step == pytest.approx([1, 0, 0])


def test_the_horizon_ends_where_correlation_first_drops():
    truth = frames_of(*[5 + np.sin(X)] * 12)
    prediction = frames_of(*[5 + np.sin(X + phase) for phase in (0.1, 0.6, 0.7, 0.0, 0.0)])
    assert score_rollout(prediction, truth, 7, PERIODIC).horizon == 2  # cos 0.6 > 0.8 > cos 0.7


def test_a_large_mean_hides_a_wrong_spectrum_only_from_the_papers_score():
    truth = frames_of(*[50 + np.sin(X)] * 8)
    scores = score_rollout(frames_of(50 + np.sin(3 * X)), truth, 7, PERIODIC)
    assert scores.spectral_similarity > 0.9999
    assert scores.spectral_similarity_without_mean < 1e-6


def test_a_wall_adds_no_false_small_scales():
    walled = Problem("p", ("u",), (16, 16), ("wall", "periodic"))
    half_wave = frames_of(np.cos((X + np.pi / 16) / 2))
    assert power_spectrum(half_wave, walled.domain)[0, 0, 2:].max() < 1e-20
    assert power_spectrum(half_wave, PERIODIC.domain)[0, 0, 2:].max() > 1e-4


def test_kinetic_energy_of_a_shear_flow():
    energy = Tracked("w", "energy", "kinetic-energy")
    problem = Problem("p", ("w",), (16, 16), PERIODIC.boundaries, (2 * np.pi / 16,) * 2, tracked=energy)
    vorticity = frames_of(2 * np.cos(2 * X))  # of the velocity sin 2x
    assert tracked_quantity(vorticity, problem) == pytest.approx([(2 * np.pi) ** 2 / 4])
