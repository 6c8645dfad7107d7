"""The stepper with the guard's checks, as an exported file has them."""

import numpy as np
import torch
from surrogate_fields.inputs import Inputs
from surrogate_models.stepper.stepper import Stepper
from surrogate_runtime.card import ModelCard
from surrogate_runtime.guard.checks import CheckSet
from surrogate_runtime.guard.terms import ModelledField
from torch import Tensor, nn


class CheckedStepper(nn.Module):
    """Takes the ONNX contract's inputs, and gives its outputs.

    Attributes:
        checks: the guard's checks for this stepper. `tables` holds their constants as buffers.
        card: the file's metadata, before any limit is set.
    """

    def __init__(self, stepper: Stepper) -> None:
        super().__init__()
        config, problem, history = stepper.config, stepper.problem, stepper.history
        centres, stds = (x.flatten().tolist() for x in (stepper.scaling.centre, stepper.scaling.std))
        bounds, scope = {b.field: b for b in problem.bounds}, (config.bounded, config.extrapolates)
        fields = [
            ModelledField(problem, i, history, config.laws[i], centres[i], stds[i], bounds.get(name), *scope)
            for i, name in enumerate(problem.fields)
        ]
        self.stepper, self.checks, self.tables = stepper, CheckSet(fields), nn.Module()
        for name, values in self.checks.tables().items():
            dtype = torch.int64 if values.dtype.kind == "i" else torch.float32
            self.tables.register_buffer(name, torch.tensor(np.ascontiguousarray(values), dtype=dtype))
        self.card = ModelCard(
            problem,
            history,
            stepper.memory_shape,
            self.checks.unlimited,
            tuple(stds),
            has_loop=config.has_equation,
        )
        self.output_names = ["next_history", *["next_memory"] * (stepper.memory_shape is not None), "checks"]

    def forward(self, *values: Tensor) -> tuple[Tensor, ...]:
        """The inputs come in the order of `card.input_shapes`."""
        inputs = dict(zip(self.card.input_shapes, values, strict=True))
        history, memory = inputs.pop("history"), inputs.pop("memory", None)
        following, memory, correction = self.stepper(history, memory, Inputs(**inputs))
        checks = self.checks.compute(torch, dict(self.tables.named_buffers()), history, following, correction)
        return (following, checks) if memory is None else (following, memory, checks)
