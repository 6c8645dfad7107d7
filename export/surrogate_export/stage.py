"""The export stage: trace, calibrate, verify, and only then write."""

import time
from dataclasses import replace
from pathlib import Path

from surrogate_fields.errors import BadInput
from surrogate_fields.events import Note, Progress, Reporter, silent
from surrogate_fields.records import write_record
from surrogate_fields.simulation import Simulation
from surrogate_fields.checksums import file_checksum
from surrogate_fields.storage import committed, locked
from surrogate_models import Run, load_run
from surrogate_runtime import Engine

from .record import RECORD, Export, read_export

DEFAULT_NAME = "model.onnx"
TASK = "Exporting"
_TIMED_SECONDS = 0.3


def export_onnx(
    run: str | Path | Run | None = None,
    out: str | Path | None = None,
    *,
    force: bool = False,
    report: Reporter = silent,
) -> Export:
    """Write a run, by default the latest, as one ONNX file, by default model.onnx beside the run's folder."""
    run = load_run(run)
    path = Path(out) if out else _beside(run.path) / DEFAULT_NAME
    if path.is_dir():
        raise BadInput(f"{path} is a folder.", f"Name the file, as in --out {path / DEFAULT_NAME}.")
    with locked(run.path):
        if path.exists() and not force:
            earlier = read_export(run.path)
            ours = earlier is not None and earlier.checksum == file_checksum(path)
            if earlier and ours and earlier.weights == run.checksum:
                report(Note(f"{path} is already this run's export."))
                return replace(earlier, path=path)
            if not ours and _weights_in(path) != run.checksum:
                raise BadInput(
                    f"{path} already exists, and was not made from {run.path}.",
                    "Choose another --out, or add --force to replace it.",
                )
        record = _export(run, path, report)
        write_record(run.path / RECORD, record)
    return record


def _beside(folder: Path) -> Path:
    return (folder.resolve() if folder.name in ("", "..") else folder).parent


def _weights_in(path: Path) -> object:
    try:
        return Engine(path, "cpu", threads=1).card.made.get("weights")
    except BadInput:
        return None


def verified_model(run: Run, report: Reporter = silent) -> tuple[bytes, tuple[float, float, int]]:
    """The file's bytes, with its difference from torch after one step, and over how many more."""
    report(Progress(TASK, 0, 3, "tracing"))
    # onnx is slow to import, which a file that is reused need not wait for.
    from surrogate_models.parts.checks import CheckedStepper

    from .calibration import calibrate, with_card
    from .tracing import trace
    from .verification import Comparison

    dataset, module = run.dataset(), CheckedStepper(run.stepper.cpu())
    graph = trace(module)
    card = calibrate(
        graph,
        module.checks.columns,
        run,
        lambda share: report(Progress(TASK, 1 + share, 3, "calibrating the guard")),
    )
    model = with_card(graph, card)
    report(Progress(TASK, 2, 3, "comparing with torch"))
    comparison = Comparison(model, module, dataset["valid"][0])
    return model, (comparison.one_step(), *comparison.rollout())


def _export(run: Run, path: Path, report: Reporter) -> Export:
    dataset, (model, differences) = run.dataset(), verified_model(run, report)
    with committed(path) as draft:
        draft.write_bytes(model)
    seconds = _time_a_step(Engine(model, "cpu"), dataset["valid"][0])
    report(Progress(TASK, 3, 3))
    solver_seconds = dataset.manifest.solver_seconds_per_frame
    return Export(path, len(model), file_checksum(path), run.checksum, *differences, seconds, solver_seconds)


def _time_a_step(engine: Engine, simulation: Simulation) -> float:
    given = simulation.read(0, engine.card.history)[None]
    deadline, timings = time.perf_counter() + _TIMED_SECONDS, list[float]()
    while len(timings) < 2 or time.perf_counter() < deadline:
        began = time.perf_counter()
        rollout = engine.start(given, constants=simulation.constants(), parameters=simulation.parameters())
        started = time.perf_counter()
        list(rollout.frames(31))
        # A model so bad that its start fails has still taken the one step that judged it.
        timings.append((time.perf_counter() - started) / rollout.step if rollout.step else started - began)
        del rollout
    return min(timings)  # the one least disturbed, as for the solver
