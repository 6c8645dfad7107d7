from typing import Annotated

import typer
from surrogate_fields.grid import AXIS_NAMES
from surrogate_solvers.catalogue import SYSTEMS, find_system
from surrogate_solvers.system import System

from ..terminal import Terminal


def command(
    terminal: Terminal,
    system: Annotated[
        str | None, typer.Argument(metavar="[SYSTEM]", help="Show this system's families and settings.")
    ] = None,
) -> object:
    """Show the systems, or one system's families and settings."""
    if system:
        found = find_system(system)
        _show(terminal, found)
        return found.summary
    rows = [(s.name, s.paper_name, s.description, s.solver, ", ".join(s.families)) for s in SYSTEMS.values()]
    terminal.table(("System", "Paper", "Shows", "Solver", "OOD families"), rows)
    terminal.say("`surrogate list SYSTEM` shows a system's equation and settings.")
    return {"systems": [system.summary for system in SYSTEMS.values()]}


def _show(terminal: Terminal, system: System) -> None:
    name = f"{system.name} ({system.paper_name})" if system.paper_name else system.name
    terminal.say(f"{name}: {system.description}" if system.description else name)
    terminal.say(system.equation)
    if system.boundaries:
        terminal.say(f"Boundaries: {', '.join(map('{} {}'.format, AXIS_NAMES, system.boundaries))}.")
    observed, *hidden = system.fields
    terminal.say(f"Stores {observed}" + (f"; --all-fields adds {', '.join(hidden)}." if hidden else "."))
    starts = [("train, valid, test", system.usual_start)]
    starts += [(f"ood-{family}", text) for family, text in system.families.items()]
    terminal.table(("Split", "Starts from"), starts)
    rows = [
        (key, f"{s.default:g}", s.unit, s.meaning, "paper" if s.from_paper else "")
        for key, s in system.settings.items()
    ]
    terminal.table(("Setting", "Default", "Unit", "Meaning", "Source"), rows)
    terminal.say("Change one with --set KEY=VALUE, or draw one for each simulation with --set KEY=LOW..HIGH.")
