"""Matching the rows of a table of parameters to simulations."""

import numpy as np
import pytest
from surrogate_fields import BadInput
from surrogate_fields.importing.inspection import describe
from surrogate_fields.importing.plan import make_plan
from surrogate_fields.importing.settings import ImportSettings


@pytest.fixture
def matched(tmp_path, saved):
    """Simulation n holds the value n. Gives the nu of each in that order, and the summary's line."""

    def run(files, header, labels, **options):
        for n, name in enumerate(files):
            saved(n + np.arange(3.0)[:, None, None] * np.ones((16, 16)), f"runs/{name}.npy")
        rows = [f"{label},{n}" if header else str(n) for n, label in enumerate(labels)]
        (tmp_path / "p.csv").write_text(
            "\n".join([f"{header},nu" if header else "nu", *rows[:: -1 if header else 1]])
        )
        settings = ImportSettings(**{"axes": "t,x,y", "parameters": tmp_path / "p.csv", **options})
        plan = make_plan([tmp_path / "runs"], settings)
        series = [one for held in plan.splits.values() for one in held]
        series.sort(key=lambda one: one.read(plan.fields, plan.region).min())
        return [one.parameters["nu"] for one in series], next(x for x in describe(plan).lines if "Table" in x)

    return run


RUNS = ["run1", "run2", "run10"]


@pytest.mark.parametrize(
    ("files", "header", "labels", "how"),
    [
        (RUNS, "file", ["run1.npy", "RUN2", "./runs/run10.NPY"], "names under 'file'"),
        (RUNS, "data", ["runs\\run1", "C:\\old\\runs\\run2.npy", "../runs/run10.npy"], "names"),
        (RUNS, "sim", [1, 2, 10], "in the simulations' names"),
        (RUNS, "run_num", ["1.0", "2.0", "10.0"], "in the simulations' names"),
        (RUNS, "scheme,file", [f"upwind,{name}" for name in RUNS], "'scheme' is text"),
        (RUNS, "", RUNS, "in order"),
        (["run2", "run10", "x/run1"], "sim", [2, 10, 1], "in the simulations' names"),
        (["a", "b", "c"], "sim", [0, 1, 2], "which count"),
        (["Re100", "Re200", "Re400"], "sim", [1, 2, 3], "which count"),
        (["a/out/u", "b/out/u", "c/out/u"], "case", ["a", "B/", "c/out"], "names"),
        (["a", "b", "hot/a"], "file", ["a.npy", "b.npy", "hot/a.npy"], "names"),
        (["a/p", "a/q", "b/p"], "folder,file", ["a,p", "a,q", "b,p"], "'folder', 'file'"),
    ],
)
def test_rows_find_their_simulations(files, header, labels, how, matched):
    values, line = matched(files, header, labels)
    assert values == [0, 1, 2]
    assert how in line


@pytest.mark.parametrize(
    ("files", "header", "labels", "cause"),
    [
        (RUNS, "file", ["run_1.npy", "run_2.npy", "run_10.npy"], "names no simulation"),
        (RUNS, "setup", ["a", "b", "c"], "names no simulation"),
        (RUNS, "sim,file", ["1,a", "2,b", "10,c"], "names no simulation"),
        (RUNS, "file", ["run1", "run2", "run3"], "'run3' in .* names no simulation"),
        (RUNS, "file", ["run1", "run1.npy", "run2"], "more than one row"),
        (RUNS, "file", ["run1", "run1", "run1"], "more than one row"),
        (RUNS, "file", ["run1", "run2"], "2 rows for 3 simulations, and none for .*run10"),
        (RUNS, "folder", ["runs"] * 3, "could mean"),
        (["a/u", "b/u", "c/u"], "file", ["u.npy"] * 3, "could mean"),
        (RUNS, "sim", [1, 2, 3], "do not match"),
        (RUNS, "sim", [1, 1, 2], "do not match"),
        (["run1", "run2", "run3"], "sim", [0, 1, 2], "do not match"),
        (["a", "b", "c"], "sim", [4, 7, 9], "do not match"),
        (["a1_b2", "a2_b3", "a3_b1"], "sim", [1, 2, 3], "more than one way"),
        (["train/a", "valid/a", "test/a"], "", range(3), "order across the splits"),
    ],
)
def test_rows_are_never_assigned_by_position_instead(files, header, labels, cause, matched):
    with pytest.raises(BadInput, match=cause):
        matched(files, header, labels)


def test_simulations_within_files(matched, tmp_path, saved):
    data = np.arange(4.0)[:, None, None, None] + np.arange(3)[:, None, None] * np.ones((16, 16))
    saved(data[:2], "runs/a.npy"), saved(data[2:], "runs/b.npy")
    assert matched([], "file,sim", ["a,0", "a,1", "b,0", "b,1"], axes="n,t,x,y")[0] == [0, 1, 2, 3]
    for path in tmp_path.glob("runs/*"):
        path.unlink()
    np.savez(tmp_path / "runs/all.npz", **{f"sim{n}": one for n, one in enumerate(data)})
    assert matched([], "name", ["sim0", "Sim1", "all.npz/sim2", "sim3"])[0] == [0, 1, 2, 3]


def test_frames_are_named_by_what_they_share(matched, saved):
    for n, t in np.ndindex(3, 3):
        saved(np.full((16, 16), n + t), f"runs/sim{n + 5}_t{t}.npy")
    assert matched([], "name", ["sim5", "sim6", "sim7"], axes="x,y")[0] == [0, 1, 2]
    assert matched([], "sim", [5, 6, 7], axes="x,y")[0] == [0, 1, 2]
