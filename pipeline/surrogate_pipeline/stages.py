"""Where the workflow keeps each stage's result, and how it redoes only what differs."""

from collections.abc import Callable
from typing import Any, TypeVar

from surrogate_common.errors import Stale
from surrogate_common.events import Note

T = TypeVar("T")

DATASET, RUN, ONNX, REPORT = "dataset", "run", "model.onnx", "report.html"
GUARDED = "guarded-rollout"  # its record is kept in the run folder


def redo_if_stale(force: bool, stage: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    """Run a stage, and force it only if its output holds a stale result. `keywords` must include `report`."""
    try:
        return stage(*arguments, force=False, **keywords)
    except Stale as error:
        if not force:
            raise
        keywords["report"](Note(f"{error.cause} Replacing it."))
    return stage(*arguments, force=True, **keywords)
