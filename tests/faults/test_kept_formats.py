"""Files of every format version still open, and still predict what they did.

make_kept.py made them. Those with a suffix are of other data, so that they hold other parts of a stepper.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from cli.invoking import Page, refusal, surrogate, surrogate_json
from surrogate_export.record import REVISION
from surrogate_fields import open_dataset
from surrogate_fields.dataset import folder as dataset
from surrogate_models import load_run, train
from surrogate_models.rollout import cases_of
from surrogate_models.runs import record as runs
from surrogate_runtime import Engine, card
from toys import drifting_heat

KEPT = sorted(Path(__file__).with_name("kept").glob("format-*"))


@pytest.fixture(params=KEPT, ids=lambda path: path.name)
def kept(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "kept")


def test_the_current_version_of_each_format_is_kept():
    assert dataset.FORMAT_VERSION in {open_dataset(p / "dataset").manifest.format_version for p in KEPT}
    assert runs.FORMAT_VERSION in {runs.read_run(p / "run").format_version for p in KEPT}
    versions = {Engine(p / "model.onnx", "cpu").card.format_version for p in KEPT}
    assert versions == {card.FORMAT_VERSION, card.ANY_AXES_VERSION}


def test_the_dataset_holds_its_values(kept):
    opened = open_dataset(kept / "dataset")
    assert {split: opened.split_checksum(split) for split in opened.splits} == opened.manifest.checksums
    if load_run(kept).stepper.config.label == "linear core + me-unet":
        heat = drifting_heat(np.random.default_rng([2, 0]), opened.problem.grid, 10)
        assert np.allclose(opened["test"][0].read(), heat, atol=1e-6)


def test_the_run_and_the_onnx_file_predict_what_they_did(kept):
    run, expected = load_run(kept), np.load(kept / "predicted.npy")
    (cases,) = cases_of(run.dataset()["test"])
    assert np.allclose(cases.predict(run.stepper), expected, atol=1e-4)
    options = ("--start", cases.given - 1, "--steps", expected.shape[1], "--out", kept / "frames.npy")
    surrogate("rollout", kept / "model.onnx", "--from", kept / "dataset", *options)
    assert np.allclose(np.load(kept / "frames.npy").ravel(), expected.ravel(), atol=1e-4)


def test_the_run_exports_again_and_predicts_the_same(kept):
    surrogate("export", kept, "--out", kept / "again.onnx")
    (cases,), expected = cases_of(open_dataset(kept / "dataset")["test"]), np.load(kept / "predicted.npy")
    frames = Engine(kept / "again.onnx", "cpu").frames(
        cases.truth[:, : cases.given], expected.shape[1], **cases.inputs.present()
    )
    assert np.allclose(np.stack([frame.values for frame in frames], 1), expected, atol=1e-4)


def test_the_kept_runs_of_format_1_hold_each_part_of_a_stepper():
    configs = [runs.read_run(path / "run").config for path in KEPT if path.name.startswith("format-1")]
    networks = [config.network for config in configs if config.network]
    assert any(network.memory_kernel for network in networks)
    assert any(network.potential for network in networks)
    assert any(config.scheduled for config in configs)
    assert any(config.core and config.core.degree and config.problem.parameters for config in configs)


def test_an_unfinished_run_of_format_1_goes_on(tmp_path):
    shutil.copytree(KEPT[0].with_name("format-1-memory") / "dataset", tmp_path / "dataset")
    folder = shutil.copytree(KEPT[0].with_name("unfinished-format-1"), tmp_path / "run")
    before = runs.read_run(folder)
    run = train(tmp_path / "dataset", folder, before.settings)
    assert 0 < before.steps < run.record.steps == 40
    assert run.record.curve[: len(before.curve)] == before.curve
    assert run.record.validation_rmse < run.record.baselines["persistence"]


def test_a_file_from_an_earlier_exporter_is_not_taken_for_a_current_one(kept):
    """Without its listing, as when it is copied, only the file itself can say what made it."""
    shutil.rmtree(kept / ".surrogate", ignore_errors=True)
    surrogate("export", kept)
    assert Engine(kept / "model.onnx", "cpu").card.made["exporter_revision"] == REVISION


def test_its_records_still_make_a_report(kept):
    assert "1 of 1" in Page(surrogate_json("report", kept)["report"]).text


@pytest.mark.parametrize("record", ["dataset/surrogate.json", "run/run.json"])
def test_a_newer_format_is_refused(kept, record):
    text = (kept / record).read_text()
    (kept / record).write_text(text.replace('"format_version": ', '"format_version": 99'))
    assert "Upgrade" in refusal("evaluate", kept)
