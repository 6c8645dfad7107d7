"""The report stage: one page about a run, from the records in its folder."""

import hashlib
from pathlib import Path

from surrogate_export.record import Export, read_export
from surrogate_fields.dataset import MANIFEST, read_manifest
from surrogate_fields.errors import BadInput
from surrogate_fields.events import Note, Progress, Reporter, silent
from surrogate_fields.records import package_versions, read_record
from surrogate_fields.scores import HORIZON_CORRELATION
from surrogate_models.results import CORE_ALONE, MODEL, PERSISTENCE
from surrogate_models.runs import find_run, read_run
from surrogate_runtime.job import FORMAT_VERSION, Job
from surrogate_runtime.results import RolloutResult

from ..workflow_stages import GUARDED, REPORT, current_evaluation
from .page import TEMPLATES, head_holds, require_replaceable, write_page
from .provenance import provenance, speed
from .tables import field_table, score_table


def write_report(
    run: str | Path | None = None,
    out: str | Path | None = None,
    *,
    force: bool = False,
    report: Reporter = silent,
) -> Path:
    """Write a run's page, by default beside DIR/run or inside any other run folder. Evaluates if need be."""
    folder = find_run(run)
    path = Path(out) if out else (folder.parent if folder.name == "run" else folder) / REPORT
    if path.is_dir():
        raise BadInput(f"{path} is a folder.", f"Name the file, as in --out {path / REPORT}.")
    if not force:
        require_replaceable(path)
    evaluation, record = current_evaluation(folder, report=report), read_run(folder)
    export = read_export(folder)
    export = export if export and export.weights == evaluation.run_checksum else None
    guarded, data = _guarded(folder, export), folder / record.dataset
    manifest = read_manifest(data) if (data / MANIFEST).is_file() else None
    sources = (evaluation, record, export and export.checksum, guarded, manifest, package_versions())
    digest = hashlib.sha256(repr(sources).encode()).hexdigest()
    if head_holds(path, digest) and not force:
        report(Note(f"{path} is up to date."))
        return path

    report(Progress("Reporting", 0, 1))
    from .figures import example_panels, split_plots, training_plots  # matplotlib

    write_page(
        path,
        TEMPLATES / "run.html",
        title=f"A surrogate for {evaluation.problem.name}",
        digest=digest,
        problem=evaluation.problem,
        record=record,
        evaluation=evaluation,
        export=export,
        guarded=guarded,
        model=MODEL,
        baselines=(CORE_ALONE, PERSISTENCE),
        horizon_correlation=HORIZON_CORRELATION,
        scores=score_table(evaluation),
        field_scores=field_table(evaluation),
        panels=example_panels(folder, evaluation),
        plots={name: split_plots(split, evaluation) for name, split in evaluation.splits.items()},
        curves=training_plots(record),
        speed=export and speed(export),
        provenance=provenance(record, evaluation.run_checksum, manifest, export),
    )
    report(Progress("Reporting", 1, 1))
    return path


def _guarded(run: Path, export: Export | None) -> RolloutResult | None:
    """The workflow's rollout under the guard, if it was of this export."""
    record = run / f"{GUARDED}.json"
    if not (export and record.is_file()):
        return None
    job = read_record(record, Job, FORMAT_VERSION)
    return job.result if export.checksum.startswith(job.inputs["the model"]) else None
