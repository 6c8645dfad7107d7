import time

import numpy as np
import pytest
import torch
from surrogate_models.budget import Budget
from surrogate_models.config import LinearCoreConfig, Symmetry
from surrogate_models.cores import CORES, LinearCore
from surrogate_models.identification.dynamics import identify_dynamics
from surrogate_models.identification.patterns import find_mean_pattern
from surrogate_models.identification.stage import Identification
from surrogate_models.recipes.model_selection import candidates
from surrogate_models.recipes.sampler import Sampler
from surrogate_models.settings import TrainSettings
from surrogate_models.training_data import TrainingData
from toys import drifting_heat, smooth_noise, walled_reaction, wave, write_dataset

TIME = np.arange(20)[:, None, None, None]


def identify(folder, simulate, **dataset):
    settings = TrainSettings(without=("equation",))
    data = TrainingData(write_dataset(folder, simulate, **dataset), settings, torch.device("cpu"))
    return Identification(data, settings, Budget(settings, time.monotonic), lambda event: None)


def dynamics_of(identification):
    return identify_dynamics(identification.data.problem, identification.scaling, identification.clips)


def vortices(rng, side=32, frames=12):
    """Two-dimensional Euler flow with a little viscosity."""
    kx, ky = np.meshgrid(*[np.fft.fftfreq(side, 1 / side)] * 2, indexing="ij")
    squared = np.maximum(kx**2 + ky**2, 1)

    def rate(w):
        u, v, wx, wy = (np.fft.ifft2(1j * m * w).real for m in (ky / squared, -kx / squared, kx, ky))
        return -np.fft.fft2(u * wx + v * wy) * (squared < 100) - 0.003 * squared * w

    start = smooth_noise(rng, (side, side), 4)
    states = [np.fft.fft2(start - start.mean())]
    for _ in range(frames - 1):
        states.append(states[-1] + 0.15 * rate(states[-1] + 0.075 * rate(states[-1])))
    return np.fft.ifft2(states).real[:, None]


@pytest.mark.parametrize(
    ("mean", "law"), [(0 * TIME, "constant"), (0.1 * TIME, "linear"), (1e-3 * TIME**2, None)]
)
def test_the_law_of_the_mean_is_found(tmp_path, mean, law):
    assert identify(tmp_path, lambda rng: drifting_heat(rng) + mean).config.laws == (law,)


def test_noise_is_measured_and_hides_no_law(tmp_path):
    identification = identify(
        tmp_path, lambda rng: drifting_heat(rng) + 0.01 * rng.normal(size=(20, 1, 16, 16))
    )
    assert identification.statistics.noise == pytest.approx([0.01], rel=0.1)
    assert identification.config.laws == ("constant",)


def test_the_core_solves_a_wave_seen_through_one_field_from_two_frames(tmp_path):
    core = identify(tmp_path, wave).core
    assert core.validation.rmse < 1e-5
    assert core.stepper.history <= 3


def test_a_drift_breaks_the_symmetries_that_would_turn_it(tmp_path):
    found = dynamics_of(identify(tmp_path, drifting_heat))
    assert found.symmetries == (Symmetry((1,), (), (1,)),)


def test_vorticity_changes_sign_in_a_mirror_and_is_carried_by_its_potential(tmp_path):
    found = dynamics_of(identify(tmp_path, vortices))
    assert {(s.flips, s.swap): s.signs for s in found.symmetries} == {
        ((0,), ()): (-1,),
        ((1,), ()): (-1,),
        ((0, 1), ()): (1,),
        ((), (0, 1)): (-1,),
    }
    assert found.potential


@pytest.mark.parametrize("fields", [1, 2])
def test_one_frame_is_enough_only_when_no_field_is_hidden(tmp_path, fields):
    identification = identify(
        tmp_path, lambda rng: walled_reaction(rng)[:, :fields], boundaries=("periodic", "wall")
    )
    assert dynamics_of(identification).fully_observed == (fields == 2)


