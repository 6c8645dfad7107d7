"""SOAP: Adam in the eigenbasis of Shampoo's preconditioner (Vyas et al. 2024, arXiv 2409.11321)."""

from collections.abc import Iterable

import torch
from torch import Tensor

LARGEST_FACTOR = 640  # a longer axis is left to plain Adam
REFRESH = 40  # steps between eigenbases


def _rotate(matrix: Tensor, state: dict[str, Tensor], back: bool = False) -> Tensor:
    if (left := state.get("basis0")) is not None:
        matrix = (left if back else left.T) @ matrix
    if (right := state.get("basis1")) is not None:
        matrix = matrix @ (right.T if back else right)
    return matrix


class Soap(torch.optim.Optimizer):
    def __init__(
        self, parameters: Iterable[Tensor], lr: float, betas: tuple[float, float] = (0.95, 0.99)
    ) -> None:
        super().__init__(parameters, {"lr": lr, "betas": betas})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    self._update(
                        parameter, parameter.grad.reshape(len(parameter), -1), group["lr"], *group["betas"]
                    )

    def _update(self, parameter: Tensor, gradient: Tensor, rate: float, beta1: float, beta2: float) -> None:
        state = self.state[parameter]
        if not state:
            state.update(
                step=torch.zeros(()), mean=torch.zeros_like(gradient), power=torch.zeros_like(gradient)
            )
            for axis, side in enumerate(gradient.shape):
                if parameter.ndim > 1 and 1 < side <= LARGEST_FACTOR:
                    state[f"factor{axis}"] = gradient.new_zeros(side, side)
                    state[f"basis{axis}"] = torch.eye(side, device=gradient.device)
        step = int(state["step"].add_(1))
        rotated = _rotate(gradient, state)
        state["mean"].lerp_(rotated, 1 - beta1)
        state["power"].mul_(beta2).addcmul_(rotated, rotated, value=1 - beta2)
        direction = _rotate(state["mean"] / state["power"].sqrt().add_(1e-12), state, back=True)
        parameter.sub_(
            direction.view(parameter.shape), alpha=rate * (1 - beta2**step) ** 0.5 / (1 - beta1**step)
        )
        for axis, rows in enumerate((gradient, gradient.T)):
            if f"factor{axis}" in state:
                state[f"factor{axis}"].addmm_(rows, rows.T, beta=beta2, alpha=1 - beta2)
        if step % REFRESH == 0 or step in (4, 10, 20):
            self._refresh(state)

    @staticmethod
    def _refresh(state: dict[str, Tensor]) -> None:
        """One step of orthogonal iteration for each basis; the moments are carried into the new ones."""
        for axis in (0, 1):
            if (basis := state.get(f"basis{axis}")) is None:
                continue
            factor = state[f"factor{axis}"]
            image = factor @ basis / factor.trace().clamp_min(1e-30) + 1e-7 * basis
            order = (basis * image).sum(0).argsort(descending=True, stable=True)
            state[f"basis{axis}"] = fresh = torch.linalg.qr(image[:, order]).Q.contiguous()
            change = fresh.T @ basis
            for name, mixing in (("mean", change), ("power", change.square())):
                state[name] = state[name] @ mixing.T if axis else mixing @ state[name]
