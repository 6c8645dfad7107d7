"""A batch of simulations being stepped under the guard."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from surrogate_common.arrays import Array

from ..card import ModelCard
from ..guard import residual as fit
from ..guard import verdicts as guard
from ..guard.verdicts import Failure, Verdict
from .ring import Ring


class Frame(NamedTuple):
    step: int  # 1 is the first predicted frame
    values: Array  # (batch, field, x, y); NaN for a simulation that has failed
    checks: Array  # (batch, check), in the order of `card.checks`
    good: Array  # (batch,): whether each simulation has passed every check so far


@dataclass(frozen=True)
class Known:
    """What a caller knows of its starts beyond their frames. It informs the guard, and no prediction."""

    initial: bool = False  # they are their simulations' first frames
    following: Array | None = None  # the next true frames, (batch, field, x, y), to test the model on
    notices: Sequence[list[Failure]] = ()  # for each simulation


class GuardedRollout:
    """Made by `Engine.start`. The given frames have been judged by then; `frames` goes on from them.

    Attributes, each with one entry a simulation:
        verdicts: the failure, if any, and the notices.
        low, high: the limits of each check.
        last, last_checks: the last good predicted frame, or NaN, and its checks.
    """

    def __init__(
        self, ring: Ring, card: ModelCard, given: Array, fixed: dict[str, Array], strict: bool, known: Known
    ) -> None:
        self.card, self._ring, self.step, self._known = card, ring, 0, known
        self._block = 1  # short blocks first, so that the first frame comes at once
        self._early = np.array([check.of_next_frame for check in card.checks])
        ring.reset(fixed)
        self.misfits: list[Array] = []  # of the last few given frames,
        self.earlier_checks: list[Array] = []  # and the checks of the windows that they were predicted from
        self._step_over(given)
        ring.load(given[:, -card.history :])
        self._origin = ring.position
        self._pending = ring.advance(1)[0]
        self._tested = given
        if not self.misfits and known.following is not None:
            self._tested = np.concatenate([given, known.following[:, None]], 1)
            self._predicted = ring.frame(ring.position)
            self.misfits.append(fit.misfit(self._predicted, known.following, given[:, -1], card))
        self.start_checks = np.where(self._early, 0, self._pending)
        self.low, self.high = guard.limits_for(self.start_checks, card)
        self.verdicts = [
            self._judge_start(row, given, {name: values[row] for name, values in fixed.items()}, strict)
            for row in range(ring.batch)
        ]
        self.good = np.array([verdict.failure is None for verdict in self.verdicts])
        self.last = np.full_like(given[:, -1], np.nan)
        self.last_checks = np.full_like(self.start_checks, np.nan)

    def _step_over(self, given: Array) -> None:
        """Prime the memory on the earlier true windows, and measure the model on the frames after them."""
        ring, history = self._ring, self.card.history
        for end in range(history, given.shape[1]):
            ring.load(given[:, end - history : end])
            checks = ring.advance(1)[0]
            if end >= given.shape[1] - max(len(self.card.misfit_limits), 1):
                self._predicted = ring.frame(ring.position)
                self.misfits.append(fit.misfit(self._predicted, given[:, end], given[:, end - 1], self.card))
                self.earlier_checks.append(checks)

    def _judge_start(self, row: int, given: Array, fixed: dict[str, Array], strict: bool) -> Verdict:
        if not all(np.isfinite(values).all() for values in (given[row], *fixed.values())):
            return Verdict(Failure(0, guard.FINITENESS))
        card, checks, low, high = self.card, self.start_checks[row], self.low[row], self.high[row]
        verdict = Verdict()
        if self.misfits and card.misfit_limits:
            value, tested = float(self.misfits[-1][row]), len(self.misfits)
            verdict = fit.judge_fit(value, tested, self._predicted[row], self._tested[row], card)
        verdict.notices[:0] = guard.notices(checks, given.shape[1], self._known.initial, fixed, card)
        verdict.notices += self._known.notices[row] if self._known.notices else []
        if verdict.failure:
            return verdict
        if not ((low <= checks) & (checks <= high)).all():
            verdict.failure = guard.first_failure(0, checks, low, high, card)
            if verdict.failure.check == guard.FINITENESS:  # finite frames whose squares overflow
                verdict.failure = Failure(0, "the values are far too large for this model")
        elif strict and verdict.notices:
            verdict.failure = verdict.notices[0]
        return verdict

    def frames(self, steps: int, every: int = 1) -> Iterator[Frame]:
        """Take `steps` more steps, yielding each `every`-th frame. It ends early once all have failed."""
        ring, end = self._ring, self.step + steps
        while self.step < end and self.good.any():
            first, count = self.step + 1, min(self._block, end - self.step)
            self._block = min(2 * self._block, ring.block)
            checks, good = self._advance(count)
            for step in range(first + -first % every, first + count, every):
                alive = good[step - first]
                values = ring.frame(self._origin + step)
                if not alive.all():
                    if not alive.any():
                        return
                    values[~alive] = np.nan
                yield Frame(step, values, checks[step - first], alive)

    def _advance(self, count: int) -> tuple[Array, Array]:
        """Step and judge a block. A frame is judged by the step that takes it in."""
        rows = self._ring.advance(count)
        checks = np.where(self._early, np.concatenate([self._pending[None], rows[:-1]]), rows)
        self._pending = rows[-1]
        good = ((self.low <= checks) & (checks <= self.high)).all(axis=2) & self.good
        if not good.all():
            good = np.logical_and.accumulate(good)
            for row in np.flatnonzero(self.good & ~good[-1]).tolist():
                self._stop(row, checks[:, row], int(good[:, row].sum()))
        self.good = good[-1]
        self.step += count
        np.copyto(self.last, self._ring.frame(self._origin + self.step), where=self.good[:, None, None, None])
        np.copyto(self.last_checks, checks[-1], where=self.good[:, None])
        return checks, good

    def _stop(self, row: int, checks: Array, passed: int) -> None:
        step = self.step + passed
        failure = guard.first_failure(step + 1, checks[passed], self.low[row], self.high[row], self.card)
        self.verdicts[row].failure = failure
        if passed:
            self.last[row] = self._ring.frame(self._origin + step)[row]
            self.last_checks[row] = checks[passed - 1]
