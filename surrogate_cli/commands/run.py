from pathlib import Path
from typing import Annotated

import surrogate_pipeline
import typer
from surrogate_common.errors import InvalidOption
from surrogate_fields.importing.settings import ImportSettings
from surrogate_models.settings import TrainSettings
from surrogate_solvers.settings import GenerateSettings

from ..command import Quantity, given_options
from ..terminal import Terminal


def command(
    terminal: Terminal,
    context: typer.Context,
    generating: GenerateSettings,
    importing: ImportSettings,
    training: TrainSettings,
    source: Annotated[
        list[str] | None,
        typer.Argument(metavar="SYSTEM|FILE...|DATASET", help="What to learn; see `surrogate list`."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default surrogate-work/<name>.")] = None,
    repeat: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Make this earlier result again, and compare the two.")
    ] = None,
    quantity: Quantity = None,
    force: Annotated[
        bool, typer.Option("--force", help="Redo the stages that were made differently.")
    ] = False,
) -> object:
    """Do the whole job: data, training, scores, export, a guarded rollout and a report."""
    options = given_options(context, generating, importing, training)
    if repeat is None:
        options |= {"device": training.device, "quantity": quantity}  # the device may be the environment's
        result = surrogate_pipeline.run_all(source or [], out, force=force, report=terminal, **options)
        terminal.result = vars(result)
        _show(terminal, result)
    elif source or quantity:
        raise InvalidOption("--repeat takes its source and settings from the records.", "Give only --repeat.")
    else:
        result, again = surrogate_pipeline.repeat_result(repeat, out, force=force, report=terminal, **options)
        terminal.result = vars(result) | {"repeat": again}
        _show(terminal, result)
        terminal.say(f"\nCompared with {repeat}:")
        for part, same in again.same.items():
            terminal.say(f"  {part + ':':<11}{'the same, bit for bit' if same else 'different'}")
        for line in again.differences:
            terminal.say(f"  - {line}")
    if error := result.rollout.error():
        raise error
    return terminal.result


def _show(terminal: Terminal, result: "surrogate_pipeline.WorkflowResult") -> None:
    from surrogate_pipeline.reports.provenance import speed
    from surrogate_pipeline.reports.tables import BRIEF, frames, score_table

    terminal.table(*score_table(result.evaluation, BRIEF, starts=1))
    if result.training.config and result.training.config.has_equation:
        terminal.say(f"{result.training.equation}\n")
    rollout, facts = result.rollout, speed(result.export)
    passed = f"{rollout.simulations - rollout.failed} of {rollout.simulations}"
    terminal.say(f"Guard:  {passed} test rollouts passed every check for {rollout.steps} steps.")
    terminal.say(f"Speed:  {facts['Engine']}. {facts.get('Ratio', '')}".rstrip())
    needs = f"needs {frames(result.export.fewest_frames or 1)} to start"
    terminal.say(f"Model:  {result.export.path} ({result.evaluation.model}; {needs})")
    terminal.say(f"Report: {result.report.absolute().as_uri()}\n")
    out = result.folder / "frames.npy"
    terminal.suggest(
        "Next, predict further", "rollout", result.export.path, "--from", result.dataset, "--out", out
    )
