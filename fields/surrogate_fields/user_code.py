"""Objects from a Python file that the user names, as in `my_net.py:MyNet`."""

import runpy
from pathlib import Path
from typing import Any

from .errors import BadInput, unknown_name


def load_object(reference: str) -> Any:
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py") or not Path(file).is_file():
        raise BadInput(
            f"'{reference}' does not name an object in a Python file that exists.",
            "Write it as FILE.py:NAME.",
        )
    try:
        names = runpy.run_path(file)
    except Exception as error:
        raise BadInput(f"{file} failed to load ({error!r}).", f"Run `python {file}` to see where.") from error
    if name not in names:
        raise unknown_name(f"object in {file}", name, [n for n in names if not n.startswith("_")])
    return names[name]
