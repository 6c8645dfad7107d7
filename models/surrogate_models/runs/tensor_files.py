"""Reading our safetensors files without torch."""

import json
import zlib
from collections.abc import Mapping
from functools import reduce
from pathlib import Path

import safetensors
from surrogate_common.arrays import Array
from surrogate_common.errors import Damaged

METADATA_KEY = "surrogate"  # the only one, since the order of several would change from run to run


def crc(arrays: Mapping[str, Array]) -> int:
    """The format has no checksum of its own, so a changed byte would load unnoticed."""
    return reduce(lambda so_far, name: zlib.crc32(arrays[name].tobytes(), so_far), sorted(arrays), 0)


def read_arrays(path: Path) -> tuple[dict[str, Array], str]:
    """The arrays, and the JSON record that goes with them."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            record = file.metadata()[METADATA_KEY]
        if json.loads(record)["crc32"] != crc(arrays):
            raise ValueError("its checksum does not match")
    except (safetensors.SafetensorError, FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise Damaged(
            f"{path} is damaged or missing ({error}).", "Restore it, or train again with --force."
        ) from error
    return arrays, record
