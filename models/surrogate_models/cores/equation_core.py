"""The equation core: a small fitted partial differential equation, integrated over each frame."""

import math

import torch
from surrogate_fields.inputs import Inputs
from torch import Tensor

from ..config import EquationCoreConfig, ModelConfig
from ..scaling import Window
from .basis import Basis
from .core import Core
from .equation import Coefficients, Equation, Repeat, coefficient_shapes, repeat


class EquationCore(Core):
    """Its variables are the standardised ones plus an offset, since an equation is sparse about zero.

    The memory, if it has one, is the whole state flattened, and then 1 once a rollout has begun.

    Attributes:
        field_offsets, constant_offsets: (variable, 1, ..., 1).
        parameter_units: what the conditions are multiplied by and what is then added, (2, parameter).
        forcings: (forcing, *grid).
        loop: runs the substeps. Export puts its own in place.
    """

    field_offsets: Tensor
    constant_offsets: Tensor
    parameter_units: Tensor
    forcings: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        assert isinstance(config.core, EquationCoreConfig)
        self.config, self.problem, grid = config.core, config.problem, config.problem.domain
        self.basis, self.fields = Basis(grid, self.config), len(self.problem.fields)
        self.loop: Repeat = repeat
        self.shapes = coefficient_shapes(self.config, self.fields)
        buffers = self.shapes | {
            "field_offsets": grid.field_shape(self.fields),
            "constant_offsets": grid.field_shape(len(self.problem.constants)),
            "parameter_units": (2, len(self.problem.parameters)),
            "forcings": (self.config.forcings, *grid.shape),
        }
        for name, shape in buffers.items():
            self.register_buffer(name, torch.zeros(shape))
        self.state_shape = (self.fields + self.config.hidden, *self.basis.shape)
        if self.state_shape != self.problem.frame_shape or "gain" in self.config.multipliers:
            self.memory_shape = (math.prod(self.state_shape) + 1,)

    def variables(self, window: Window) -> tuple[Tensor, Inputs[Tensor]]:
        """A window's frames and inputs, in the equation's units."""
        constants, parameters = window.constants, window.conditions
        if parameters is not None:
            scale, offset = self.parameter_units
            parameters = parameters[:, : len(self.problem.parameters)] * scale + offset
        constants = None if constants is None else constants + self.constant_offsets
        return window.frames + self.field_offsets, Inputs(constants, parameters)

    def equation(self, inputs: Inputs[Tensor], coefficients: Coefficients | None = None) -> Equation:
        """For inputs in the equation's units, and by default with the fitted coefficients."""
        coefficients = coefficients or {name: self.get_buffer(name)[None] for name in self.shapes}
        constants = self.forcings[None]
        if inputs.constants is not None:
            forcings = constants.expand(inputs.constants.shape[0], *constants.shape[1:])
            constants = (
                torch.cat([inputs.constants, forcings], 1) if self.config.forcings else inputs.constants
            )
        if self.config.forcings or self.problem.constants:
            constants = self.basis.from_frame(constants)
        return Equation(self.basis, self.config, self.fields, coefficients, constants, inputs.parameters)

    def forward(self, window: Window, memory: Tensor | None) -> tuple[Tensor, Tensor | None]:
        frames, inputs = self.variables(window)
        frame, equation = frames[:, -1], self.equation(inputs)
        if self.memory_shape is None or memory is None:
            state = equation.advance(self.basis.from_frame(frame), loop=self.loop)
            return equation.observe(state) - frame, memory
        state, begun = memory[:, :-1].unflatten(1, self.state_shape), memory[:, -1:]
        error = self.basis.from_frame(frame - equation.observe(state))  # at the start, the frame itself
        share = self.basis.grid.uniform(begun)
        state = share * equation.correct(state, error) + (1 - share) * equation.start(error)
        state = equation.advance(state, loop=self.loop)
        return equation.observe(state) - frame, torch.cat([state.flatten(1), torch.ones_like(begun)], 1)
