"""An equation with values for its coefficients, ready to be stepped. Times are in frames.

Each field's own linear terms are integrated exactly, and the rest explicitly, in as many substeps as the
state's stiffness asks for. The state is (batch, field, *modes), with the hidden fields last.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import TypeAlias

import torch
from torch import Tensor

from ..config import EquationCoreConfig
from ..terms import IDENTITY, Factor, Operator
from .basis import Basis
from .etdrk import Etdrk4
from .products import Products
from .symbols import KNOTS, STENCIL_TERMS, Symbols

STABILITY_LIMIT = 2.7  # of the classical Runge–Kutta method: a substep's length times an eigenvalue
MOST_SUBSTEPS = 96
MOST_DISTRUST = 0.9
OBSERVER_DAMPING = 0.03  # of the mean squared slope
HOPELESS = 2 * MOST_SUBSTEPS  # a state that needs so many has blown up, and gets one

Coefficients: TypeAlias = Mapping[str, Tensor]  # each with a batch axis in front, which may be of length 1
Repeat: TypeAlias = Callable[[Callable[[Tensor], Tensor], Tensor, Tensor], Tensor]
_Sum: TypeAlias = list[tuple[Tensor, tuple[Factor, ...]]]


def coefficient_shapes(config: EquationCoreConfig, fields: int) -> dict[str, tuple[int, ...]]:
    """The numbers that are fitted, for an equation with this many observed fields. Zero changes nothing."""
    rises = len(KNOTS) - 1
    multipliers = {
        "stencil": (STENCIL_TERMS,),  # how derivatives differ from exact ones
        "scheme": (3,),  # how a step differs from an exact one, to second order in its length
        "damping": (fields + config.hidden, rises),  # added to each field's diffusivity
        "input": (1, rises),  # on the fields that enter products
        "output": (1, rises),  # on the products
        "gain": (1, rises + 1),  # how far a given frame is distrusted; the last is for all wavenumbers
        "observer": (config.hidden, 2),  # the gain and damping of a Newton step on a hidden field
    }
    shapes = {"weights": (len(config.terms),)} | {name: multipliers[name] for name in config.multipliers}
    if config.hidden:
        # From a first frame, its smoothed copy and 1; and from a later frame's error.
        shapes |= {"initial": (config.hidden, 2 * fields + 1), "coupling": (config.hidden, fields)}
    return shapes


def repeat(step: Callable[[Tensor], Tensor], state: Tensor, counts: Tensor) -> Tensor:
    """Apply `step` to each row of the state as often as its count, (batch, 1, ..., 1), says."""
    fewest, most = map(int, counts.aminmax())
    for done in range(most):
        state = step(state) if done < fewest else torch.where(counts > done, step(state), state)
    return state


def _total(parts: Iterable[Tensor]) -> Tensor:
    total: Tensor = reduce(operator.add, parts)
    return total


def _joined(rows: list[Tensor]) -> Tensor:
    return rows[0] if len(rows) == 1 else torch.cat(rows, 1)


class Equation:
    """The right-hand side, its integration over a frame, and the use of given frames."""

    def __init__(
        self,
        basis: Basis,
        config: EquationCoreConfig,
        fields: int,
        coefficients: Coefficients,
        constants: Tensor,
        parameters: Tensor | None,
    ) -> None:
        """Sort the terms by how they are integrated.

        Args:
            basis, config: the equation's.
            fields: how many are observed.
            coefficients: as `coefficient_shapes` has them.
            constants: the modes of the constant fields and then the forcings, (batch, constant, *modes).
            parameters: (batch, parameter).
        """
        self.basis, self.config, self.fields, self.coefficients = basis, config, fields, coefficients
        self.symbols = symbols = Symbols(basis, coefficients)
        self._input, self._output = (
            None if curve is None else 1 + curve for curve in map(symbols.curve, ("input", "output"))
        )
        self.constants = Products(symbols, constants)
        grid, count = basis.grid, fields + config.hidden
        # Solvers count undifferentiated linear terms among the reactions, and filter them likewise.
        filtered = reduce(
            operator.mul, [m for m in (symbols.band(), self._input, self._output) if m is not None]
        )

        linear: dict[tuple[int, int], list[Tensor]] = defaultdict(list)
        drift: dict[int, list[Tensor]] = defaultdict(list)
        self._explicit: dict[tuple[int, Operator], _Sum] = defaultdict(list)
        self._plain_weights: dict[tuple[int, int], _Sum] = defaultdict(list)
        steady: dict[tuple[int, Operator], _Sum] = defaultdict(list)
        self._rows = rows = grid.uniform(torch.eye(count, dtype=constants.dtype, device=constants.device))
        for index, term in enumerate(config.terms):
            weight = coefficients["weights"][:, index : index + 1]
            for which, power in term.parameters:
                assert parameters is not None
                value = parameters[:, which : which + 1]
                weight = weight * value if power > 0 else weight / value
            weight, source, axes = grid.uniform(weight), term.linear_in, set(term.outer.axes)
            if source is not None and not term.outer.odd_axes:
                symbol = filtered if term.outer == IDENTITY else symbols.of(term.outer)
                linear[term.field, source].append(weight * symbol)
                self._plain_weights[term.field, source] += [(weight, ())] * (term.outer == IDENTITY)
            elif (
                source == term.field
                and term.outer.order == len(term.outer.axes)
                and [grid.boundaries[axis] for axis in axes] == ["periodic"]
            ):
                drift[min(axes)].append(rows[source] * weight * symbols.of(term.outer))
            else:
                sums = self._explicit if any(f.variable >= 0 for f in term.all_factors) else steady
                for share, outer, factors in term.products(grid.ndim):
                    sums[term.field, outer].append((weight if share == 1 else weight * share, factors))

        own = [rows[i] * _total(parts) for (i, j), parts in linear.items() if i == j]
        if (damping := symbols.curve("damping")) is not None:
            own.append(-damping * symbols.squares)
        self.linear = _total(own or [symbols.squares * 0])
        self._cross = {key: _total(parts) for key, parts in linear.items() if key[0] != key[1]}
        self._drift = {axis: _total(parts) * basis.axes[axis].turning for axis, parts in drift.items()}
        self._steady = self._analysed(self.constants, steady)

    def _analysed(self, products: Products, sums: Mapping[tuple[int, Operator], _Sum]) -> dict[int, Tensor]:
        """The modes of these terms' sum, for each field that has any."""
        parts = defaultdict(list)
        for (field, outer), weighted in sums.items():
            modes = self.basis.analyse(products.weighted_sum(weighted), outer.odd_axes)
            parts[field].append(modes if outer == IDENTITY else modes * self.symbols.of(outer))
        totals = {field: _total(modes) for field, modes in parts.items()}
        return totals if self._output is None else {field: m * self._output for field, m in totals.items()}

    def products(self, state: Tensor) -> Products:
        """Of this state's fields."""
        return Products(self.symbols, state if self._input is None else state * self._input, self.constants)

    def rate(self, state: Tensor) -> Tensor:
        """The explicit terms."""
        analysed, rows = self._analysed(self.products(state), self._explicit), []
        for field in range(self.fields + self.config.hidden):
            parts = [symbol * state[:, j : j + 1] for (i, j), symbol in self._cross.items() if i == field]
            parts += [analysed[field]] if field in analysed else []
            parts = parts or [state[:, :1] * 0]
            rows.append(_total(parts + ([self._steady[field]] if field in self._steady else [])))
        return _joined(rows)

    def _partials(self) -> dict[tuple[int, int, Operator], _Sum]:
        """The explicit terms, linearised: in each field's rate, what multiplies an operator on a field."""
        partials: dict[tuple[int, int, Operator], _Sum] = defaultdict(list)
        for (field, outer), weighted in self._explicit.items():
            for weight, factors in weighted:
                for factor in dict.fromkeys(factors):
                    # An inverse Laplacian acts on the longest waves, which are never the stiff ones.
                    if factor.variable >= 0 and factor.operator.laplacians >= 0:
                        others = list(factors)
                        others.remove(factor)
                        key = field, factor.variable, outer @ factor.operator
                        partials[key].append((weight * factors.count(factor), tuple(others)))
        return partials

    def stiffness(self, state: Tensor) -> Tensor:
        """About the largest eigenvalue of the explicit terms' Jacobian, less what the exact ones damp.

        Returns:
            (batch, 1, ..., 1).
        """
        grid, symbols, products = self.basis.grid, self.symbols, self.products(state)

        def largest(values: Tensor) -> Tensor:
            return values.abs().amax(grid.axes, keepdim=True)

        # The Jacobian's entries: of reactions at each point, and bounds on the rest for each mode.
        local, bounds = dict[tuple[int, int], Tensor](), defaultdict(list)
        for key, symbol in self._cross.items():
            bounds[key].append(symbol.abs())
        for (field, source, differential), weighted in self._partials().items():
            entry = products.weighted_sum(weighted)
            if differential == IDENTITY:
                local[field, source] = entry
            else:
                reach = (symbols.of(differential) * symbols.band()).abs()
                bounds[field, source].append(largest(entry) * reach)
        rates = [self.linear.clamp_max(0) + torch.zeros_like(state[:, :1][grid.index(slice(1))])]
        if square := [entry * local[j, i] for (i, j), entry in local.items() if (j, i) in local]:
            # The traces of J² and J are the sums of the eigenvalues' squares and of the eigenvalues.
            trace = _total([entry for (i, j), entry in local.items() if i == j] or [square[0] * 0])
            rates.append(torch.maximum(largest(_total(square)), largest(trace).square() / 2).sqrt())
        for (i, j), parts in bounds.items():
            back = bounds.get((j, i), []) + ([largest(local[j, i])] if (j, i) in local else [])
            if i == j:
                rates.append(self._rows[i] * _total(parts))
            elif back:
                rows = self._rows[i] if (j, i) in bounds else self._rows[i] + self._rows[j]
                rates.append(rows * (_total(parts) * _total(back)).sqrt())
        return _total(rates).amax((1, *grid.axes), keepdim=True)

    @torch.no_grad()
    def substeps(self, state: Tensor) -> Tensor:
        """How many the next frame takes, (batch, 1, ..., 1)."""
        stable = self.stiffness(state) / STABILITY_LIMIT
        wanted = (stable.clamp_min(1) * self.config.substeps).ceil().clamp_max(MOST_SUBSTEPS)
        return torch.where(stable < HOPELESS, wanted, 1.0)

    def advance(self, state: Tensor, counts: Tensor | None = None, loop: Repeat = repeat) -> Tensor:
        """The state one frame later, after `counts` substeps, or as many as it needs."""
        counts = self.substeps(state) if counts is None else counts
        length = counts.reciprocal()
        errors = self.coefficients.get("scheme")
        scheme = Etdrk4(self.linear, length, None if errors is None else self.basis.grid.uniform(errors))
        # Odd derivatives turn each cosine into its sine. They go in an integrating factor.
        turns = {
            share: [
                (axis, (angle := speed * (share * length)).cos(), angle.sin())
                for axis, speed in self._drift.items()
            ]
            for share in (0.5, 1.0)
        }

        def turned(modes: Tensor, share: float, sign: int = 1) -> Tensor:
            for axis, cosine, sine in turns.get(share, ()):
                partners = modes.index_select(2 + axis, self.basis.axes[axis].partners)
                modes = cosine * modes + sine * partners if sign > 0 else cosine * modes - sine * partners
            return modes

        def rate(modes: Tensor, share: float) -> Tensor:
            return turned(self.rate(turned(modes, share)), share, -1)

        return loop(lambda modes: turned(scheme.step(modes, rate), 1.0), state, counts)

    def observe(self, state: Tensor) -> Tensor:
        """The frame that a state shows."""
        return self.basis.to_frame(state[:, : self.fields] if self.config.hidden else state)

    def start(self, modes: Tensor) -> Tensor:
        """The state at a first frame, from that frame's modes."""
        if not self.config.hidden:
            return modes
        initial, squares = self.coefficients["initial"], self.symbols.squares
        features = torch.cat([modes, modes * (-squares).exp()], 1).flatten(2)
        uniform = self.basis.grid.uniform(initial[..., -1]) * (1 - squares.sign())
        return torch.cat([modes, (initial[..., :-1] @ features).unflatten(2, self.basis.shape) + uniform], 1)

    def correct(self, state: Tensor, error: Tensor) -> Tensor:
        """The state once a frame is given, from the modes of that frame less the predicted one."""
        if (distrust := self.symbols.curve("gain")) is not None:
            distrust = distrust + self.basis.grid.uniform(self.coefficients["gain"][..., -1])
            error = error * (1 - distrust.clamp(0.0, MOST_DISTRUST))
        if self.config.hidden:
            hidden = (self.coefficients["coupling"] @ error.flatten(2)).unflatten(2, self.basis.shape)
            if "observer" in self.coefficients:
                hidden = hidden + self._inferred(state, error)
            error = torch.cat([error, hidden], 1)
        return state + error

    def _inferred(self, state: Tensor, error: Tensor) -> Tensor:
        """The change of each hidden field that explains the error, by a damped Newton step at each point."""
        grid, products, partials = self.basis.grid, self.products(state), self._partials()
        errors, rows = self.basis.synthesise(error).split(1, 1), []
        for row, numbers in enumerate(grid.uniform(self.coefficients["observer"]).unbind(1)):
            (gain, damping), slopes = numbers.split(1, 1), []
            for field in range(self.fields):
                key = field, self.fields + row
                weighted = partials.get((*key, IDENTITY), []) + self._plain_weights[key]
                slopes.append(products.weighted_sum(weighted) if weighted else errors[field] * 0)
            squares = _total(slope.square() for slope in slopes)
            scale = gain / (
                squares + OBSERVER_DAMPING * damping.exp() * grid.mean(squares, keepdims=True) + 1e-12
            )
            rows.append(self.basis.analyse(scale * _total(map(operator.mul, slopes, errors))))
        return _joined(rows)
