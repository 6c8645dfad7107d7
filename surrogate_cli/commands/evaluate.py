from pathlib import Path
from typing import Annotated, Literal

import typer

from ..command import DEVICE_VARIABLE, OwnNetwork, Quantity, RunFolder, chosen_run
from ..terminal import Terminal


def command(
    terminal: Terminal,
    run: RunFolder = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DATASET", help="Score on this dataset, not the run's own.")
    ] = None,
    split: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Score this split only. May be repeated.")
    ] = None,
    quantity: Quantity = None,
    model: OwnNetwork = None,
    device: Annotated[
        Literal["auto", "cpu", "cuda"], typer.Option(help="Where to compute.", envvar=DEVICE_VARIABLE)
    ] = "auto",
) -> object:
    """Score rollouts on the test and OOD splits, beside the baselines."""
    folder = chosen_run(run, terminal)

    from surrogate_models import evaluate, load_run
    from surrogate_pipeline.reports.tables import BRIEF, SPECTRAL, field_table, score_table, start_table

    opened = load_run(folder, model)
    evaluation = evaluate(opened, data, quantity=quantity, splits=split, device=device, report=terminal)
    terminal.say(f"The surrogate: {evaluation.model}.")
    terminal.table(*score_table(evaluation, BRIEF), f"Rollout error, and drift of the {evaluation.quantity}")
    terminal.table(*start_table(evaluation), "From each way of starting")
    terminal.table(*score_table(evaluation, SPECTRAL), "Spectra")
    if len(evaluation.problem.fields) > 1:
        terminal.table(*field_table(evaluation), "RMSE of each field")
    return {"run": folder, **vars(evaluation)}
