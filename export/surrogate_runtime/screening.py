"""The rollout stage: any number of starts, in constant memory, resumable after each batch."""

import hashlib
import math
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from surrogate_common.artifacts import State, Work
from surrogate_common.checksums import file_checksum
from surrogate_common.errors import BadInput, InvalidOption, Unavailable
from surrogate_common.events import Note, Reporter, silent
from surrogate_common.records import write_record
from surrogate_common.storage import default_folder, require_space

from .artifact import DRAFT, JOURNAL, RolloutArtifact, RolloutRecord, read_job, record_of
from .batches import BatchRunner
from .engine.engine import Engine
from .files.formats import GIF_FRAMES, GIF_SIMULATIONS, WRITERS, KeptFrames
from .files.inputs import open_inputs
from .files.outcomes import Journal, SimulationOutcome, write_summary
from .files.starts import Starts, open_starts
from .files.store import FrameStore
from .guard.expectation import expect
from .results import RolloutResult
from .settings import RolloutSettings


def rollout(
    model: str | Path,
    start: str | Path | Starts,
    out: str | Path | None = None,
    settings: RolloutSettings | None = None,
    *,
    force: bool = False,
    report: Reporter = silent,
    **overrides: Any,
) -> RolloutResult:
    """Continue each simulation in `start`: a .npy file, our HDF5, or a dataset, meaning its test split.

    A simulation that fails a check is counted in the result, and `result.error()` is what to raise for it.

    Args:
        model: a file from `export_onnx`.
        out: a .npy, .h5 or .gif; by default a .npy in the workspace.
        settings, overrides: the options, together or by name.
        force: replace an earlier rollout that was made differently.
    """
    settings = replace(settings or RolloutSettings(), **overrides)
    engine = Engine(model, settings.device, settings.threads)
    if engine.why_cpu:
        report(Note(f"Running on the CPU: {engine.why_cpu}."))
    starts = open_starts(start, engine.card.problem)
    batches = BatchRunner(engine, starts, open_inputs(starts, settings, engine.card), settings, report)

    sources = {"--parameters": settings.parameters, "--constants": settings.constants}
    inputs = {"the model": file_checksum(Path(model))[:16], "--from": starts.identity}
    inputs |= {flag: file_checksum(Path(path))[:16] for flag, path in sources.items() if path}
    inputs |= {"--start": str(settings.after), "--every": str(settings.every), "--keep": settings.keep}
    digest = hashlib.sha256(repr((inputs, settings.strict)).encode()).hexdigest()[:8]
    path = Path(out) if out else default_folder(engine.card.problem.name) / f"rollout-{digest}.npy"
    _require_distinct(path, settings, [model, start, *sources.values()])

    job = RolloutRecord(inputs, settings.steps, settings.strict, {})
    artifacts = [RolloutArtifact(path), *(RolloutArtifact(path, Path(s)) for s in [settings.summary] if s)]
    with ExitStack() as stack:
        for artifact in artifacts:
            stack.enter_context(artifact.locked())
        done = not force and all(artifact.state(job.made_from) is State.DONE for artifact in artifacts)
        if done and (earlier := read_job(path)) and (result := earlier.result):
            report(Note("This rollout was finished before, and is reused."))
            result.out, result.summary = result.out and path, settings.summary
        else:
            artifacts[0].require_free([record_of(path).name])
            works = [
                stack.enter_context(one.writing(job.made_from, (), force, job.supersedes))
                for one in artifacts
            ]
            result = _complete(batches, *works)
            _publish(job, result, report, *works)
    for line in result.warnings():
        report(Note(line, warning=True))
    return result


def _publish(
    job: RolloutRecord, result: RolloutResult, report: Reporter, frames: Work, summary: Work | None = None
) -> None:
    out, files = frames.artifact.path, {}
    if summary:
        files["summary"] = file_checksum(summary.path())
        summary.finish()
    if result.out:
        files["out"] = file_checksum(frames.path())
    elif job.inputs["--keep"] != "none" and out.exists():
        report(Note(f"No frame passed, so {out} still holds the earlier rollout.", warning=True))
        frames.discard()
        return
    write_record(frames.path(record_of(out).name), replace(job, files=files, result=result))
    frames.finish()


