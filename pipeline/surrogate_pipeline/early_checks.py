"""Mistakes in arguments that can be pointed out before NumPy, or anything heavier, is loaded."""

import re
from collections.abc import Sequence
from pathlib import Path

from surrogate_common.errors import BadInput, unknown_name
from surrogate_common.storage import require_present
from surrogate_solvers.assignments import resolve
from surrogate_solvers.catalogue import SYSTEMS, find_system, is_system


def require_system(name: str, assignments: Sequence[str]) -> None:
    """A user's own file is left for its stage to load."""
    if not name.endswith(".py"):
        resolve(find_system(name), assignments)


def require_files(names: Sequence[str | Path]) -> None:
    """Patterns are left for the importer to match."""
    for name in names:
        if not re.search(r"[*?\[]", str(name)):
            require_present(Path(name).expanduser(), "Check the path.")


def require_source(names: Sequence[str], assignments: Sequence[str]) -> None:
    """What `run` takes: a system, files or a dataset."""
    if not names:
        raise BadInput("Nothing to run was named.", "Give a system, files or a dataset: `surrogate run cdd`.")
    first = names[0]
    if is_system(first):
        require_system(first, assignments)
    elif re.fullmatch(r"[\w-]+", first) and not Path(first).exists():
        raise unknown_name("system, file or dataset", first, SYSTEMS)
    else:
        require_files(names[:1])
