"""Products of fields and their derivatives on the fine grid, each computed once."""

from collections.abc import Iterable

from torch import Tensor

from ..terms import IDENTITY, Factor
from .symbols import Symbols


class Products:
    """Indexing it with factors gives their product, (batch, 1, *fine grid)."""

    def __init__(self, symbols: Symbols, modes: Tensor, earlier: "Products | None" = None) -> None:
        """Without `earlier`, `modes` (batch, variable, *modes) are the constants'. With it, the fields'."""
        self.symbols, self.modes, self.constants = symbols, modes, earlier
        self.variables = modes.split(1, 1) if modes.shape[1] > 1 else (modes,)
        self._known: dict[tuple[Factor, ...], Tensor] = {}

    def __getitem__(self, factors: tuple[Factor, ...]) -> Tensor:
        if self.constants and all(factor.variable < 0 for factor in factors):
            return self.constants[factors]
        if factors not in self._known:
            if len(factors) > 1:
                self._known[factors] = self[factors[:-1]] * self[factors[-1:]]
            elif factors:
                self._known[factors] = self._synthesised(factors[0])
            else:
                self._known[factors] = self.modes.new_ones(1, 1, *self.symbols.basis.fine_shape)
        return self._known[factors]

    def once(self, factors: tuple[Factor, ...]) -> Tensor:
        """The same, for one of many products, which together would not fit in memory."""
        return self[factors[:-1]] * self[factors[-1:]] if len(factors) > 1 else self[factors]

    def _synthesised(self, factor: Factor) -> Tensor:
        index = factor.variable if self.constants else ~factor.variable
        modes = self.variables[index]
        if factor.operator != IDENTITY:
            modes = modes * self.symbols.of(factor.operator)
        return self.symbols.basis.synthesise(modes, factor.operator.odd_axes)

    def weighted_sum(self, parts: Iterable[tuple[Tensor, tuple[Factor, ...]]]) -> Tensor:
        """Of products, each after its weight."""
        (weight, factors), *others = parts
        total = weight * self[factors]
        for weight, factors in others:
            total = total.addcmul(weight, self[factors])
        return total
