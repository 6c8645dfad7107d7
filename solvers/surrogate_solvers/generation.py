"""The stage that turns a system into a dataset."""

import importlib
import importlib.util
import shutil
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from surrogate_common.errors import InvalidOption, NotFound, Stale, Unsupported, unknown_name
from surrogate_common.events import Note, Progress, Reporter, silent
from surrogate_common.parallel import JobSettings, map_jobs
from surrogate_common.records import package_versions
from surrogate_common.storage import default_folder, require_space
from surrogate_common.user_code import has_checksum, trusted_file
from surrogate_fields.dataset.folder import Dataset, Manifest
from surrogate_fields.dataset.writer import Check, DatasetWriter, writing_dataset
from surrogate_fields.opening import open_dataset

from .catalogue import SYSTEMS
from .plan import DatasetPlan
from .settings import GenerateSettings
from .simulate import SimulationFile, SimulationSummary, reproduces, store
from .system import System


def generate(
    system: str | Path | System,
    out: str | Path | None = None,
    settings: GenerateSettings | None = None,
    *,
    force: bool = False,
    report: Reporter = silent,
    check: Check | None = None,
    **overrides: Any,
) -> Dataset:
    """Simulate a system, and store it as a dataset.

    Simulations that `out` already holds are kept, so the same call resumes and larger counts extend.

    Args:
        system: a built-in system's name, a Python file that defines `SYSTEM`, or a `System`.
        out: the dataset's folder, by default surrogate-work/SYSTEM/dataset.
        force: replace a dataset that was made with other settings.
        check: is given the new dataset, and may refuse it, before it replaces an old one.
        overrides: fields of `settings` to replace, such as `train=20`.
    """
    plan = DatasetPlan.of(system, replace(settings or GenerateSettings(), **overrides))
    if not any(plan.counts.values()):
        raise InvalidOption("No simulations were asked for.", "Give at least one split a count above 0.")
    folder = default_folder(plan.system.name) / "dataset" if out is None else Path(out)
    versions = package_versions("numpy", "scipy", *plan.system.packages)
    with writing_dataset(folder, Manifest(plan.problem, plan.source, versions), force) as writer:
        held = writer.manifest.counts
        counts = {**held, **{split: max(count, held.get(split, 0)) for split, count in plan.counts.items()}}
        summaries = _simulate_missing(plan, counts, writer, force, report)
        _report_uniform(summaries, report)
        # The fastest is the one least disturbed by whatever else the machine was doing.
        seconds = min(filter(None, (summary.seconds_per_frame for summary in summaries)), default=None)
        return writer.finish(counts, seconds, check=check)


def _simulate_missing(
    plan: DatasetPlan, counts: dict[str, int], writer: DatasetWriter, force: bool, report: Reporter
) -> list[SimulationSummary]:
    total, task, folder = sum(counts.values()), f"Generating {plan.system.name}", writer.work.artifact.folder
    held = sum(1 for _ in (writer.folder / "data").glob("*/*.hdf5"))
    require_space(writer.folder, (total - held) * plan.simulation_bytes)
    wanted = [(split, index, path.absolute()) for (split, index), path in writer.files(counts).items()]
    logs, summaries = writer.work.artifact.hidden / "jobs", []
    stored = [job for job in wanted if job[2].exists()]
    if not plan.built_in and not _has_same_code(plan, stored, logs):
        if not force:
            raise Stale(
                f"{plan.system.name} no longer gives the values in {folder}: its code has changed, or it "
                "draws random numbers from something other than `rng`.",
                "Choose another --out, or add --force to replace it.",
            )
        # Only unfinished work gets here: a finished dataset that is forced is made beside the old one.
        for *_, path in stored:
            path.unlink()
    jobs = [job for job in wanted if not job[2].exists()]
    if kept := total - len(jobs):
        report(Note(f"Keeping {kept} of {total} simulations that {folder} already holds."))
    if not jobs:
        return []
    report(Progress(task, kept, total, f"{kept} of {total}"))
    finishing = map_jobs(partial(store, plan.for_workers()), jobs, _placement(plan, logs), logs)
    with closing(finishing):
        for done, summary in enumerate(finishing, kept + 1):
            summaries.append(summary)
            report(Progress(task, done, total, f"{done} of {total}"))
    shutil.rmtree(logs, ignore_errors=True)
    return summaries


def _has_same_code(plan: DatasetPlan, stored: list[SimulationFile], logs: Path) -> bool:
    """A checksum sees neither a notebook's functions nor what a user's file imports, so try the solver."""
    one_a_split = list({job[0]: job for job in stored}.values())
    return all(list(map_jobs(partial(reproduces, plan.for_workers()), one_a_split, plan.settings, logs)))


def _placement(plan: DatasetPlan, logs: Path) -> JobSettings:
    """One process a core, except that a GPU is fed by a single process."""
    settings = plan.settings
    open_choice = "jax" in plan.system.packages and not settings.workers and not settings.cluster
    if open_choice and importlib.util.find_spec("jax_plugins"):
        (backend,) = map_jobs(
            lambda name: importlib.import_module(name).default_backend(), ["jax"], settings, logs
        )
        if backend != "cpu":
            return replace(settings, workers=1)
    return settings


def _report_uniform(summaries: list[SimulationSummary], report: Reporter) -> None:
    if redrawn := sorted(summary.name for summary in summaries if summary.redraws):
        report(Note(f"Drawn again after ending uniform: {', '.join(redrawn)}."))
    if uniform := sorted(summary.name for summary in summaries if summary.uniform):
        text = f"These simulations end uniform, which is trivially easy to predict: {', '.join(uniform)}."
        report(Note(text, warning=True))


def settings_of(manifest: Manifest) -> GenerateSettings:
    """The settings that made a generated dataset."""
    source, counts = manifest.source, manifest.counts
    if "system" not in source:
        raise Unsupported("This dataset was not generated from a system.", "Import its files again instead.")
    texts = {k: "..".join(map(repr, v)) if isinstance(v, list) else v for k, v in source["settings"].items()}
    return GenerateSettings(
        train=counts.get("train", 0),
        valid=counts.get("valid", 0),
        test=counts.get("test", 0),
        **{key: source[key] for key in ("seed", "grid", "frames", "all_fields")},
        ood=max((count for split, count in counts.items() if split.startswith("ood-")), default=0),
        set=tuple(f"{key}={text}" for key, text in texts.items()),
    )


def regenerate(
    original: str | Path | Dataset | Manifest,
    out: str | Path,
    *,
    file: str | Path | None = None,
    force: bool = False,
    report: Reporter = silent,
    **overrides: Any,
) -> Dataset:
    """Make a generated dataset again from its record.

    A user's system is read from `file`, by default from where this user last named it.
    """
    manifest = original if isinstance(original, Manifest) else open_dataset(original).manifest
    settings, source = settings_of(manifest), manifest.source
    system = source["system"]
    if "defined_in" in source:
        raise Unsupported(f"{system} was defined in a Python session.", "Call `generate` with it again.")
    if "file" not in source:
        if system not in SYSTEMS:
            raise unknown_name("built-in system", str(system), SYSTEMS)
    elif not file:
        cure = "Name it once, as in `surrogate list FILE.py`, if you want it run."
        system = trusted_file(f"{source['file']}:SYSTEM", source["file_checksum"], cure)
    elif not has_checksum(system := Path(file), source["file_checksum"]):
        cause = f"{file} is missing, or is not the file that this dataset was generated by."
        raise NotFound(cause, "Restore it as it was.")
    return generate(system, out, settings, force=force, report=report, **overrides)
