import huggingface_hub
import numpy as np
import pytest
import torch
from surrogate_fields import BadInput
from surrogate_models import TrainSettings, evaluate, train
from surrogate_models.recipes import perceptual
from surrogate_models.recipes.paper import PaperRecipe
from surrogate_models.runs.record import FUTURE_SCALING, MODEL
from surrogate_models.training_data import TrainingData
from torch.nn import functional


@pytest.fixture(scope="module")
def run(heat, tmp_path_factory):
    return train(heat, tmp_path_factory.mktemp("run"), recipe="paper", steps=2, batch=2)


def relu2_2(field, weights):
    def layer(x, number):
        return functional.conv2d(
            x, *(weights[f"features.{number}.{p}"] for p in ("weight", "bias")), padding=1
        ).relu()

    channels = [((field + 1) / 2 - m) / s for m, s in ((0.485, 0.229), (0.456, 0.224), (0.406, 0.225))]
    return layer(layer(functional.max_pool2d(layer(layer(torch.cat(channels, 1), 0), 2), 2), 5), 7)


def test_the_protocol_is_as_printed(heat, run):
    config, settings = run.stepper.config, TrainSettings(recipe="paper")
    assert (config.history, config.core, config.laws, config.bounded) == (
        7,
        None,
        (None,),
        False,
    )
    recipe = PaperRecipe(run.stepper, TrainingData(heat, settings, torch.device("cpu")), settings)
    assert type(recipe.optimizer) is torch.optim.Adam
    assert (recipe.batch, recipe.natural_rounds, recipe.optimizer.defaults["weight_decay"]) == (
        40,
        1000,
        1e-5,
    )
    assert recipe.learning_rate(0, 0) == recipe.learning_rate(0.99, 10**5) == 1e-4


def test_an_epochs_loss_is_equation_7_on_simulations_scaled_by_their_whole_range(heat, run, vgg):
    settings = TrainSettings(recipe="paper", batch=21)  # three simulations of seven windows
    recipe = PaperRecipe(run.stepper, TrainingData(heat, settings, torch.device("cpu")), settings)
    recipe.begin_round(0, [0], range(21))
    windows = []
    for simulation in heat["train"]:
        frames = simulation.read(0, 14)[:, 0]
        scaled = 2 * (frames - frames.min()) / (frames.max() - frames.min()) - 1
        windows += [scaled[start : start + 8] for start in range(7)]
    windows = torch.tensor(np.array(windows))
    predicted, true = run.stepper.learned.network(windows[:, :7]), windows[:, 7:] - windows[:, 6:7]
    pixels, features = (
        (predicted - true).square().mean(),
        (relu2_2(predicted, vgg) - relu2_2(true, vgg)).square().mean(),
    )
    assert features > 1e-3 * pixels
    assert recipe().item() == pytest.approx((pixels + features).item(), rel=1e-4)


def test_both_scalings_are_scored_and_only_one_looks_ahead(heat, run):
    rows = evaluate(run).splits["test"].rows
    for row, known in ((MODEL, 7), (FUTURE_SCALING, 14)):
        errors = []
        for simulation in heat["test"]:
            truth = torch.from_numpy(simulation.read(0, 14)[:, 0])
            low, high = truth[:known].aminmax()
            frames = 2 * (truth[:7] - low) / (high - low) - 1
            for _ in range(7):
                frames = torch.cat(
                    [frames, frames[-1:] + run.stepper.learned.network(frames[None, -7:])[0].detach()]
                )
            error = (frames[7:] + 1) / 2 * (high - low) + low - truth[7:]
            errors.append(float(2 * error.square().mean().sqrt() / (truth.max() - truth.min())))
        assert rows[row].rmse_by_simulation == pytest.approx(errors, rel=1e-4)


@pytest.mark.parametrize(
    ("model", "recipe"),
    [("vit", "paper"), ("afno", "default"), ("pde-transformer", "paper"), ("kan-unet", "default")],
)
def test_the_pairs_of_network_and_recipe_that_the_export_test_leaves_out(heat, tmp_path, model, recipe):
    run = train(heat, tmp_path, model=model, recipe=recipe, steps=2, batch=2, without=("core",))
    assert run.record.steps == 2
    assert run.record.validation_rmse is not None


def test_weights_that_cannot_be_had_are_explained(monkeypatch, tmp_path):
    monkeypatch.setenv(perceptual.FOLDER_VARIABLE, str(tmp_path))
    for _ in ("missing", "damaged"):
        with pytest.raises(BadInput, match="does not hold VGG-16"):
            perceptual.PerceptualLoss()
        (tmp_path / perceptual.FILE).write_text("<html>")

    def offline(*_):
        raise ConnectionError

    monkeypatch.delenv(perceptual.FOLDER_VARIABLE)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(BadInput, match=r"could not be downloaded.*SURROGATE_VGG16"):
        perceptual.PerceptualLoss()
