"""One run of a study: trained and scored in a worker, with its outcome kept in its folder."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import surrogate_models
from surrogate_common.artifacts import Artifact, Listing, State
from surrogate_common.errors import BadInput, SurrogateError, Unsupported
from surrogate_common.records import read_record, to_plain, write_record
from surrogate_common.storage import default_folder
from surrogate_fields.dataset.folder import Dataset, is_dataset
from surrogate_fields.opening import open_dataset
from surrogate_models.evaluation.results import Evaluation
from surrogate_models.runs.artifact import RunArtifact
from surrogate_models.runs.record import RECORD, RunRecord, read_run
from surrogate_models.settings import TrainSettings

from .design import Variant, short_name
from .sources import StudyData

OUTCOME = "evaluation-study.json"


@dataclass(frozen=True)
class TrialOutcome:
    """Its scores, or why it failed. Neither is set while a run is unfinished."""

    evaluation: Evaluation | None = None
    failure: str | None = None
    unsupported: bool = False  # the failure is only that the network does not take such data

    @property
    def status(self) -> str | None:
        """Why it has no scores, in one word."""
        if self.failure is not None:
            return "unsupported" if self.unsupported else "failed"
        return None if self.evaluation else "unfinished"


@dataclass(frozen=True)
class Trial:
    """One variant on one dataset, and its run folder."""

    source: StudyData
    variant: Variant
    folder: Path

    @classmethod
    def of(cls, source: StudyData, variant: Variant, study: Path) -> "Trial":
        """Named by what it is, not by its place in the grid, so a longer axis keeps the finished runs."""
        name, usual = variant.settings.model and short_name(variant.settings.model), to_plain(TrainSettings())
        settings = to_plain(replace(variant.settings, device="auto")) | {"model": name}
        identity = source.label, {key: value for key, value in settings.items() if value != usual[key]}
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:10]
        model = short_name(name).rpartition(":")[2]
        folder = default_folder(f"{source.problem.name[:40]}-{model}-{digest}").name
        return cls(source, variant, study / "runs" / folder)

    def record(self) -> RunRecord | None:
        """None before training begins."""
        return read_run(self.folder) if (self.folder / RECORD).exists() else None

    def outcome(self) -> TrialOutcome:
        """As it was last kept."""
        path = self.folder / OUTCOME
        return read_record(path, TrialOutcome) if path.exists() else TrialOutcome()

    def current_outcome(self) -> TrialOutcome:
        """Unfinished, if the data or the network's file has changed since it was scored."""
        outcome = self.outcome()
        if outcome.evaluation and is_dataset(self.source.path):
            with suppress(BadInput):
                dataset = open_dataset(self.source.path)
                if self.is_scored_on(dataset) and not self.is_stale(dataset):
                    return outcome
            return TrialOutcome()
        return outcome

    def is_scored_on(self, dataset: Dataset) -> bool:
        """Whether its scores are of these values."""
        evaluation = self.outcome().evaluation
        return evaluation is not None and evaluation.dataset_checksum == dataset.checksum(*self.source.splits)

    def is_stale(self, dataset: Dataset) -> bool:
        """Whether it holds a model that was trained on other data, or from other code."""
        artifact = RunArtifact(self.folder)
        return artifact.state(artifact.made_from(dataset, self.variant.settings)) is State.STALE

    def keep(self, outcome: TrialOutcome) -> None:
        """Write its outcome into its folder."""
        artifact = _OutcomeArtifact(self.folder / OUTCOME, part_of=RECORD)
        with artifact.locked(), artifact.writing({}, supersedes=True) as work:
            write_record(work.path(), outcome)
            work.finish()

    def fail(self, cause: str) -> None:
        """Keep the reason that it failed."""
        self.keep(TrialOutcome(failure=cause))


class _OutcomeArtifact(Artifact):
    is_record = True

    def recognise(self) -> Listing | None:
        found = self.path.is_file() and read_record(self.path, TrialOutcome) != TrialOutcome()
        return Listing({}, {OUTCOME: None}, complete=True) if found else None


def cause_of(error: Exception) -> str:
    """What a study shows of the error that stopped one of its runs."""
    return error.cause if isinstance(error, SurrogateError) else f"{type(error).__name__}: {error}"


def run_trial(trial: Trial) -> Trial:
    """A stale run is trained again: the study has refused that already, unless it was forced."""
    dataset, settings = open_dataset(trial.source.path), trial.variant.settings
    stale = trial.is_stale(dataset)
    if not stale and trial.is_scored_on(dataset):  # a pre-empted task starts its list again
        return trial
    try:
        run = surrogate_models.train(dataset, trial.folder, settings, force=stale)
        scores = surrogate_models.evaluate(run, dataset, splits=trial.source.splits, device=settings.device)
    except Exception as error:  # a user's network may raise anything
        trial.keep(TrialOutcome(None, cause_of(error), isinstance(error, Unsupported)))
    else:
        trial.keep(TrialOutcome(scores))
    return trial
