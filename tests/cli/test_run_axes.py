"""`run`, `--repeat`, `explain` and `study` on grids of one and three axes, and what their pages show."""

import base64
import io
from types import SimpleNamespace

import numpy as np
import pytest
from cli.invoking import Page, save_simulations, surrogate, surrogate_json
from PIL import Image
from surrogate_fields import Grid
from surrogate_fields.colours import ColourScale
from surrogate_pipeline.reports import figures
from surrogate_pipeline.reports.pictures import picture_grid
from toys import walled_reaction

SLICES = ["x across, y up, at z index 12", "x across, z up, at y index 10", "y across, z up, at x index 8"]
CASES = {
    "1D": ((48,), "sim,time,field,x", ["x across, time up"]),
    "3D": ((16, 20, 24), "sim,time,field,x,y,z", SLICES),
}


@pytest.fixture(scope="module", params=CASES)
def made(request, tmp_path_factory):
    (grid, axes, captions), folder = CASES[request.param], tmp_path_factory.mktemp(request.param)
    file = save_simulations(folder / "reaction.npy", walled_reaction, count=4, grid=grid, frames=14)
    words = ("--model", "me-unet", "--steps", 8, "--snapshots", 2, "--without", "symmetries")
    printed = surrogate_json("run", file, "--axes", axes, *words, "--out", folder / "out")
    return SimpleNamespace(file=file, out=folder / "out", grid=grid, captions=captions, printed=printed)


def pictures(page, name):
    sources = [found["src"] for tag, found in page.elements if tag == "img" and found["alt"] == name]
    return [Image.open(io.BytesIO(base64.b64decode(one.partition(",")[2]))).convert("RGB") for one in sources]


def test_the_report_shows_the_views_that_it_names(made):
    page, truth = Page(made.out / "report.html"), np.load(made.file)[-1, 7:, 0]
    assert f"grid of {' × '.join(map(str, made.grid))} cells" in page.text
    assert [page.text.count(caption) for caption in made.captions] == [2] * len(made.captions)  # a field each
    if len(made.grid) == 1:
        expected, drawn = [ColourScale.fitted(truth).paint(truth.T)], pictures(page, "truth, steps 1 to 7")
    else:
        cuts = [truth[:, :, :, 12], truth[:, :, 10], truth[:, 8]]
        scale = ColourScale.fitted(np.concatenate(cuts, axis=None))
        expected, drawn = [scale.paint(cut[2]) for cut in cuts], pictures(page, "truth, step 3")
    assert len(drawn) == 2 * len(expected)
    assert all(np.array_equal(ours, theirs) for ours, theirs in zip(drawn, expected, strict=False))


def test_it_repeats_bit_for_bit(made, tmp_path):
    assert made.printed["evaluation"]["problem"]["grid"] == list(made.grid)
    verdict = surrogate_json("run", "--repeat", made.out, "--out", tmp_path)["repeat"]
    assert verdict["same"] == {"dataset": True, "weights": True, "scores": True, "ONNX file": True}


def test_explain_draws_every_block_and_draws_again_only_if_forced(made):
    found = surrogate_json("explain", made.out)
    page, block = Page(found["page"]), next(iter(found["means"]))
    if len(made.grid) == 1:
        assert "x across, training up" in page.text
        assert [picture.size for picture in pictures(page, f"{block}, step 4 to 8")] == [(48, 2)]
    else:
        assert all(caption in page.text for caption in SLICES)
        assert [picture.size for picture in pictures(page, f"{block}, 8")] == [(16, 20), (16, 24), (20, 24)]
    assert "up to date" in surrogate("explain", made.out).stderr
    assert "up to date" not in surrogate("explain", made.out, "--force").stderr


