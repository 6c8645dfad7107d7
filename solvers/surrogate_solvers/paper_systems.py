"""The ten systems of Nguyen and Sandfeld (arXiv 2601.08404), with our values where the paper gives none."""

import importlib
import math
from dataclasses import replace
from functools import partial
from typing import Any

from surrogate_fields.problem import Tracked

from .system import Setting, System

FENICS = ("fenics-ufl", "fenics-basix", "fenics-ffcx")
JAX = ("jax", "jaxlib")

_paper = partial(replace, from_paper=True)


def _call(module: str, function: str, *arguments: Any) -> Any:
    return getattr(importlib.import_module(f"{__package__}.{module}"), function)(*arguments)


def _solved_by(module: str, evolve: str = "evolve") -> dict[str, Any]:
    return {"start": partial(_call, module, "start"), "evolve": partial(_call, module, evolve)}


def _side(value: float, unit: str = "length") -> Setting:
    return Setting(value, "side of the periodic square", unit, positive=True)


def _frame_time(value: float) -> Setting:
    return Setting(value, "time between frames", "time", positive=True)


def _mesh(cells: int) -> Setting:
    return Setting(cells, "solver cells along each side", low=16, high=2048)


def _counts(things: str, fewest: int, most: int) -> dict[str, Setting]:
    return {
        f"{key}_{things}": Setting(count, f"{word} {things} at the start", low=1, high=1e5, from_paper=True)
        for key, word, count in (("min", "fewest", fewest), ("max", "most", most))
    }


_STEPS = Setting(10, "fewest solver steps a frame; more are taken when needed", low=1, high=1e6)


def _transport(name: str, paper: str, equation: str, solver: str, speed: float, diffusivity: float) -> System:
    return System(
        name=name,
        paper_name=paper,
        equation=equation,
        fields=("u",),
        settings={
            "speed": _paper(Setting(speed, "speed c, towards −x", "length/time")),
            "diffusivity": _paper(Setting(diffusivity, "diffusivity D", "length²/time", low=0)),
            **_counts("blobs", 1, 10),
            "sharpness": _paper(Setting(10.0, "a in a blob exp(−a r²)", "1/length²", positive=True)),
            "side": _paper(_side(10.0)),
            "frame_time": _paper(_frame_time(0.01)),
            "mesh": _paper(_mesh(100)),
            "steps": _STEPS,
        },
        description="drifting blobs" if speed else "spreading blobs",
        usual_start="Gaussian blobs",
        families={
            "stripes": "3 ridges as wide as the blobs, along x or y",
            "smooth-noise": "a random Fourier series up to mode 8",
        },
        tracked=Tracked("u", "mass"),
        solver=solver,
        packages=FENICS,
        seconds_per_frame=0.0003,
        **_solved_by("transport"),
    )


def _dislocations(name: str, paper: str, equation: str, look: str, **motion: float) -> System:
    full = "diffusivity" not in motion
    meanings = {"speed": ("line speed v", "b/time"), "diffusivity": ("diffusivity D", "b²/time")}
    return System(
        name=name,
        paper_name=paper,
        equation=equation,
        fields=("rho", "m_x", "m_y", "q") if full else ("rho", "m_x", "m_y"),
        settings={
            **{key: Setting(value, *meanings[key], low=0) for key, value in motion.items()},
            **({"stabilisation": Setting(0.2, "damping of mesh-scale noise in q", low=0)} if full else {}),
            **_counts("loops", 50, 500),
            "radius": _paper(Setting(400.0, "radius of a loop at the start", "b", positive=True)),
            "width": Setting(50.0, "width σ of a line", "b", positive=True),
            "side": _paper(_side(2000.0, "b")),
            "frame_time": _frame_time(1.0),
            "mesh": _paper(_mesh(100)),
            "steps": _paper(_STEPS),
        },
        description=f"dislocation {look}",
        usual_start="dislocation loops",
        families={
            "few-loops": "3 to 7 loops",
            "lines-and-loop": "3 straight lines, at least one along each axis, and a loop",
        },
        tracked=Tracked("rho", "total line length"),
        solver="FEniCS",
        packages=FENICS,
        seconds_per_frame=0.008 if full else 0.001,
        **_solved_by("dislocations", "evolve" if full else "evolve_reduced"),
    )


