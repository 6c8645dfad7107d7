"""The paper's perceptual loss: the distance between VGG-16's relu2_2 features (Johnson et al. 2016)."""

import os
from pathlib import Path

import safetensors
import torch
from surrogate_common.errors import Unavailable, Unreadable
from torch import Tensor, nn
from torch.nn import functional

REPOSITORY, FILE = "timm/vgg16.tv_in1k", "model.safetensors"
FOLDER_VARIABLE = "SURROGATE_VGG16"
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_CURE = f"Put {FILE} from huggingface.co/{REPOSITORY} in a folder, and set {FOLDER_VARIABLE} to that folder."


def weights_file() -> Path:
    """From the user's folder, else the hub's cache, else the hub: this program's only use of the network."""
    if folder := os.environ.get(FOLDER_VARIABLE):
        return Path(folder) / FILE
    import huggingface_hub

    if isinstance(cached := huggingface_hub.try_to_load_from_cache(REPOSITORY, FILE), str):
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(REPOSITORY, FILE))
    except Exception as error:  # the hub and its HTTP client share no base class
        raise Unavailable(
            f"The paper's recipe needs VGG-16, which could not be downloaded ({type(error).__name__}).", _CURE
        ) from error


def first_layers() -> nn.Sequential:
    """VGG-16 up to relu2_2, numbered as in its weights file."""

    def rectified(inputs: int, outputs: int) -> tuple[nn.Module, nn.Module]:
        return nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(inplace=True)

    return nn.Sequential(
        *rectified(3, 64), *rectified(64, 64), nn.MaxPool2d(2), *rectified(64, 128), *rectified(128, 128)
    )


class PerceptualLoss(nn.Module):
    """Compares (batch, field, x, y) on the scale [-1, 1]; each field is shown as one grey picture."""

    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.layers = first_layers().requires_grad_(False)
        path = weights_file()
        try:
            with safetensors.safe_open(path, "pt") as file:
                self.layers.load_state_dict(
                    {name: file.get_tensor(f"features.{name}") for name in self.layers.state_dict()}
                )
        except (OSError, RuntimeError, safetensors.SafetensorError) as error:
            raise Unreadable(f"{path} is missing, or does not hold VGG-16's weights.", _CURE) from error
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN)[:, None, None])
        self.register_buffer("deviation", torch.tensor(IMAGENET_DEVIATION)[:, None, None])

    def features(self, fields: Tensor) -> Tensor:
        pictures = ((fields.flatten(0, 1)[:, None] + 1) / 2 - self.mean) / self.deviation
        features: Tensor = self.layers(pictures.contiguous(memory_format=torch.channels_last))
        return features

    def forward(self, predicted: Tensor, true: Tensor) -> Tensor:
        return functional.mse_loss(self.features(predicted), self.features(true))
