"""What every command shares: options drawn from settings, `--json`, and the exit status of a failure."""

import dataclasses
import inspect
import json
import os
import signal
import sys
from collections.abc import Callable
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Annotated, Any, get_origin, get_type_hints

import typer
from surrogate_common.errors import explain_failure
from surrogate_common.events import Note, Reporter
from surrogate_common.options import options_of
from typer.core import TyperCommand

from .terminal import Terminal

DEVICE_VARIABLE = "SURROGATE_DEVICE"  # the default of every --device

Force = Annotated[bool, typer.Option("--force", help="Replace an earlier result, once the new one is whole.")]
RunFolder = Annotated[
    Path | None,
    typer.Argument(metavar="[RUN]", help="A trained run; by default the latest in surrogate-work."),
]
Quantity = Annotated[
    str | None,
    typer.Option(
        metavar="FILE.py:NAME", help="Score the drift of this function of a frame (field, x[, y[, z]])."
    ),
]
OwnNetwork = Annotated[
    str | None,
    typer.Option(
        metavar="FILE.py:CLASS",
        help="Allow the run's own network file to run. Needed once, if it is new to you.",
    ),
]
_Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON object on stdout, and nothing else there.")
]


def chosen_run(given: Path | None, report: Reporter) -> Path:
    """The folder of a `RunFolder` argument. Says which it is, if none was given."""
    from surrogate_models.runs.record import find_run

    folder = find_run(given)
    if given is None:
        report(Note(f"Using the latest run, {folder}."))
    return folder


def given_options(context: typer.Context, *settings: object) -> dict[str, Any]:
    """The fields of these settings that were typed, even where the value typed is the default."""
    return {
        field.name: getattr(group, field.name)
        for group in settings
        for field in options_of(group).values()
        if getattr(context.get_parameter_source(field.name), "name", None) == "COMMANDLINE"
    }


def _keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _options(settings: type) -> dict[str, inspect.Parameter]:
    hints, parameters = get_type_hints(settings), {}
    for flag, field in options_of(settings).items():
        repeated = get_origin(hints[field.name]) is tuple
        variable = DEVICE_VARIABLE if flag == "--device" else None
        declared = typer.Option(
            flag, help=field.metadata["help"], metavar=field.metadata["metavar"], envvar=variable
        )
        annotation = Annotated[list[str] | None if repeated else hints[field.name], declared]  # type: ignore[valid-type]
        parameters[field.name] = _keyword(field.name, annotation, None if repeated else field.default)
    return parameters


def _build(settings: type, values: dict[str, Any]) -> Any:
    given = {field.name: values[field.name] for field in options_of(settings).values()}
    return settings(**{k: tuple(v) if isinstance(v, list) else v for k, v in given.items() if v is not None})


class Command(TyperCommand):
    """Keeps the promise of `--json` even where the command line cannot be parsed."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        as_json = "--json" in args
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            if as_json and hasattr(error, "format_message"):
                cure = f"Try '{ctx.command_path} --help' for help."
                print(json.dumps({"error": {"cause": error.format_message(), "cure": cure}}))
            raise


def as_typer_command(command: Callable[..., object]) -> Callable[..., None]:
    """Wrap `command(terminal, ...)`, which returns the record that `--json` prints.

    A parameter annotated with a settings dataclass becomes one option a field. Settings that share a
    field's name share the option.
    """
    _, *declared = inspect.signature(command, eval_str=True).parameters.values()
    groups = {p.name: p.annotation for p in declared if dataclasses.is_dataclass(p.annotation)}
    plain = {p.name: _keyword(p.name, p.annotation, p.default) for p in declared if p.name not in groups}
    expanded = {name: option for group in groups.values() for name, option in _options(group).items()}  # type: ignore[arg-type]

    def wrapped(as_json: bool, **values: Any) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # `docker stop` and Slurm act like Ctrl-C
        follows = "MASTER_ADDR" in os.environ and os.environ.get("RANK", "0") not in ("", "0")
        terminal, failure = Terminal(None if as_json or follows else sys.stdout), None
        try:
            with closing(terminal), redirect_stdout(sys.stderr):  # libraries print too
                settings = {name: _build(group, values) for name, group in groups.items()}  # type: ignore[arg-type]
                terminal.result = command(terminal, **{name: values[name] for name in plain}, **settings)
        except (Exception, KeyboardInterrupt) as error:
            failure = explain_failure(error)
            if failure is None:
                raise
            terminal.fail(failure)
        if as_json and not follows:  # under torchrun, one process gives the result
            from surrogate_common.records import to_plain

            problem = {"error": {"cause": failure.cause, "cure": failure.cure}} if failure else {}
            print(json.dumps(to_plain(terminal.result) | problem))
        if failure:
            raise typer.Exit(failure.exit_status)

    parameters = [*(plain | expanded).values(), _keyword("as_json", _Json, False)]
    wrapped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapped.__annotations__ = {p.name: p.annotation for p in parameters}
    wrapped.__doc__ = command.__doc__
    return wrapped
