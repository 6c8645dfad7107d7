"""What a stepper asks of a core."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from ..scaling import Window


class Core(nn.Module, ABC):
    """Fitted by system identification, and then held fixed while a network learns what it leaves.

    A core is built from the `ModelConfig` alone, and keeps what was fitted in buffers.

    Attributes:
        memory_shape: of the state that it carries between steps, for one simulation; None if it has none.
    """

    memory_shape: tuple[int, ...] | None = None

    @abstractmethod
    def forward(self, window: Window, memory: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """One step.

        Args:
            window: the given frames and inputs.
            memory: (batch, *memory_shape), zeros at the start. A core without one passes it on as it is.

        Returns:
            The change to the next frame in standard deviations, (batch, field, *grid), and the next memory.
        """
