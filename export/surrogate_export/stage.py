"""The export stage: trace, calibrate, verify, and only then write."""

import time
from collections import deque
from pathlib import Path

from surrogate_common.artifacts import MadeFrom, State
from surrogate_common.checksums import file_checksum
from surrogate_common.errors import InvalidOption
from surrogate_common.events import Note, Progress, Reporter, silent
from surrogate_common.records import write_record
from surrogate_common.storage import committed
from surrogate_fields.dataset.simulation import Simulation
from surrogate_models import Run, load_run
from surrogate_models.runs.artifact import RunArtifact
from surrogate_runtime import Engine

from .artifact import ModelArtifact, RecordArtifact, made_from, saved_export
from .record import Export, read_export
from .sampling import affordable_steps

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
    """Write a run as one ONNX file, if that agrees with torch.

    Args:
        run: by default the latest.
        out: by default model.onnx beside the run's folder.
        force: replace another run's file.
    """
    run = load_run(run)
    path = Path(out) if out else _beside(run.path) / DEFAULT_NAME
    if path.is_dir():
        raise InvalidOption(f"{path} is a folder.", f"Name the file, as in --out {path / DEFAULT_NAME}.")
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
            graph, differences = verified_model(run, report)
            with committed(work.path()) as draft:
                draft.write_bytes(graph)
            dataset, engine = run.dataset(), Engine(graph, "cpu")
            timings = _time_a_step(engine, dataset["valid"][0]), dataset.manifest.solver_seconds_per_frame
            work.finish()
        checksum, fewest = file_checksum(path), engine.card.fewest_frames
        export = Export(path, len(graph), checksum, run.checksum, *differences, *timings, fewest)
        report(Progress(TASK, 3, 3))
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
        graph, module, run, lambda at: report(Progress(TASK, 1 + at, 3, "calibrating the guard"))
    )
    model = with_card(graph, card)
    report(Progress(TASK, 2, 3, "comparing with torch"))
    comparison = Comparison(model, module, dataset["valid"][0])
    return model, (comparison.one_step(), *comparison.rollout())


def _time_a_step(engine: Engine, simulation: Simulation) -> float:
    given, inputs = simulation.read(0, engine.card.fewest_frames)[None], simulation.inputs()
    deadline, timings = time.perf_counter() + _TIMED_SECONDS, list[float]()
    while len(timings) < 2 or time.perf_counter() < deadline:
        began = time.perf_counter()
        rollout = engine.start(given, **vars(inputs))
        started = time.perf_counter()
        deque(rollout.frames(affordable_steps(engine.card.problem, 31)), maxlen=0)
        # A model so bad that its start fails has still taken the one step that judged it.
        timings.append((time.perf_counter() - started) / rollout.step if rollout.step else started - began)
        del rollout
    return min(timings)  # the one least disturbed, as for the solver
