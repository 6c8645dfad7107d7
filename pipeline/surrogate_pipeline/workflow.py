"""The whole job: data, training, scores, export, a guarded rollout and the report."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import surrogate_export
import surrogate_models
import surrogate_runtime
from surrogate_common.errors import BadInput, Stale, unknown_name
from surrogate_common.events import Reporter, silent
from surrogate_common.options import options_of
from surrogate_common.storage import locked
from surrogate_common.user_code import load_object
from surrogate_export.artifact import ModelArtifact
from surrogate_export.record import Export
from surrogate_fields.dataset.folder import Dataset
from surrogate_fields.importing.settings import ImportSettings
from surrogate_models.evaluation.artifact import saved_evaluation
from surrogate_models.evaluation.results import Evaluation
from surrogate_models.runs.artifact import RunArtifact
from surrogate_models.runs.record import CHECKPOINT, CORE, WEIGHTS, RunRecord
from surrogate_models.settings import TrainSettings
from surrogate_runtime.results import RolloutResult
from surrogate_solvers.settings import GenerateSettings

from .data_stage import find_source, settings_from
from .reports.page import PageArtifact
from .reports.run_report import write_report
from .stages import DATASET, GUARDED, ONNX, REPORT, RUN, redo_if_stale

_FLAGS = {
    field.name: flag
    for settings in (GenerateSettings, ImportSettings, TrainSettings)
    for flag, field in options_of(settings).items()
}


@dataclass(frozen=True)
class Result:
    folder: Path
    dataset: Path
    run: Path
    report: Path
    training: RunRecord
    evaluation: Evaluation
    export: Export
    rollout: RolloutResult  # of the test split; `rollout.error()` is what to raise if a check failed


def run_all(
    source: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    *,
    quantity: str | None = None,
    force: bool = False,
    report: Reporter = silent,
    **options: Any,
) -> Result:
    """Take a system, files or a dataset through every stage. `options` are fields of the stages' settings.

    Finished stages are reused. One that was made differently is refused or, with `force`, made again.
    """
    names = [str(source)] if isinstance(source, str | Path) else [str(name) for name in source]
    found = find_source(names, options)
    applicable = [
        field.name for kind in (*found.settings, TrainSettings) for field in options_of(kind).values()
    ]
    refuse_others(options, applicable, found.description)
    settings, folder = settings_from(TrainSettings, options), Path(out) if out else found.folder
    if quantity:
        load_object(quantity)
    require_ready(folder, settings, force)
    with locked(folder):
        # Training's refusals come first, or the earlier run would be left without its data.
        check = partial(surrogate_models.require_trainable, settings=settings) if force else None
        dataset = found.make(folder / DATASET, force=force, report=report, check=check)
        return from_dataset(dataset, folder, settings, quantity, force, report)


def refuse_others(options: Mapping[str, Any], applicable: Sequence[str], what: str) -> None:
    for name in options:
        if name not in _FLAGS:
            raise unknown_name("option", name, _FLAGS)
    if flags := [_FLAGS.get(name) or name for name in options if name not in applicable]:
        verb, pronoun = ("does", "it") if len(flags) == 1 else ("do", "them")
        raise BadInput(f"{', '.join(flags)} {verb} not apply to {what}.", f"Leave {pronoun} out.")


def require_ready(folder: Path, settings: TrainSettings, force: bool) -> None:
    """Refuse now what a later stage would refuse only after minutes of work."""
    if os.environ.get("WORLD_SIZE", "") not in ("", "1"):
        raise BadInput("`run` is a single process.", "Use torchrun with `surrogate train`.")
    if settings.device == "cuda":
        from surrogate_models.devices import choose_device

        choose_device(settings.device)
    if ":" in (settings.model or ""):
        load_object(str(settings.model))
    RunArtifact(folder / RUN).require_free((WEIGHTS, CORE, CHECKPOINT))
    PageArtifact(folder / REPORT).require_free()
    ModelArtifact(folder / ONNX).require_free()
    if not force and (folder / ONNX).exists() and not (folder / RUN).exists():
        raise Stale(
            f"{folder / ONNX} already exists, and was not made from {folder / RUN}.",
            "Choose another --out, or add --force to replace it.",
        )


def from_dataset(
    dataset: Dataset,
    folder: Path,
    settings: TrainSettings,
    quantity: str | None,
    force: bool,
    report: Reporter,
) -> Result:
    """Every stage after the data, in a folder that the caller has locked."""
    if "test" not in dataset.splits:
        raise BadInput(
            f"{dataset.path} has no test simulations.", "Add some, or use `surrogate train` alone."
        )
    run = redo_if_stale(force, surrogate_models.train, dataset, folder / RUN, settings, report=report)
    evaluation = saved_evaluation(run.path)
    if quantity or not evaluation or evaluation.quantity != run.problem.quantity.label:
        evaluation = surrogate_models.evaluate(run, quantity=quantity, device=settings.device, report=report)
    export = redo_if_stale(force, surrogate_export.export_onnx, run, folder / ONNX, report=report)
    scored = evaluation.splits.get("test")
    if scored is None or "test" in evaluation.too_short:
        raise BadInput(
            f"A test simulation of {dataset.path} is too short for {export.path} to be rolled out on it.",
            "Give longer test simulations, or train with a shorter --history.",
        )
    given = min(scored.given, *(one.frames - 1 for one in dataset["test"]))
    after = max(given, export.fewest_frames or 1) - 1
    guarded = surrogate_runtime.RolloutSettings(scored.steps, after, keep="none", device=settings.device)
    rollout = surrogate_runtime.rollout(export.path, dataset.path, run.path / GUARDED, guarded, report=report)
    page = write_report(run.path, folder / REPORT, report=report)
    return Result(folder, dataset.path, run.path, page, run.record, evaluation, export, rollout)
