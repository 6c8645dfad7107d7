"""A full disk, a read-only folder and a second writer: a clear message, and earlier results stay whole."""

import errno
import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest
from cli.invoking import contents, refusal, save_simulations, surrogate
from faults.quick import QUICKLY
from surrogate_common.storage import locked
from toys import drifting_heat

NOBODY = 65534
KEPT = Path(__file__).with_name("kept") / "format-1"
COMMANDS = {  # by the folder that each writes to
    "generate": (
        "new",
        "generate diffusion --grid 16 --frames 3 --train 1 --valid 0 --test 0 --ood 0 --out new",
    ),
    "import": ("new", "import heat.npy --axes sim,time,field,x,y --out new"),
    "train": ("new", "train dataset --out new"),
    "evaluate": ("run", "evaluate run"),
    "export": ("run", "export --onnx run --force"),
    "report": ("new", "report run --out new/page.html"),
    "run": ("new", "run heat.npy --axes sim,time,field,x,y --out new"),
}

LOCKS = {"generate": "surrogate.json", "import": "surrogate.json", "run": ""} | dict.fromkeys(
    ("train", "evaluate", "export"), "run.json"
)


def words(name):
    return *COMMANDS[name][1].split(), *(QUICKLY if name in ("train", "run") else ())


@pytest.fixture
def folder(monkeypatch):
    """Earlier results, in a place that another user may enter, which pytest's own folders are not."""
    with tempfile.TemporaryDirectory() as name, monkeypatch.context() as patch:
        shutil.copytree(KEPT, name, dirs_exist_ok=True)
        save_simulations(Path(name, "heat.npy"), drifting_heat, count=3, frames=10)
        Path(name, "new").mkdir()
        patch.chdir(name)
        yield Path(name)


@contextmanager
def earlier_results_stay_whole(folder):
    before = contents(folder)
    yield
    assert before.items() <= contents(folder).items()
    assert not list(folder.rglob("*.partial"))


@pytest.mark.parametrize("name", ["generate", "import", "train", "run"])
def test_a_disk_that_is_already_full(folder, name):
    with earlier_results_stay_whole(folder), mock.patch("shutil.disk_usage", lambda _: mock.Mock(free=1000)):
        assert "Free some space" in refusal(*words(name))
    if name in ("import", "train"):
        surrogate(*words(name))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_disk_that_fills_during_a_write(folder, name):
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with earlier_results_stay_whole(folder), mock.patch("os.fsync", side_effect=full):
        assert "No space left on device" in refusal(*words(name))


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "report"])
def test_a_second_writer(folder, name):
    with earlier_results_stay_whole(folder), locked(Path(COMMANDS[name][0]), LOCKS[name]):
        assert "Another command is writing" in refusal(*words(name))


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.parametrize("name", COMMANDS)
def test_a_read_only_folder(folder, name):
    surrogate("evaluate", "run")  # or the report would, since these scores are of an older format
    with locked(Path(COMMANDS[name][0])), mock.patch("os.fsync", side_effect=OSError):
        refusal(*words(name))  # imports what it needs, which another user may not be able to read
    for path in [*folder.rglob("*"), folder]:
        path.chmod(0o555 if path.is_dir() else 0o444)
    user = os.geteuid()
    with earlier_results_stay_whole(folder):
        os.seteuid(user or NOBODY)  # permissions do not bind root
        try:
            said = refusal(*words(name))
        finally:
            os.seteuid(user)
    assert f"{COMMANDS[name][0]}/" in said and "Permission denied" in said
