"""An ONNX file, and its record in the run folder, under the artifact rule. It needs no torch."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from surrogate_common.artifacts import Artifact, Listing
from surrogate_common.checksums import file_checksum
from surrogate_common.errors import BadInput
from surrogate_models.runs import record as runs

from .record import RECORD, REVISION, Export, read_export


def made_from(weights: str, revision: int = REVISION) -> dict[str, Any]:
    """What decides an export's bytes: the weights' checksum, and the exporter."""
    return {"the weights": weights, "the exporter's revision": revision}


class ModelArtifact(Artifact):
    """The ONNX file."""

    def recognise(self) -> Listing | None:
        if not self.path.is_file():
            return None
        from surrogate_runtime import Engine

        with suppress(BadInput):
            card = Engine(self.path, "cpu", threads=1).card
            inputs = made_from(str(card.made.get("weights")), card.made.get("exporter_revision", 1))
            return Listing(inputs, {self.path.name: None}, complete=True)
        return None


class RecordArtifact(Artifact):
    """The export's record in the run folder."""

    is_record = True

    def __init__(self, run: Path) -> None:
        super().__init__(run / RECORD, part_of=runs.RECORD)

    def recognise(self) -> Listing | None:
        export = read_export(self.folder)
        return Listing(made_from(export.weights), {RECORD: None}, complete=True) if export else None


def saved_export(run: Path, path: Path | None = None) -> Export | None:
    """The run's latest export, if its file is whole, is of the run's present weights, and is at `path`."""
    if (export := read_export(run)) is None:
        return None
    if export.weights != file_checksum(run / runs.WEIGHTS)[:16]:
        return None
    # The record's path is relative to wherever the export was run.
    for place in (path,) if path else (export.path, run.parent / export.path.name):
        if place.is_file() and file_checksum(place) == export.checksum:
            return replace(export, path=place)
    return None
