"""Tensors on disk, as safetensors with a JSON record. Nothing is ever unpickled."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import safetensors
import safetensors.torch
from surrogate_fields.errors import BadInput
from surrogate_fields.records import parse_record, to_plain
from surrogate_fields.storage import committed, require_space
from torch import Tensor

from .blueprint import Blueprint
from .stepper import Stepper

T = TypeVar("T")


def save_tensors(path: Path, tensors: Mapping[str, Tensor], record: object) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with committed(path) as draft:
        require_space(path.parent, sum(tensor.nbytes for tensor in plain.values()))
        draft.write_bytes(safetensors.torch.save(plain, {"surrogate": json.dumps(to_plain(record))}))


def load_tensors(path: Path, kind: type[T]) -> tuple[dict[str, Tensor], T]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            return tensors, parse_record(file.metadata()["surrogate"], kind, path)
    except (safetensors.SafetensorError, FileNotFoundError, KeyError, TypeError) as error:
        raise BadInput(
            f"{path} is damaged or missing ({error}).", "Restore it, or train again with --force."
        ) from error


def save_stepper(path: Path, stepper: Stepper) -> None:
    save_tensors(path, stepper.state_dict(), stepper.blueprint)


def load_stepper(path: Path) -> Stepper:
    tensors, blueprint = load_tensors(path, Blueprint)
    stepper = Stepper(blueprint)
    try:
        stepper.load_state_dict(tensors)
    except RuntimeError as error:
        raise BadInput(
            f"The weights in {path} do not fit the network as it is now defined.",
            "Restore the network's code, or train again with --force.",
        ) from error
    return stepper.eval()
