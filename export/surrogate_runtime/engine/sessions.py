"""onnxruntime sessions that run where they are asked to, or say why they cannot."""

import ctypes
import io
import os
import re
import sys
from contextlib import redirect_stdout
from functools import cache
from typing import Any

import onnxruntime
from surrogate_common.errors import Unavailable

_FATAL_ONLY = 4  # failures reach us as exceptions, so the log would only repeat them
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_CAPABILITY_ATTRIBUTES = (75, 76)  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR
INSTALL_CUDA = "`pip install 'onnxruntime-gpu[cuda,cudnn]'`"
# y = Conv(x, x) on one value, which needs cuDNN. It is bytes because a deployment has no `onnx` package.
SQUARE = bytes.fromhex(
    "08083a500a110a01780a01781201792204436f6e763a001201675a1b0a017812160a14080112100a0208010a0208010a"
    "0208010a020801621b0a017912160a14080112100a0208010a0208010a0208010a02080142040a001012"
)


class CudaProviderError(Unavailable):
    """onnxruntime's CUDA provider cannot load, whatever the model."""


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
        model, _options(batch, threads), providers=[_CPU], enable_fallback=False
    )


def lean_session(model: bytes) -> Any:
    """For a few runs at any batch size. It takes Shape nodes first, and frees each value once it can."""
    options = _options(None, 1)
    options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(model, options, providers=[_CPU], enable_fallback=False)


def cuda_session(model: bytes, batch: int, graphs: bool = True) -> Any:
    """A session with every node on the GPU. Left to itself, onnxruntime falls back to the CPU quietly.

    `graphs` replays each step as a CUDA graph, which cannot hold a Loop.
    """
    _load_cuda_provider()
    options = _options(batch, 1)
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    # TF32 is the default, and its errors of 1e-3 a step ruin a linear core.
    provider = {"use_tf32": "0", "enable_cuda_graph": str(int(graphs))}
    return onnxruntime.InferenceSession(model, options, providers=[(_CUDA, provider)], enable_fallback=False)


@cache
def _load_cuda_provider() -> None:
    """onnxruntime drops a provider that cannot load, and then blames the model's nodes. So try it alone."""
    with redirect_stdout(io.StringIO()) as printed:  # it reports missing libraries only by printing
        onnxruntime.preload_dlls()
    session = onnxruntime.InferenceSession(
        SQUARE, _options(None, 1), providers=[_CUDA], enable_fallback=False
    )
    if _CUDA in session.get_providers():
        return
    cause = "onnxruntime's CUDA provider did not load"
    if missing := re.findall(r"^Failed to load ([\w.]+): ", printed.getvalue(), re.MULTILINE):
        raise CudaProviderError(f"{cause}, for lack of {', '.join(missing)}", f"Run {INSTALL_CUDA}.")
    raise CudaProviderError(
        cause, f"Its log on stderr says why. If a library is missing, run {INSTALL_CUDA}."
    )


def missing_for_cuda() -> tuple[str, str] | None:
    """The cause and cure if CUDA is absent or too old. onnxruntime claims a GPU where there is none."""
    if sys.platform == "darwin":
        return "macOS has no CUDA", "For a GPU, use Linux or Windows."
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver was found", "Install one; in Docker, pass --gpus all."
    devices = ctypes.c_int(0)
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(devices)) or not devices.value:
        return "the NVIDIA driver sees no GPU", "Check nvidia-smi and CUDA_VISIBLE_DEVICES."
    if _CUDA not in onnxruntime.get_available_providers():
        return (
            "this build of onnxruntime has no CUDA provider",
            f"Run `pip uninstall -y onnxruntime onnxruntime-gpu`, then {INSTALL_CUDA}.",
        )
    return _too_old(driver)


def _too_old(driver: ctypes.CDLL) -> tuple[str, str] | None:
    """The cause and cure if the first GPU or its driver predates the CUDA that onnxruntime was built with."""
    built = int((onnxruntime.cuda_version or "0").partition(".")[0])
    device, major, minor, version = (ctypes.c_int(0) for _ in range(4))
    driver.cuDeviceGet(ctypes.byref(device), 0)
    for value, attribute in zip((major, minor), _CAPABILITY_ATTRIBUTES, strict=True):
        driver.cuDeviceGetAttribute(ctypes.byref(value), attribute, device)
    if built >= 13 and (major.value, minor.value) < (7, 5):
        return (
            f"the GPU is sm_{major.value}{minor.value}; onnxruntime for CUDA {built} needs sm_75 or later",
            "Use a newer GPU; CUDA_VISIBLE_DEVICES selects one.",
        )
    driver.cuDriverGetVersion(ctypes.byref(version))
    if (supported := version.value // 1000) < built:
        return (
            f"the NVIDIA driver is for CUDA {supported}, and this onnxruntime needs CUDA {built}",
            f"Update the driver until nvidia-smi shows CUDA {built} or later.",
        )
    return None


def reason(error: Exception) -> str:
    """One of onnxruntime's errors, without its codes."""
    return " ".join(str(error).split(" : ", 3)[-1].split())[:300].rstrip(".")


def cuda_failure(error: Exception) -> tuple[str, str]:
    """The cause and cure of an error from opening or first running a model's CUDA session."""
    if isinstance(error, CudaProviderError):
        return error.cause, error.cure
    return (
        f"onnxruntime could not run this model on the GPU ({reason(error)})",
        "See `surrogate doctor`. If CUDA works there, free the GPU's memory, or train a network whose "
        "operators all have CUDA kernels.",
    )
