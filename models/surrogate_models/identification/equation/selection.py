"""Choosing a few columns for a least-squares fit, from their inner products alone."""

from collections.abc import Sequence

import numpy as np
from surrogate_common.arrays import Array

RIDGE = 1e-12  # of each column's square
OVERSHOOT = 4  # columns are first added at this much less than their price, since some only help together
MOST_COLUMNS = 64


class Selection:
    """Stepwise regression. It minimises the logarithm of the residual's square, plus the columns' prices."""

    def __init__(
        self, gram: Array, blocks: Sequence[Sequence[int]], prices: Sequence[float], floor: float = 0
    ):
        """Scale the columns to one size.

        Args:
            gram: inner products among the columns, with the target last.
            blocks: columns that are taken or left together. Those in no block are always taken.
            prices: of each block.
            floor: added to the residual's square, so that nothing is bought to explain rounding. Noise is
                taken off by a negative one.
        """
        self.sizes = np.sqrt(gram.diagonal()).clip(1e-100)
        self.gram = gram / self.sizes / self.sizes[:, None] + RIDGE * np.diag(
            np.arange(len(gram)) < len(gram) - 1
        )
        self.blocks, self.prices = [list(block) for block in blocks], np.array(prices)
        self.floor = floor / self.sizes[-1] ** 2 + 1e-15
        self.always = sorted(set(range(len(gram) - 1)).difference(*blocks))
        self._leading = np.array([block[0] for block in blocks], int)

    def _columns(self, chosen: frozenset[int]) -> list[int]:
        return self.always + [column for block in sorted(chosen) for column in self.blocks[block]]

    def _explained(self, chosen: frozenset[int]) -> Array:
        """Every column's coordinates in an orthonormal basis of the chosen ones."""
        columns = self._columns(chosen)
        return np.linalg.solve(np.linalg.cholesky(self.gram[np.ix_(columns, columns)]), self.gram[columns])

    def solve(self, chosen: frozenset[int]) -> tuple[Array, float]:
        """Every column's coefficient, and the residual's square."""
        columns, weights = self._columns(chosen), np.zeros(len(self.gram) - 1)
        weights[columns] = np.linalg.solve(self.gram[np.ix_(columns, columns)], self.gram[columns, -1])
        left = max(self.gram[-1, -1] - weights @ self.gram[:-1, -1], 0)
        return weights * self.sizes[-1] / self.sizes[:-1], left * self.sizes[-1] ** 2

    def _logarithm(self, left: Array | float) -> Array:
        return np.asarray(np.log(np.maximum(left + self.floor, max(self.floor, -0.01 * self.floor))))

    def _cost(self, chosen: frozenset[int]) -> float:
        left = self.solve(chosen)[1] / self.sizes[-1] ** 2
        return float(self._logarithm(left)) + float(self.prices[list(chosen)].sum())

    def _best_addition(self, chosen: frozenset[int], discount: float = 1) -> frozenset[int]:
        """With one more block, if any is worth its price."""
        explained = self._explained(chosen)
        along = self.gram[-1] - explained[:, -1] @ explained
        norms = (self.gram.diagonal() - np.square(explained).sum(0)).clip(RIDGE)
        gains = (along**2 / norms)[self._leading]
        for index, block in enumerate(self.blocks):
            if len(block) > 1 and index not in chosen:
                rest = self.gram[np.ix_(block, block)] - explained[:, block].T @ explained[:, block]
                gains[index] = along[block] @ np.linalg.solve(rest, along[block])
        left = max(along[-1], 0)
        changes = self._logarithm(left - gains) - self._logarithm(left) + self.prices / discount
        changes[list(chosen)] = 0
        return chosen | {int(changes.argmin())} if changes.min(initial=0) < 0 else chosen

    def add(self, chosen: frozenset[int], most: int) -> frozenset[int]:
        """Up to `most` in all, by adding every block that is nearly worth its price."""
        while len(chosen) < most and (more := self._best_addition(chosen, OVERSHOOT)) != chosen:
            chosen = more
        return chosen

    def improve(self, chosen: frozenset[int]) -> frozenset[int]:
        """Add blocks, and then drop and exchange them for as long as that lowers the cost."""
        return min(self.settle(self.add(chosen, MOST_COLUMNS)), self.settle(chosen), key=self._cost)

    def settle(self, chosen: frozenset[int]) -> frozenset[int]:
        """The nearest choice that no one removal, addition or exchange improves."""
        cost = self._cost(chosen)
        while True:
            fewer = [chosen - {block} for block in sorted(chosen)]
            best = min(fewer, key=self._cost, default=chosen)
            if self._cost(best) >= cost:
                best = min(map(self._best_addition, [chosen, *fewer]), key=self._cost)
            if (lower := self._cost(best)) >= cost - 1e-9:
                return chosen
            chosen, cost = best, lower

    def best(self, *starts: frozenset[int]) -> frozenset[int]:
        """The cheapest choice that `improve` reaches from any of these."""
        return min(map(self.improve, starts), key=self._cost)
