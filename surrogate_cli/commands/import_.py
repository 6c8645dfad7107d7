from pathlib import Path
from typing import Annotated

import typer
from surrogate_fields.importing.settings import ImportSettings
from surrogate_pipeline.early_checks import require_files

from ..command import Force
from ..terminal import Terminal


def command(
    terminal: Terminal,
    settings: ImportSettings,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files, folders or patterns.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DATASET", help="By default surrogate-work/<name>/dataset.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the reading, and write nothing.")] = False,
    force: Force = False,
) -> object:
    """Make a dataset from your own simulations: NumPy, MATLAB, NetCDF, HDF5, XDMF or VTK."""
    require_files(files)

    from surrogate_fields import import_files, inspect_files

    if dry_run:
        inspection = inspect_files(files, settings)
        terminal.say("\n".join(inspection.lines))
        return inspection
    dataset = import_files(files, out, settings, force=force, report=terminal)
    terminal.say(f"The dataset is in {dataset.path}")
    return {"dataset": dataset.path, "problem": dataset.problem, "counts": dataset.manifest.counts}
