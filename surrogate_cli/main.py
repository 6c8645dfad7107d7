"""The `surrogate` command."""

import gc
import importlib
import sys
from collections.abc import Sequence

import typer

from .command import Command, as_typer_command

# Each is the function `command` in commands/<name>.py.
COMMANDS = (
    "run",
    "generate",
    "import_",
    "train",
    "evaluate",
    "export",
    "rollout",
    "report",
    "explain",
    "study",
    "list_",
    "doctor",
    "tui",
)


def build_app(names: Sequence[str] = COMMANDS) -> typer.Typer:
    """The application, with only the commands named: each takes time to load."""
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
    )

    @app.callback()
    def surrogate() -> None:
        """Fast, checked, learned stand-ins for PDE solvers. Start with `surrogate run cdd`."""

    for name in names:
        module = importlib.import_module(f"{__package__}.commands.{name}")
        app.command(name.rstrip("_"), cls=Command)(as_typer_command(module.command))
    return app


def main() -> None:
    """Run the command that the program's arguments name."""
    # At Python's usual rate, collections slow the large imports and stutter the TUI's pictures.
    gc.set_threshold(50_000)
    asked = [name for name in COMMANDS if [name.rstrip("_")] == sys.argv[1:2]]
    try:
        build_app(asked or COMMANDS)(prog_name="surrogate")
    finally:
        # Leaving would take a last walk through all of torch. The solvers' libraries need that walk.
        if "torch" in sys.modules:
            gc.freeze()
