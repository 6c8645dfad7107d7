"""The manual's commands and Python, run as printed but at a small size."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import surrogate_models
import surrogate_solvers
import typer
from cli.invoking import app, save_simulations, surrogate
from surrogate_fields import open_dataset
from toys import drifting_heat, walled_reaction
from typer.testing import CliRunner

ROOT = Path(__file__).parents[2]
PAGES = sorted(page for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")) if page.name != "commands.md")
SMALL = {"train": 2, "valid": 1, "test": 1, "ood": 0, "frames": 12, "grid": 16, "workers": 1}
FEW_SIMULATIONS = [word for key, value in SMALL.items() for word in (f"--{key}", value)]
FEW_STEPS = ["--steps", 2]
CDD = "surrogate-work/cdd"
PLACEHOLDERS = {"RUN": f"{CDD}/run", "DATASET": f"{CDD}/dataset", "OTHER_DATASET": f"{CDD}/dataset"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("surrogate ")]


def shrunk(words):
    smaller = {"generate": FEW_SIMULATIONS, "train": FEW_STEPS, "study": ["--only", "report", "--force"]}
    smaller["run"] = [] if "--repeat" in words else FEW_STEPS
    return [*(PLACEHOLDERS.get(word, word) for word in words), *smaller.get(words[0], [])]


@pytest.fixture(scope="module")
def after_the_main_job(tmp_path_factory):
    """With the files that the pages take a reader to have."""
    folder = tmp_path_factory.mktemp("manual")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        surrogate("run", "cdd", *FEW_SIMULATIONS, *FEW_STEPS)
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "my.py").write_text("def peak(frame): return frame[0].max()")
    save_simulations(folder / "my.npy", drifting_heat)
    (folder / "runs").mkdir()
    for index in range(3):
        u, v = walled_reaction(np.random.default_rng(index)).swapaxes(0, 1)
        np.savez(folder / "runs" / f"run{index}.npz", u=u, v=v)
    for name in ("start.npy", "starts.npy"):
        np.save(folder / name, open_dataset(folder / CDD / "dataset")["test"][0].read(0, 7)[None])
    return folder


@pytest.mark.parametrize(
    "page", [p for p in PAGES if commands(p) or blocks(p, "python")], ids=lambda p: p.name
)
def test_a_page_can_be_followed(page, after_the_main_job, tmp_path, monkeypatch):
    shutil.copytree(after_the_main_job, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for words in commands(page):
        if words[0] == "tui" or (words[0] == "generate" and "--cluster" in words):
            typer.main.get_command(app()).commands[words[0]].make_context(words[0], words[1:])
            continue
        result = CliRunner().invoke(app(), list(map(str, shrunk(words))), catch_exceptions=False)
        # A model this small may well be stopped by its guard.
        assert result.exit_code in ((0, 3) if words[0] == "rollout" else (0,)), (words, result.output)

    generate, train = surrogate_solvers.generate, surrogate_models.train
    monkeypatch.setattr(surrogate_solvers, "generate", lambda *a, **k: generate(*a, **k | SMALL))
    monkeypatch.setattr(surrogate_models, "train", lambda *a, **_: train(*a, steps=2))
    shutil.rmtree("data", ignore_errors=True)  # Python and the commands are two ways to the same result
    for block in blocks(page, "python"):
        exec(block.replace("steps=100", "steps=3"), {"given": np.load("start.npy")})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_scripts_exist(page):
    text = page.read_text(encoding="utf-8")
    linked = [page.parent / target for target in re.findall(r"\]\((?!#|http)([^)#]+)", text)]
    named = [ROOT / path for path in re.findall(r"\b(?:benchmarks|docker|tests)/[\w/-]+\.\w+", text)]
    assert [path for path in (*linked, *named) if not path.exists()] == []
