"""What `surrogate doctor` looks at. Any package may be missing or broken."""

import platform
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from surrogate_common.records import package_versions

NEEDS = {
    "Files": ("numpy", "h5py", "msgspec", "filelock"),
    "Training": ("torch", "safetensors", "scipy"),
    "Export": ("onnx", "onnxscript"),
    "Finite-element systems": ("fenics-ufl", "fenics-basix", "fenics-ffcx"),
    "Spectral and fluid systems": ("jax", "jax-cfd", "exponax"),
    "Other tools' files": ("xarray", "h5netcdf", "meshio"),
    "Pictures and reports": ("pillow", "matplotlib", "jinja2"),
    "Terminal interface": ("textual",),
}
RUNTIMES = ("onnxruntime", "onnxruntime-gpu")


@dataclass(frozen=True)
class Finding:
    """Whether one thing works here, what was found, and what to do about it."""

    subject: str
    works: bool
    found: str
    cure: str = ""
    failed: bool = False  # it gives wrong results, as opposed to being absent


def _listed(versions: dict[str, str], names: tuple[str, ...]) -> str:
    return ", ".join(f"{name} {versions[name]}" for name in names if name in versions)


def _packages(subject: str, names: tuple[str, ...]) -> Finding:
    versions = package_versions(*names)
    if missing := [name for name in names if name not in versions]:
        cure = f"Run `pip install {' '.join(missing)}`."
        return Finding(subject, False, f"missing {', '.join(missing)}", cure)
    return Finding(subject, True, _listed(versions, names))


def _runtime() -> Finding:
    versions = package_versions(*RUNTIMES)
    if all(name in versions for name in RUNTIMES):
        cure = f"Run `pip uninstall -y {' '.join(RUNTIMES)}`, then install one of them."
        return Finding("Rollouts", False, f"{_listed(versions, RUNTIMES)} overwrite each other", cure)
    return _packages("Rollouts", RUNTIMES[1:] if RUNTIMES[1] in versions else RUNTIMES[:1])


def _attempt(subject: str, attempt: Callable[[str], Finding], cure: str) -> Finding:
    """`cure` is for a library that fails to load or to start."""
    try:
        return attempt(subject)
    except (ImportError, OSError, RuntimeError) as error:
        return Finding(subject, False, str(error).partition("\n")[0], cure)


def _torch_cuda(subject: str) -> Finding:
    import torch
    from surrogate_models.devices import cuda_obstacle

    if obstacle := cuda_obstacle():
        return Finding(subject, False, *obstacle)
    ones = torch.ones(1, 1, 3, 3, device="cuda")
    if torch.conv2d(ones, ones @ ones).item() != 27:
        return Finding(subject, False, "the GPU gave a wrong result", "Check the driver and the card.", True)
    return Finding(subject, True, torch.cuda.get_device_name())


def _runtime_cuda(subject: str) -> Finding:
    from surrogate_runtime.engine.cuda_check import cuda_obstacle

    if obstacle := cuda_obstacle():
        return Finding(subject, False, *obstacle)
    return Finding(subject, True, "a convolution ran on the GPU")


def _model(path: Path) -> list[Finding]:
    from surrogate_runtime import Engine
    from surrogate_runtime.engine.cuda_check import compare_devices

    engine, subject = Engine(path), "CUDA gives the CPU's rollout"
    card, problem = engine.card, engine.card.problem
    about = (
        f"{problem.name}: {', '.join(problem.fields)} on {problem.domain}, from "
        f"{card.history} frames, with {len(card.checks)} checks"
    )
    if engine.device == "cpu":
        agreement = Finding(subject, False, f"not compared: {engine.why_cpu}")
    else:
        found = compare_devices(path, card)
        text = f"they differ by {found.difference:.1e} standard deviations within {found.steps} steps"
        cure = "" if found.reproduces else "Roll this model out with --device cpu."
        agreement = Finding(subject, found.reproduces, text, cure, not found.reproduces)
    return [Finding(str(path), True, about), agreement]


def diagnose(model: Path | None = None) -> list[Finding]:
    """Try the packages and the GPU. With an ONNX file, also compare its rollouts on the GPU and the CPU."""
    versions = package_versions(*RUNTIMES)
    ours = _listed(versions, ("pde-surrogate",))
    system = f"{ours}, Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    about_model = _model(model) if model and versions.keys() & RUNTIMES else []
    return [
        Finding("This program", True, system),
        *(_packages(subject, names) for subject, names in NEEDS.items()),
        _runtime(),
        _attempt("CUDA for torch", _torch_cuda, "Install torch again, to suit this machine."),
        _attempt("CUDA for onnxruntime", _runtime_cuda, "Run `pip install onnxruntime-gpu`."),
        *about_model,
    ]
