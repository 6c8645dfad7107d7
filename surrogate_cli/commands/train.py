from pathlib import Path
from typing import Annotated

import surrogate_fields
import typer
from surrogate_common.storage import require_present
from surrogate_fields.start_kinds import StartKind
from surrogate_models.settings import TrainSettings

from ..command import Force
from ..terminal import Terminal


def command(
    terminal: Terminal,
    settings: TrainSettings,
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="From `generate` or `import`.")],
    out: Annotated[
        Path | None, typer.Option(metavar="RUN", help="By default surrogate-work/<name>/run.")
    ] = None,
    force: Force = False,
) -> object:
    """Train a surrogate on a dataset."""
    require_present(dataset, "Make one with `surrogate generate` or `surrogate import`.")

    opened = surrogate_fields.open_dataset(dataset)  # a folder that is no dataset need not wait for torch

    from surrogate_models import train
    from surrogate_models.runs.record import MODEL
    from surrogate_pipeline.reports.tables import duration, number

    run = train(opened, out, settings, force=force, report=terminal)
    record = run.record
    scores = {f"{MODEL}: {run.stepper.config.label}": record.validation_rmse, **record.baselines}
    terminal.table(("Prediction", "Validation RMSE"), [(row, number(rmse)) for row, rmse in scores.items()])
    if record.earliest_validation_rmse not in (None, record.validation_rmse):
        start, rmse = StartKind(run.stepper.history), number(record.earliest_validation_rmse)
        terminal.say(f"Those follow the paper's protocol. From {start}, the surrogate's is {rmse}.")
    terminal.say(f"{run.path} holds the best of {record.steps:,} steps in {duration(record.seconds)}.")
    terminal.suggest("Score it", "evaluate", run.path)
    return {"run": run.path, **vars(record)}
