"""The model config: which parts a stepper has. With its weights, this builds it again."""

from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

from msgspec import Struct
from surrogate_fields.problem import Problem

from .settings import DEFAULT_MODEL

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
        uses_constants: it reads the constant fields.
    """

    label: ClassVar[str]
    is_linear: ClassVar[bool] = False
    uses_constants: ClassVar[bool] = False

    @property
    def uses_conditions(self) -> bool:
        """Whether its weights depend on the parameters and growth rates, `ModelConfig.conditions`."""
        return False


class LinearCoreConfig(CoreConfig, frozen=True, tag="linear"):
    """A linear recurrence for each mode, with weights that are polynomials of `degree` in the conditions."""

    degree: int = 0
    label: ClassVar[str] = "linear core"
    is_linear: ClassVar[bool] = True

    @property
    def uses_conditions(self) -> bool:
        return self.degree > 0


AnyCoreConfig: TypeAlias = LinearCoreConfig  # the union of the keys of `cores.CORES`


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
        return bool(self.core and self.core.is_linear and self.core.uses_conditions and self.growing)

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
        constants = () if self.core and self.core.uses_constants else self.problem.constants
        return constants + (() if self.core and self.core.uses_conditions else self.problem.parameters)

    @property
    def label(self) -> str:
        """What makes the predictions."""
        parts = ["scheduled core" if self.scheduled else self.core.label] if self.core else []
        parts += [self.network.name] if self.network else []
        return " + ".join(parts) or "persistence"
