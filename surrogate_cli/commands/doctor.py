from pathlib import Path
from typing import Annotated

import surrogate_pipeline
import typer
from surrogate_fields.errors import CheckFailed

from ..terminal import Terminal


def command(
    terminal: Terminal,
    model: Annotated[
        Path | None,
        typer.Argument(metavar="[MODEL.onnx]", help="Also see whether CUDA reproduces its CPU rollout."),
    ] = None,
) -> object:
    """Say what is installed, whether CUDA really works, and how to mend it."""
    findings = surrogate_pipeline.diagnose(model)
    terminal.result = {"findings": findings}
    terminal.table(
        ("", "Works", "Found"), [(f.subject, "yes" if f.works else "no", f.found) for f in findings]
    )
    for finding in findings:
        if finding.failed:
            raise CheckFailed(f"{finding.subject}: no, {finding.found}.", finding.cure)
        if finding.cure:
            terminal.say(f"{finding.subject}: {finding.cure}")
    return terminal.result
