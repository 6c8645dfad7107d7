"""Krogstad's fourth-order exponential integrator (J. Comput. Phys. 203, 2005) for du/dt = Lu + N(u)."""

from collections.abc import Callable

import torch
from torch import Tensor

_SERIES_BELOW = 0.25  # |z| under which the closed forms lose too many digits
_MOST_STEPS = (
    8  # shorter steps than this are shorter than most solvers', whose errors they then need not copy
)


def _phi_functions(z: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """exp z, and φ₁ to φ₃, where φₖ₊₁(z) = (φₖ(z) − 1/k!) / z."""
    far = (z.abs() > _SERIES_BELOW).to(z.dtype)
    small, exponential = z - far * z, z.clamp_min(-30).exp()  # any lower would end in denormals
    third = 1 / 6 + small * (1 / 24 + small * (1 / 120 + small * (1 / 720)))
    second = 0.5 + small * third
    phis, near, inverse = [exponential], 1 - far, far / (z + (1 - far))
    for series, at_zero in ((1 + small * second, 1), (second, 1), (third, 0.5)):
        phis.append(near * series + (phis[-1] - at_zero) * inverse)
    return exponential, phis[1], phis[2], phis[3]


class Etdrk4:
    """A step of one length, with a diagonal L."""

    def __init__(self, linear: Tensor, length: Tensor, errors: Tensor | None = None) -> None:
        """Compute the scheme's weights.

        Args:
            linear, length: L's diagonal and the step's length. Both broadcast against the state.
            errors: (batch, 3, ...). A solver of first or second order solves a modified equation, with terms
                in N′u̇, N″(u̇, u̇) and N′N′u̇. Differences of the stages give those, and this is their weight.
        """
        half, q1, q2, q3 = _phi_functions(linear * (length / 2))
        self.half, self.whole = half, half * half
        self.half_first, self.half_second = q1 * (length / 2), q2 * length
        # The doubling formulas give the whole step's functions.
        self.first = self.half_first * (half + 1)
        self.second = self.half_first * q1 + self.half_second  # 2hφ₂
        self.third = (half * q3 + q1 / 2 + q2 + q3) * (length / 2)  # 4hφ₃
        self.bend: Tensor | None = None
        self.feedback: Tensor | None = None
        if errors is not None:
            steps = length.reciprocal().clamp_max(_MOST_STEPS)
            lag, curvature, feedback = (errors * torch.cat([steps * length, steps, steps], 1)).split(1, 1)
            self.bend, self.third, self.feedback = lag * q1, self.third + curvature * q1, feedback * q1

    def step(self, state: Tensor, rate: Callable[[Tensor, float], Tensor]) -> Tensor:
        """`rate` is N, of a state and the share of the step that has passed."""
        a = rate(state, 0.0)
        middle = torch.addcmul(self.half * state, self.half_first, a)
        b = rate(middle, 0.5) - a
        c = rate(torch.addcmul(middle, self.half_second, b), 0.5) - a
        end = torch.addcmul(self.whole * state, self.first, a)
        d = rate(torch.addcmul(end, self.second, c), 1.0) - a
        both = b + c
        end = torch.addcmul(
            torch.addcmul(end, self.second, torch.add(both, d, alpha=-0.5)), self.third, d - both
        )
        if self.bend is None or self.feedback is None:
            return end
        return torch.addcmul(torch.addcmul(end, self.bend, d), self.feedback, c - b)
