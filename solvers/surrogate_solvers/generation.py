"""The stage that turns a system into a dataset."""

import importlib
import importlib.util
import shutil
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from surrogate_common.checksums import file_checksum
from surrogate_common.errors import BadInput, Stale, unknown_name
from surrogate_common.events import Note, Progress, Reporter, silent
from surrogate_common.parallel import JobSettings, map_jobs
from surrogate_common.records import package_versions
from surrogate_common.storage import default_folder, require_space
from surrogate_common.user_code import trusted_file
from surrogate_fields.dataset.folder import Dataset, Manifest
from surrogate_fields.dataset.writer import Check, DatasetWriter, writing_dataset
from surrogate_fields.opening import open_dataset

from .catalogue import SYSTEMS
from .plan import Plan
from .settings import GenerateSettings
from .simulate import Outcome, reproduces, store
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
    """Simulate a built-in system, or the one in a Python file, and store it as a dataset.

    Simulations that `out` already holds are kept, so the same call resumes and larger counts extend.
    """
    plan = Plan.of(system, replace(settings or GenerateSettings(), **overrides))
    if not any(plan.counts.values()):
        raise BadInput("No simulations were asked for.", "Give at least one split a count above 0.")
    folder = default_folder(plan.system.name) / "dataset" if out is None else Path(out)
    versions = package_versions("numpy", "scipy", *plan.system.packages)
    with writing_dataset(folder, Manifest(plan.problem, plan.source, versions), force) as writer:
        held = writer.manifest.counts
        counts = {**held, **{split: max(count, held.get(split, 0)) for split, count in plan.counts.items()}}
        outcomes = _fill(plan, counts, writer, force, report)
        _report_uniform(outcomes, report)
        # The fastest is the one least disturbed by whatever else the machine was doing.
        seconds = min(filter(None, (outcome.seconds_per_frame for outcome in outcomes)), default=None)
        return writer.finish(counts, seconds, check=check)


def _fill(
    plan: Plan, counts: dict[str, int], writer: DatasetWriter, force: bool, report: Reporter
) -> list[Outcome]:
    total, task, folder = sum(counts.values()), f"Generating {plan.system.name}", writer.work.artifact.folder
    held = sum(1 for _ in (writer.folder / "data").glob("*/*.hdf5"))
    require_space(writer.folder, (total - held) * plan.simulation_bytes)
    wanted = [(split, index, path.absolute()) for (split, index), path in writer.files(counts).items()]
    logs, outcomes = writer.work.artifact.hidden / "jobs", []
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
    with closing(
        map_jobs(partial(store, plan.for_workers()), jobs, _placement(plan, logs), logs)
    ) as finishing:
        for done, outcome in enumerate(finishing, kept + 1):
            outcomes.append(outcome)
            report(Progress(task, done, total, f"{done} of {total}"))
    shutil.rmtree(logs, ignore_errors=True)
    return outcomes


def _has_same_code(plan: Plan, stored: list[tuple[str, int, Path]], logs: Path) -> bool:
    """A checksum sees neither a notebook's functions nor what a user's file imports, so try the solver."""
    one_a_split = list({job[0]: job for job in stored}.values())
    return all(list(map_jobs(partial(reproduces, plan.for_workers()), one_a_split, plan.settings, logs)))


def _placement(plan: Plan, logs: Path) -> JobSettings:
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


def _report_uniform(outcomes: list[Outcome], report: Reporter) -> None:
    if redrawn := sorted(outcome.name for outcome in outcomes if outcome.redraws):
        report(Note(f"Drawn again after ending uniform: {', '.join(redrawn)}."))
    if uniform := sorted(outcome.name for outcome in outcomes if outcome.uniform):
        text = f"These simulations end uniform, which is trivially easy to predict: {', '.join(uniform)}."
        report(Note(text, warning=True))


def settings_of(manifest: Manifest) -> GenerateSettings:
    """The settings that made a generated dataset."""
    source, counts = manifest.source, manifest.counts
    if "system" not in source:
        raise BadInput("This dataset was not generated from a system.", "Import its files again instead.")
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
        raise BadInput(f"{system} was defined in a Python session.", "Call `generate` with it again.")
    if "file" not in source and system not in SYSTEMS:
        raise unknown_name("built-in system", str(system), SYSTEMS)
    if "file" in source:
        system = Path(file or source["file"])
        if not file:
            cure = "Name it once, as in `surrogate list FILE.py`, if you want it run."
            system = trusted_file(f"{system}:SYSTEM", source["file_checksum"], cure)
        elif not system.is_file() or file_checksum(system) != source["file_checksum"]:
            raise BadInput(
                f"{system} is missing, or is not the file that this dataset was generated by.",
                "Restore it as it was.",
            )
    return generate(system, out, settings, force=force, report=report, **overrides)
