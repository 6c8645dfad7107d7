"""What the workflow adds to single stages, so that it redoes only what differs."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from zipfile import is_zipfile

from surrogate_fields.dataset import open_dataset
from surrogate_fields.errors import BadInput
from surrogate_fields.events import Note, Reporter, silent
from surrogate_fields.checksums import file_checksum
from surrogate_models.results import Evaluation, read_evaluation
from surrogate_models.runs import WEIGHTS, read_run

T = TypeVar("T")

DATASET, RUN, ONNX, REPORT = "dataset", "run", "model.onnx", "report.html"
GUARDED = "guarded-rollout"  # its record is kept in the run folder


def cured_by_force(error: BadInput) -> bool:
    return "--force" in error.cure


def redo_if_different(force: bool, stage: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    """Run a stage, and force it only if it refuses to go on with what its output holds."""
    try:
        return stage(*arguments, force=False, **keywords)
    except BadInput as error:
        if not (force and cured_by_force(error)):
            raise
        keywords["report"](Note(f"{error.cause} Replacing it."))
    return stage(*arguments, force=True, **keywords)


def saved_evaluation(run: Path) -> Evaluation | None:
    """The run's scores, unless its weights or its test data have changed since."""
    with suppress(BadInput, OSError):
        earlier = read_evaluation(run)
        if earlier.run_checksum == file_checksum(run / WEIGHTS)[:16] and is_zipfile(run / earlier.examples):
            try:
                dataset = open_dataset(run / read_run(run).dataset)
            except BadInput:
                return earlier  # a run that was copied without its data
            return earlier if dataset.checksum(*dataset.scored_splits) == earlier.dataset_checksum else None
    return None


def current_evaluation(run: Path, report: Reporter = silent) -> Evaluation:
    if saved := saved_evaluation(run):
        return saved
    from surrogate_models import evaluate

    return evaluate(run, report=report)
