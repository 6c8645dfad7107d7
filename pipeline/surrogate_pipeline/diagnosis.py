"""What `surrogate doctor` looks at. Any package may be missing or broken."""

import platform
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
        return Finding(
            subject, False, f"missing {', '.join(missing)}", f"Run `pip install {' '.join(missing)}`."
        )
    return Finding(subject, True, _listed(versions, names))


def _runtime() -> Finding:
    versions = package_versions(*RUNTIMES)
    if all(name in versions for name in RUNTIMES):
        return Finding(
            "Rollouts",
            False,
            f"{_listed(versions, RUNTIMES)} overwrite each other",
            f"Run `pip uninstall -y {' '.join(RUNTIMES)}`, then install one of them.",
        )
    return _packages("Rollouts", RUNTIMES[1:] if RUNTIMES[1] in versions else RUNTIMES[:1])


def _torch_cuda() -> Finding:
    subject = "CUDA for torch"
    try:
        import torch
        from surrogate_models.devices import cuda_obstacle

        if obstacle := cuda_obstacle():
            return Finding(subject, False, *obstacle)
        ones = torch.ones(1, 1, 3, 3, device="cuda")
        if torch.conv2d(ones, ones @ ones).item() != 27:
            return Finding(
                subject, False, "the GPU gave a wrong answer", "Check the driver and the card.", True
            )
        return Finding(subject, True, torch.cuda.get_device_name())
    except (ImportError, OSError, RuntimeError) as error:
        return Finding(
            subject, False, str(error).partition("\n")[0], "Install torch again, to suit this machine."
        )


def _runtime_cuda() -> Finding:
    subject = "CUDA for onnxruntime"
    try:
        from surrogate_runtime.engine.cuda_check import cuda_obstacle
    except (ImportError, OSError) as error:
        return Finding(subject, False, str(error), "Run `pip install onnxruntime-gpu`.")
    obstacle = cuda_obstacle()
    return (
        Finding(subject, False, *obstacle)
        if obstacle
        else Finding(subject, True, "a convolution ran on the GPU")
    )


def _model(path: Path) -> list[Finding]:
    from surrogate_runtime import Engine
    from surrogate_runtime.engine.cuda_check import compare_devices

    engine, subject = Engine(path), "CUDA gives the CPU's rollout"
    card, problem = engine.card, engine.card.problem
    about = (
        f"{problem.name}: {', '.join(problem.fields)} on {problem.grid[0]} x {problem.grid[1]}, from "
        f"{card.history} frames, with {len(card.checks)} checks"
    )
    if engine.device == "cpu":
        agreement = Finding(subject, False, f"not compared: {engine.why_cpu}")
    else:
        found = compare_devices(path, card)
        text = f"they differ by {found.difference:.1e} of a field's spread within {found.steps} steps"
        cure = "" if found.reproduces else "Roll this model out with --device cpu."
        agreement = Finding(subject, found.reproduces, text, cure, not found.reproduces)
    return [Finding(str(path), True, about), agreement]


def diagnose(model: Path | None = None) -> list[Finding]:
    ours = _listed(package_versions(), ("pde-surrogate",))
    system = f"{ours}, Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    has_runtime = not package_versions(*RUNTIMES).keys().isdisjoint(RUNTIMES)
    about_model = _model(model) if model and has_runtime else []
    packages = [_packages(subject, names) for subject, names in NEEDS.items()]
    return [
        Finding("This program", True, system),
        *packages,
        _runtime(),
        _torch_cuda(),
        _runtime_cuda(),
        *about_model,
    ]
