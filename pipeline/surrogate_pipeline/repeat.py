"""Making a result again from its records, and saying what differs."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import surrogate_fields
import surrogate_solvers
from surrogate_common.checksums import file_checksum
from surrogate_common.errors import BadInput, Foreign, Stale
from surrogate_common.events import Note, Reporter, silent
from surrogate_common.storage import default_folder, locked
from surrogate_export.record import read_export
from surrogate_fields.dataset.folder import MANIFEST, Dataset, Manifest, is_dataset, read_manifest
from surrogate_fields.opening import open_dataset
from surrogate_models.evaluation.results import EVALUATION, read_evaluation
from surrogate_models.runs.artifact import network_of
from surrogate_models.runs.record import MODEL, WEIGHTS, RunRecord, find_run, read_run

from .data_stage import in_place_of_link, link
from .stages import DATASET, RUN, redo_if_stale
from .workflow import Result, from_dataset, refuse_others, require_ready

_PLACEMENT = ("workers", "cluster", "sbatch")


@dataclass(frozen=True)
class Repetition:
    result: Result
    same: dict[str, bool]  # for each thing that could be compared
    differences: list[str]  # in the results, and in what they were made with

    @property
    def identical(self) -> bool:
        return all(self.same.values())


def repeat(
    original: str | Path,
    out: str | Path | None = None,
    *,
    force: bool = False,
    report: Reporter = silent,
    **options: Any,
) -> Repetition:
    """Make the dataset, run and export of a result again.

    `options` may only say where to compute, and where the run's own network file is.
    """
    earlier = find_run(original)
    record = read_run(earlier)
    if not record.complete:
        raise BadInput(f"{earlier} is unfinished.", "Run the command that began it again, then repeat it.")
    data = (earlier / record.dataset).resolve()
    manifest = read_manifest(data) if (data / MANIFEST).is_file() else open_dataset(data).manifest
    refuse_others(
        options, ("device", "model", *_PLACEMENT * ("system" in manifest.source)), "--repeat of this result"
    )
    home = earlier.resolve().parent if earlier.resolve().name == RUN else earlier.resolve()
    folder = Path(out) if out else default_folder(f"{home.name}-repeat")
    if (folder / RUN).resolve() == earlier.resolve() or (folder.resolve() / DATASET) == data:
        raise BadInput(f"{folder} holds the result to be repeated.", "Choose another --out.")
    device = options.pop("device", "cpu" if record.device.startswith("CPU") else "auto")
    model = network_of(earlier, record, options.pop("model", None)) or record.settings.model
    settings = replace(record.settings, model=model, replay=record.rounds, device=device)
    require_ready(folder, settings, force)

    import torch

    threads = torch.get_num_threads()
    with locked(folder):
        dataset, remade = _dataset_again(data, manifest, folder / DATASET, options, force, report)
        torch.set_num_threads(record.threads)
        try:
            result = from_dataset(dataset, folder, settings, None, force, report)
        finally:
            torch.set_num_threads(threads)
    with suppress(BadInput):  # what the dataset holds, where it is still there and may have been edited
        stored = open_dataset(data)
        manifest = replace(
            manifest, checksums={split: stored.split_checksum(split) for split in stored.splits}
        )
    before, now = _outcomes(earlier, manifest if remade else None), _outcomes(result.run, dataset.manifest)
    changes = {part: _changes(before[part], now[part]) for part in before}
    causes = _changes(_circumstances(record, manifest), _circumstances(result.training, dataset.manifest))
    return Repetition(
        result, {part: not lines for part, lines in changes.items()}, [*chain(*changes.values()), *causes]
    )


def _dataset_again(
    data: Path, manifest: Manifest, out: Path, placement: Mapping[str, Any], force: bool, report: Reporter
) -> tuple[Dataset, bool]:
    """The dataset, and whether it was made again. If its sources are gone, the stored one serves."""
    source = manifest.source

    def make(force: bool, report: Reporter) -> Dataset:
        with in_place_of_link(out, force):
            if "system" in source:
                return surrogate_solvers.regenerate(manifest, out, force=force, report=report, **placement)
            return surrogate_fields.import_files(
                source["files"], out, force=force, report=report, **source["settings"]
            )

    why = "It has no record of how it was made."
    if out.resolve() == data:
        why = "It was not made again when this repeat began."
    elif "system" in source or {"files", "settings"} <= source.keys():
        try:
            return redo_if_stale(force, make, report=report), True
        except BadInput as error:
            if isinstance(error, Stale | Foreign) or out.exists() or not is_dataset(data):
                raise
            why = error.cause
    report(Note(f"Using {data} as it is. {why}", warning=True))
    return link(open_dataset(data), out, force=force, report=report), False


def _changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return [f"{key} was {was}, now {now[key]}" for key, was in before.items() if now.get(key, was) != was]


def _outcomes(run: Path, manifest: Manifest | None) -> dict[str, dict[str, Any]]:
    """What a result's records say of each of its parts."""
    parts: dict[str, dict[str, Any]] = {}
    if manifest:
        parts["dataset"] = {f"the checksum of {name}": text[:16] for name, text in manifest.checksums.items()}
    parts["weights"] = {"the validation RMSE": read_run(run).validation_rmse}
    if (run / EVALUATION).is_file():
        evaluation = read_evaluation(run)
        parts["weights"]["the weights' checksum"] = evaluation.run_checksum
        parts["scores"] = {
            f"the RMSE on {n}": split.rows[MODEL].rmse for n, split in evaluation.splits.items()
        }
    if (run / WEIGHTS).is_file():
        parts["weights"]["the weights' checksum"] = file_checksum(run / WEIGHTS)[:16]
    if export := read_export(run):
        parts["ONNX file"] = {"the ONNX file's checksum": export.checksum[:16]}
    return parts


def _circumstances(record: RunRecord, manifest: Manifest) -> dict[str, Any]:
    return {
        **manifest.versions,
        **record.versions,
        **{f"the data's {key}": value for key, value in manifest.source.items()},
        "the device": record.device,
        "the number of threads": record.threads,
        "the number of processes": record.processes,
    }
