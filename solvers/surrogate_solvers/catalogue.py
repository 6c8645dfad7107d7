"""The systems by name. Importing this loads no solver."""

from pathlib import Path

from surrogate_common.errors import NotFound, UserCodeError, unknown_name
from surrogate_common.user_code import load_object

from .paper_systems import PAPER_SYSTEMS
from .system import System

SYSTEMS = {system.name: system for system in PAPER_SYSTEMS}
_BY_ANY_NAME = {
    name.lower(): system for system in SYSTEMS.values() for name in (system.name, *system.aliases)
}


def is_system(name: str | Path) -> bool:
    """Whether this names a built-in system or a Python file, as opposed to data."""
    return str(name).strip().lower() in _BY_ANY_NAME or str(name).endswith(".py")


def find_system(name: str | Path | System) -> System:
    """A built-in system by any of its names, or the `SYSTEM` that a Python file defines."""
    if isinstance(name, System):
        return name
    if not is_system(name):
        raise unknown_name("system", str(name), SYSTEMS)
    if not str(name).endswith(".py"):
        return _BY_ANY_NAME[str(name).strip().lower()]
    if not Path(name).is_file():
        raise NotFound(f"{name} does not exist.", "Give the path of a Python file that defines SYSTEM.")
    system = load_object(f"{name}:SYSTEM")
    if not isinstance(system, System):
        raise UserCodeError(
            f"SYSTEM in {name} is not a System.", "Build it with surrogate_solvers.System(...)."
        )
    return system
