"""Choosing where to compute."""

import re

import torch
from surrogate_common.errors import Unavailable
from surrogate_common.events import Note, Reporter, silent


def choose_device(asked: str, report: Reporter = silent) -> torch.device:
    """The device for `auto`, `cpu` or `cuda`. If `auto` passes over a GPU, `report` is told why."""
    # TF32 is good to three digits, which a rollout cannot afford.
    torch.backends.cudnn.allow_tf32 = False
    if asked == "cpu":
        return torch.device("cpu")
    obstacle = cuda_obstacle()
    if obstacle is None:
        return torch.device("cuda", torch.cuda.current_device())
    cause, cure = obstacle
    if asked == "cuda":
        raise Unavailable(
            f"--device cuda was given, but {cause}.", f"{cure} See `surrogate doctor`, or use --device cpu."
        )
    if torch.cuda.is_available():
        report(Note(f"Using the CPU, because {cause}. {cure}", warning=True))
    return torch.device("cpu")


def cuda_obstacle(index: int | None = None) -> tuple[str, str] | None:
    """The cause and cure if torch cannot compute on this GPU, by default the current one."""
    if not torch.cuda.is_available():
        if torch.version.cuda:
            cure = f"Check that nvidia-smi works and shows CUDA {torch.version.cuda} or later."
            return "torch finds no GPU", cure
        cure = "To train on an NVIDIA GPU, install a CUDA build of torch: see pytorch.org/get-started."
        return "this torch was built without CUDA", cure
    # `is_available` counts GPUs, whether or not the build has kernels for them.
    architectures = torch.cuda.get_arch_list()
    if not torch.version.cuda or not architectures:  # ROCm names its architectures otherwise
        return None
    capability = torch.cuda.get_device_capability(index)
    if any(_runs_on(architecture, capability) for architecture in architectures):
        return None
    cause = (
        f"this torch has no kernels for the {torch.cuda.get_device_name(index)} "
        f"(it is sm_{capability[0]}{capability[1]}; the build has {', '.join(architectures)})"
    )
    if (5, 0) <= capability < (7, 5):  # Maxwell to Volta, which CUDA 13 dropped
        cure = "Install torch's build for CUDA 12.6: see pytorch.org/get-started."
    else:
        cure = "Install a build of torch that supports it: see pytorch.org/get-started."
    if torch.cuda.device_count() > 1:
        cure += " CUDA_VISIBLE_DEVICES selects other GPUs."
    return cause, cure


def _runs_on(architecture: str, capability: tuple[int, int]) -> bool:
    """CUDA's compatibility rules for an entry of torch's list, such as sm_86, sm_90a or compute_120.

    A binary (sm) runs on later GPUs of its major version, and PTX (compute) on all later GPUs. The suffix
    `f` confines either to its major version, and `a` to its own version.
    """
    match = re.match(r"(sm|compute)_(\d+)(\d)([af]?)", architecture)
    if match is None:
        return True  # an unknown kind of entry is no reason to refuse a GPU
    kind, major, minor, suffix = match.groups()
    built = int(major), int(minor)
    if suffix == "a":
        return capability == built
    return capability >= built and (capability[0] == built[0] or (kind == "compute" and not suffix))


def describe(device: torch.device) -> str:
    """The GPU's name, or the CPU's instruction set."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU ({torch.backends.cpu.get_cpu_capability()})"


def fast_at_bfloat16(device: torch.device) -> bool:
    """Whether it computes in bfloat16 natively."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())
