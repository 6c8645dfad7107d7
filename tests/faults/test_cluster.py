"""What reaches Slurm. A stand-in for sbatch keeps the script and its environment, and refuses the job."""

import os
import shlex
import time
from dataclasses import dataclass

import pytest
from submitit.core.job_environment import SignalHandler
from submitit.core.utils import DelayedSubmission
from surrogate_common.parallel import JobSettings, map_jobs
from surrogate_fields import BadInput, SurrogateError

SBATCH = """#!/bin/sh
cp "$1" "$(dirname "$0")/script"
env | grep ^SBATCH_ > "$(dirname "$0")/environment"
echo 'sbatch: error: invalid partition specified' >&2
exit 1
"""


@dataclass
class Submission:
    script: list[str]
    environment: list[str]
    task: DelayedSubmission
    error: SurrogateError

    def values(self, name):
        options = (shlex.split(line)[1].partition("=") for line in self.script if line.startswith("#SBATCH"))
        return [value for key, _, value in options if key == f"--{name}"]

    @property
    def srun(self):
        return next(shlex.split(line) for line in self.script if line.startswith("srun"))

    def times_out_after(self, minutes):
        """Whether submitit counts a warning at that moment as a time-out, and not as a pre-emption."""
        handler = SignalHandler(None, None, self.task)
        handler._start_time = time.time() - 60 * minutes
        return handler.has_timed_out()


@pytest.fixture
def submit(tmp_path, monkeypatch):
    for name in ("sbatch", "srun"):
        (tmp_path / name).write_text(SBATCH)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    for name in [name for name in os.environ if name.startswith("SBATCH_")]:
        monkeypatch.delenv(name)

    def submit(*words):
        with pytest.raises(SurrogateError, match="invalid partition") as caught:
            list(map_jobs(abs, [0, 1], JobSettings(cluster="slurm", sbatch=words), tmp_path / "logs", 2))
        script, environment = (
            (tmp_path / name).read_text().splitlines() for name in ("script", "environment")
        )
        task = DelayedSubmission.load(next((tmp_path / "logs").glob("*.pkl")))
        return Submission(script, environment, task, caught.value)

    return submit


def test_the_defaults_let_the_papers_study_finish(submit):
    job = submit()
    assert (job.values("time"), job.values("cpus-per-task"), job.values("requeue")) == (["60"], ["2"], [""])
    working_hours = (job.task._timeout_countdown + 1) * (60 - 2.5) / 60  # the warning comes early
    assert working_hours > 4 * 42  # 50 runs on 16 tasks, at the paper's longest


@pytest.mark.parametrize(
    "word",
    [
        "cpus-per-task=8",
        "--cpus-per-task=8",
        "--cpus-per-task 8",
        "cpus_per_task=8",
        "cpus-per-t=8",
        "c=8",
        "-c8",
        "-c 8",
    ],
)
def test_every_spelling_wins(submit, word):
    job = submit(word)
    assert job.values("cpus-per-task") == ["8"]
    assert "--cpus-per-task=8" in job.srun


@pytest.mark.parametrize(
    ("word", "name", "value"),
    [
        ("job-name=my study", "job-name", "my study"),
        ("-Jmine", "job-name", "mine"),
        ("N=2", "nodes", "2"),
        ("wc=mine", "wckey", "mine"),
        ("open_mode=truncate", "open-mode", "truncate"),
        ("o=out.%a", "output", "out.%a"),
        ("err=err.%a", "error", "err.%a"),
        ("sig=USR2@300", "signal", "USR2@300"),
        ("-p short", "partition", "short"),
        ("export=ALL,A=1", "export", "ALL,A=1"),
        ("exclusive", "exclusive", ""),
    ],
)
def test_an_option_is_in_the_script_once(submit, word, name, value):
    assert submit(word).values(name) == [value]


def test_defaults_give_way_to_options_that_exclude_them(submit):
    job = submit("cpus-per-gpu=4", "no-requeue")
    assert not job.values("cpus-per-task") and not job.values("requeue")


def test_srun_does_the_work_once_and_logs_where_it_is_told(submit):
    srun = submit("nodes=2", "ntasks=4", "output=mine.log").srun
    assert {"--nodes=1", "--ntasks=1"} <= set(srun)
    assert [word for word in srun if word.startswith("--output")][-1] == "--output=mine.log"


def test_a_task_listens_for_the_chosen_signal(submit):
    assert "export SUBMITIT_PREEMPT_SIGNAL=USR1" in submit("signal=SIGUSR1@120").script


@pytest.mark.parametrize(
    ("limit", "minutes"),
    [
        ("30", 30),
        ("20:30", 21),
        ("2:00:00", 120),
        ("1-12", 2160),
        ("1-2:30", 1590),
        ("1-2:03:04", 1564),
    ],
)
@pytest.mark.parametrize("key", ["time=", "-t"])
def test_the_time_limit_reaches_submitit(submit, key, limit, minutes):
    job = submit(key + limit)
    assert job.values("time") == [limit]
    assert job.task._timeout_min == minutes
    assert job.times_out_after(minutes - 1.5) and not job.times_out_after(minutes / 3)
    assert 0 < job.task._timeout_countdown <= 200


@pytest.mark.parametrize("limit", ["0", "UNLIMITED", "infinite"])
def test_no_time_limit(submit, limit):
    job = submit(f"time={limit}")
    assert job.values("time") == [limit] and not job.times_out_after(30 * 24 * 60)


@pytest.mark.parametrize("word", ["time-min=30", "signal=USR2@5400"])
def test_an_earlier_warning_is_still_a_time_out(submit, word):
    job = submit("time=120", word)
    assert job.values("time") == ["120"] and job.times_out_after(28)


def test_options_win_over_the_environment(submit, monkeypatch):
    for name, value in {"TIMELIMIT": "20", "JOB_NAME": "other", "ACCOUNT": "ours"}.items():
        monkeypatch.setenv(f"SBATCH_{name}", value)
    assert submit("time=30", "J=mine").environment == ["SBATCH_ACCOUNT=ours"]
    assert os.environ["SBATCH_TIMELIMIT"] == "20"


def test_the_environment_wins_over_the_default_time(submit, monkeypatch):
    monkeypatch.setenv("SBATCH_TIMELIMIT", "20")
    job = submit()
    assert job.values("time") == ["20"] and job.task._timeout_min == 20


@pytest.mark.parametrize(
    ("word", "said"),
    [
        ("time=2h", "not a Slurm time limit"),
        ("time", "has no value"),
        ("-a0-3", "--workers"),
        ("parsable", "Leave it out"),
        ("signal=B:USR2@60", "without B:"),
        ("=8", "KEY=VALUE"),
    ],
)
def test_what_cannot_work_is_refused_at_once(word, said):
    with pytest.raises(BadInput, match=said):
        JobSettings(cluster="slurm", sbatch=(word,))


def test_a_refused_job_is_blamed_on_its_options(submit):
    error = submit("partition=absent").error
    assert isinstance(error, BadInput) and "--sbatch" in error.cure
