"""SOAP: Adam in the eigenbasis of Shampoo's preconditioner (Vyas et al. 2024, arXiv 2409.11321)."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

LARGEST_FACTOR = 640  # a longer axis is left to plain Adam
LARGEST_JOINED = 160  # up to this, a kernel's channels and taps share one factor
REFRESH = 40  # steps between eigenbases


def _sides(weights: Tensor) -> tuple[int, ...]:
    """The axes that may get a factor each: outputs, inputs and, for a large kernel, its taps."""
    if weights.ndim < 2:
        return (weights.numel(),)
    inputs = weights.numel() // len(weights)
    if inputs > max(LARGEST_JOINED, weights.shape[1]):
        return *weights.shape[:2], inputs // weights.shape[1]
    return len(weights), inputs


def _transform(values: Tensor, matrices: Sequence[Tensor | None]) -> Tensor:
    """Multiply each axis by its matrix. Every product moves the first axis to the end."""
    shape = values.shape
    if len(shape) == 1:
        return values
    for side, matrix in zip(shape, matrices, strict=True):
        values = values.reshape(side, -1).T
        values = values if matrix is None else values @ matrix
    return values.reshape(shape)


class Soap(torch.optim.Optimizer):
    """Without weight decay. `betas` are the decay rates of the first and second moments."""

    def __init__(
        self, parameters: Iterable[Tensor], lr: float, betas: tuple[float, float] = (0.95, 0.99)
    ) -> None:
        super().__init__(parameters, {"lr": lr, "betas": betas})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    gradient = parameter.grad.reshape(_sides(parameter))
                    self._update(parameter, gradient, group["lr"], *group["betas"])

    def _update(self, parameter: Tensor, gradient: Tensor, rate: float, beta1: float, beta2: float) -> None:
        state = self.state[parameter]
        if not state:
            state.update(
                step=torch.zeros(()), mean=torch.zeros_like(gradient), power=torch.zeros_like(gradient)
            )
            for axis, side in enumerate(gradient.shape):
                if gradient.ndim > 1 and 1 < side <= LARGEST_FACTOR:
                    state[f"factor{axis}"] = gradient.new_zeros(side, side)
                    state[f"basis{axis}"] = torch.eye(side, device=gradient.device)
        step = int(state["step"].add_(1))
        bases = [state.get(f"basis{axis}") for axis in range(gradient.ndim)]
        rotated = _transform(gradient, bases)
        state["mean"].lerp_(rotated, 1 - beta1)
        state["power"].mul_(beta2).addcmul_(rotated, rotated, value=1 - beta2)
        direction = state["mean"] / state["power"].sqrt().add_(1e-12)
        direction = _transform(direction, [None if basis is None else basis.T for basis in bases])
        parameter.sub_(
            direction.view(parameter.shape), alpha=rate * (1 - beta2**step) ** 0.5 / (1 - beta1**step)
        )
        for axis, basis in enumerate(bases):
            if basis is not None:
                rows = gradient.movedim(axis, 0).flatten(1)
                state[f"factor{axis}"].addmm_(rows, rows.T, beta=beta2, alpha=1 - beta2)
        if step % REFRESH == 0 or step in (4, 10, 20):
            self._refresh(state, bases)

    @staticmethod
    def _refresh(state: dict[str, Tensor], bases: list[Tensor | None]) -> None:
        """One step of orthogonal iteration for each basis; the moments are carried into the new ones."""
        changes = list(bases)
        for axis, basis in enumerate(bases):
            if basis is not None:
                factor = state[f"factor{axis}"]
                image = factor @ basis / factor.trace().clamp_min(1e-30) + 1e-7 * basis
                order = (basis * image).sum(0).argsort(descending=True, stable=True)
                state[f"basis{axis}"] = torch.linalg.qr(image[:, order]).Q.contiguous()
                changes[axis] = basis.T @ state[f"basis{axis}"]
        state["mean"] = _transform(state["mean"], changes)
        state["power"] = _transform(state["power"], [None if c is None else c.square() for c in changes])
