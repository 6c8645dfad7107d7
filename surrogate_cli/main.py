"""The `surrogate` command."""

import importlib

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


def build_app() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
    )

    @app.callback()
    def surrogate() -> None:
        """Fast, checked, learned stand-ins for 2D PDE solvers. Start with `surrogate run cdd`."""

    for name in COMMANDS:
        module = importlib.import_module(f"{__package__}.commands.{name}")
        app.command(name.rstrip("_"), cls=Command)(as_typer_command(module.command))
    return app


def main() -> None:
    build_app()(prog_name="surrogate")
