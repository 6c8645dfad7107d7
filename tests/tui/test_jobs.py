"""Real processes that finish, fail, die, and will not stop."""

import asyncio
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
import pytest
from surrogate_common.errors import SurrogateError

from surrogate_cli.tui.job_process import JobProcess, Stopped
from surrogate_cli.tui.primary_action import PrimaryAction

WORK = """
import os, signal, subprocess, sys, time
from surrogate_common.errors import BadInput, Stale

def chatty(report):
    print("noise")
    report("event")
    return 42

def refuses(report):
    raise BadInput("No [red]x.", "Give one.")

def crashes(report):
    return 1 / 0

def tidy(report):
    try:
        report(os.getpid())
        time.sleep(60)
    finally:
        open("tidied", "w").close()

def stubborn(report):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    report(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"]).pid)
    time.sleep(60)

def needs_force(report, force=False):
    if not force:
        raise Stale("It exists.", "Add --force to replace it.")
    open("replaced", "w").close()
"""


@pytest.fixture
def work(empty, tmp_path, monkeypatch):
    (tmp_path / "job_samples.py").write_text(WORK)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    yield __import__("job_samples")
    del sys.modules["job_samples"]


def ends(pid):
    """An orphan stays a zombie in a container that has no init."""
    try:
        process = psutil.Process(pid)
        for _ in range(100):
            if process.status() == psutil.STATUS_ZOMBIE or not psutil.wait_procs([process], 0.1)[1]:
                return True
    except psutil.NoSuchProcess:
        return True
    return False


async def test_events_and_the_result_are_kept_apart_from_printing(work):
    job, events = JobProcess(work.chatty), []
    assert await job.run(events.append) == 42
    assert (events, job.output) == (["event"], "noise")


@pytest.mark.parametrize(("name", "cause"), [("refuses", "No [red]x."), ("crashes", "ZeroDivisionError")])
async def test_a_failure_names_its_cause(work, name, cause):
    with pytest.raises(SurrogateError) as failure:
        await JobProcess(getattr(work, name)).run()
    assert cause in failure.value.cause


async def test_stopping_lets_a_job_tidy_up(work):
    job = JobProcess(work.tidy)
    with pytest.raises(Stopped):
        await job.run(lambda event: job.stop())
    assert Path("tidied").exists()


async def test_a_job_that_will_not_stop_is_killed_with_its_children(work):
    job, children = JobProcess(work.stubborn), []
    with pytest.raises(Stopped):
        await job.run(lambda pid: (children.append(pid), job.stop()))
    assert ends(children[0])


def test_a_job_ends_when_the_application_is_killed(work):
    code = (
        "import asyncio, os, job_samples; from surrogate_cli.tui.job_process import JobProcess;"
        "asyncio.run(JobProcess(job_samples.tidy).run(lambda pid: (print(pid, flush=True), os._exit(1))))"
    )
    assert ends(int(subprocess.run([sys.executable, "-c", code], capture_output=True).stdout))


async def started(user, call):
    pids = asyncio.Queue()
    user.main.start(PrimaryAction("", call=call, on_event=pids.put_nowait))
    return await pids.get()


async def test_the_application_outlives_its_jobs_and_they_do_not_outlive_it(work, furnished, using):
    async with using() as user:
        psutil.Process(await started(user, work.tidy)).kill()
        await user.settle()
        assert "signal 9" in user.screen

        await started(user, work.tidy)
        await user.pilot.press("enter", "3")
        assert (user.button, user.main.step) == ("^c Stop", "evaluate")
        await user.press("ctrl+c")
        assert "Stopped" in user.status

        user.main.start(PrimaryAction("", call=work.crashes))
        await user.settle()
        await user.press("l")
        assert "return 1 / 0" in user.screen
        await user.press("escape")

        last = await started(user, work.tidy)
        await user.app.run_action("quit")
        assert not psutil.pid_exists(last)


async def test_nothing_is_replaced_unless_the_user_says_so(work, furnished, using):
    async with using() as user:
        for keys, replaced in ((["enter"], False), (["right", "enter"], True)):
            user.main.start(PrimaryAction("", call=partial(work.needs_force)))
            await user.settle()
            assert "Replace it?" in user.screen
            await user.press(*keys)
            assert Path("replaced").exists() == replaced
