"""A run's network file runs only if it is unchanged, and this user has named it."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from cli.invoking import refusal, surrogate, surrogate_json
from surrogate_common import user_code
from surrogate_models import networks

NETWORK = """
import torch
from torch import nn
import activation_of_the_test

open("ran", "w").close()

class Net(nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.first, self.last = nn.Conv2d(spec.inputs, 4, 1), nn.Conv2d(4, spec.outputs, 1)

    def forward(self, x):
        return self.last(getattr(torch, activation_of_the_test.NAME)(self.first(x)))
"""
OPENING = ("evaluate job", "export job --force", "report job", "explain job", "run --repeat job")


@pytest.fixture
def become_another_user(heat, tmp_path, monkeypatch):
    """After a run has been trained with net.py."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "activation_of_the_test", type("Module", (), {"NAME": "tanh"}))

    def become(name):
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / name))
        monkeypatch.setattr(user_code, "_named", {})
        monkeypatch.setattr(networks, "_given", {})
        Path("ran").unlink(missing_ok=True)

    become("author")
    Path("net.py").write_text(NETWORK)
    surrogate("train", heat, "--model", "net.py:Net", "--steps", 4, "--without", "core", "--out", "job/run")
    become("author")
    return become


def test_its_author_need_not_name_it_again(become_another_user):
    assert surrogate_json("evaluate", "job")["model"] == "net.py:Net"


@pytest.mark.parametrize("command", OPENING)
def test_a_changed_file_is_refused_and_not_run(become_another_user, command):
    Path("net.py").write_text(NETWORK.replace("self.first(x)", "2 * self.first(x)"))
    assert "net.py has changed" in refusal(*command.split())
    assert "has changed" in refusal("evaluate", "job", "--model", "net.py:Net")
    assert not Path("ran").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="users are told apart by XDG_STATE_HOME")
def test_a_strangers_file_runs_only_once_it_is_named(become_another_user):
    become_another_user("stranger")
    for command in OPENING:
        assert "--model FILE.py:Net" in refusal(*command.split())
    assert not Path("ran").exists()
    shutil.move("net.py", "read-and-moved.py")
    surrogate("evaluate", "job", "--model", "read-and-moved.py:Net")
    become_another_user("stranger")
    surrogate("export", "job")


def test_a_record_that_hides_its_network_file_runs_nothing(become_another_user):
    record = Path("job/run/run.json")
    plain = json.loads(record.read_text())
    plain["settings"]["model"] = plain["model_checksum"] = None
    record.write_text(json.dumps(plain))
    assert "not named" in refusal("evaluate", "job")
    assert not Path("ran").exists()


def test_a_change_in_what_the_file_imports_is_refused(become_another_user):
    sys.modules["activation_of_the_test"].NAME = "sigmoid"
    assert "is not the one" in refusal("evaluate", "job")


@pytest.mark.skipif(sys.platform != "linux", reason="users are told apart by XDG_STATE_HOME")
def test_repeating_a_strangers_result_does_not_run_their_system_file(become_another_user):
    system = Path(__file__).parents[2] / "examples" / "my_system.py"
    Path("system.py").write_text(system.read_text() + "\nopen('ran', 'w').close()\n")
    size = "--grid 16 --frames 8 --train 2 --valid 1 --test 1 --ood 0 --workers 1"
    surrogate(*f"generate system.py {size} --out theirs/dataset".split())
    surrogate("train", "theirs/dataset", "--steps", 1, "--out", "theirs/run")
    become_another_user("stranger")
    shutil.rmtree("theirs/dataset/data")
    assert "system.py" in surrogate("run", "--repeat", "theirs", status=2).stderr
    assert not Path("ran").exists()


@pytest.mark.parametrize("record", ["run/run.json", "dataset/surrogate.json"])
def test_repeat_runs_no_file_that_a_record_names_without_a_checksum(tmp_path, monkeypatch, record):
    monkeypatch.chdir(tmp_path)
    size = "--grid 16 --frames 8 --train 2 --valid 1 --test 1 --ood 0 --workers 1"
    surrogate(*f"generate diffusion {size} --out job/dataset".split())
    surrogate("train", "job/dataset", "--steps", 1, "--out", "job/run")
    Path("theirs.py").write_text("open('ran', 'w').close()")
    text = Path("job", record).read_text().replace('"model": null', '"model": "theirs.py:Net"')
    Path("job", record).write_text(text.replace('"system": "diffusion"', '"system": "theirs.py"'))
    assert "theirs.py" in surrogate("run", "--repeat", "job", status=2 if "run/" in record else 0).stderr
    assert not Path("ran").exists()
