"""The import stage."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

from surrogate_common.checksums import bulk_checksums, combined, file_checksum
from surrogate_common.errors import InvalidOption
from surrogate_common.events import Note, Progress, Reporter, silent
from surrogate_common.records import package_versions, to_plain
from surrogate_common.storage import default_folder, require_space

from ..dataset.folder import Dataset, Manifest
from ..dataset.summary import Summary
from ..dataset.writer import Check, DatasetWriter, writing_dataset
from ..errors import InvalidData
from .contents import loaded
from .copying import copy_series
from .finding import Paths, as_paths
from .inspection import describe
from .plan import ImportPlan, make_plan, ood_sets
from .settings import ImportSettings

SHA256_BYTES = 2**28  # past this, a faster checksum
MOST_THREADS = 4


def import_files(
    files: Paths,
    out: str | Path | None = None,
    settings: ImportSettings | None = None,
    *,
    force: bool = False,
    report: Reporter = silent,
    check: Check | None = None,
    **overrides: Any,
) -> Dataset:
    """Make a dataset from other tools' files. The same call again resumes or reuses it.

    Args:
        files: files, folders or glob patterns.
        out: the dataset's folder; by default surrogate-work/NAME/dataset.
        settings: how to read the files.
        force: replace a dataset that was made differently.
        report: is told the progress, and what was decided.
        check: may refuse the dataset, before it takes the place of an earlier one.
        overrides: attributes of `ImportSettings`, which override `settings`.
    """
    paths, settings = as_paths(files), replace(settings or ImportSettings(), **overrides)
    try:
        plan = make_plan(paths, settings, report)
        for line in describe(plan).lines:
            report(Note(line))
        folder = Path(out or default_folder(plan.problem.name) / "dataset")
        for path in plan.files:
            if path.resolve().is_relative_to((folder / "data").resolve()):
                raise InvalidOption(f"The dataset would be written over {path}.", "Choose another --out.")
        manifest = Manifest(plan.problem, _source(paths, settings, plan), package_versions("numpy", "h5py"))
        with writing_dataset(folder, manifest, force) as writer:
            try:
                summaries = _copy_missing(plan, writer, report)
            except InvalidData:
                writer.work.discard()  # so that the corrected files import without --force
                raise
            return writer.finish(plan.counts, known=summaries, check=check)
    finally:
        loaded.cache_clear()


def _source(paths: Sequence[Path], settings: ImportSettings, plan: ImportPlan) -> dict[str, Any]:
    """`import_files(source["files"], out, **source["settings"])` repeats the import from any folder."""
    table = [Path(settings.parameters).resolve()] if settings.parameters else []
    anywhere = replace(
        settings,
        parameters=str(table[0]) if table else None,
        ood_set=tuple(f"{name}={path.resolve()}" for name, path in ood_sets(settings)),
    )
    inputs = list(dict.fromkeys(path.resolve() for path in (*plan.files, *table)))
    small = sum(path.stat().st_size for path in inputs) <= SHA256_BYTES
    checksums = map(file_checksum, inputs) if small else bulk_checksums(inputs)
    return {
        "files": [os.path.abspath(path) for path in paths],  # noqa: PTH100 (a link's name may be what matters)
        "settings": to_plain(anywhere),
        "checksum of the files": combined(checksums)[:16],
    }


def _copy_missing(plan: ImportPlan, writer: DatasetWriter, report: Reporter) -> dict[Path, Summary]:
    files = writer.files(plan.counts)
    every = {path: plan.splits[split][index] for (split, index), path in files.items()}
    missing = {path: one for path, one in every.items() if not path.exists()}
    problem, total = plan.problem, sum(len(one.frames) for one in missing.values())
    if missing:
        require_space(writer.folder, 4 * total * problem.frame_values)
    summaries, done = {}, 0
    # Threads overlap the checks with waiting for the disk. Files that are loaded whole go one at a time.
    pool = ThreadPoolExecutor(1 if loaded.cache_info().currsize else MOST_THREADS)
    stop = Event()
    try:
        jobs = {path: pool.submit(copy_series, plan, one, path, stop) for path, one in missing.items()}
        for path, job in jobs.items():
            summaries[path] = job.result()
            done += len(missing[path].frames)
            report(Progress("Importing", done, total, f"{len(summaries)} of {len(missing)} simulations"))
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
    return summaries
