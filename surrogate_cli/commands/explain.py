from pathlib import Path
from typing import Annotated

import typer

from ..command import Force, OwnNetwork, RunFolder, chosen_run
from ..terminal import Terminal


def command(
    terminal: Terminal,
    run: RunFolder = None,
    out: Annotated[
        Path | None, typer.Option(metavar="PAGE.html", help="By default RUN/explain.html.")
    ] = None,
    simulation: Annotated[int, typer.Option(help="Which training simulation to look at.")] = 0,
    windows: Annotated[int, typer.Option(help="Windows of it to average over.")] = 16,
    model: OwnNetwork = None,
    force: Force = False,
) -> object:
    """Show where each block of the network bears on the loss (Grad-CAM)."""
    from surrogate_models.runs.record import RECORD
    from surrogate_pipeline.reports.page import PageArtifact
    from surrogate_pipeline.reports.tables import number

    folder = chosen_run(run, terminal)
    page = out or folder / "explain.html"
    artifact = PageArtifact(page, part_of=None if out else RECORD)
    artifact.require_free()

    from surrogate_models import load_run
    from surrogate_models.grad_cam import explain
    from surrogate_pipeline.studies.explanation import write_explanation

    opened = load_run(folder, model)
    found = explain(opened, simulation=simulation, windows=windows, report=terminal)
    with artifact.rewriting(
        {"the weights": opened.checksum, "--simulation": simulation, "--windows": windows}
    ) as draft:
        write_explanation(draft, found, opened.problem, simulation)
    last = [(name, number(found.means[name][-1]), number(found.strengths[name][-1])) for name in found.maps]
    terminal.table(("Block", "Mean", "Strength"), last, title=f"At {found.unit} {number(found.moments[-1])}")
    terminal.say(f"The maps are in {page}.")
    return {"page": page, **{key: getattr(found, key) for key in ("unit", "moments", "means", "strengths")}}
