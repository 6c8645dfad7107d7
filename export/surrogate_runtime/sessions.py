"""onnxruntime sessions that run where they are asked to, or say why they cannot."""

import ctypes
import io
import os
import sys
from contextlib import redirect_stdout
from functools import cache
from typing import Any

import onnxruntime

_FATAL_ONLY = 4  # failures reach us as exceptions, so the log would only repeat them


def usable_threads() -> int:
    """What OMP_NUM_THREADS says, or else the cores that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _options(batch: int | None, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = threads
    if batch:  # all shape arithmetic then folds away; on CUDA it would otherwise run on the CPU
        options.add_free_dimension_override_by_name("batch", batch)
    return options


def cpu_session(model: bytes, threads: int, batch: int | None = 1) -> Any:
    """By default for one simulation at a time, which keeps its activations in the cache."""
    return onnxruntime.InferenceSession(
        model, _options(batch, threads), providers=["CPUExecutionProvider"], enable_fallback=False
    )


def cuda_session(model: bytes, batch: int, graphs: bool = True) -> Any:
    """A session with every node on the GPU. Left to itself, onnxruntime falls back to the CPU quietly."""
    _load_cuda_libraries()
    options = _options(batch, 1)
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    # TF32 is the default, and its errors of 1e-3 a step ruin a linear core.
    provider = {"use_tf32": "0", "enable_cuda_graph": str(int(graphs))}
    session = onnxruntime.InferenceSession(
        model, options, providers=[("CUDAExecutionProvider", provider)], enable_fallback=False
    )
    if session.get_providers()[0] != "CUDAExecutionProvider":
        raise RuntimeError("its CUDA provider did not load")
    return session


@cache
def _load_cuda_libraries() -> None:
    with redirect_stdout(io.StringIO()):  # it prints its failures; the session reports the one that matters
        onnxruntime.preload_dlls()


def missing_for_cuda() -> tuple[str, str] | None:
    """The cause and cure if CUDA is plainly absent. onnxruntime itself claims a GPU where there is none."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver was found", "Install one; in Docker, pass --gpus all."
    devices = ctypes.c_int(0)
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(devices)) or not devices.value:
        return "the NVIDIA driver sees no GPU", "Check nvidia-smi and CUDA_VISIBLE_DEVICES."
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        return (
            "this build of onnxruntime has no CUDA provider",
            "Run `pip uninstall -y onnxruntime onnxruntime-gpu`, then "
            "`pip install 'onnxruntime-gpu[cuda,cudnn]'`.",
        )
    return None


def reason(error: Exception) -> str:
    """One of onnxruntime's errors, without its codes."""
    return " ".join(str(error).split(" : ", 3)[-1].split())[:300].rstrip(".")


def cuda_failure(error: Exception) -> tuple[str, str]:
    return (
        f"onnxruntime could not run on the GPU ({reason(error)})",
        "Install its libraries with `pip install 'onnxruntime-gpu[cuda,cudnn]'`, and check the driver.",
    )
