"""A batch of simulations being stepped under the guard."""

from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from surrogate_common.arrays import Array
from surrogate_fields.inputs import Inputs

from ..guard.limits import limits_for
from ..guard.residual import judge_residual, one_step_residual
from ..guard.start import StartContext, start_notices
from ..guard.verdicts import Failure, Reason, Verdict, first_failure, not_finite
from .ring import Ring


class Frame(NamedTuple):
    """One predicted frame of every simulation in a batch."""

    step: int  # 1 is the first predicted frame
    values: Array  # (batch, field, *grid); NaN for a simulation that has failed
    checks: Array  # (batch, check), in the order of `card.checks`
    good: Array  # (batch,): whether each simulation has passed every check so far


class GuardedRollout:
    """Made by `Engine.start`. The given frames have been judged by then; `frames` goes on from them.

    Attributes, each with one entry a simulation:
        verdicts: the failure, if any, and the notices.
        low, high: the limits of each check.
        last, last_checks: the last good predicted frame, or NaN, and its checks.
    """

    def __init__(self, ring: Ring, given: Array, inputs: Inputs[Array], strict: bool, context: StartContext):
        card = self.card = ring.card
        self._ring, self.step, self._context = ring, 0, context
        self._block = 1  # short blocks first, so that the first frame comes at once
        self._of_next_frame = np.array([check.of_next_frame for check in card.checks])
        ring.reset(inputs)
        self.residuals: list[Array] = []  # of the last few given frames
        self._checks: list[Array] = []  # of the windows that those were predicted from, and of the last
        self._tested = given
        if given.shape[1] == card.history and context.following is not None:
            self._tested = np.concatenate([given, context.following[:, None]], 1)
        for end in range(card.history, given.shape[1] + 1):  # the earlier windows prime the memory
            self._step_from(end)
        *self.earlier_checks, self._pending = self._checks
        self._origin = ring.position - 1
        self.start_checks = np.where(self._of_next_frame, 0, self._pending)
        self.low, self.high = limits_for(self.start_checks, card)
        self.verdicts = [
            self._judge_start(row, given, inputs.map(itemgetter(row)), strict) for row in range(ring.batch)
        ]
        self.good = np.array([verdict.failure is None for verdict in self.verdicts])
        self.last = np.full_like(given[:, -1], np.nan)
        self.last_checks = np.full_like(self.start_checks, np.nan)

    def _step_from(self, end: int) -> None:
        """Step from the true window that ends before this frame, and measure the model on that frame."""
        ring, true = self._ring, self._tested
        ring.load(true[:, end - self.card.history : end])
        checks = ring.advance(1)[0]
        if end >= true.shape[1] - max(len(self.card.misfit_limits), 1):
            self._checks.append(checks)
            if end < true.shape[1]:
                self._predicted = predicted = ring.frame(ring.position)
                self.residuals.append(one_step_residual(predicted, true[:, end], true[:, end - 1], self.card))

    def _judge_start(self, row: int, given: Array, inputs: Inputs[Array], strict: bool) -> Verdict:
        if not all(np.isfinite(values).all() for values in (given[row], *inputs.present().values())):
            return Verdict(not_finite(0))
        card, checks, low, high = self.card, self.start_checks[row], self.low[row], self.high[row]
        verdict = Verdict()
        if self.residuals and card.misfit_limits:
            value, tested = float(self.residuals[-1][row]), len(self.residuals)
            verdict = judge_residual(value, tested, self._predicted[row], self._tested[row], card)
        verdict.notices[:0] = start_notices(row, checks, given.shape[1], inputs, self._context, card)
        if verdict.failure:
            return verdict
        if not ((low <= checks) & (checks <= high)).all():
            verdict.failure = first_failure(0, checks, low, high, card)
            if verdict.failure.reason is Reason.NOT_FINITE:  # finite frames whose squares overflow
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
        checks = np.where(self._of_next_frame, np.concatenate([self._pending[None], rows[:-1]]), rows)
        self._pending = rows[-1]
        good = ((self.low <= checks) & (checks <= self.high)).all(axis=2) & self.good
        if not good.all():
            good = np.logical_and.accumulate(good)
            for row in np.flatnonzero(self.good & ~good[-1]).tolist():
                self._stop(row, checks[:, row], int(good[:, row].sum()))
        self.good = good[-1]
        self.step += count
        np.copyto(self.last.T, self._ring.frame(self._origin + self.step).T, where=self.good)
        np.copyto(self.last_checks, checks[-1], where=self.good[:, None])
        return checks, good

    def _stop(self, row: int, checks: Array, passed: int) -> None:
        step = self.step + passed
        failure = first_failure(step + 1, checks[passed], self.low[row], self.high[row], self.card)
        self.verdicts[row].failure = failure
        if passed:
            self.last[row] = self._ring.frame(self._origin + step)[row]
            self.last_checks[row] = checks[passed - 1]
