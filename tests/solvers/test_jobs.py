"""Worker processes and cluster tasks."""

import os
import signal

import pytest
from surrogate_common.parallel import JobSettings, map_jobs
from surrogate_fields import BadInput, SurrogateError


def test_a_killed_worker_is_explained(tmp_path):
    with pytest.raises(SurrogateError, match="fewer --workers"):
        list(map_jobs(lambda _: os.kill(os.getpid(), signal.SIGKILL), [0], JobSettings(), tmp_path))


def test_a_pre_empted_task_starts_again_and_its_error_arrives_whole(tmp_path):
    marker = tmp_path / "warned"

    def job(_):
        if not marker.exists():
            marker.touch()
            os.kill(os.getppid(), signal.SIGUSR2)  # as Slurm warns a task
            signal.pause()
        raise BadInput("This is the second attempt.", "Nothing to do.")

    with pytest.raises(BadInput, match="second attempt"):
        list(map_jobs(job, [0], JobSettings(cluster="local"), tmp_path / "logs"))


def test_slurm_is_refused_where_there_is_none(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BadInput, match="login node"):
        list(map_jobs(abs, [0], JobSettings(cluster="slurm"), tmp_path))
