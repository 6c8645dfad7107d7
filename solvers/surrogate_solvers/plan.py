"""What a dataset will hold, worked out without loading a built-in solver."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

from surrogate_common.checksums import file_checksum
from surrogate_common.errors import UserCodeError
from surrogate_common.parallel import JobSettings, map_jobs
from surrogate_fields.grid import Grid
from surrogate_fields.problem import Problem

from .assignments import Range, resolve
from .catalogue import SYSTEMS, find_system
from .settings import FULL_TRAIN, GenerateSettings
from .stored_grid import stored_grid
from .system import USUAL, System

OUTSIDE_RANGES = "ood-parameters"


@dataclass(frozen=True)
class DatasetPlan:
    """A system with its settings resolved.

    Attributes:
        chosen: each of the system's settings, as a number or a `Range`.
        file: the file that defines a user's system.
        known_mesh: the solver's mesh, where it has been found already.
    """

    system: System
    settings: GenerateSettings
    chosen: dict[str, Any]
    file: Path | None
    known_mesh: tuple[int, ...] = ()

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
            return partial(_reloaded, self.file, file_checksum(self.file), self.settings, self.mesh)
        return partial(replace, self, known_mesh=self.mesh)

    @cached_property
    def mesh(self) -> tuple[int, ...]:
        """The shape of the solver's mesh.

        A user's solver is asked in a worker, so that it claims no threads or GPU memory in this process.
        """
        if self.built_in:
            return (self.chosen["mesh"],) * 2
        if known := self.known_mesh or self.system.mesh:
            return tuple(known)
        if self.file:
            return _mesh_of_file(self.file, file_checksum(self.file), self.settings.set)
        return _mesh_in_worker(self.system, self.settings.set)

    @cached_property
    def grid(self) -> Grid:
        """What the frames are stored on."""
        return stored_grid(self.system, self.chosen, self.mesh, self.settings.grid)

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
        system, grid = self.system, self.grid
        fields = system.fields if self.settings.all_fields else system.fields[:1]
        return Problem(
            name=system.name,
            fields=tuple(fields),
            grid=grid.shape,
            boundaries=grid.boundaries,
            spacing=grid.spacing,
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
        asked = replace(self.settings, grid=self.grid.shape[0])
        shape = {key: getattr(asked, key) for key in ("seed", "grid", "frames", "all_fields")}
        return {"system": self.system.name, **code, **shape, "settings": self.chosen}

    @property
    def simulation_bytes(self) -> int:
        """The size of one stored simulation."""
        return 4 * self.settings.frames * self.problem.frame_values


@lru_cache(maxsize=1)
def _reloaded(file: Path, checksum: str, settings: GenerateSettings, mesh: tuple[int, ...]) -> DatasetPlan:
    if file_checksum(file) != checksum:
        raise UserCodeError(f"{file} changed while it was being simulated.", "Generate again with --force.")
    return replace(DatasetPlan.of(file, settings), known_mesh=mesh)


def find_mesh(name: Path | System, assignments: tuple[str, ...]) -> tuple[int, ...]:
    """The mesh of a user's solver, by running it here as far as frame 0."""
    from .frames import first_mesh  # planning loads no NumPy

    system = find_system(name)
    chosen = resolve(system, assignments)
    values = {key: sum(value) / 2 if isinstance(value, Range) else value for key, value in chosen.items()}
    return first_mesh(system, values)


def _mesh_in_worker(name: Path | System, assignments: tuple[str, ...]) -> tuple[int, ...]:
    (mesh,) = map_jobs(partial(find_mesh, name), [assignments], JobSettings(), Path())
    return mesh


@lru_cache
def _mesh_of_file(file: Path, checksum: str, assignments: tuple[str, ...]) -> tuple[int, ...]:
    """A command plans several times, and asks each version of a file once."""
    return _mesh_in_worker(file, assignments)


@dataclass(frozen=True)
class DatasetCost:
    """What generating a dataset takes."""

    simulations: int
    disk_bytes: int
    core_seconds: float | None  # rough, for the default mesh and step; None for a system that gives no cost


def estimate(system: str | Path | System, settings: GenerateSettings | None = None) -> DatasetCost:
    """The cost of `generate(system, settings=settings)`, without loading a built-in solver."""
    plan = DatasetPlan.of(system, settings or GenerateSettings())
    count, cost = sum(plan.counts.values()), plan.system.seconds_per_frame
    return DatasetCost(count, count * plan.simulation_bytes, cost and cost * count * plan.settings.frames)
