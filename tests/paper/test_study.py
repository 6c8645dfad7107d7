import csv
import json
import math
import os
from dataclasses import replace
from pathlib import Path

import pytest
from surrogate_fields import BadInput
from surrogate_models.runs.record import WEIGHTS
from surrogate_pipeline.studies import stage, trials
from surrogate_pipeline.studies.design import read_design
from surrogate_pipeline.studies.settings import StudySettings
from surrogate_pipeline.studies.sources import sources_of
from surrogate_pipeline.studies.stage import study
from surrogate_pipeline.studies.summary import TrialResult, interval, summarise
from surrogate_pipeline.studies.trials import Trial, TrialOutcome
from typer.testing import CliRunner

from surrogate_cli.main import build_app
from surrogate_cli.studies import stage as drawn

NETWORKS = """
from torch import nn

def Linear(spec):
    return nn.Conv2d(spec.inputs, spec.outputs, 3, padding=1, padding_mode="circular")

def Broken(spec):
    raise ValueError("<script>no</script>")

class Wild(nn.Conv2d):
    def __init__(self, spec):
        super().__init__(spec.inputs, spec.outputs, 1)

    def forward(self, x):
        return super().forward(x) + (0 if self.training else 1e4)
"""
DESIGN = """
[train]
steps = 2
without = ["core", "laws"]
[grid]
model = ["=nets.py:Linear", "=nets.py:Broken", "=nets.py:Wild"]
seed = [0, 1]
"""


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("=nets.py").write_text(NETWORKS)
    Path("mine.toml").write_text(DESIGN)


@pytest.fixture
def inline(monkeypatch):
    """Jobs run in this process, which has torch already. Gives the trials that were run."""
    ran = []

    def map_jobs(function, jobs, *_):
        ran.extend(job for job in jobs if isinstance(job, Trial))
        return map(function, jobs)

    monkeypatch.setattr("surrogate_pipeline.studies.stage.map_jobs", map_jobs)
    monkeypatch.setattr("surrogate_pipeline.studies.cost.map_jobs", map_jobs)
    return ran


def sheet(path):
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_failed_and_diverged_runs_keep_their_rows_and_names_stay_text(here, inline, heat):
    result = CliRunner().invoke(
        build_app(), ["study", "mine.toml", "--data", str(heat.path), "--out", "s", "--json"]
    )
    assert result.exit_code == 0, result.output
    assert "6 of 6 runs are left: roughly" in result.stderr
    (untimed,) = (line for line in result.stderr.splitlines() if "Left out of the estimate" in line)
    assert "=nets.py:Broken on toy" in untimed and "<script>no" in untimed
    rows = {row["label"]: row for row in json.loads(result.stdout)["rows"]}
    assert {label: row["status"] for label, row in rows.items()} == {
        "=nets.py:Linear": "",
        "=nets.py:Broken": "2 of 2 runs failed",
        "=nets.py:Wild": "4 of 4 rollouts diverged",
        "linear core alone": "",
        "persistence": "",
    }
    lines, linear = sheet("s/runs.csv"), rows["=nets.py:Linear"]
    first, second = (float(line["rmse"]) for line in lines[:2])
    assert first != second
    assert (linear["rmse"], linear["interval_over"]) == (pytest.approx((first + second) / 2), "seeds")
    assert linear["rmse_high"] == pytest.approx(linear["rmse"] + 12.706 * abs(first - second) / 2, rel=1e-4)
    assert [line["status"] for line in lines[2:4]] == ["failed"] * 2
    cells = [cell for line in lines + sheet("s/summary.csv") for cell in line.values()]
    assert "'=nets.py:Linear" in cells
    assert not any(cell.startswith("=") for cell in cells)
    page = Path("s/report.html").read_text()
    assert "ValueError: &lt;script&gt;no" in page


def test_a_study_resumes_grows_and_refuses_to_lose_results(here, inline, heat, monkeypatch):
    monkeypatch.setattr("surrogate_pipeline.studies.page.write_report", lambda *_: None)

    def go(seeds="0,1", **options):
        inline.clear()
        return study(
            "mine.toml",
            "s",
            data=[str(heat.path)],
            model=["=nets.py:Linear"],
            axis=[f"seed={seeds}"],
            **options,
        )

    def interrupt(trial):
        if trial.variant.settings.seed == 1:
            raise KeyboardInterrupt
        return trials.run_trial(trial)

    assert go(only="estimate").cost.unfinished == 2
    assert not Path("s").exists()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(stage, "run_trial", interrupt)
        go()
    assert go(only="report").rows[0].status == "1 of 2 runs unfinished"
    assert go("0,1,2").rows[0].status == ""
    assert [trial.variant.settings.seed for trial in inline] == [1, 2]
    with pytest.raises(BadInput, match="that this study lacks"):
        go("0")
    go("0", force=True)
    assert (inline, len(list(Path("s/runs").glob(f"*/{WEIGHTS}")))) == ([], 3)

    Path("=nets.py").write_text(NETWORKS.replace("circular", "zeros"))
    with pytest.raises(BadInput, match="has changed"):
        go("0")
    go("0", force=True)
    assert len(inline) == 1