_KOLMOGOROV = System(
    name="kolmogorov",
    paper_name="DS-5",
    equation="∂u/∂t + u·∇u = −∇p + ν∇²u + F sin(ky) x̂ − αu,  ∇·u = 0",
    fields=("vorticity", "velocity_x", "velocity_y"),
    settings={
        "viscosity": Setting(1e-3, "kinematic viscosity ν", "length²/time", low=0),
        "forcing": Setting(1.0, "amplitude F of the force", "length/time²"),
        "forcing_waves": Setting(4, "waves of the force across the square", low=1),
        "drag": Setting(0.1, "linear drag α", "1/time", low=0),
        "top_speed": Setting(7.0, "highest speed at the start", "length/time", positive=True),
        "peak_wavenumber": Setting(4.0, "peak of the spectrum at the start", "1/length", positive=True),
        "side": _side(2 * math.pi),
        "frame_time": _frame_time(0.035),
        "mesh": _paper(_mesh(256)),
        "courant": Setting(0.5, "cells crossed in a solver step at top_speed", positive=True, high=0.75),
    },
    description="forced turbulence",
    usual_start="filtered random flow",
    families={"vortex-pairs": "2 to 4 dipoles", "shear-layers": "two slightly perturbed shear layers"},
    tracked=Tracked("vorticity", "kinetic energy", "kinetic-energy"),
    solver="jax-cfd",
    packages=("jax-cfd", *JAX),
    seconds_per_frame=0.01,
    **_solved_by("kolmogorov"),
)


def _gray_scott(letter: str, look: str, feed: float, kill: float, frame_time: float) -> System:
    maze = letter == "a"  # which has a finer mesh and starts of its own
    return System(
        name=f"gray-scott-{letter}",
        paper_name=f"DS-6{letter}",
        equation="∂u/∂t = Dᵤ∇²u − uv² + f(1 − u),  ∂v/∂t = Dᵥ∇²v + uv² − (f + k)v",
        fields=("v", "u"),
        settings={
            "feed": _paper(Setting(feed, "feed rate f", "1/time", low=0)),
            "kill": _paper(Setting(kill, "kill rate k", "1/time", low=0)),
            "diffusivity_u": Setting(2e-5, "diffusivity of u", "length²/time", low=0),
            "diffusivity_v": Setting(1e-5, "diffusivity of v", "length²/time", low=0),
            **(_counts("blobs", 50, 200) if maze else _counts("blobs", 5, 10)),
            "width": Setting(0.02 if maze else 0.03, "width σ of a blob", "length", positive=True),
            "u_dip": Setting(0.5 if maze else 1.0, "fall of u inside a blob", low=0, high=1),
            "v_peak": Setting(0.25 if maze else 1.0, "value of v inside a blob", low=0, high=1),
            "line_width": Setting(0.02 if maze else 0.015, "σ in the family lines", "length", positive=True),
            "ood_width": Setting(0.04 if maze else 0.015, "σ in the family blobs", "length", positive=True),
            "min_ood_blobs": Setting(3 if maze else 20, "fewest blobs in the family blobs", low=1, high=1e5),
            "max_ood_blobs": Setting(3 if maze else 30, "most blobs in the family blobs", low=1, high=1e5),
            "side": _side(1.0),
            "frame_time": _frame_time(frame_time),
            "mesh": _paper(_mesh(256 if maze else 128)),
            "time_step": Setting(1.0, "longest solver step", "time", positive=True),
        },
        description=look,
        usual_start="Gaussian blobs",
        families={
            "lines": "3 ridges, at least one along each axis",
            "blobs": "3 wide blobs" if maze else "20 to 30 narrow blobs",
        },
        tracked=Tracked("v", "mass of v"),
        solver="exponax",
        packages=("exponax", *JAX),
        redraws=True,
        seconds_per_frame=frame_time * (0.0006 if maze else 0.00012),
        **_solved_by("gray_scott"),
    )


_CDD = "∂ρ/∂t = −∇·(vm) + vq,  ∂m/∂t = −∇(vρ),  ∂q/∂t = −∇·(vmq/ρ)"
_WAVE, _DIFFUSION = "∂ρ/∂t = −∇·(vm),  ∂m/∂t = −∇(vρ)", "∂ρ/∂t = D∇²ρ,  ∂m/∂t = D∇²m"

PAPER_SYSTEMS = (
    _transport("advection", "DS-1", "∂u/∂t = c ∂u/∂x", "FEniCS, SUPG", speed=1.0, diffusivity=0.0),
    _transport("diffusion", "DS-2", "∂u/∂t = D∇²u", "FEniCS", speed=0.0, diffusivity=1.0),
    _dislocations("cdd-wave", "DS-3a", _WAVE, "waves", speed=5.0, diffusivity=0.0),
    _dislocations("cdd-diffusion", "DS-3b", _DIFFUSION, "diffusion", speed=0.0, diffusivity=25.0),
    _dislocations("cdd", "DS-4", _CDD, "loops", speed=5.0),
    _KOLMOGOROV,
    _gray_scott("a", "a maze", 0.030, 0.0565, 10.0),
    _gray_scott("b", "chaotic waves", 0.018, 0.051, 10.0),
    _gray_scott("c", "worms", 0.058, 0.065, 40.0),
    _gray_scott("d", "bubbles", 0.082, 0.059, 40.0),
)
