"""The whole job: data, training, scores, export, a guarded rollout and the report.

NumPy is loaded only once the source's name is known to be good, so that a typing error is refused at once.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surrogate_common.errors import InvalidOption, unknown_name
from surrogate_common.events import Reporter, silent
from surrogate_common.storage import locked, require_present
from surrogate_common.user_code import load_object
from surrogate_models.settings import TrainSettings
from surrogate_solvers import SYSTEMS, is_system

from .stages import DATASET

if TYPE_CHECKING:
    from .model_stages import WorkflowResult


def require_file(name: str | Path) -> None:
    """Refuse a file that is not there. Patterns are left for the importer to match."""
    if not re.search(r"[*?\[]", str(name)):
        require_present(Path(name).expanduser(), "Check the path.")


def run_all(
    source: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    *,
    quantity: str | None = None,
    force: bool = False,
    report: Reporter = silent,
    **options: Any,
) -> WorkflowResult:
    """Take a system, files or a dataset through every stage. Finished stages are reused.

    Args:
        source: a system's name or file, files to import, or a dataset.
        out: the folder for every result; by default surrogate-work/<name>.
        quantity: FILE.py:NAME, a function of a frame whose drift is scored.
        force: make a stage again if it was made differently, instead of refusing it.
        options: fields of `TrainSettings`, and of `GenerateSettings` or `ImportSettings`.
    """
    names = [str(source)] if isinstance(source, str | Path) else [str(name) for name in source]
    if not names:
        raise InvalidOption(
            "Nothing to run was named.", "Give a system, files or a dataset: `surrogate run cdd`."
        )
    if not is_system(names[0]):
        if re.fullmatch(r"[\w-]+", names[0]) and not Path(names[0]).exists():
            raise unknown_name("system, file or dataset", names[0], SYSTEMS)
        require_file(names[0])

    from .data_stage import find_source, settings_from

    found, settings = find_source(names, options), settings_from(TrainSettings, options)
    folder = Path(out) if out else found.folder

    from .model_stages import from_dataset, require_ready

    if quantity:
        load_object(quantity)
    check = require_ready(folder, settings, force)
    with locked(folder):
        dataset = found.make(folder / DATASET, force=force, report=report, check=check)
        return from_dataset(dataset, folder, settings, quantity, force, report)
