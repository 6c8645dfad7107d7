"""The rollout stage: any number of starts, in constant memory, resumable after each batch."""

import hashlib
import math
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from surrogate_fields.errors import BadInput
from surrogate_fields.events import Note, Reporter, silent
from surrogate_fields.checksums import file_checksum
from surrogate_fields.storage import default_folder, require_space

from .batches import Batches
from .conditions import open_conditions
from .engine import Engine
from .formats import GIF_FRAMES, GIF_SIMULATIONS, WRITERS, Kept
from .job import Job, Workplace, workplace
from .outcomes import Journal, Outcome, write_summary
from .results import RolloutResult
from .settings import RolloutSettings
from .starts import Starts, open_starts, stamp
from .store import FrameStore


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
    """
    settings = replace(settings or RolloutSettings(), **overrides)
    engine = Engine(model, settings.device, settings.threads)
    if engine.why_cpu:
        report(Note(f"Running on the CPU: {engine.why_cpu}."))
    starts = open_starts(start, engine.card.problem)
    batches = Batches(
        engine, starts, open_conditions(starts, settings, engine.card.problem), settings, report
    )

    sources = {"--parameters": settings.parameters, "--constants": settings.constants}
    inputs = {"the model": file_checksum(Path(model))[:16], "--from": starts.identity}
    inputs |= {flag: stamp(path) for flag, path in sources.items() if path}
    inputs |= {"--start": str(settings.after), "--every": str(settings.every), "--keep": settings.keep}
    digest = hashlib.sha256(repr(inputs).encode()).hexdigest()[:8]
    path = Path(out) if out else default_folder(engine.card.problem.name) / f"rollout-{digest}.npy"
    outputs = _outputs(path, settings, [model, start, *sources.values()])

    with workplace(path, outputs, Job(inputs, settings.steps, settings.strict, {}), force) as place:
        if result := place.job.result:
            report(Note("This rollout was finished before, and is reused."))
            result.out, result.summary = result.out and path, settings.summary
        else:
            result = _complete(batches, place)
            place.finish(result)
    for line in result.warnings():
        report(Note(line, warning=True))
    return result


def _outputs(out: Path, settings: RolloutSettings, inputs: list[object]) -> dict[str, Path]:
    if settings.keep != "none" and out.suffix.lower() not in WRITERS:
        raise BadInput(f"Frames cannot be written as {out}.", f"End --out in {', '.join(WRITERS)}.")
    wanted = {"out": None if settings.keep == "none" else out, "summary": settings.summary}
    outputs = {role: Path(path) for role, path in wanted.items() if path}
    taken = [Path(path).resolve() for path in inputs if isinstance(path, str | Path)]
    for role, path in outputs.items():
        if path.is_dir() or path.resolve() in taken:
            kind = "a folder" if path.is_dir() else "another of this command's files"
            raise BadInput(f"--{role} {path} is {kind}.", "Name a new file.")
        taken.append(path.resolve())
    return outputs


def _complete(batches: Batches, place: Workplace) -> RolloutResult:
    settings, starts, card = batches.settings, batches.starts, batches.engine.card
    validation, count, draft = card.validation, len(starts.lengths), place.folder / "frames.npy"
    result = RolloutResult(
        settings.steps,
        batches.engine.device,
        validation.error_at(settings.steps),
        validation.simulations,
        len(validation.error_by_length),
        summary=settings.summary,
    )
    if settings.after is not None:
        result.scored_steps = min(settings.steps, min(starts.lengths) - 1 - settings.after)
        if result.scored_steps < settings.steps:
            batches.report(
                Note(f"{result.scored_steps} frames follow --start, so only those steps are scored.")
            )
    if settings.keep != "none" and not draft.exists():
        place.clear()
    journal = Journal(place.folder / "outcomes.jsonl")
    if journal.count:
        batches.report(Note(f"Going on after the {journal.count:,} simulations that are finished."))

    with ExitStack() as stack:
        store = None
        if settings.keep != "none":
            shape = (
                count,
                1 if settings.keep == "last" else settings.steps // settings.every,
                *batches.frame_shape,
            )
            try:
                require_space(place.folder, 4 * (count - journal.count) * math.prod(shape[1:]))
            except BadInput as error:
                raise BadInput(error.cause, f"Write less with --every or --keep. {error.cure}") from None
            store = stack.enter_context(closing(FrameStore(draft, shape, starts.axes)))
        for batch in batches.plan(journal.count):
            outcomes = batches.run(batch, store)
            if store:
                store.sync()
            journal.add(outcomes)
        result.tally(journal)
        if store:
            result.out = _deliver(store, journal, batches, place.outputs["out"])
    if settings.summary:
        write_summary(place.outputs["summary"], journal, card)
    return result


def _deliver(store: FrameStore, journal: Journal, batches: Batches, out: Path) -> Path | None:
    """Write as many frames as the longest good rollout has, with NaN after a failure in the others."""
    settings, problem = batches.settings, batches.engine.card.problem

    def good_frames(outcome: Outcome) -> int:
        return min(outcome.good_steps, 1) if settings.keep == "last" else outcome.good_steps // settings.every

    length = max(map(good_frames, journal))
    if not length:
        out.unlink(missing_ok=True)  # an earlier result that we were to replace must not pass for this one
        return None
    for outcome in journal:
        store.blank(outcome.simulation, good_frames(outcome), length)
    if out.suffix.lower() == ".gif" and (store.simulations > GIF_SIMULATIONS or length > GIF_FRAMES):
        batches.report(Note(f"The GIF shows at most {GIF_SIMULATIONS} simulations and {GIF_FRAMES} frames."))
    stride = settings.steps if settings.keep == "last" else settings.every
    times = np.arange(1, length + 1) * stride * problem.frame_time
    WRITERS[out.suffix.lower()](out, Kept(store, times, problem, batches.conditions))
    return out
