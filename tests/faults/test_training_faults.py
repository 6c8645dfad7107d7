"""Trouble in the middle of training."""

import itertools
import os
import signal
import weakref

import pytest
import torch
from cli.invoking import contents, refusal, surrogate, surrogate_json
from faults.quick import QUICKLY
from surrogate_models import load_run
from surrogate_models.recipes.default import DefaultRecipe
from surrogate_models.training.checkpoint import Checkpoint


@pytest.fixture
def training(heat, tmp_path):
    return "train", heat, *QUICKLY, "--out", tmp_path / "run"


@pytest.fixture
def before_each_update(monkeypatch):
    """Installs `trouble(update, recipe)`, counting updates from 0 over all attempts."""

    def install(trouble):
        forward, updates = DefaultRecipe.forward, itertools.count()
        monkeypatch.setattr(
            DefaultRecipe, "forward", lambda recipe: (trouble(next(updates), recipe), forward(recipe))[1]
        )

    return install


def poison(recipe):
    for parameter in recipe.stepper.parameters():
        parameter.data.fill_(torch.nan)


def stop_at_update_6(update, _):
    if update == 6:
        os.kill(os.getpid(), signal.SIGTERM)


def test_sigterm_keeps_the_work_and_the_same_command_ends_the_same(training, before_each_update, tmp_path):
    surrogate(*training[:-1], tmp_path / "undisturbed")
    before_each_update(stop_at_update_6)
    assert "the same command goes on" in refusal(*training, status=1)
    assert "Going on from step 4" in surrogate(*training).stderr
    assert load_run(tmp_path / "run").checksum == load_run(tmp_path / "undisturbed").checksum


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[: len(data) // 2], lambda data: b"", lambda data: data[:-1] + bytes([data[-1] ^ 1])],
)
def test_a_damaged_checkpoint_is_named_and_nothing_is_lost(training, before_each_update, tmp_path, damage):
    before_each_update(stop_at_update_6)
    refusal(*training, status=1)
    checkpoint = tmp_path / "run" / "checkpoint.safetensors"
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    before = contents(tmp_path)
    assert "checkpoint.safetensors is damaged" in refusal(*training)
    assert contents(tmp_path) == before
    assert surrogate_json(*training, "--force")["complete"]


def test_a_nan_loss_goes_back_to_the_last_good_state(training, before_each_update, tmp_path):
    weights = {}

    def trouble(update, recipe):
        weights[update] = torch.nn.utils.parameters_to_vector(recipe.stepper.parameters()).detach().clone()
        if update == 6:
            poison(recipe)

    before_each_update(trouble)
    assert "last good state" in surrogate(*training).stderr
    assert torch.equal(weights[7], weights[4]) and not torch.equal(weights[6], weights[4])
    run = load_run(tmp_path / "run")
    assert run.record.steps == 12 and all(p.isfinite().all() for p in run.stepper.parameters())


def test_a_loss_that_always_becomes_nan_says_what_to_change(training, before_each_update):
    before_each_update(lambda update, recipe: update > 4 and poison(recipe))
    assert "--learning-rate" in refusal(*training, status=1)


def test_a_loss_that_is_nan_before_any_update_is_not_blamed_on_the_rate(training, before_each_update):
    before_each_update(lambda _, recipe: poison(recipe))
    said = refusal(*training, status=1)
    assert "before any update" in said and "rate" not in said


def out_of_memory_above(batch):
    def trouble(_, recipe):
        if recipe.batch > batch:
            raise torch.OutOfMemoryError("CUDA out of memory")

    return trouble


def test_too_little_gpu_memory_lowers_the_batch(training, before_each_update, tmp_path):
    before_each_update(out_of_memory_above(2))
    assert "a batch of 2" in surrogate(*training, "--batch", 8).stderr
    assert load_run(tmp_path / "run").record.steps == 12


def test_recovery_waits_until_the_failed_updates_tensors_are_freed(training, before_each_update, monkeypatch):
    tensors, alive, restore = [], [], Checkpoint.restore_optimizer

    def trouble(update, _):
        if update == 5:
            activations = torch.zeros(1)
            tensors.append(weakref.ref(activations))
            raise torch.OutOfMemoryError("CUDA out of memory")

    before_each_update(trouble)
    monkeypatch.setattr(
        Checkpoint, "restore_optimizer", lambda *given: (alive.append(tensors[0]()), restore(*given))
    )
    surrogate(*training)
    assert alive == [None]


def test_no_gpu_memory_at_all_says_what_to_change(training, before_each_update):
    before_each_update(out_of_memory_above(0))
    assert "--size small" in refusal(*training, status=1)


def test_running_out_of_gpu_memory_outside_an_update_says_what_to_change(training, monkeypatch, tmp_path):
    def exhausted(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    surrogate(*training)
    monkeypatch.setattr("surrogate_models.rollout.Cases.predict", exhausted)
    assert "--device cpu" in refusal("evaluate", tmp_path / "run", status=1)
    assert "--device cpu" in refusal(*training, "--force", status=1)
