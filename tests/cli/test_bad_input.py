"""Each kind of bad input exits 2 with its cause and cure."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from cli.invoking import TINY_NETWORK, refusal, save_simulations, surrogate
from toys import drifting_heat, write_dataset


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    good = np.load(save_simulations(tmp_path / "good.npy", drifting_heat))
    Path("cut.npy").write_bytes(Path("good.npy").read_bytes()[:5000])
    np.save("short.npy", good[:, :1])
    np.save("narrow.npy", good[..., :8])
    good[2, 5, 0, 3, 3] = np.nan
    np.save("nan.npy", good)


AXES = "--axes sim,time,field,x,y"


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("run", "surrogate run cdd"),
        ("run absent.npy", "absent.npy does not exist"),
        ("run cut.npy", "cut.npy"),
        ("run nan.npy", "NaN"),
        (f"run short.npy {AXES}", "too few frames"),
        (f"run narrow.npy {AXES}", "16 x 8"),
        ("run cddd", "Did you mean 'cdd'?"),
        ("run cdd good.npy", "cannot be combined"),
        ("run cdd --model me-unit", "Did you mean 'me-unet'?"),
        ("run cdd --model absent.py:Net", "absent.py"),
        ("run cdd --quantity absent.py:f", "absent.py"),
        ("run cdd --set sped=2", "Did you mean 'speed'?"),
        ("run cdd --minutes 1 --steps 5", "only one"),
        ("run cdd --minutes nan", "--minutes cannot be nan"),
        ("run cdd --minuts 1", "--minutes"),
        ("run cdd --steps many", "--steps"),
        ("run cdd --test 0", "--test cannot be 0"),
        ("run cdd --boundary wall --thin-time 1", "--boundary, --thin-time do not apply to a system"),
        ("run good.npy --grid 64", "--grid does not apply to files"),
        ("run good.npy --out good.npy", "good.npy"),
        ("train absent", "absent does not exist"),
        ("train good.npy", "surrogate import"),
        ("evaluate", "no run"),
        ("report absent", "not a run folder"),
    ],
)
def test_bad_input(command, said):
    assert said in refusal(*command.split())
    assert not list(Path().rglob("*.hdf5"))


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_noticed_before_any_data_is_made():
    assert "surrogate doctor" in refusal("run", "cdd", "--device", "cuda")
    assert not Path("surrogate-work").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
@pytest.mark.parametrize(
    "command",
    ["run cdd", "train kept/dataset", "evaluate kept", "rollout kept/model.onnx --from kept/dataset"],
)
def test_the_environment_gives_the_default_device(command, monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "faults" / "kept" / "format-1", "kept")
    monkeypatch.setenv("SURROGATE_DEVICE", "cuda")
    assert "use --device cpu" in refusal(*command.split())
    if command.startswith("evaluate"):
        surrogate(*command.split(), "--device", "cpu")


def test_what_does_not_fit_a_dataset_or_a_run(tmp_path):
    write_dataset(tmp_path / "small", drifting_heat)
    write_dataset(tmp_path / "large", lambda rng: drifting_heat(rng, grid=(16, 24)))
    assert "--train does not apply to a dataset" in refusal("run", "small", "--train", 3)
    assert "--axes does not apply to a dataset" in refusal("run", "small", *AXES.split())
    surrogate("train", "small", "--steps", 1, "--model", TINY_NETWORK, "--out", "result/run")
    assert "grid (16, 16)" in refusal("evaluate", "result", "--data", "large")
    assert "Did you mean 'test'?" in refusal("evaluate", "result", "--split", "tset")
    assert "holds results, not data" in refusal("run", "result")
