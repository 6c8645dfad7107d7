"""The export stage: trace, calibrate, verify, and only then write."""

import time
from dataclasses import replace
from pathlib import Path

from surrogate_common.artifacts import MadeFrom, State
from surrogate_common.checksums import file_checksum
from surrogate_common.errors import BadInput
from surrogate_common.events import Note, Progress, Reporter, silent
from surrogate_common.records import write_record
from surrogate_common.storage import committed
from surrogate_fields.dataset.simulation import Simulation
from surrogate_models import Run, load_run
from surrogate_models.runs.artifact import RunArtifact
from surrogate_runtime import Engine

from .artifact import ModelArtifact, RecordArtifact, made_from, saved_export
from .record import Export, read_export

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
    model, record, inputs = ModelArtifact(path), RecordArtifact(run.path), made_from(run.checksum)
    with RunArtifact(run.path).locked(), model.locked(), record.locked():
        record.require_free()
        if not force and model.state(inputs) is State.DONE and (saved := saved_export(run.path, path)):
            report(Note(f"{path} is already this run's export."))
            return saved

        def supersedes(earlier: MadeFrom) -> bool:
            """The same weights, or those that this run had when it was last exported."""
            last = read_export(run.path)
            return earlier["the weights"] in (run.checksum, last and last.weights)

        with model.writing(inputs, (), force, supersedes) as work:
            export = _export(run, work.path(), report)
            work.finish()
        export = replace(export, path=path)
        with record.writing(inputs, supersedes=True) as work:
            write_record(work.path(), export)
            work.finish()
    return export


def _beside(folder: Path) -> Path:
    return (folder.resolve() if folder.name in ("", "..") else folder).parent


def verified_model(run: Run, report: Reporter = silent) -> tuple[bytes, tuple[float, float, int]]:
    """The file's bytes, with its difference from torch after one step, and over how many more."""
    report(Progress(TASK, 0, 3, "tracing"))
    # onnx is slow to import, which a file that is reused need not wait for.
    from .calibration import calibrate, with_card
    from .checked_stepper import CheckedStepper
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
    engine = Engine(model, "cpu")
    seconds = _time_a_step(engine, dataset["valid"][0])
    report(Progress(TASK, 3, 3))
    timings = seconds, dataset.manifest.solver_seconds_per_frame
    return Export(
        path, len(model), file_checksum(path), run.checksum, *differences, *timings, engine.card.needed_frames
    )


def _time_a_step(engine: Engine, simulation: Simulation) -> float:
    given = simulation.read(0, engine.card.needed_frames)[None]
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
