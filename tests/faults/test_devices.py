"""GPUs that cannot be used and incomplete launch environments, with CUDA mocked."""

import ctypes
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import onnxruntime
import pytest
import torch
from packaging.requirements import Requirement
from surrogate_common.parallel import JobSettings
from surrogate_fields import BadInput
from surrogate_fields.problem import Problem
from surrogate_models.devices import choose_device
from surrogate_models.settings import TrainSettings
from surrogate_models.training import process_group
from surrogate_pipeline.diagnosis import diagnose
from surrogate_pipeline.studies import cost
from surrogate_runtime import Engine
from surrogate_runtime.engine import sessions
from surrogate_runtime.engine.cuda_check import cuda_obstacle

MODEL = Path(__file__).parent / "kept" / "format-1" / "model.onnx"
CUDA_13 = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_120"
V100, A100 = (7, 0), (8, 0)


@pytest.fixture
def gpus(monkeypatch):
    """Make torch a CUDA build that sees GPUs of these compute capabilities."""

    def install(*capabilities, built=CUDA_13):
        monkeypatch.setattr(torch.version, "cuda", "13.0")
        for name, function in {
            "is_available": lambda: bool(capabilities),
            "device_count": lambda: len(capabilities),
            "current_device": lambda: 0,
            "set_device": mock.Mock(),
            "get_arch_list": built.split,
            "get_device_capability": lambda index=None: capabilities[index or 0],
            "get_device_name": lambda index=None: "Test GPU",
        }.items():
            monkeypatch.setattr(torch.cuda, name, function)

    return install


@pytest.mark.parametrize(
    ("capability", "built", "chosen"),
    [
        (V100, CUDA_13, "cpu"),
        (V100, "sm_50 sm_60 sm_70 sm_75", "cuda"),
        ((7, 5), CUDA_13, "cuda"),
        ((8, 9), CUDA_13, "cuda"),
        ((13, 0), CUDA_13, "cuda"),
        ((12, 0), "sm_80 sm_90", "cpu"),
        ((9, 0), "sm_90a", "cuda"),
        ((10, 3), "sm_100a", "cpu"),
        ((10, 3), "sm_100f", "cuda"),
        ((12, 0), "compute_100f", "cpu"),
    ],
)
def test_auto_takes_only_a_gpu_that_the_build_runs_on(gpus, capability, built, chosen):
    gpus(capability, built=built)
    assert choose_device("auto").type == chosen


def test_an_old_gpu_is_explained_everywhere(gpus):
    gpus(V100)
    with pytest.raises(BadInput, match=r"Test GPU \(it is sm_70.*CUDA 12.6.*--device cpu"):
        choose_device("cuda")
    notes = []
    choose_device("cpu", notes.append)
    choose_device("auto", notes.append)
    (note,) = notes
    assert note.warning and "sm_70" in note.text
    (finding,) = (finding for finding in diagnose() if finding.subject == "CUDA for torch")
    assert not finding.works and "sm_70" in finding.found and "CUDA 12.6" in finding.cure


@pytest.fixture
def estimate(monkeypatch):
    monkeypatch.setattr(cost, "map_jobs", lambda function, jobs, *_: map(function, jobs))
    monkeypatch.setattr(cost, "_seconds", lambda *_: 60.0)

    def estimate(device, cluster=None):
        source = SimpleNamespace(problem=Problem("p", ("u",), (16, 16), ("periodic",) * 2))
        trial = SimpleNamespace(source=source, variant=SimpleNamespace(settings=TrainSettings(device=device)))
        return cost.estimate_cost(1, [trial], [], JobSettings(cluster=cluster))

    return estimate


def test_a_study_says_why_it_leaves_the_gpu_idle(gpus, estimate):
    gpus(V100)
    found = estimate("auto")
    assert not found.gpu and "sm_70" in str(found)
    assert "sm_70" not in str(estimate("cuda", "slurm"))  # the nodes have other GPUs


def test_a_study_for_cpu_nodes_is_not_timed_on_a_gpu(gpus, estimate):
    gpus(A100)
    assert not estimate("cpu", "slurm").gpu


@pytest.fixture
def launch(monkeypatch):
    """Join a mock process group, as the second of two unless told otherwise. Gives its backend."""
    monkeypatch.setattr(process_group, "distributed", mock.Mock())

    def launch(device="auto", **variables):
        usual = {"WORLD_SIZE": "2", "RANK": "1", "MASTER_ADDR": "unused", "MASTER_PORT": "1"}
        for name, value in (usual | {"LOCAL_RANK": None, "SLURM_LOCALID": None} | variables).items():
            monkeypatch.delenv(name, raising=False) if value is None else monkeypatch.setenv(name, value)
        with process_group.join_process_group(device):
            call = process_group.distributed.init_process_group.call_args
            return call and call.args[0]

    return launch