def _require_distinct(out: Path, settings: RolloutSettings, inputs: list[object]) -> None:
    if settings.keep != "none" and out.suffix.lower() not in WRITERS:
        raise InvalidOption(f"Frames cannot be written as {out}.", f"End --out in {', '.join(WRITERS)}.")
    if settings.keep == "none" and out.is_file():
        raise InvalidOption(f"--keep none would leave no frames in place of {out}.", "Choose another --out.")
    taken = [Path(path).resolve() for path in (*inputs, record_of(out)) if isinstance(path, str | Path)]
    for flag, given in {"--out": out, "--summary": settings.summary}.items():
        if given and ((path := Path(given)).is_dir() or path.resolve() in taken):
            kind = "a folder" if path.is_dir() else "another of this command's files"
            raise InvalidOption(f"{flag} {path} is {kind}.", "Name a new file.")
        taken += [Path(given).resolve()] if given else []


def _complete(batches: BatchRunner, frames: Work, summary: Work | None = None) -> RolloutResult:
    settings, starts, card, report = batches.settings, batches.starts, batches.engine.card, batches.report
    count, draft, outcomes_file = len(starts.lengths), frames.folder / DRAFT, frames.folder / JOURNAL
    expected, initial, midway = expect(card, batches.given_counts, batches.initial, settings.steps)
    basis = card.validation.simulations, len(card.validation.error_by_length)
    result = RolloutResult(settings.steps, batches.engine.device, expected, *basis, initial, midway)
    if settings.after is not None:
        result.scored_steps = min(settings.steps, min(starts.lengths) - 1 - settings.after)
        if result.scored_steps < settings.steps:
            report(Note(f"{result.scored_steps} frames follow --start, so only those steps are scored."))
    if settings.keep != "none" and not draft.exists():
        outcomes_file.unlink(missing_ok=True)
    journal = Journal(outcomes_file)
    if journal.count:
        report(Note(f"Going on after the {journal.count:,} simulations that are finished."))

    with ExitStack() as stack:
        store = None
        if settings.keep != "none":
            length = 1 if settings.keep == "last" else settings.steps // settings.every
            shape = (count, length, *card.problem.frame_shape)
            try:
                require_space(frames.artifact.folder, 4 * (count - journal.count) * math.prod(shape[1:]))
            except BadInput as error:
                raise Unavailable(error.cause, f"Write less with --every or --keep. {error.cure}") from None
            store = stack.enter_context(closing(FrameStore(draft, shape, starts.axes)))
        for batch in batches.plan(journal.count):
            outcomes = batches.run(batch, store)
            if store:
                store.sync()
            journal.add(outcomes)
        result.tally(journal)
        if store and _deliver(store, journal, batches, frames.path()):
            result.out = frames.artifact.path
    if summary:
        write_summary(summary.path(), journal, card)
        result.summary = settings.summary
    return result


def _deliver(store: FrameStore, journal: Journal, batches: BatchRunner, out: Path) -> bool:
    """Write as many frames as the longest good rollout has, with NaN after a failure in the others."""
    settings, problem = batches.settings, batches.engine.card.problem

    def good_frames(outcome: SimulationOutcome) -> int:
        return min(outcome.good_steps, 1) if settings.keep == "last" else outcome.good_steps // settings.every

    length = max(map(good_frames, journal))
    if not length:
        return False
    for outcome in journal:
        store.blank(outcome.simulation, good_frames(outcome), length)
    if out.suffix.lower() == ".gif" and (store.simulations > GIF_SIMULATIONS or length > GIF_FRAMES):
        batches.report(Note(f"The GIF shows at most {GIF_SIMULATIONS} simulations and {GIF_FRAMES} frames."))
    if out.suffix.lower() == ".gif" and len(views := problem.domain.views()) > 1:
        batches.report(Note(f"The GIF shows one slice: {views[0]}."))
    stride = settings.steps if settings.keep == "last" else settings.every
    times = np.arange(1, length + 1) * stride * problem.frame_time
    WRITERS[out.suffix.lower()](out, KeptFrames(store, times, problem, batches.inputs))
    return True
