"""The report stage: one page about a run, from the records in its folder."""

from pathlib import Path

import surrogate_models
from surrogate_common.errors import InvalidOption
from surrogate_common.events import Reporter, silent
from surrogate_export.artifact import saved_export
from surrogate_export.record import Export
from surrogate_fields.dataset.folder import MANIFEST, read_manifest
from surrogate_fields.opening import open_dataset
from surrogate_fields.scores import HORIZON_CORRELATION
from surrogate_models.evaluation.artifact import saved_evaluation
from surrogate_models.runs.record import CORE_ALONE, EQUATION_CORE, MODEL, PERSISTENCE, find_run, read_run
from surrogate_runtime.artifact import read_job
from surrogate_runtime.results import RolloutResult

from ..stages import GUARDED, REPORT, RUN
from .page import TEMPLATES, PageArtifact, write_page
from .provenance import provenance, speed
from .tables import field_table, score_table, start_table


def write_report(
    run: str | Path | None = None,
    out: str | Path | None = None,
    *,
    force: bool = False,
    report: Reporter = silent,
) -> Path:
    """Write a run's page, by default beside DIR/run or inside any other run folder. Evaluates if need be."""
    folder = find_run(run)
    path = Path(out) if out else (folder.parent if folder.name == RUN else folder) / REPORT
    if path.is_dir():
        raise InvalidOption(f"{path} is a folder.", f"Name the file, as in --out {path / REPORT}.")
    page = PageArtifact(path)
    page.require_free()
    evaluation = saved_evaluation(folder) or surrogate_models.evaluate(folder, report=report)
    record, export = read_run(folder), saved_export(folder)
    data = folder / record.dataset
    guarded = _guarded(folder, data, export)
    manifest = read_manifest(data) if (data / MANIFEST).is_file() else None

    def draw(draft: Path) -> None:
        from .figures import example_pictures, split_plots, training_plots  # matplotlib

        write_page(
            draft,
            TEMPLATES / "run.html",
            title=f"A surrogate for {evaluation.problem.name}",
            problem=evaluation.problem,
            record=record,
            evaluation=evaluation,
            export=export,
            guarded=guarded,
            model=MODEL,
            baselines=(EQUATION_CORE, CORE_ALONE, PERSISTENCE),
            equation_core=EQUATION_CORE,
            horizon_correlation=HORIZON_CORRELATION,
            scores=score_table(evaluation),
            start_scores=start_table(evaluation),
            field_scores=field_table(evaluation),
            pictures=example_pictures(folder, evaluation),
            plots={name: split_plots(evaluation, name) for name in evaluation.splits},
            curves=training_plots({"network": record}, record.baselines) if record.curve else {},
            speed=export and speed(export),
            provenance=provenance(record, evaluation.run_checksum, manifest, export),
        )

    page.refresh((evaluation, record, export and export.checksum, guarded, manifest), draw, force, report)
    return path


def _guarded(run: Path, data: Path, export: Export | None) -> RolloutResult | None:
    """The workflow's rollout under the guard, if it was of this export and this test data."""
    if not (export and (job := read_job(run / GUARDED))):
        return None
    same_data = not data.exists() or job.inputs["--from"] == open_dataset(data).checksum("test")
    return job.result if same_data and export.checksum.startswith(job.inputs["the model"]) else None