@pytest.mark.parametrize(
    ("count", "variables", "index"),
    [
        (1, {}, 0),
        (1, {"SLURM_LOCALID": "1"}, 0),
        (2, {"SLURM_LOCALID": "1"}, 1),
        (2, {"SLURM_LOCALID": "0", "LOCAL_RANK": "1"}, 1),
    ],
)
def test_each_process_finds_its_gpu(gpus, launch, count, variables, index):
    gpus(*[A100] * count)
    assert launch(**variables) == "nccl"
    torch.cuda.set_device.assert_called_once_with(index)


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({}, "sees 2 GPUs, and LOCAL_RANK"),
        ({"LOCAL_RANK": "2"}, "one process a GPU"),
        ({"LOCAL_RANK": "-1"}, "LOCAL_RANK is '-1'"),
        ({"LOCAL_RANK": "1"}, "GPU 1 cannot train with the others"),
        ({"RANK": None, "MASTER_ADDR": ""}, "lacks RANK, MASTER_ADDR.*unset WORLD_SIZE"),
        ({"RANK": "2"}, "from 0 to 1"),
        ({"MASTER_PORT": "http"}, "MASTER_PORT is 'http'"),
        ({"WORLD_SIZE": "two"}, "WORLD_SIZE is 'two'"),
        ({"WORLD_SIZE": "0"}, "at least 1"),
    ],
)
def test_a_launch_that_cannot_work_is_refused_before_waiting(gpus, launch, variables, said):
    gpus(A100, V100)
    with pytest.raises(BadInput, match=said):
        launch(**variables)
    process_group.distributed.init_process_group.assert_not_called()


def test_an_empty_world_size_is_one_process(launch):
    assert launch(WORLD_SIZE="") is None


def test_processes_with_old_gpus_train_on_the_cpu(gpus, launch):
    gpus(V100, V100)
    with pytest.raises(BadInput, match="sm_70"):
        launch("cuda", LOCAL_RANK="1")
    assert launch(LOCAL_RANK="1") == "gloo"


@pytest.mark.skipif(
    "CUDAExecutionProvider" not in onnxruntime.get_available_providers() or not sessions.missing_for_cuda(),
    reason="needs onnxruntime-gpu on a machine where its CUDA provider cannot load",
)
def test_a_provider_that_cannot_load_names_the_missing_library(monkeypatch):
    load = ctypes.CDLL

    def without_cublas(name, *args, **kwargs):  # a CUDA build of torch brings it
        if "cublas" in str(name):
            raise OSError("cannot open shared object file")
        return load(name, *args, **kwargs)

    monkeypatch.setattr(ctypes, "CDLL", without_cublas)
    monkeypatch.setattr(sessions, "missing_for_cuda", lambda: None)
    with pytest.raises(BadInput) as caught:
        Engine(MODEL, "cuda")
    for text in (str(caught.value), Engine(MODEL, "auto").why_cpu, cuda_obstacle()[0]):
        assert "provider did not load" in text and "cublas" in text and "assigned" not in text
    assert "onnxruntime-gpu[cuda,cudnn]" in caught.value.cure


def test_a_model_that_cuda_cannot_run_is_not_blamed_on_libraries(monkeypatch):
    monkeypatch.setattr(sessions, "missing_for_cuda", lambda: None)
    monkeypatch.setattr(sessions, "cuda_session", mock.Mock(side_effect=RuntimeError("no kernel for DFT")))
    with pytest.raises(BadInput, match=r"this model.*no kernel for DFT") as caught:
        Engine(MODEL, "cuda")
    assert "pip install" not in caught.value.cure


@pytest.mark.parametrize(
    ("capability", "driver", "built", "said"),
    [
        (V100, 13000, "13.0", "sm_70"),
        (A100, 12080, "13.0", "driver is for CUDA 12"),
        ((7, 5), 13000, "13.0", None),
        (V100, 13000, "12.8", None),
    ],
)
def test_onnxruntime_knows_an_old_gpu_or_driver(monkeypatch, capability, driver, built, said):
    def store(pointer, value):
        pointer._obj.value = value

    library = SimpleNamespace(
        cuInit=lambda flags: 0,
        cuDeviceGetCount=lambda out: store(out, 1),
        cuDeviceGet=store,
        cuDeviceGetAttribute=lambda out, attribute, device: store(out, capability[attribute - 75]),
        cuDriverGetVersion=lambda out: store(out, driver),
    )
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(ctypes, "CDLL", lambda name: library)
    monkeypatch.setattr(onnxruntime, "cuda_version", built)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    obstacle = sessions.missing_for_cuda()
    assert obstacle and said in obstacle[0] if said else obstacle is None


@pytest.mark.parametrize(
    ("system", "machine"),
    [
        ("linux", "x86_64"),
        ("linux", "aarch64"),
        ("darwin", "arm64"),
        ("darwin", "x86_64"),
        ("win32", "AMD64"),
    ],
)
def test_the_cuda_extra_leaves_one_onnxruntime(system, machine):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    wanted = map(Requirement, [*project["dependencies"], *project["optional-dependencies"]["cuda"]])
    platform = {"sys_platform": system, "platform_machine": machine}
    names = {each.name for each in wanted if not each.marker or each.marker.evaluate(platform)}
    assert len(names & {"onnxruntime", "onnxruntime-gpu"}) == 1
