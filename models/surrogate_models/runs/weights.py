"""Tensors on disk, as safetensors with a JSON record. Nothing is ever unpickled."""

import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from surrogate_common.errors import Stale
from surrogate_common.records import parse_record, to_plain
from surrogate_common.storage import committed, require_space
from torch import Tensor

from ..config import ModelConfig
from ..settings import NETWORKS
from ..stepper.stepper import Stepper
from .migration import migrate_config, migrate_tensors
from .tensor_files import METADATA_KEY, crc, read_arrays

T = TypeVar("T")

SAMPLE = "sample_output"
SAMPLE_TOLERANCE = 1e-3  # of its largest value; another device rounds otherwise


def save_tensors(path: Path, tensors: Mapping[str, Tensor], record: object) -> None:
    """Write tensors with a dataclass `record`, whole or not at all."""
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    checksum = crc({name: tensor.numpy() for name, tensor in plain.items()})
    metadata = {METADATA_KEY: json.dumps(to_plain(record) | {"crc32": checksum})}
    with committed(path) as draft:
        require_space(path.parent, sum(tensor.nbytes for tensor in plain.values()))
        draft.write_bytes(safetensors.torch.save(plain, metadata))


def load_tensors(path: Path, kind: type[T], migrate: Callable[[Any], Any]) -> tuple[dict[str, Tensor], T]:
    """The tensors, and their record as a `kind`, once `migrate` has brought it up to date."""
    arrays, record = read_arrays(path)
    tensors = {name: torch.tensor(array) for name, array in migrate_tensors(arrays).items()}
    return tensors, parse_record(record, kind, path, migrate=migrate)


@torch.no_grad()
def _sample_output(stepper: Stepper) -> Tensor | None:
    """What a user's own network makes of a fixed input. No checksum sees the code that its file imports."""
    if stepper.learned is None or stepper.learned.config.model in NETWORKS:
        return None
    network, spec = stepper.learned.network, stepper.learned.spec
    inputs = torch.arange(spec.inputs * math.prod(spec.grid), dtype=torch.float64).sin().float()
    training = network.training
    first, second = (
        network.eval()(inputs.view(1, spec.inputs, *spec.grid).to(stepper.device, copy=True)).flatten()
        for _ in range(2)
    )
    network.train(training)
    return first[:: len(first) // 256 | 1].cpu() if _agree(first, second) else None  # it may be random


def _agree(one: Tensor, other: Tensor) -> bool:
    return bool((one - other).abs().max() <= SAMPLE_TOLERANCE * other.abs().max())


def save_stepper(path: Path, stepper: Stepper) -> None:
    """Write its weights with its model config."""
    sample = _sample_output(stepper)
    save_tensors(path, stepper.state_dict() | ({} if sample is None else {SAMPLE: sample}), stepper.config)


def load_stepper(path: Path) -> Stepper:
    """A saved stepper, on the CPU and in evaluation mode."""
    tensors, config = load_tensors(path, ModelConfig, migrate_config)
    stepper, recorded = Stepper(config), tensors.pop(SAMPLE, None)
    changed = Stale(
        f"The network, as it is now defined, is not the one that {path} was trained with.",
        "Restore the network's code and what it imports, or train again with --force.",
    )
    try:
        stepper.load_state_dict(tensors)
    except RuntimeError as error:
        raise changed from error
    if recorded is not None and ((sample := _sample_output(stepper)) is None or not _agree(sample, recorded)):
        raise changed
    return stepper.eval()