def test_a_study_goes_on_past_the_networks_that_take_two_axes_only(made, tmp_path, monkeypatch):
    for module in ("stage", "cost"):  # in this process, which has torch already
        monkeypatch.setattr(f"surrogate_pipeline.studies.{module}.map_jobs", lambda f, jobs, *_: map(f, jobs))
    words = ("--data", made.out / "dataset", "--model", "me-unet", "--model", "vit", "--steps", 1)
    rows = surrogate_json("study", "architectures", *words, "--out", tmp_path)["rows"]
    assert [(row["label"], row["status"], row["rmse"] is None) for row in rows[:2]] == [
        ("me-unet", "", False),
        ("vit", "unsupported", True),
    ]
    text = Page(tmp_path / "report.html").text
    assert all(caption in text for caption in made.captions) and "failed" not in text


@pytest.mark.parametrize(
    ("spacing", "aspects", "to_scale"),
    [((1.0, 1.0, 1.0), [2, 0.5, 0.25], [True] * 3), ((8.0, 1.0, 1.0), [8, 4, 0.25], [False, True, True])],
)
def test_pictures_keep_the_domains_proportions_or_say_that_they_do_not(spacing, aspects, to_scale):
    grid, rows = Grid((32, 16, 64), ("wall",) * 3, spacing), {"u": ([np.eye(4)], ColourScale(0, 1))}
    drawn = [picture_grid(["coarse"], rows, grid, view) for view in grid.views()]
    assert [one.aspect for one in drawn] == aspects
    assert ["not to scale" not in one.caption for one in drawn] == to_scale


@pytest.mark.parametrize(("shape", "fields"), [((2048,), 4), ((96, 96, 96), 1), ((64, 64, 64), 10)])
def test_a_page_of_noise_stays_within_a_few_megabytes(shape, fields, monkeypatch):
    noise = np.random.default_rng(0).random(sum(shape) * 1000 + np.prod(shape), "f")
    frames = np.lib.stride_tricks.as_strided(  # overlapping, so that a hundred frames take the room of one
        noise, (101, fields, *shape), (4 * 997, 4 * 101, *np.empty(shape, "f").strides)
    )
    monkeypatch.setattr(figures, "load_example", lambda *_: (frames[:-1], frames[1:]))
    grid = Grid(shape, ("wall",) * len(shape), (1.0,) * len(shape))
    evaluation = SimpleNamespace(problem=SimpleNamespace(fields=range(fields), domain=grid), splits=["test"])
    drawn = figures.example_pictures(None, evaluation)["test"].values()
    size = sum(len(one) for views in drawn for view in views for row in view.rows for one in row.pictures)
    assert 1e6 < size < 8e6


SYSTEM = """
import numpy as np
from surrogate_solvers import Setting, System

def start(values, family, rng):
    return rng.normal(size=(1, *MESH))

def evolve(values, u):
    while True:
        for _ in range(4):
            u = u + 0.05 * sum(np.roll(u, 1, a) + np.roll(u, -1, a) - 2 * u for a in range(1, u.ndim))
        yield u

settings = {"side": Setting(1.0, "Length"), "frame_time": Setting(1.0, "Time between frames")}
SYSTEM = System(name="heat", equation="heat", fields=("u",), settings=settings, start=start, evolve=evolve)
"""


@pytest.mark.parametrize("mesh", [(40,), (16, 20, 18)], ids=["1D", "3D"])
def test_a_system_file_goes_the_whole_way_and_starts_a_fresh_rollout(mesh, tmp_path):
    system, out = tmp_path / "heat.py", tmp_path / "frames.npy"
    system.write_text(SYSTEM.replace("MESH", repr(mesh)))
    size = ("--train", 3, "--valid", 1, "--test", 1, "--frames", 14, "--workers", 1)
    printed = surrogate_json("run", system, *size, "--steps", 1, "--out", tmp_path)
    rows = printed["evaluation"]["splits"]["test"]["rows"]
    assert rows["surrogate"]["rmse"] < rows["persistence"]["rmse"] / 10
    surrogate("rollout", tmp_path / "model.onnx", "--from", system, "--steps", 3, "--out", out)
    assert np.load(out).shape == (1, 3, *mesh)
