"""`surrogate run FILE`: two fields with hostile names, 24 x 40, walls in y, trained against the clock."""

import base64
import csv
import io
import json
import os
import shutil
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from cli.invoking import Page, save_simulations, surrogate, surrogate_json
from PIL import Image
from surrogate_fields.colours import ColourScale
from toys import walled_reaction

MARKUP, FORMULA = "<img src=x onerror=alert(1)>[red]", "=_1+$\\frac{$\x1b[31m"
FIELDS = ("--field-names", f"{MARKUP},{FORMULA}")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, contacts = tmp_path_factory.mktemp("files"), []
    file = save_simulations(folder / "<b>walls'.npy", walled_reaction, frames=14)
    words = ("run", file, *FIELDS, "--model", "me-unet", "--minutes", 0.03, "--out", folder / "out")
    words += ("--without", "symmetries")
    watched = ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto")
    sys.addaudithook(lambda event, _: contacts.append(event) if event in watched else None)
    shown = surrogate(*words).output
    return SimpleNamespace(file=file, out=folder / "out", words=words, shown=shown, contacts=list(contacts))


def decoded(source):
    return base64.b64decode(source.partition(",")[2])


def test_the_general_case_goes_the_whole_way(made):
    printed = surrogate_json(*made.words)
    problem, scores = printed["evaluation"]["problem"], printed["evaluation"]["splits"]["test"]
    assert (problem["grid"], problem["boundaries"]) == ([24, 40], ["periodic", "wall"])
    assert problem["fields"] == [MARKUP, FORMULA]
    assert printed["training"]["config"]["network"]["model"] == "me-unet"
    assert printed["rollout"]["rmse"] == pytest.approx(scores["rows"]["surrogate"]["rmse"], rel=1e-3)


def test_nothing_contacts_the_network(made):
    assert made.contacts == []
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    links = [
        v
        for _, found in Page(made.out / "report.html").elements
        for k, v in found.items()
        if k in ("src", "href")
    ]
    assert links and all(link.startswith(("data:", "#")) for link in links)


def test_names_stay_text_in_the_terminal_the_page_its_plots_and_csv(made, tmp_path):
    shown = made.shown + surrogate("evaluate", made.out).output
    assert MARKUP in shown and "\x1b" not in shown

    page = Page(made.out / "report.html")
    assert MARKUP in page.text and "<b>walls'" in page.text
    assert not any("onerror" in found for _, found in page.elements)
    plots = [decoded(source) for source in page.images.values() if "svg" in source[:20]]
    assert any(MARKUP in "".join(ElementTree.fromstring(plot).itertext()) for plot in plots)

    summary = tmp_path / "summary.csv"
    options = ("--steps", 2, "--out", tmp_path / "frames.npy", "--summary", summary)
    surrogate("rollout", made.out / "model.onnx", "--from", made.out / "dataset", "--start", 6, *options)
    header = next(csv.reader(summary.read_text(encoding="utf-8-sig").splitlines()))
    assert any(MARKUP in cell for cell in header) and not any(cell.startswith("=") for cell in header)


def test_the_pictures_show_the_frames_that_they_name(made):
    truth = np.load(made.file)[-1, 7:, 1]  # the page's last panel is the second field of the test simulation
    images, scale = Page(made.out / "report.html").images, ColourScale.fitted(truth)
    still, film = (Image.open(io.BytesIO(decoded(images[f"truth, {n}"]))) for n in ("step 3", "animation"))
    assert still.size == (24, 40)
    assert np.array_equal(still.convert("RGB"), scale.paint(truth[2]))
    assert np.array_equal(film.convert("RGB"), np.concatenate(scale.paint(truth)))


@pytest.mark.filterwarnings("error")
def test_a_diverged_rollout_is_reported_as_such_even_without_the_dataset(made, tmp_path):
    run = shutil.copytree(made.out / "run", tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    evaluation = json.loads((run / "evaluation.json").read_text())
    row = evaluation["splits"]["test"]["rows"]["surrogate"]
    row |= dict.fromkeys(("rmse", "rmse_std", "worst_drift", "log_spectrum_error"))
    row["rmse_by_step"] = row["example_quantity"] = [0.1, 1e300, *[None] * 5]
    row |= {"rmse_by_field": [None, None], "spectrum": [[None] * len(s) for s in row["spectrum"]]}
    (run / "evaluation.json").write_text(json.dumps(evaluation))
    examples = dict(np.load(run / "evaluation.npz"))
    examples["test/prediction"][1:] = np.array([3e38, np.inf, *[np.nan] * 4])[:, None, None, None]
    np.savez(run / "evaluation.npz", **examples)
    text = Page(surrogate_json("report", run)["report"]).text
    assert "A rollout diverged" in text and "None" not in text


def test_a_timed_run_repeats_bit_for_bit_on_its_own_thread_count(made, tmp_path):
    threads = torch.get_num_threads()
    torch.set_num_threads(threads + 1)
    try:
        printed = surrogate_json("run", "--repeat", made.out, "--out", tmp_path)
    finally:
        torch.set_num_threads(threads)
    assert printed["training"]["threads"] == threads
    assert printed["repeat"]["identical"] and printed["repeat"]["differences"] == []
    for name in ("run/weights.safetensors", "model.onnx"):
        assert (tmp_path / name).read_bytes() == (made.out / name).read_bytes()
