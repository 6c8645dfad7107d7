"""What export found, kept in the run folder and readable without torch."""

from dataclasses import dataclass
from pathlib import Path

from surrogate_common.records import read_record

FORMAT_VERSION = 1
RECORD = "export.json"
REVISION = 2  # of how the graph and its limits are made; a file from before it is exported again


@dataclass(frozen=True)
class Export:
    """A verified ONNX file, with its agreement with torch and its speed."""

    path: Path
    size: int  # bytes
    checksum: str  # of the file
    weights: str  # checksum of the weights that it was made from
    # The largest difference from torch in any cell, as a share of the field's standard deviation:
    step_difference: float
    rollout_difference: float
    compared_steps: int  # under 100 only where the model itself blows up, or on a large 3D grid
    engine_seconds: float  # a step, on this machine's CPU, with checks
    solver_seconds: float | None  # a frame, on one core of the machine that made the data
    fewest_frames: int | None = None  # that the file starts from
    format_version: int = FORMAT_VERSION


def read_export(run: Path) -> Export | None:
    """The latest export of the run in this folder, if there was one."""
    return read_record(run / RECORD, Export, FORMAT_VERSION) if (run / RECORD).is_file() else None
