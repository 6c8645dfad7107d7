from pathlib import Path
from typing import Annotated

import surrogate_fields
import typer
from surrogate_fields.importing.settings import ImportSettings
from surrogate_pipeline.workflow import require_file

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
    for name in files:  # before the importer loads NumPy
        require_file(name)
    if dry_run:
        inspection = surrogate_fields.inspect_files(files, settings)
        terminal.say("\n".join(inspection.lines))
        return inspection
    dataset = surrogate_fields.import_files(files, out, settings, force=force, report=terminal)
    terminal.say(f"The dataset is in {dataset.path}")
    return {"dataset": dataset.path, "problem": dataset.problem, "counts": dataset.manifest.counts}
