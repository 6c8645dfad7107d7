"""Run folders and their records, readable without torch."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from surrogate_common.artifacts import Artifact
from surrogate_common.errors import NotFound
from surrogate_common.records import read_record
from surrogate_common.storage import WORK_FOLDER
from surrogate_fields.problem import Problem

from ..config import ModelConfig
from ..found_equation import FoundEquation
from ..settings import Round, TrainSettings
from .migration import migrate_record

FORMAT_VERSION = 2
RECORD = "run.json"
WEIGHTS = "weights.safetensors"  # the best so far, with its model config
CORE = "core.safetensors"  # the linear core alone, which every table shows
CHECKPOINT = "checkpoint.safetensors"  # where training goes on from; removed at the end
SNAPSHOTS = "snapshots"
# The rows of every table of scores.
MODEL, CORE_ALONE, PERSISTENCE = "surrogate", "linear core alone", "persistence"
SCHEDULED_CORE, EQUATION_CORE = "scheduled core alone", "equation core alone"
FUTURE_SCALING = "surrogate, scaled by future frames"


@dataclass(frozen=True)
class CurvePoint:
    """A round's mean loss, and its validation RMSE if it had one."""

    step: int
    loss: float | None  # None where it was not finite
    validation: float | None = None


@dataclass(frozen=True)
class RunRecord:
    """How a run was made and how it did: run.json."""

    settings: TrainSettings
    dataset: str  # relative to the run folder, so that the two can move together
    dataset_checksum: str  # of the training and validation values
    model_checksum: str | None  # of the user's own network file
    versions: dict[str, str]
    device: str
    threads: int
    processes: int = 1
    problem: Problem | None = None  # of the dataset; format 1 has it only in the model config
    config: ModelConfig | None = None  # of the best stepper so far
    findings: tuple[str, ...] = ()
    noise: tuple[float, ...] = ()  # standard deviation of each field's noise, in physical units
    parameter_count: int = 0
    training_simulations: int = 0
    validation_simulations: int = 0
    validation_rmse: float | None = None
    earliest_validation_rmse: float | None = None  # from frame 0, given as few frames as the model reads
    validation_rmse_by_step: tuple[float | None, ...] = ()
    baselines: dict[str, float | None] = field(default_factory=dict)  # their validation RMSE
    equation: FoundEquation | None = None  # the best that was found, whether or not the model has it
    stops: tuple[float | None, ...] = ()  # where the phases before the rounds were cut short
    rounds: tuple[Round, ...] = ()
    curve: tuple[CurvePoint, ...] = ()
    seconds: float = 0.0
    complete: bool = False
    format_version: int = FORMAT_VERSION

    @property
    def steps(self) -> int:
        return sum(stretch.steps for stretch in self.rounds)

    @property
    def replaying_settings(self) -> TrainSettings:
        """Its settings, with all that the clock decided, so that they train the same weights again."""
        return replace(self.settings, replay=self.rounds, replay_stops=self.stops)

    @property
    def snapshots(self) -> dict[int, str]:
        """The names that its snapshots can have, by training step."""
        return {point.step: snapshot_name(point.step) for point in self.curve if self.settings.snapshots}


def snapshot_name(step: int) -> str:
    """Relative to the run folder."""
    return f"{SNAPSHOTS}/{step:09d}.safetensors"


def read_run(folder: Path) -> RunRecord:
    """The record in a run folder, of any format version up to ours."""
    return read_record(folder / RECORD, RunRecord, FORMAT_VERSION, migrate_record)


def list_runs(work: Path = WORK_FOLDER) -> list[Path]:
    """Run folders under `work`, the latest first."""
    records = [*work.glob(f"*/{RECORD}"), *work.glob(f"*/*/{RECORD}")]
    return [path.parent for path in sorted(records, key=lambda path: -path.stat().st_mtime)]


def find_run(path: str | Path | None) -> Path:
    """The run folder at `path` or just inside it; the latest under the work folder if `path` is None."""
    if path is None:
        if not (runs := list_runs()):
            raise NotFound(f"There is no run under {WORK_FOLDER}.", "Train one, or name a run folder.")
        path = runs[0]
    for folder in (Path(path), Path(path) / "run"):
        Artifact(folder / RECORD).settle()
        if (folder / RECORD).is_file():
            return folder
    raise NotFound(f"{path} is not a run folder.", "Name a folder that `surrogate train` wrote.")
