"""Write docs/commands.md from the commands themselves:

python tests/cli/command_reference.py
"""

import inspect
import re
from pathlib import Path
from typing import Annotated, get_args, get_origin

from typer.models import ArgumentInfo

from surrogate_cli.main import build_app

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
OPENING = """# Commands

- Results go under `./surrogate-work/` unless `--out` says otherwise.
- The same command again resumes or reuses its own result. Anything else is replaced only with `--force`.
- Every command takes `--json`: one JSON object on stdout and nothing else there. A failure adds
  `"error": {"cause": ..., "cure": ...}`. Progress and messages always go to stderr.
- The environment variable `SURROGATE_DEVICE` is the default of every `--device`.
- `run` takes the options of `generate` for a system, those of `import` for files, and those of `train`
  always. `--seed` seeds both the data and the training. An option that does not apply is refused.

| Exit status | Meaning |
|---|---|
| 0 | Done |
| 1 | Anything else, such as an interrupt or training that diverged |
| 2 | Bad input; the message names the cause and the cure |
| 3 | A physics check failed |

This page is written by `python tests/cli/command_reference.py`.
"""


def cell(text):
    parts = re.sub(r"\s+", " ", text).replace("|", "\\|").split("`")
    return "`".join(part if index % 2 else part.replace("<", "&lt;") for index, part in enumerate(parts))


def rows(callback):
    """Each argument and option as (name, meaning), as declared: Typer's wording varies by version."""
    for parameter in inspect.signature(callback).parameters.values():
        if get_origin(parameter.annotation) is not Annotated or parameter.name == "as_json":
            continue
        kind, declared = get_args(parameter.annotation)
        if isinstance(declared, ArgumentInfo):
            yield declared.metavar, declared.help
            continue
        name = (
            declared.default if isinstance(declared.default, str) else f"--{parameter.name.replace('_', '-')}"
        )
        value = declared.metavar or "|".join(
            re.findall(r"'(\w+)'", str(kind)) if "Literal" in str(kind) else "N"
        )
        note = "" if kind is bool or parameter.default is None else f" [default: {parameter.default}]"
        note = " [required]" if parameter.default is parameter.empty else note
        yield name if kind is bool else f"{name} {value}", declared.help + note


def reference():
    callbacks = {command.name: command.callback for command in build_app().registered_commands}
    staged = [row for name in ("generate", "import", "train") for row in rows(callbacks[name])]
    page = OPENING
    for name, callback in callbacks.items():
        own = [row for row in rows(callback) if name != "run" or row not in staged]
        usage = " ".join(["surrogate", name, *(word for word, _ in own if word[0] != "-"), "[OPTIONS]"])
        page += f"\n## {name}\n\n    {usage}\n\n{inspect.getdoc(callback)}\n\n"
        page += "| Argument or option | Meaning |\n|---|---|\n"
        page += "".join(f"| {cell(f'`{word}`')} | {cell(meaning)} |\n" for word, meaning in own)
    return page


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
