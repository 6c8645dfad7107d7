"""What a study must know of each recipe before any run has been trained."""

from typing import NamedTuple

from surrogate_models.runs.record import FUTURE_SCALING, MODEL
from surrogate_models.settings import PAPER_BATCH, PAPER_EPOCHS


class Protocol(NamedTuple):
    """How a recipe trains and is scored. None where it decides for itself."""

    predictions: tuple[str, ...]  # the rows of its evaluation, baselines aside
    batch: int | None = None
    epochs: int | None = None  # of a run that is given no budget


PROTOCOLS = {
    "default": Protocol((MODEL,)),
    "paper": Protocol((MODEL, FUTURE_SCALING), PAPER_BATCH, PAPER_EPOCHS),
}