def test_a_shared_pattern_is_found_and_none_is_invented(tmp_path):
    stripes = np.cos(2 * np.pi * 2 * np.arange(16) / 16) * np.ones((16, 1))
    forced = identify(tmp_path / "forced", lambda rng: drifting_heat(rng) + 3 * stripes, train=12)
    grid = forced.data.problem.domain
    assert np.corrcoef(find_mean_pattern(forced.clips, grid).ravel(), stripes.ravel())[0, 1] > 0.99
    assert find_mean_pattern(identify(tmp_path / "free", drifting_heat, train=12).clips, grid) is None


def test_a_network_is_built_on_a_core_that_carries_state(tmp_path, monkeypatch):
    class Counting(LinearCore):
        memory_shape = (1,)

        def forward(self, window, memory):
            return super().forward(window, None)[0], memory + 1

    identification = identify(tmp_path, drifting_heat)
    monkeypatch.setitem(CORES, LinearCoreConfig, Counting)
    stepper, data = candidates(identification, TrainSettings(model="me-unet"))[0], identification.data
    sampler, ages = Sampler(data, stepper, range(4), [0], 1, 0.0, data.problem.grid), []
    for _ in range(100):
        batch = sampler.draw()
        sampler.advance(*stepper(batch.history, batch.memory)[:2])
        ages.append(batch.memory[:, 0].tolist())
    assert 0 < max(ages[0]) <= 6  # primed by the frames before, as a rollout is
    assert any(min(row) <= 6 < max(row) for row in ages)  # fresh and continuing streams in one batch


def sampler_of(identification, **settings):
    stepper = candidates(identification, TrainSettings(**settings))[0]
    streams = Sampler(identification.data, stepper, range(40), [0], 1, 0.0, identification.data.problem.grid)
    return [stream for queue in streams.queues for stream in queue]


def test_a_model_with_a_memory_learns_from_every_way_of_starting(tmp_path):
    def hidden(rng):
        frames = walled_reaction(rng)[:, :1]
        frames[0] += 5 * frames[0].std()
        return frames

    streams = sampler_of(identify(tmp_path, hidden, boundaries=("periodic", "wall")), without=("core",))
    assert {stream.time for stream in streams} >= set(range(6))
    assert any(stream.time > 6 and not stream.primed for stream in streams)


def forced_heat(rng, forcing):
    frames = [smooth_noise(rng, (16, 16))]
    for _ in range(19):
        around = sum(np.roll(frames[-1], step, axis) for step in (1, -1) for axis in (0, 1))
        frames.append(frames[-1] + 0.1 * (around - 4 * frames[-1]) + forcing)
    return np.array(frames)[:, None]


STRIPES = 0.02 * np.sin(2 * np.pi * np.arange(16) / 16 + 1) * np.ones((16, 1))


@pytest.mark.parametrize(
    ("forcing", "without", "shifted", "flips"),
    [
        (0, (), [True, True], {(0,), (1,), (0, 1), ()}),
        (0, ("symmetries",), [False, False], set()),
        (STRIPES, (), [True, False], {(0,)}),
        (STRIPES + STRIPES.T, (), [False, False], set()),
    ],
)
def test_frames_are_moved_only_by_symmetries_that_the_data_has(tmp_path, forcing, without, shifted, flips):
    identification = identify(tmp_path, lambda rng: forced_heat(rng, forcing))
    streams = sampler_of(identification, model="vit", without=("core", "hints", *without))
    assert np.any([stream.offset for stream in streams], axis=0).tolist() == shifted
    assert {move.flips for stream in streams for move in stream.moves} == flips


def test_a_system_that_soon_settles_still_sizes_the_answer_to_its_motion(tmp_path):
    def settling(rng):
        return walled_reaction(rng)[np.minimum(np.arange(40), 3)]

    identification = identify(tmp_path, settling, boundaries=("periodic", "wall"))
    assert candidates(identification, TrainSettings(without=("core",)))[0].learned.output_scale.min() > 1e-3
