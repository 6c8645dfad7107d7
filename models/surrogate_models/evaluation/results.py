"""An evaluation's record, readable without torch. None stands for a score that was not finite."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from surrogate_common.artifacts import Artifact
from surrogate_common.errors import NotFound
from surrogate_common.records import read_record
from surrogate_fields.problem import Problem
from surrogate_fields.start_kinds import StartKind

FORMAT_VERSION = 2
EVALUATION = "evaluation.json"

Curve: TypeAlias = list[float | None]


@dataclass(frozen=True)
class Scores:
    """Means over a split's simulations, unless a name says otherwise."""

    rmse: float | None
    rmse_std: float | None
    rmse_by_simulation: Curve
    rmse_by_field: Curve
    rmse_by_step: Curve
    spectral_similarity: float
    spectral_similarity_by_step: Curve
    spectral_similarity_without_mean: float
    log_spectrum_error: float | None
    horizon: float
    drift_by_step: Curve
    worst_drift: float | None  # over every step of every simulation
    spectrum: list[Curve]  # of the last frame, by field and wavenumber
    example_quantity: Curve  # the tracked quantity in the first simulation


@dataclass(frozen=True)
class StartScores:
    """From one way of starting a rollout."""

    kind: StartKind
    steps: int
    rmse: float | None
    persistence_rmse: float | None


@dataclass(frozen=True)
class SplitScores:
    """Of one split, whose rollouts were `given` true frames and went on for `steps`."""

    simulations: int
    given: int
    steps: int
    rows: dict[str, Scores]  # by the paper's protocol: MODEL first, then the baselines
    true_spectrum: list[Curve]
    true_example_quantity: Curve
    starts: tuple[StartScores, ...] = ()  # every way that the model can be started, the fewest frames first


@dataclass(frozen=True)
class Evaluation:
    """Every score of one run on one dataset, by split."""

    problem: Problem
    quantity: str  # what drift is measured on
    run_checksum: str
    dataset_checksum: str
    splits: dict[str, SplitScores]
    examples: (
        str  # an .npz in the run folder: "<split>/truth" and "<split>/prediction" of each first simulation
    )
    model: str = ""  # what MODEL is made of
    too_short: dict[str, int] = field(default_factory=dict)  # simulations with nothing to predict, by split
    format_version: int = FORMAT_VERSION


def read_evaluation(run: Path) -> Evaluation:
    """The scores of a run on its own dataset."""
    Artifact(run / EVALUATION).settle()
    if not (run / EVALUATION).is_file():
        raise NotFound(f"{run} has not been evaluated.", "Run `surrogate evaluate` on it.")
    return read_record(run / EVALUATION, Evaluation, FORMAT_VERSION)
