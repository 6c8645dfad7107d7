"""Running independent jobs in worker processes, here or on a Slurm cluster."""

import os
import shutil
import signal
import threading
import time
import uuid
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from .errors import InvalidOption, SurrogateError, Unavailable, unknown_name
from .options import option, require_at_least
from .sbatch import SbatchOptions

Argument = TypeVar("Argument")
Result = TypeVar("Result")

CLUSTERS = ("slurm", "local")  # "local" is submitit's stand-in for Slurm
CLUSTER_TASKS = 16
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "PJRT_NPROC",  # the size of JAX's thread pool
)
WORKER_VARIABLES = {
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # or the first worker takes most of a GPU's memory
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # jobs differ in size, which loky would report as a leak
}


@dataclass(frozen=True, kw_only=True)
class JobSettings:
    """Where jobs run. None of this changes their results."""

    workers: int | None = option(
        None, f"Processes at once [default: one a core, or {CLUSTER_TASKS} on a cluster].", metavar="N"
    )
    cluster: str | None = option(
        None, "Submit the work: slurm, or local to rehearse that here.", metavar="slurm|local"
    )
    sbatch: tuple[str, ...] = option(
        (), "An sbatch option, such as partition=short or time=30. May be repeated.", metavar="KEY=VALUE"
    )

    def __post_init__(self) -> None:
        require_at_least(self, workers=1)
        if self.cluster not in (None, *CLUSTERS):
            raise unknown_name("cluster", str(self.cluster), CLUSTERS)
        if self.sbatch and not self.cluster:
            raise InvalidOption("--sbatch has no effect without a cluster.", "Add --cluster slurm.")
        if self.sbatch:
            SbatchOptions.parse(self.sbatch)  # refuse a bad option before any work is done


def map_jobs(
    function: Callable[[Argument], Result],
    jobs: Sequence[Argument],
    settings: JobSettings,
    logs: Path,
    threads: int = 1,
) -> Generator[Result]:
    """Yield `function(job)` for every job, as each finishes. Closing the generator stops the rest.

    Every job runs in a fresh interpreter with `threads` threads, so where it runs does not change its
    result. A pre-empted cluster task starts again, so `function` must skip or resume finished work.
    `logs` is used only on a cluster, whose nodes must see it.
    """
    if jobs and settings.cluster:
        yield from _on_cluster(function, jobs, settings, logs, threads)
    elif jobs:
        yield from _in_processes(function, jobs, settings.workers, threads)


def _exit_when(abandoned: Callable[[], bool]) -> None:
    def watch() -> None:
        while not abandoned():
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _become_worker(parent: int) -> None:
    import psutil

    def orphaned() -> bool:
        try:
            return psutil.Process(parent).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    os.dup2(2, 1)  # stdout is kept for results
    _exit_when(orphaned)


def _in_processes(
    function: Callable[[Argument], Result], jobs: Sequence[Argument], workers: int | None, threads: int
) -> Generator[Result]:
    import loky  # unlike multiprocessing, it does not run the caller's script again

    pool = loky.ProcessPoolExecutor(
        min(len(jobs), workers or max(1, loky.cpu_count() // threads)),
        initializer=_become_worker,
        initargs=(os.getpid(),),
        env=dict.fromkeys(THREAD_VARIABLES, str(threads)) | WORKER_VARIABLES,
    )
    finished = False
    try:
        for future in loky.as_completed([pool.submit(function, job) for job in jobs]):
            yield future.result()
        finished = True
    except loky.BrokenProcessPool as error:
        raise SurrogateError(
            "A worker process was killed, perhaps for lack of memory.",
            "Run the same command again, with fewer --workers; what is finished is kept.",
        ) from error
    finally:
        pool.shutdown(kill_workers=not finished)


@dataclass(frozen=True)
class _ClusterTask:
    function: Callable[[Any], Any]
    threads: int
    lease: Path  # a task outlives a killed command, but not the next one, which removes this file

    def __call__(self, jobs: Sequence[Any]) -> list[Any] | SurrogateError:
        _exit_when(lambda: not self.lease.exists())
        try:
            return list(_in_processes(self.function, jobs, 1, self.threads))
        except SurrogateError as error:
            return error  # submitit would reduce it to the text of a traceback

    def checkpoint(self, jobs: Sequence[Any]) -> Any:
        """What submitit queues again after pre-emption or a time limit."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, jobs)


def _on_cluster(
    function: Callable[[Argument], Result],
    jobs: Sequence[Argument],
    settings: JobSettings,
    logs: Path,
    threads: int,
) -> Generator[Result]:
    import submitit
    from submitit.core.utils import FailedJobError, FailedSubmissionError, UncompletedJobError

    if settings.cluster == "slurm" and not (shutil.which("sbatch") and shutil.which("srun")):
        raise Unavailable("Slurm's sbatch and srun are not here.", "Run on a login node, or drop --cluster.")
    options = SbatchOptions.parse(settings.sbatch)
    logs.mkdir(parents=True, exist_ok=True)
    for earlier in logs.glob("*.lease"):
        earlier.unlink()
    lease = logs.resolve() / f"{uuid.uuid4().hex}.lease"
    lease.touch()
    executor = submitit.AutoExecutor(logs, cluster=settings.cluster, slurm_max_num_timeout=options.timeouts)
    executor.update_parameters(**options.parameters(threads))
    count = min(len(jobs), settings.workers or CLUSTER_TASKS)
    tasks: list[submitit.Job[Any]] = []
    try:
        shares = [jobs[first::count] for first in range(count)]
        try:
            with options.overriding_environment():
                tasks = executor.map_array(_ClusterTask(function, threads, lease), shares)
        except (FailedJobError, FailedSubmissionError) as error:
            raise InvalidOption(
                f"sbatch did not take the job: {' '.join(str(error).split()).rstrip('.')}.",
                "Check the --sbatch options against what `sinfo` shows and your account allows.",
            ) from error
        for task in submitit.helpers.as_completed(tasks, poll_frequency=0.5):
            outcome = task.result()
            if isinstance(outcome, SurrogateError):
                raise outcome
            yield from outcome
    except UncompletedJobError as error:
        raise SurrogateError(
            f"A cluster job failed: {error}",
            f"See the logs in {logs}; the same command goes on from there. If the job ran out of time, "
            "add a longer --sbatch time=HOURS:00:00.",
        ) from error
    finally:
        lease.unlink(missing_ok=True)
        for task in tasks:
            if not task.done():
                task.cancel(check=False)
