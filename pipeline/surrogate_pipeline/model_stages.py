"""The workflow's stages after the data: training, scores, export, a guarded rollout and the report."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import surrogate_export
import surrogate_models
import surrogate_runtime
from surrogate_common.errors import Stale, Unsupported
from surrogate_common.events import Reporter
from surrogate_common.user_code import load_object
from surrogate_export.artifact import ModelArtifact
from surrogate_export.record import Export
from surrogate_fields.dataset.folder import Dataset
from surrogate_fields.dataset.writer import Check
from surrogate_fields.errors import InvalidData
from surrogate_models.evaluation.artifact import saved_evaluation
from surrogate_models.evaluation.results import Evaluation
from surrogate_models.runs.artifact import RunArtifact
from surrogate_models.runs.record import CHECKPOINT, CORE, WEIGHTS, RunRecord
from surrogate_models.settings import TrainSettings
from surrogate_runtime.results import RolloutResult

from .reports.page import PageArtifact
from .reports.run_report import write_report
from .stages import GUARDED, ONNX, REPORT, RUN, redo_if_stale


@dataclass(frozen=True)
class WorkflowResult:
    """Where `run_all` left each result, and their records."""

    folder: Path
    dataset: Path
    run: Path
    report: Path
    training: RunRecord
    evaluation: Evaluation
    export: Export
    rollout: RolloutResult  # of the test split; `rollout.error()` is what to raise if a check failed


def require_ready(folder: Path, settings: TrainSettings, force: bool) -> Check | None:
    """Refuse now what a later stage would refuse only after minutes of work.

    Returns:
        With `force`, the check that a new dataset must pass before it replaces the old one. Were training
        to refuse it afterwards, the earlier run would be left without its data.
    """
    if os.environ.get("WORLD_SIZE", "") not in ("", "1"):
        raise Unsupported("`run` is a single process.", "Use torchrun with `surrogate train`.")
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
    return partial(surrogate_models.require_trainable, settings=settings) if force else None


def from_dataset(
    dataset: Dataset,
    folder: Path,
    settings: TrainSettings,
    quantity: str | None,
    force: bool,
    report: Reporter,
) -> WorkflowResult:
    """Every stage after the data, in a folder that the caller has locked."""
    if "test" not in dataset.splits:
        raise InvalidData(f"{dataset.path} has no test simulations.", "Add some, or use `surrogate train`.")
    run = redo_if_stale(force, surrogate_models.train, dataset, folder / RUN, settings, report=report)
    evaluation = saved_evaluation(run.path)
    if quantity or not evaluation or evaluation.quantity != run.problem.quantity.label:
        evaluation = surrogate_models.evaluate(run, quantity=quantity, device=settings.device, report=report)
    export = redo_if_stale(force, surrogate_export.export_onnx, run, folder / ONNX, report=report)
    scored = evaluation.splits.get("test")
    if scored is None or "test" in evaluation.too_short:
        raise InvalidData(
            f"A test simulation of {dataset.path} is too short for {export.path} to be rolled out on it.",
            "Give longer test simulations, or train with a shorter --history.",
        )
    given = min(scored.given, *(one.frames - 1 for one in dataset["test"]))
    after = max(given, export.fewest_frames or 1) - 1
    guarded = surrogate_runtime.RolloutSettings(scored.steps, after, keep="none", device=settings.device)
    rollout = surrogate_runtime.rollout(export.path, dataset.path, run.path / GUARDED, guarded, report=report)
    page = write_report(run.path, folder / REPORT, report=report)
    return WorkflowResult(folder, dataset.path, run.path, page, run.record, evaluation, export, rollout)
