"""The model config: which parts a stepper has. With its weights, this builds it again."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

from msgspec import Struct
from surrogate_fields.problem import Problem

from .settings import DEFAULT_MODEL
from .terms import Term

Law: TypeAlias = Literal["constant", "linear"] | None  # conservation: how a field's mean goes in time


@dataclass(frozen=True)
class Symmetry:
    """A motion of the grid that takes solutions to solutions.

    Attributes:
        flips: the axes that are reversed; 0 is x.
        swap: two axes that are then exchanged, or none.
        signs: what each field is multiplied by.
    """

    flips: tuple[int, ...]
    swap: tuple[int, ...]
    signs: tuple[int, ...]


@dataclass(frozen=True)
class MemoryKernelConfig:
    """How earlier frames age in the memory."""

    decay: float  # rate, a frame
    diffusivity: float  # in cells squared a frame


class CoreConfig(Struct, frozen=True, tag_field="kind"):
    """What is known of a core without its weights. A subclass's tag names it in a saved run.

    Attributes:
        label: its name for users.
        is_linear: in the frames, and so as good outside the training range as within it.
    """

    label: ClassVar[str]
    is_linear: ClassVar[bool] = False

    def used_inputs(self, problem: Problem) -> set[str]:
        """The constants and parameters that it reads."""
        return set()


class LinearCoreConfig(CoreConfig, frozen=True, tag="linear"):
    """A linear recurrence for each mode, with weights that are polynomials of `degree` in the conditions."""

    degree: int = 0
    label: ClassVar[str] = "linear core"
    is_linear: ClassVar[bool] = True

    def used_inputs(self, problem: Problem) -> set[str]:
        return set(problem.parameters if self.degree else ())


# Fitted functions of wavenumber. `cores.equation.coefficient_shapes` says what each acts on.
Multiplier: TypeAlias = Literal["stencil", "scheme", "damping", "input", "output", "gain", "observer"]


class EquationCoreConfig(CoreConfig, frozen=True, tag="equation"):
    """A partial differential equation, with how it is discretised. Wavenumbers are in radians a cell.

    Attributes:
        terms: of every field's rate of change.
        hidden: how many fields it has besides those in the frames.
        forcings: how many steady patterns it holds. Terms count them after the problem's constants.
        refinement: products are taken on a grid that is this many times as fine as the frames'.
        input_cutoff, output_cutoff: the highest wavenumber along an axis that products see, and feed.
        frame_cutoff: the highest that shows in a frame. Beyond π, frames are samples of a finer field.
        substeps: a frame takes this many times the fewest at which it is stable.
        multipliers: those that it has.
    """

    terms: tuple[Term, ...]
    hidden: int = 0
    forcings: int = 0
    refinement: float = 1.0
    input_cutoff: float = 2 * math.pi
    output_cutoff: float = 2 * math.pi
    frame_cutoff: float = math.pi
    substeps: float = 1.0
    multipliers: tuple[Multiplier, ...] = ()
    label: ClassVar[str] = "equation core"

    def used_inputs(self, problem: Problem) -> set[str]:
        variables = {factor.variable for term in self.terms for factor in term.all_factors}
        constants = {name for index, name in enumerate(problem.constants) if ~index in variables}
        return constants | {problem.parameters[index] for term in self.terms for index, _ in term.parameters}


AnyCoreConfig: TypeAlias = LinearCoreConfig | EquationCoreConfig  # the union of the keys of `cores.CORES`


@dataclass(frozen=True)
class NetworkConfig:
    """Which network a stepper has, and the input features that it is given."""

    model: str
    size: Literal["small", "paper"]
    width: int = 16
    # How values reach the network: by the training statistics, by each window's own amplitude, or to [-1, 1].
    scaling: Literal["fixed", "amplitude", "range"] = "fixed"
    memory_kernel: MemoryKernelConfig | None = None  # the memory carried from step to step
    potential: bool = False  # it also sees the gradient of each field's inverse Laplacian
    mean_pattern: bool = False  # it also sees the pattern that all simulations share
    core_change: bool = False  # it also sees the core's change, and its output's long waves are damped

    @property
    def is_local(self) -> bool:
        """Whether the network is known to see only a cell's neighbours, and never its position."""
        return (self.model, self.size) == (DEFAULT_MODEL, "small")

    @property
    def name(self) -> str:
        """Without the folder of a user's own file."""
        return self.model.replace("\\", "/").rpartition("/")[2]


@dataclass(frozen=True)
class ModelConfig:
    """The parts of a stepper.

    Attributes:
        history: how many frames a step reads.
        laws: for each field, how its mean over the domain is held to go in time.
        core, network: None where the stepper has none.
    """

    problem: Problem
    history: int
    laws: tuple[Law, ...]
    bounded: bool = True  # the problem's declared bounds are imposed
    core: AnyCoreConfig | None = None
    network: NetworkConfig | None = None
    symmetries: tuple[Symmetry, ...] = ()  # generators, which training draws from
    shifts: tuple[int, ...] = ()  # the axes along which training shifts frames

    @property
    def growing(self) -> list[int]:
        """Fields whose mean is linear in time."""
        return [index for index, law in enumerate(self.laws) if law == "linear"]

    @property
    def conditions(self) -> int:
        """Numbers that describe a whole window: parameters, then relative growth rates."""
        return len(self.problem.parameters) + len(self.growing)

    @property
    def scheduled(self) -> bool:
        """Whether it has a linear core whose weights follow a growth rate that it reads from the frames."""
        return isinstance(self.core, LinearCoreConfig) and bool(self.core.degree and self.growing)

    @property
    def has_equation(self) -> bool:
        return isinstance(self.core, EquationCoreConfig)

    @property
    def extrapolates(self) -> bool:
        """Whether it can mean anything far outside the training range. A network on a fixed scale cannot."""
        if self.core and not self.core.is_linear:
            return False
        return not self.network or self.network.scaling != "fixed" or bool(self.growing)

    @property
    def ignored_inputs(self) -> tuple[str, ...]:
        """The constants and parameters that cannot change a prediction."""
        if self.network:
            return ()
        used = self.core.used_inputs(self.problem) if self.core else set()
        return tuple(name for name in self.problem.constants + self.problem.parameters if name not in used)

    @property
    def label(self) -> str:
        """What makes the predictions."""
        parts = ["scheduled core" if self.scheduled else self.core.label] if self.core else []
        parts += [self.network.name] if self.network else []
        return " + ".join(parts) or "persistence"
