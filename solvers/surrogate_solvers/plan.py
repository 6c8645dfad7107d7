"""What a dataset will hold, worked out before any solver is loaded."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from surrogate_common.checksums import file_checksum
from surrogate_common.errors import UserCodeError
from surrogate_fields.problem import Problem

from .assignments import Range, resolve
from .catalogue import SYSTEMS, find_system
from .settings import FULL_TRAIN, GenerateSettings
from .system import USUAL, System

OUTSIDE_RANGES = "ood-parameters"


@dataclass(frozen=True)
class DatasetPlan:
    """A system with its settings resolved.

    Attributes:
        chosen: each of the system's settings, as a number or a `Range`.
        file: the file that defines a user's system.
    """

    system: System
    settings: GenerateSettings
    chosen: dict[str, Any]
    file: Path | None

    @classmethod
    def of(cls, name: str | Path | System, settings: GenerateSettings) -> "DatasetPlan":
        """The plan for a built-in system's name, a user's file, or a `System`."""
        system = find_system(name)
        file = Path(str(name)).resolve() if str(name).endswith(".py") else None
        return cls(system, settings, resolve(system, settings.set), file)

    @property
    def built_in(self) -> bool:
        """Whether the system is one of the catalogue's."""
        return self.system is SYSTEMS.get(self.system.name)

    def for_workers(self) -> Callable[[], "DatasetPlan"]:
        """A worker loads a user's file for itself, since what the file builds may not survive pickling."""
        if self.file:
            return partial(_reloaded, self.file, file_checksum(self.file), self.settings)
        return lambda: self

    @property
    def ranges(self) -> dict[str, Range]:
        """The settings that are drawn for each simulation. They are the problem's parameters."""
        return {key: value for key, value in self.chosen.items() if isinstance(value, Range)}

    @property
    def families(self) -> dict[str, str]:
        """The family of starts of each split."""
        families = dict.fromkeys(("train", "valid", "test"), USUAL)
        families |= {f"ood-{family}": family for family in self.system.families}
        if any(span.margins(self.system.settings[key]) for key, span in self.ranges.items()):
            families[OUTSIDE_RANGES] = USUAL
        return families

    @property
    def counts(self) -> dict[str, int]:
        """How many simulations each split is to have."""
        asked = self.settings
        train = FULL_TRAIN if asked.train is None else asked.train
        usual = {"train": train, "valid": asked.valid, "test": asked.test}
        return {split: usual.get(split, asked.ood) for split in self.families}

    @property
    def problem(self) -> Problem:
        """What a model of this dataset predicts."""
        system, grid = self.system, self.settings.grid
        fields = system.fields if self.settings.all_fields else system.fields[:1]
        return Problem(
            name=system.name,
            fields=tuple(fields),
            grid=(grid, grid),
            boundaries=("periodic", "periodic"),
            spacing=(self.chosen["side"] / grid,) * 2,
            frame_time=float(self.chosen["frame_time"]),
            parameters=tuple(self.ranges),
            tracked=system.tracked if system.tracked and system.tracked.field in fields else None,
            stated=("frame_time", "spacing", "boundaries"),
        )

    @property
    def source(self) -> dict[str, Any]:
        """All that decides the values of a simulation, apart from its split and number."""
        code = {} if self.built_in else {"defined_in": "Python"}
        if self.file:
            code = {"file": str(self.file), "file_checksum": file_checksum(self.file)}
        shape = {key: getattr(self.settings, key) for key in ("seed", "grid", "frames", "all_fields")}
        return {"system": self.system.name, **code, **shape, "settings": self.chosen}

    @property
    def simulation_bytes(self) -> int:
        """The size of one stored simulation."""
        return 4 * self.settings.frames * len(self.problem.fields) * self.settings.grid**2


@lru_cache(maxsize=1)
def _reloaded(file: Path, checksum: str, settings: GenerateSettings) -> DatasetPlan:
    if file_checksum(file) != checksum:
        raise UserCodeError(f"{file} changed while it was being simulated.", "Generate again with --force.")
    return DatasetPlan.of(file, settings)


@dataclass(frozen=True)
class DatasetCost:
    """What generating a dataset takes."""

    simulations: int
    disk_bytes: int
    core_seconds: float | None  # rough, for the default mesh and step; None for a system that gives no cost


def estimate(system: str | Path | System, settings: GenerateSettings | None = None) -> DatasetCost:
    """The cost of `generate(system, settings=settings)`, without loading a solver."""
    plan = DatasetPlan.of(system, settings or GenerateSettings())
    count, cost = sum(plan.counts.values()), plan.system.seconds_per_frame
    return DatasetCost(count, count * plan.simulation_bytes, cost and cost * count * plan.settings.frames)
