import pytest
import safetensors.torch
import torch
from surrogate_models.recipes import perceptual
from toys import drifting_heat, write_dataset


@pytest.fixture(scope="package", autouse=True)
def vgg(tmp_path_factory):
    """Random weights in VGG-16's shape, so that no test downloads the real ones."""
    folder = tmp_path_factory.mktemp("vgg")
    torch.manual_seed(0)
    weights = {f"features.{name}": values for name, values in perceptual.first_layers().state_dict().items()}
    safetensors.torch.save_file(weights, folder / perceptual.FILE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(perceptual.FOLDER_VARIABLE, str(folder))
        yield weights


@pytest.fixture(scope="package")
def heat(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("heat"), lambda rng: drifting_heat(rng, frames=14), train=3)
