import json
import subprocess
import sys

import pytest
import torch
from cli.invoking import refusal
from faults.quick import QUICK, QUICKLY
from surrogate_models import load_run, train


@pytest.mark.skipif(sys.platform != "linux", reason="gloo is pointed at Linux's loopback interface")
def test_two_processes_learn_what_one_does(heat, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torchrun = "-m torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0"
    command = [sys.executable, *torchrun.split(), "--local-addr", "127.0.0.1", "-m", "surrogate_cli", "train"]
    # Under a conservation law the bias has no gradient but rounding, which Adam would magnify.
    plain = ("--without", "soap", "--without", "laws")
    words = [heat, *QUICKLY, *plain, "--batch", "4", "--out", tmp_path / "two", "--json"]
    done = subprocess.run([*command, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["complete"]  # one object, not one a process

    def weights(name, **changes):
        run = train(heat, tmp_path / name, QUICK, without=(*QUICK.without, "soap", "laws"), **changes)
        return torch.nn.utils.parameters_to_vector(run.stepper.parameters())

    two = torch.nn.utils.parameters_to_vector(load_run(tmp_path / "two").stepper.parameters())
    # Half the batch is what either process would have learned from, had they not shared gradients.
    assert (two - weights("one", batch=4)).norm() < (two - weights("half", batch=2)).norm() / 100


def test_run_is_not_for_torchrun(monkeypatch, tmp_path):
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert "surrogate train" in refusal("run", "cdd", "--out", tmp_path)
