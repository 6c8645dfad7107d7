import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="the victims are forked")
def test_every_stage_finishes_the_same_after_kill_9():
    script = Path(__file__).with_name("kill_trials.py")
    done = subprocess.run([sys.executable, script, "--random", "1"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = [line.strip("| ").split(" | ") for line in done.stdout.splitlines()[2:]]
    assert [stage for stage, *_ in rows] == ["generate", "import", "train", "export"]
    assert all(int(commits) >= 2 for _, commits, _ in rows)
    assert any(int(random) for *_, random in rows)


@pytest.mark.skipif(sys.platform != "linux", reason="the commands are forked")
def test_random_commands_lose_no_foreign_file_and_no_finished_result():
    script = Path(__file__).with_name("random_commands.py")
    done = subprocess.run([sys.executable, script, "--commands", "150"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seen = {what: int(count) for count, what in map(str.split, done.stdout.split(","))}
    assert min(seen[what] for what in ("finished", "interrupted", "killed", "refused", "replaced")) >= 5