def test_the_estimate_times_real_training_and_python_prints_it(here, inline, heat, capsys):
    few, many = (
        drawn.study(
            "architectures", "s", data=[str(heat.path)], model=["me-unet"], steps=n, only="estimate"
        ).cost
        for n in (10, 20_000)
    )
    assert few.untimed == () and 5 < few.seconds < many.seconds / 2
    assert str(many) in capsys.readouterr().out


def test_a_run_that_kills_its_worker_does_not_stop_the_rest(here, heat):
    settings = StudySettings(data=(str(heat.path),), model=("vit",), workers=1)
    design = read_design("mine.toml", settings)
    (source,) = sources_of(design, settings, Path("s"))
    planned = [Trial.of(source, variant, Path("s")) for variant in design.variants()]

    def work(trial):  # local, so that it travels to the workers by value
        if trial.variant.settings.seed == 0:
            os._exit(1)
        trial.fail("got its turn")
        return trial

    assert len(list(stage.work_through(work, planned, settings, Path("logs")))) == 2
    assert "killed" in planned[0].outcome().failure
    assert planned[1].outcome().failure == "got its turn"


def test_the_built_in_studies_are_the_papers():
    architectures = read_design("architectures", StudySettings())
    assert (len(architectures.data), len(architectures.variants())) == (10, 5)
    variants = read_design("data-efficiency", StudySettings(model=("vit",), axis=("history=1,7",))).variants()
    assert [(v.varied, v.varied and getattr(v.settings, v.varied)) for v in variants] == [
        (None, None),
        *((key, n) for key in ("first_frames", "first_simulations") for n in (10, 20, 40, 60, 80)),
        ("history", 1),
    ]


def test_the_papers_values_stand_beside_its_own_systems_only(heat):
    settings = StudySettings(data=("DS-6a", str(heat.path)), model=("vit",), recipe="paper")
    design = read_design("architectures", settings)
    planned = [
        Trial.of(source, design.variants()[0], Path()) for source in sources_of(design, settings, Path())
    ]
    rows = summarise([TrialResult(trial, None, TrialOutcome()) for trial in planned])
    assert {(row.data, row.split): row.paper_rmse for row in rows} == {
        ("gray-scott-a", "test"): 9.1204,
        ("gray-scott-a", "ood-lines"): 67.3472,
        ("gray-scott-a", "ood-blobs"): 205.6902,
        ("toy", "test"): None,
    }
    assert [row.name for row in rows[:2]] == ["vit", "vit, scaled by future frames"]


def test_runs_keep_their_folders_from_wherever_a_study_is_run(here, heat, monkeypatch):
    def folders(file):
        settings = StudySettings(data=(str(heat.path),))
        design = read_design(file, settings)
        (source,) = sources_of(design, settings, Path())
        return {Trial.of(source, variant, Path()).folder for variant in design.variants()}

    beside = folders("mine.toml")
    Path("below").mkdir()
    monkeypatch.chdir("below")
    assert len(beside) == 6
    assert folders("../mine.toml") == beside


def test_intervals():
    assert interval([9.0, 10.0, 11.0]) == pytest.approx((10 - 4.303 / 3**0.5, 10 + 4.303 / 3**0.5), rel=1e-4)
    assert interval([1.0]) == interval([1.0, math.inf]) == (None, None)


def test_a_file_as_windows_saves_it_and_options_that_replace_its_values(here):
    Path("typed.toml").write_bytes(
        '\ufeffdata=["cdd"]\r\n[train]\r\nsteps=1e3\r\nlearning-rate="1e-3"\r\n'.encode()
    )
    (variant,) = read_design("typed.toml", StudySettings()).variants()
    assert (variant.settings.steps, variant.settings.learning_rate) == (1000, 1e-3)
    variants = read_design("typed.toml", StudySettings(minutes=2, axis=("without=core+laws,",))).variants()
    plain = replace(variant.settings, steps=None, minutes=2)
    assert [v.settings for v in variants] == [replace(plain, without=("core", "laws")), plain]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[grids]", "Did you mean 'grid'"),
        ("[grid]\nsed = [1]", "Did you mean 'seed'"),
        ("[grid]\nseed = 1", "not a list"),
        ("[grid]\nseed = ['one']", "seed cannot be 'one'"),
        ("[grid]\nmodel = ['vitt']", "Did you mean 'vit'"),
        ("[grid]\nmodel = ['gone.py:Net']", "gone.py does not exist"),
        ("[train]\nseed = 1\n[grid]\nseed = [2]", "another table"),
        ("[train]\nsteps = -1", "--steps cannot be -1"),
        ("splits = ['valid']", "no test or OOD split"),
        ("[train", "cannot be read"),
        (f"[grid]\nseed = {list(range(200))}\nbatch = {list(range(1, 201))}", "the limit is 10,000"),
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_file_is_refused_before_any_work(here, text, message):
    Path("bad.toml").write_text(f'data = ["cdd"]\n{text}')
    with pytest.raises(BadInput, match=message):
        study("bad.toml", "s")
    assert not Path("s").exists()
