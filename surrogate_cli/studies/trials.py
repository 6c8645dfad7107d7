"""One run of a study: trained and scored in a worker, with its outcome kept in its folder."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path

from surrogate_fields.dataset import Dataset, open_dataset
from surrogate_fields.errors import SurrogateError
from surrogate_fields.records import read_record, to_plain, write_record
from surrogate_fields.checksums import file_checksum
from surrogate_fields.storage import default_folder
from surrogate_models.results import Evaluation
from surrogate_models.runs import RECORD, RunRecord, read_run
from surrogate_models.settings import TrainSettings

from .design import Variant, short_name
from .sources import Source

OUTCOME = "evaluation-study.json"  # a name that the run owns, so that training it afresh removes this too


@dataclass(frozen=True)
class Outcome:
    """Neither is set while a run is unfinished."""

    evaluation: Evaluation | None = None
    failure: str | None = None


@dataclass(frozen=True)
class Trial:
    source: Source
    variant: Variant
    folder: Path

    @classmethod
    def of(cls, source: Source, variant: Variant, study: Path) -> "Trial":
        """Named by what it is, not by its place in the grid, so a longer axis keeps the finished runs."""
        name, usual = variant.settings.model and short_name(variant.settings.model), to_plain(TrainSettings())
        settings = to_plain(replace(variant.settings, device="auto")) | {"model": name}
        identity = source.label, {key: value for key, value in settings.items() if value != usual[key]}
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:10]
        model = short_name(name).rpartition(":")[2]
        return cls(
            source,
            variant,
            study / "runs" / default_folder(f"{source.problem.name[:40]}-{model}-{digest}").name,
        )

    def record(self) -> RunRecord | None:
        return read_run(self.folder) if (self.folder / RECORD).exists() else None

    def outcome(self) -> Outcome:
        return read_record(self.folder / OUTCOME, Outcome) if (self.folder / OUTCOME).exists() else Outcome()

    def is_scored_on(self, dataset: Dataset) -> bool:
        evaluation = self.outcome().evaluation
        return evaluation is not None and evaluation.dataset_checksum == dataset.checksum(*self.source.splits)

    def is_stale(self, dataset: Dataset) -> bool:
        """Whether it holds a model that was trained on other data, or from other code."""
        record, file = self.record(), (self.variant.settings.model or "").rpartition(":")[0]
        return (
            record is not None
            and record.blueprint is not None
            and (record.dataset_checksum, record.model_checksum)
            != (dataset.checksum("train", "valid"), file_checksum(Path(file))[:16] if file else None)
        )

    def fail(self, cause: str) -> None:
        write_record(self.folder / OUTCOME, Outcome(failure=cause))


def run_trial(trial: Trial) -> Trial:
    if trial.is_scored_on(open_dataset(trial.source.path)):  # a pre-empted task starts its list again
        return trial
    from surrogate_models import evaluate, train

    (trial.folder / OUTCOME).unlink(missing_ok=True)
    try:
        run = train(trial.source.path, trial.folder, trial.variant.settings)
        evaluation = evaluate(
            run, trial.source.path, splits=trial.source.splits, device=trial.variant.settings.device
        )
    except SurrogateError as error:
        trial.fail(error.cause)
    except Exception as error:  # a user's network may raise anything
        trial.fail(f"{type(error).__name__}: {error}")
    else:
        write_record(trial.folder / OUTCOME, Outcome(evaluation))
    return trial
