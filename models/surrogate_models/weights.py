"""Tensors on disk, as safetensors with a JSON record. Nothing is ever unpickled."""

import json
import zlib
from collections.abc import Mapping
from functools import reduce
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


def _crc(tensors: Mapping[str, Tensor]) -> int:
    """The format has no checksum of its own, so a changed byte would load unnoticed."""
    return reduce(lambda crc, name: zlib.crc32(tensors[name].numpy().tobytes(), crc), sorted(tensors), 0)


def save_tensors(path: Path, tensors: Mapping[str, Tensor], record: object) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    # One metadata key, since the order of several would change from run to run.
    metadata = {"surrogate": json.dumps(to_plain(record) | {"crc32": _crc(plain)})}
    with committed(path) as draft:
        require_space(path.parent, sum(tensor.nbytes for tensor in plain.values()))
        draft.write_bytes(safetensors.torch.save(plain, metadata))


def load_tensors(path: Path, kind: type[T]) -> tuple[dict[str, Tensor], T]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            record = file.metadata()["surrogate"]
        if json.loads(record)["crc32"] != _crc(tensors):
            raise ValueError("its checksum does not match")
    except (safetensors.SafetensorError, FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise BadInput(
            f"{path} is damaged or missing ({error}).", "Restore it, or train again with --force."
        ) from error
    return tensors, parse_record(record, kind, path)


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
