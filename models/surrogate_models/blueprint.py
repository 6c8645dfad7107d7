"""Which parts a stepper has. With its weights, this is all that is needed to build it again."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from surrogate_fields.problem import Problem

Law: TypeAlias = Literal["constant", "linear"] | None  # how a field's mean goes in time


@dataclass(frozen=True)
class Symmetry:
    """Flip along `flips` (0 is x, 1 is y), perhaps swap x and y, and multiply each field by its sign."""

    flips: tuple[int, ...]
    swap: bool
    signs: tuple[int, ...]


@dataclass(frozen=True)
class Fading:
    """How a trail of past frames ages."""

    rate: float  # of decay, a frame
    diffusivity: float  # in cells squared a frame


@dataclass(frozen=True)
class NetworkPlan:
    model: str
    size: Literal["small", "paper"]
    width: int = 16
    # How values reach the network: by the training statistics, by each window's own amplitude, or to [-1, 1].
    scaling: Literal["fixed", "amplitude", "range"] = "fixed"
    trail: Fading | None = None  # the memory carried from step to step
    primed: bool = False  # the first frames only prime that memory, and are not learnt
    potential: bool = False  # it also sees the gradient of each field's inverse Laplacian
    backdrop: bool = False  # it also sees the pattern that all simulations share


@dataclass(frozen=True)
class Blueprint:
    problem: Problem
    history: int
    laws: tuple[Law, ...]
    bounded: bool = True  # the problem's declared bounds are imposed
    core_degree: int | None = None  # None: no core. Above 0: its weights are polynomials in the conditions
    network: NetworkPlan | None = None
    symmetries: tuple[Symmetry, ...] = ()  # generators, which training draws from

    @property
    def growing(self) -> list[int]:
        """Fields whose mean is linear in time."""
        return [index for index, law in enumerate(self.laws) if law == "linear"]

    @property
    def conditions(self) -> int:
        """Numbers that describe a whole window: parameters, then relative growth rates."""
        return len(self.problem.parameters) + len(self.growing)
