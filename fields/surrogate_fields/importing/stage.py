"""The import stage."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

from surrogate_common.checksums import bulk_checksums, combined, file_checksum
from surrogate_common.errors import BadInput
from surrogate_common.events import Note, Progress, Reporter, silent
from surrogate_common.records import package_versions, to_plain
from surrogate_common.storage import default_folder, require_space

from ..dataset.folder import Dataset, Manifest
from ..dataset.summary import Summary
from ..dataset.writer import Check, DatasetWriter, writing_dataset
from .contents import loaded
from .copying import BadValues, copy_series
from .finding import Paths, as_paths
from .inspection import describe
from .plan import Plan, make_plan, ood_sets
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
    """Make a dataset from files, folders or patterns. The same call again resumes or reuses it."""
    paths, settings = as_paths(files), replace(settings or ImportSettings(), **overrides)
    try:
        plan = make_plan(paths, settings, report)
        for line in describe(plan).lines:
            report(Note(line))
        folder = Path(out or default_folder(plan.problem.name) / "dataset")
        for path in plan.files:
            if path.resolve().is_relative_to((folder / "data").resolve()):
                raise BadInput(f"The dataset would be written over {path}.", "Choose another --out.")
        manifest = Manifest(plan.problem, _source(paths, settings, plan), package_versions("numpy", "h5py"))
        with writing_dataset(folder, manifest, force) as writer:
            try:
                summaries = _copy_missing(plan, writer, report)
            except BadValues:
                writer.work.discard()  # so that the mended files import without --force
                raise
            counts = {split: len(held) for split, held in plan.splits.items()}
            return writer.finish(counts, known=summaries, check=check)
    finally:
        loaded.cache_clear()


def _source(paths: Sequence[Path], settings: ImportSettings, plan: Plan) -> dict[str, Any]:
    """`import_files(source["files"], out, **source["settings"])` repeats the import from any folder."""
    table = [Path(settings.parameters).resolve()] if settings.parameters else []
    anywhere = replace(
        settings,
        parameters=str(table[0]) if table else None,
        ood_set=tuple(f"{name}={path.resolve()}" for name, path in ood_sets(settings)),
    )
    inputs = list(dict.fromkeys(path.resolve() for path in (*plan.files, *table)))
    small = sum(path.stat().st_size for path in inputs) <= SHA256_BYTES
    marks = map(file_checksum, inputs) if small else bulk_checksums(inputs)
    return {
        "files": [os.path.abspath(path) for path in paths],  # noqa: PTH100 (a link's name may be what matters)
        "settings": to_plain(anywhere),
        "checksum of the files": combined(marks)[:16],
    }


def _copy_missing(plan: Plan, writer: DatasetWriter, report: Reporter) -> dict[Path, Summary]:
    files = writer.files({split: len(held) for split, held in plan.splits.items()})
    every = {path: plan.splits[split][index] for (split, index), path in files.items()}
    missing = {path: one for path, one in every.items() if not path.exists()}
    problem, total = plan.problem, sum(len(one.frames) for one in missing.values())
    if missing:
        require_space(writer.folder, 4 * total * len(problem.fields) * problem.grid[0] * problem.grid[1])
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
