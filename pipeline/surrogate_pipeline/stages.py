"""What the workflow adds to single stages, so that it redoes only what differs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from surrogate_common.errors import Stale
from surrogate_common.events import Note, Reporter, silent
from surrogate_models.evaluation.artifact import saved_evaluation
from surrogate_models.evaluation.results import Evaluation

T = TypeVar("T")

DATASET, RUN, ONNX, REPORT = "dataset", "run", "model.onnx", "report.html"
GUARDED = "guarded-rollout"  # its record is kept in the run folder


def redo_if_stale(force: bool, stage: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    """Run a stage, and force it only if its output holds a stale result."""
    try:
        return stage(*arguments, force=False, **keywords)
    except Stale as error:
        if not force:
            raise
        keywords["report"](Note(f"{error.cause} Replacing it."))
    return stage(*arguments, force=True, **keywords)


def current_evaluation(run: Path, report: Reporter = silent) -> Evaluation:
    if saved := saved_evaluation(run):
        return saved
    from surrogate_models import evaluate

    return evaluate(run, report=report)
