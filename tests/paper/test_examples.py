import json
from pathlib import Path

from surrogate_models import train
from surrogate_models.grad_cam import explain
from surrogate_pipeline.studies.design import read_design
from surrogate_pipeline.studies.settings import StudySettings

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_notebook_runs_and_its_network_learns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {}
    for cell in json.loads((EXAMPLES / "own_network.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    rows = names["evaluation"].splits["test"].rows
    assert rows["surrogate"].rmse < rows["persistence"].rmse / 2
    assert (tmp_path / "surrogate-work/notebook/rollout.png").stat().st_size > 10_000


def test_the_example_study_finds_its_network_which_trains(heat, tmp_path):
    variants = read_design(EXAMPLES / "my_study.toml", StudySettings()).variants()
    assert len(variants) == 12
    run = train(heat, tmp_path, variants[-1].settings, steps=2, without=("core",))
    assert list(explain(run).maps) == ["b0", "b1", "b2"]
