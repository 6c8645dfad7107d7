"""Making a result again from its records, and saying what differs."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import surrogate_fields
import surrogate_solvers
from surrogate_common.checksums import file_checksum
from surrogate_common.errors import BadInput, Foreign, InvalidOption, Stale
from surrogate_common.events import Note, Reporter, silent
from surrogate_common.storage import default_folder, locked
from surrogate_export.record import read_export
from surrogate_fields.dataset.folder import MANIFEST, Dataset, Manifest, is_dataset, read_manifest
from surrogate_fields.opening import open_dataset
from surrogate_models.evaluation.results import EVALUATION, read_evaluation
from surrogate_models.runs.artifact import network_of
from surrogate_models.runs.record import MODEL, WEIGHTS, RunRecord, find_run, read_run

from .data_stage import link, make_dataset, refuse_others
from .model_stages import WorkflowResult, from_dataset, require_ready
from .stages import DATASET, RUN

_PLACEMENT = ("workers", "cluster", "sbatch")


@dataclass(frozen=True)
class Repetition:
    """How a result that was made again compares with the original."""

    identical: bool
    same: dict[str, bool]  # for each thing that could be compared
    differences: list[str]  # in the results, and in what they were made with


def repeat_result(
    original: str | Path,
    out: str | Path | None = None,
    *,
    force: bool = False,
    report: Reporter = silent,
    **options: Any,
) -> tuple[WorkflowResult, Repetition]:
    """Make the dataset, run and export of a result again.

    `options` may only say where to compute, and where the run's own network file is.
    """
    earlier = find_run(original)
    record = read_run(earlier)
    if not record.complete:
        raise InvalidOption(f"{earlier} is unfinished.", "Run the command that began it again first.")
    data = (earlier / record.dataset).resolve()
    manifest = read_manifest(data) if (data / MANIFEST).is_file() else open_dataset(data).manifest
    placement = _PLACEMENT if "system" in manifest.source else ()
    refuse_others(options, ("device", "model", *placement), "--repeat of this result")
    home = earlier.resolve().parent if earlier.resolve().name == RUN else earlier.resolve()
    folder = Path(out) if out else default_folder(f"{home.name}-repeat")
    copy = folder / DATASET
    if (folder / RUN).resolve() == earlier.resolve() or (folder.resolve() / DATASET) == data:
        raise InvalidOption(f"{folder} holds the result to be repeated.", "Choose another --out.")
    device = options.pop("device", "cpu" if record.device.startswith("CPU") else "auto")
    model = network_of(earlier, record, options.pop("model", None)) or record.settings.model
    settings = replace(record.replaying_settings, model=model, device=device)
    check = require_ready(folder, settings, force)

    import torch

    threads = torch.get_num_threads()
    with locked(folder):
        dataset, remade = _dataset_again(data, manifest, copy, options, report, force=force, check=check)
        torch.set_num_threads(record.threads)
        try:
            result = from_dataset(dataset, folder, settings, None, force, report)
        finally:
            torch.set_num_threads(threads)
    with suppress(BadInput):  # what the dataset holds, where it is still there and may have been edited
        stored = open_dataset(data)
        manifest = replace(manifest, checksums={name: stored.split_checksum(name) for name in stored.splits})
    before, now = _outcomes(earlier, manifest if remade else None), _outcomes(result.run, dataset.manifest)
    changes = {part: _changes(before[part], now[part]) for part in before}
    causes = _changes(_circumstances(record, manifest), _circumstances(result.training, dataset.manifest))
    same = {part: not lines for part, lines in changes.items()}
    return result, Repetition(all(same.values()), same, [*chain(*changes.values()), *causes])


def _dataset_again(
    data: Path, manifest: Manifest, out: Path, placement: Mapping[str, Any], report: Reporter, **keywords: Any
) -> tuple[Dataset, bool]:
    """The dataset, and whether it was made again. If its sources are gone, the stored one serves."""
    source, stage = manifest.source, None
    if "system" in source:
        stage = partial(surrogate_solvers.regenerate, manifest, **placement)
    elif {"files", "settings"} <= source.keys():
        stage = partial(surrogate_fields.import_files, source["files"], **source["settings"])
    why = "It has no record of how it was made."
    if out.resolve() == data:
        why = "It was not made again when this repeat began."
    elif stage:
        try:
            return make_dataset(stage, out, report=report, **keywords), True
        except BadInput as error:
            if isinstance(error, Stale | Foreign) or out.exists() or not is_dataset(data):
                raise
            why = error.cause
    report(Note(f"Using {data} as it is. {why}", warning=True))
    return link(open_dataset(data), out, report=report, **keywords), False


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
        parts["scores"] = {f"the RMSE on {n}": s.rows[MODEL].rmse for n, s in evaluation.splits.items()}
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
