"""Conservation laws and declared bounds, imposed exactly on every step."""

import torch
from torch import Tensor, nn

from ..config import ModelConfig
from ..scaling import mean_slope

_OPEN = 1e30  # stands for a side with no bound


class Constraints(nn.Module):
    """Projects a step onto the model config's laws and the problem's bounds."""

    conserved: Tensor
    growing: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.laws, self.grid = config.laws, config.problem.domain
        bounds = {bound.field: bound for bound in config.problem.bounds if config.bounded}
        self.bounded = bool(bounds)
        declared = [bounds.get(name) for name in config.problem.fields]
        values = {
            "conserved": [law is not None for law in self.laws],
            "growing": [law == "linear" for law in self.laws],
            "low": [-_OPEN if bound is None or bound.low is None else bound.low for bound in declared],
            "high": [_OPEN if bound is None or bound.high is None else bound.high for bound in declared],
        }
        for name, column in values.items():
            self.register_buffer(
                name, self.grid.uniform(torch.tensor(column, dtype=torch.float32)), persistent=False
            )

    def forward(self, history: Tensor, increment: Tensor, whole_grid: bool) -> tuple[Tensor, Tensor]:
        """Add an increment to the last frame.

        Args:
            history: (batch, L, field, *grid), in physical units.
            increment: (batch, field, *grid), likewise.
            whole_grid: False for a crop, in which nothing is conserved.

        Returns:
            The next frame, and how far the constraints moved it, as (batch, field). For bounds that is the
            furthest cell, since a mean would hide a peak that was cut off.
        """
        conserving = whole_grid and any(self.laws)
        if conserving:
            excess = self.grid.mean(increment, keepdims=True)
            if "linear" in self.laws:
                excess = excess - self.growing * self.grid.uniform(mean_slope(history, self.grid))
            excess = excess * self.conserved
            increment, correction = increment - excess, excess.abs().flatten(1)
        else:
            correction = torch.zeros_like(increment.flatten(2)[:, :, 0])
        frame = history[:, -1] + increment
        if not self.bounded:
            return frame, correction
        held = self._clip(frame)
        if conserving:
            held = self._clip(
                self._restore_mean(held, self.grid.mean(held - frame, keepdims=True) * self.conserved)
            )
        return held, correction + (held - frame).abs().amax(self.grid.axes)

    def _clip(self, frame: Tensor) -> Tensor:
        return torch.minimum(torch.maximum(frame, self.low), self.high)

    def _restore_mean(self, frame: Tensor, gained: Tensor) -> Tensor:
        """Undo what clipping did to the mean, from each cell in proportion to its room."""
        room = torch.where(gained > 0, frame - self.low, self.high - frame)
        return frame - gained * (room / self.grid.mean(room, keepdims=True).clamp_min(1 / _OPEN))
