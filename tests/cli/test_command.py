"""The frame that all commands share."""

import dataclasses
import json
import subprocess
import sys

import pytest
import typer
from cli.command_reference import PAGE, reference
from hypothesis import given, settings
from hypothesis import strategies as st
from surrogate_common.errors import BadInput
from surrogate_common.options import arguments_for
from surrogate_common.records import parse_record, to_plain
from surrogate_fields.errors import CheckFailed
from surrogate_models.settings import INGREDIENTS, NETWORKS, TrainSettings
from surrogate_solvers.settings import GenerateSettings
from typer.testing import CliRunner

from surrogate_cli.command import as_typer_command
from surrogate_cli.terminal import Terminal

HEAVY = {"numpy", "torch", "jax", "h5py", "matplotlib", "onnxruntime", "textual"}


def invoke(command, *words):
    app = typer.Typer()
    app.command()(as_typer_command(command))
    return CliRunner().invoke(app, words)


def test_help_loads_nothing_heavy():
    script = """
import sys
from surrogate_cli.main import COMMANDS, build_app
app = build_app()
for words in [[], *([name.rstrip("_")] for name in COMMANDS)]:
    app([*words, "--help"], standalone_mode=False)
print(*sys.modules)
"""
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "--repeat" in shown
    assert not HEAVY & set(shown.splitlines()[-1].split())


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (BadInput("a", "b"), 2),
        (CheckFailed("a", "b"), 3),
        (KeyboardInterrupt(), 1),
        (PermissionError(13, "no"), 2),
    ],
)
def test_json_is_alone_on_stdout_whatever_happens(error, status):
    def command(terminal: Terminal):
        print("a library's chatter")
        terminal.say("a table")
        terminal.result = {"kept": float("nan")}
        raise error

    result = invoke(command, "--json")
    printed = json.loads(result.stdout)
    assert (result.exit_code, printed["kept"], set(printed["error"])) == (status, None, {"cause", "cure"})
    assert "chatter" in result.stderr


COUNTS = st.integers(1, 10**9)
TRAINING = st.builds(
    TrainSettings,
    model=st.sampled_from([None, *NETWORKS, "my net.py:Net"]),
    minutes=st.none() | st.floats(0.01, 1e6),
    learning_rate=st.none() | st.floats(1e-12, 10),
    seed=COUNTS,
    without=st.lists(st.sampled_from(INGREDIENTS)).map(tuple),
    compile=st.booleans(),
)
GENERATING = st.builds(
    GenerateSettings,
    train=st.none() | COUNTS,
    grid=st.integers(16, 512),
    set=st.lists(st.text(), max_size=3).map(tuple),
    all_fields=st.booleans(),
)


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(TRAINING, GENERATING)
def test_settings_survive_the_command_line_and_their_record(training, generating):
    def command(terminal: Terminal, first: TrainSettings, second: GenerateSettings):
        parsed.extend([first, second])

    parsed = []
    invoke(command, *arguments_for(training), *arguments_for(generating))
    assert parsed == [training, dataclasses.replace(generating, seed=training.seed)]
    for original in (training, generating):
        assert parse_record(json.dumps(to_plain(original)), type(original), "record") == original


def test_the_command_reference_is_true():
    assert PAGE.read_text(encoding="utf-8") == reference(), "run python tests/cli/command_reference.py"


def test_complaints_about_arguments_load_nothing_heavy(tmp_path):
    script = """
import sys
from surrogate_cli.main import build_app
for line in sys.argv[1:]:
    assert build_app()(line.split(), standalone_mode=False) == 2, line
print(*sys.modules)
"""
    lines = ["run cdf", "run a.npy", "generate cdd --set sped=1", "train a", "evaluate a", "import a.npy"]
    lines += ["rollout a.onnx --from a.npy", "export a", "report a"]
    done = subprocess.run(
        [sys.executable, "-c", script, *lines], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    assert not HEAVY & set(done.stdout.split())
