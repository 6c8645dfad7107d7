"""A run's scores under the artifact rule. Commands, the workflow and the TUI all ask here."""

from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from surrogate_common.artifacts import Artifact, Listing, State
from surrogate_common.checksums import file_checksum
from surrogate_common.errors import BadInput
from surrogate_common.records import read_record
from surrogate_fields.opening import open_dataset

from ..runs.record import RECORD, WEIGHTS, read_run
from .results import EVALUATION, FORMAT_VERSION, Evaluation, read_evaluation


def made_from(weights: str, data: str, version: int = FORMAT_VERSION) -> dict[str, Any]:
    """What decides the scores: the checksums of the weights and of the scored data."""
    return {"the weights": weights, "the scored data": data, "the format": version}


class EvaluationArtifact(Artifact):
    """A record of scores, with its example rollouts."""

    is_record = True

    def __init__(self, path: Path) -> None:
        super().__init__(path, part_of=RECORD)

    def recognise(self) -> Listing | None:
        if not self.path.is_file():
            return None
        found = read_record(self.path, Evaluation, FORMAT_VERSION)
        inputs = made_from(found.run_checksum, found.dataset_checksum, found.format_version)
        return Listing(inputs, dict.fromkeys((self.path.name, f"{self.path.stem}.npz")), complete=True)

    def damage(self, folder: Path) -> str | None:
        examples = (folder / self.path.name).with_suffix(".npz")
        return None if is_zipfile(examples) else f"{examples.name} cannot be read"


def saved_evaluation(run: Path) -> Evaluation | None:
    """The run's scores on its own dataset, unless its weights or the scored data have changed since."""
    with suppress(BadInput, OSError):
        scores, weights = read_evaluation(run), file_checksum(run / WEIGHTS)[:16]
        data = run / read_run(run).dataset
        if data.exists():
            dataset = open_dataset(data)
            inputs = made_from(weights, dataset.checksum(*dataset.scored_splits))
        else:  # a run that was copied without its data cannot be scored again
            inputs = made_from(weights, scores.dataset_checksum, scores.format_version)
        return scores if EvaluationArtifact(run / EVALUATION).state(inputs) is State.DONE else None
    return None
