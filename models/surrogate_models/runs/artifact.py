"""A run under the artifact rule. It needs no torch, so that anything can ask whether a run is done."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from surrogate_common.artifacts import Artifact, Listing
from surrogate_common.checksums import combined, file_checksum
from surrogate_common.errors import Damaged, UserCodeError
from surrogate_common.records import to_plain
from surrogate_common.user_code import has_checksum, trusted_file
from surrogate_fields.dataset.folder import Dataset
from surrogate_fields.problem import Problem

from ..settings import TrainSettings
from .record import CHECKPOINT, CORE, CORE_ALONE, RECORD, WEIGHTS, RunRecord, read_run
from .tensor_files import read_arrays

LEARNT_FROM = ("train", "valid")
_KEY_OF = {"export.json": "step_difference", "evaluation-study.json": "failure"}


def _made_from(
    settings: TrainSettings, problem: Problem | None, data: str, model_file: str | None
) -> dict[str, Any]:
    """A network's file may move; its checksum says if it changed."""
    model = settings.model and Path(settings.model).name
    chosen: dict[str, Any] = to_plain(replace(settings, model=model, device="auto", replay=()))
    del chosen["replay_stops"]  # they go with the rounds
    rounds = combined(map(repr, settings.replay))[:16] if settings.replay else None
    stated = (
        {"stated": problem.stated, "units": problem.units} if problem and problem.stated is not None else {}
    )
    chosen["the problem"] = problem and to_plain(problem.physics | stated)
    return chosen | {"the data's checksum": data, "the model file": model_file, "the rounds repeated": rounds}


def model_checksum(settings: TrainSettings) -> str | None:
    """Of the user's own network file."""
    file = Path((settings.model or "").rpartition(":")[0])
    return file_checksum(file)[:16] if file.is_file() else None


def network_of(run: Path, record: RunRecord, named: str | None = None) -> str | None:
    """The run's own FILE.py:CLASS, if that is unchanged and this user names it now or has before."""
    recorded, checksum = record.settings.model or "", record.model_checksum
    name = recorded.rpartition(":")[2]
    if named is None:
        if not recorded.endswith(f".py:{name}"):
            return None
        command = shlex.join(["surrogate", "evaluate", str(run), "--model", f"FILE.py:{name}"])
        cure = f"Read that file, and if you want it run, name it once: `{command}`."
        return f"{trusted_file(recorded, checksum, cure)}:{name}"
    file, _, attribute = named.rpartition(":")
    if attribute != name or (checksum and not has_checksum(Path(file), checksum)):
        raise UserCodeError(
            f"{named} is not the network that {run} was trained with, or its file has changed.",
            f"Name {Path(recorded).name or 'no --model'} as it was, or train again with --force.",
        )
    return named


class RunArtifact(Artifact):
    """A run folder."""

    grows_in_place = is_record = True

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / RECORD)

    def data_checksum(self, dataset: Dataset) -> str:
        """As the run here recorded it, if that is of the same values."""
        recorded = (listing := self.listing()) and listing.made_from["the data's checksum"]
        same = recorded and dataset.had_checksum(recorded, *LEARNT_FROM)
        return str(recorded) if same else dataset.checksum(*LEARNT_FROM)

    def made_from(self, dataset: Dataset, settings: TrainSettings) -> dict[str, Any]:
        """What decides the weights."""
        problem: Problem | None = dataset.problem
        if listing := self.listing():  # format 1 did not record what was stated, nor at first any problem
            recorded = listing.made_from["the problem"]
            problem = recorded and (
                problem if "stated" in recorded else replace(dataset.problem, stated=None)
            )
        return _made_from(settings, problem, self.data_checksum(dataset), model_checksum(settings))

    def recognise(self) -> Listing | None:
        if not self.path.is_file():
            return None
        record = read_run(self.folder)
        problem = record.problem or (record.config.problem if record.config else None)
        made_from = _made_from(record.settings, problem, record.dataset_checksum, record.model_checksum)
        names = [RECORD, *_tensor_files(record), *record.snapshots.values()]
        names += self._results_of_format_1() if record.format_version == 1 else ()
        return Listing(made_from, dict.fromkeys(names), record.complete)

    def _results_of_format_1(self) -> Iterator[str]:
        """Scores and the export's record, which have no listings of their own to say that they go with it."""
        for path in self.folder.glob("e*.json"):
            with suppress(OSError, ValueError, AttributeError):
                keys = json.loads(path.read_bytes()).keys()
                if re.fullmatch("evaluation(-[0-9a-f]{16})?", path.stem) and "run_checksum" in keys:
                    yield from (path.name, f"{path.stem}.npz")
                elif _KEY_OF.get(path.name) in keys:
                    yield path.name

    def damage(self, folder: Path) -> str | None:
        try:
            record = read_run(folder)
            for name in _tensor_files(record):
                if (folder / name).exists() or name == WEIGHTS:
                    read_arrays(folder / name)
        except Damaged as error:
            return error.cause.rstrip(".")
        except FileNotFoundError:
            return f"{folder / RECORD} is missing"
        return None

    def has_progress(self, folder: Path, listing: Listing) -> bool:
        try:
            record = read_run(folder)
        except FileNotFoundError:
            return any((folder / name).exists() for name in listing.files)
        except Damaged:
            return True
        return bool(record.config or record.rounds)


def _tensor_files(record: RunRecord) -> list[str]:
    held = {WEIGHTS: record.config, CORE: CORE_ALONE in record.baselines, CHECKPOINT: not record.complete}
    return [name for name, is_held in held.items() if is_held]
