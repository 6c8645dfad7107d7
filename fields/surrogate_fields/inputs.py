"""What a step is given besides its frames. It travels as one value from the dataset to the ONNX file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from .problem import Problem

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Inputs(Generic[T]):
    """Arrays or tensors, of one simulation or with a batch axis in front. None where the problem has none.

    Each attribute is the ONNX input of the same name.

    Attributes:
        constants: fields that are fixed in time, (constant, *grid).
        parameters: numbers that differ between simulations, (parameter,).
    """

    constants: T | None = None
    parameters: T | None = None

    def present(self) -> dict[str, T]:
        """Those that are there, by name."""
        return {name: values for name, values in vars(self).items() if values is not None}

    def map(self, function: Callable[[T], U]) -> "Inputs[U]":
        """Apply `function` to each, as to pick rows or to move them to a device."""
        return Inputs(**{name: function(values) for name, values in self.present().items()})


NO_INPUTS: Inputs[Any] = Inputs()


def stack_inputs(every: Sequence[Inputs[T]], stack: Callable[[list[T]], T]) -> Inputs[T]:
    """Several simulations' inputs as a batch, by `numpy.stack` or `torch.stack`."""
    return Inputs(**{name: stack([getattr(one, name) for one in every]) for name in every[0].present()})


def input_names(problem: Problem) -> Inputs[tuple[str, ...]]:
    """What the entries of each input are called."""
    return Inputs(problem.constants or None, problem.parameters or None)


def input_shapes(problem: Problem) -> Inputs[tuple[int, ...]]:
    """The shape of each input, for one simulation."""
    return Inputs(
        (len(problem.constants), *problem.grid) if problem.constants else None,
        (len(problem.parameters),) if problem.parameters else None,
    )
