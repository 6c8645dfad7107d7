"""The study stage: estimate, get the data, run what is unfinished, and report."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from surrogate_fields.dataset import Dataset
from surrogate_fields.errors import BadInput, SurrogateError
from surrogate_fields.events import Note, Progress, Reporter, silent
from surrogate_fields.jobs import JobSettings, map_jobs
from surrogate_fields.records import read_record, write_record
from surrogate_fields.storage import claim, default_folder, locked
from surrogate_models import runs

from .cost import Cost, estimate_cost
from .design import read_design
from .settings import StudySettings
from .sources import sources_of
from .summary import Row, Run, summarise
from .trials import Trial, run_trial

RECORD, REPORT, RUNS_CSV, SUMMARY_CSV = "study.json", "report.html", "runs.csv", "summary.csv"


@dataclass(frozen=True)
class Study:
    path: Path
    cost: Cost | None  # of what was left when it began
    rows: Sequence[Row] = ()
    failures: int = 0


@dataclass(frozen=True)
class _Record:
    reported: list[str]  # the runs that the report is about
    format_version: int = 1


def study(
    design: str | Path,
    out: str | Path | None = None,
    settings: StudySettings | None = None,
    *,
    force: bool = False,
    report: Reporter = silent,
    **overrides: Any,
) -> Study:
    """Run `architectures`, `data-efficiency` or the study in a TOML file. Keywords are `StudySettings`."""
    settings = replace(settings or StudySettings(), **overrides)
    plan, name = read_design(design, settings), Path(design).stem
    folder = Path(out) if out else default_folder(f"study-{name}")
    variants, sources = plan.variants(), sources_of(plan, settings, folder)
    trials = [Trial.of(source, variant, folder) for source in sources for variant in variants]
    cost = None
    if settings.only != "estimate":
        _require_extension(folder, trials, force)
    if settings.only != "report":
        cost = estimate_cost(
            len(trials), [t for t in trials if not t.outcome().evaluation], sources, settings
        )
        if settings.only == "estimate":
            return Study(folder, cost)
        report(Note(str(cost)))
    with locked(folder):
        if not (folder / RECORD).exists():
            write_record(folder / RECORD, _Record([]))
        if cost:
            datasets = {source.label: source.open(force, report) for source in sources}
            _clear_stale(trials, datasets, force)
            left = [trial for trial in trials if not trial.is_scored_on(datasets[trial.source.label])]
            # One GPU is not shared between runs unless the user asks for that.
            jobs = replace(
                settings, workers=settings.workers or (1 if cost.gpu and not settings.cluster else None)
            )
            report(Progress("Study", len(trials) - len(left), len(trials)))
            for done, trial in enumerate(
                work_through(run_trial, left, jobs, folder / "logs"), len(trials) - len(left) + 1
            ):
                report(Progress("Study", done, len(trials), trial.folder.name))
                if failure := trial.outcome().failure:
                    report(Note(f"{trial.folder} failed: {failure}", warning=True))
        results = [Run(trial, trial.record(), trial.outcome()) for trial in trials]
        rows = summarise(results)
        _write(folder, name, results, rows)
    return Study(folder, cost, rows, sum(run.outcome.failure is not None for run in results))


def _require_extension(folder: Path, trials: Sequence[Trial], force: bool) -> None:
    """A study may grow. Forcing another into its folder replaces the report, and still keeps every run."""
    if force:
        return
    claim(folder, RECORD, (REPORT, RUNS_CSV, SUMMARY_CSV), force=False)
    earlier = read_record(folder / RECORD, _Record, 1).reported if (folder / RECORD).exists() else []
    if dropped := set(earlier) - {trial.folder.name for trial in trials}:
        raise BadInput(
            f"{folder} reports on {len(dropped)} run(s) that this study lacks, such as {min(dropped)}.",
            "Choose another --out, or add --force to replace the report; the runs are kept.",
        )


def _clear_stale(trials: Sequence[Trial], datasets: dict[str, Dataset], force: bool) -> None:
    stale = [trial for trial in trials if trial.is_stale(datasets[trial.source.label])]
    if stale and not force:
        raise BadInput(
            f"The data or the network's file has changed since {len(stale)} run(s) were trained, such as "
            f"{stale[0].folder}.",
            "Choose another --out, or add --force to train those again.",
        )
    for trial in stale:
        with locked(trial.folder):
            claim(trial.folder, runs.RECORD, runs.OWNED, force=True)


def work_through(
    work: Callable[[Trial], Trial], trials: Sequence[Trial], jobs: JobSettings, logs: Path
) -> Iterator[Trial]:
    """Runs share workers. If one kills its worker, the rest go on in a process each, to find out which."""
    left = {trial.folder: trial for trial in trials}
    try:
        for trial in map_jobs(work, trials, jobs, logs):
            yield left.pop(trial.folder)
    except BadInput:
        raise
    except SurrogateError:
        yield from map_jobs(partial(_alone, work, logs), list(left.values()), jobs, logs)


def _alone(work: Callable[[Trial], Trial], logs: Path, trial: Trial) -> Trial:
    try:
        list(map_jobs(work, [trial], JobSettings(), logs))
    except SurrogateError as error:
        trial.fail(error.cause)
    return trial


def _write(folder: Path, name: str, results: Sequence[Run], rows: Sequence[Row]) -> None:
    from .page import write_report
    from .sheets import write_runs, write_summary

    write_record(folder / RECORD, _Record([run.trial.folder.name for run in results]))
    write_runs(folder / RUNS_CSV, results)
    write_summary(folder / SUMMARY_CSV, rows)
    write_report(folder / REPORT, name, results, rows)
