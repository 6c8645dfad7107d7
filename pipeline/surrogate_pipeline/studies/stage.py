"""The study stage: estimate, get the data, run what is unfinished, and report."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from surrogate_common.artifacts import Artifact, Listing
from surrogate_common.errors import BadInput, Stale, SurrogateError
from surrogate_common.events import Note, Progress, Reporter, silent
from surrogate_common.parallel import JobSettings, map_jobs
from surrogate_common.records import read_record, write_record
from surrogate_common.storage import default_folder
from surrogate_fields.dataset.folder import Dataset

from .cost import Cost, estimate_cost
from .design import read_design
from .settings import StudySettings
from .sheets import run_lines, write_sheet
from .sources import sources_of
from .summary import SummaryRow, TrialResult, summarise
from .trials import Trial, run_trial

RECORD, REPORT, RUNS_CSV, SUMMARY_CSV = "study.json", "report.html", "runs.csv", "summary.csv"
_FILES = (RECORD, REPORT, RUNS_CSV, SUMMARY_CSV)


@dataclass(frozen=True)
class Study:
    """A study's folder and its table of results, which is empty after an estimate alone."""

    path: Path
    cost: Cost | None  # of what was left when it began
    rows: Sequence[SummaryRow] = ()
    failures: int = 0

    def error(self) -> SurrogateError | None:
        """What to raise if every run failed."""
        if not self.cost or self.failures < self.cost.runs:
            return None
        return SurrogateError("Every run failed.", "Mend the cause given above, and run the command again.")


@dataclass(frozen=True)
class _Record:
    reported: list[str]  # the runs that the report is about
    format_version: int = 1


class _StudyArtifact(Artifact):
    """The report and tables. Each run and dataset is a result of its own."""

    def recognise(self) -> Listing | None:
        if not self.path.is_file():
            return None
        reported = read_record(self.path, _Record, 1).reported
        return Listing({"runs": sorted(reported)}, dict.fromkeys(_FILES if reported else [RECORD]), True)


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
    artifact, cost = _StudyArtifact(folder / RECORD), None
    made_from = {"runs": sorted(trial.folder.name for trial in trials)}
    if settings.only != "estimate":
        artifact.require_free(_FILES)
        _require_extension(artifact, made_from["runs"], force)
    if settings.only != "report":
        left = [trial for trial in trials if not trial.current_outcome().evaluation]
        cost = estimate_cost(len(trials), left, sources, settings)
        if settings.only == "estimate":
            return Study(folder, cost)
        report(Note(str(cost)))
    with artifact.locked():
        if cost:
            datasets = {source.label: source.open(force, report) for source in sources}
            left = _unfinished(trials, datasets, force)
            # Runs take turns on a GPU, or on a device that is not known, unless the user asks otherwise.
            shares_gpu = (cost.gpu or not cost.device) and not (settings.cluster or settings.workers)
            jobs, done = replace(settings, workers=1) if shares_gpu else settings, len(trials) - len(left)
            report(Progress("Study", done, len(trials)))
            for count, trial in enumerate(work_through(run_trial, left, jobs, artifact.hidden / "jobs"), 1):
                report(Progress("Study", done + count, len(trials), trial.folder.name))
                if (outcome := trial.outcome()).failure:
                    report(Note(f"{trial.folder}: {outcome.status}. {outcome.failure}", warning=True))
        results = [TrialResult(trial, trial.record(), trial.current_outcome()) for trial in trials]
        rows = summarise(results)
        from .page import write_report  # matplotlib

        with artifact.writing(made_from, _FILES, supersedes=True) as work:
            write_record(work.path(RECORD), _Record([trial.folder.name for trial in trials]))
            write_sheet(work.path(RUNS_CSV), run_lines(results))
            write_sheet(work.path(SUMMARY_CSV), [vars(row) for row in rows])
            write_report(work.path(REPORT), name, results, rows)
            work.finish()
    return Study(folder, cost, rows, sum(run.outcome.failure is not None for run in results))


def _require_extension(artifact: Artifact, runs: Sequence[str], force: bool) -> None:
    """A study may grow. Forcing another into its folder replaces the report, and still keeps every run."""
    earlier = artifact.listing()
    if earlier and not force and (dropped := set(earlier.made_from["runs"]) - set(runs)):
        raise Stale(
            f"{artifact.folder} reports on {len(dropped)} run(s) that this study lacks, such as "
            f"{min(dropped)}.",
            "Choose another --out, or add --force to replace the report; the runs are kept.",
        )


def _unfinished(trials: Sequence[Trial], datasets: dict[str, Dataset], force: bool) -> list[Trial]:
    stale = {trial.folder for trial in trials if trial.is_stale(datasets[trial.source.label])}
    if stale and not force:
        raise Stale(
            f"The data or the network's file has changed since {len(stale)} run(s) were trained, such as "
            f"{min(stale)}.",
            "Choose another --out, or add --force to train those again.",
        )
    return [t for t in trials if t.folder in stale or not t.is_scored_on(datasets[t.source.label])]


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
