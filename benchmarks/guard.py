"""How well the guard tells rollouts that go wrong from those that do not.

    python benchmarks/guard.py RUN... [--simulations 10] [--validation] [--verbose]

Give runs of several systems on one grid, and some that are under-trained. Each model starts from its own
test and OOD simulations, as they are and spoiled, and from the other runs' systems. Every start is rolled
out with the guard and without it, and the unguarded rollout is scored against the frames that follow.
`--validation` uses only validation simulations, for work on the guard itself.
"""

import argparse
import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
from surrogate_export.calibration import with_card
from surrogate_export.stage import verified_model
from surrogate_fields.problem import GIVEN_FRAMES, PREDICTED_FRAMES
from surrogate_fields.scores import rmse
from surrogate_models import load_run
from surrogate_runtime import Engine, Verdict
from surrogate_runtime.card import OPEN

FLAGGED_TARGET, STOPPED_TARGET = 0.95, 0.02
AS_THEY_ARE = ("own system", "OOD")
FRAMES = GIVEN_FRAMES + PREDICTED_FRAMES


@dataclass
class Trial:
    group: str
    label: str
    error: float
    persistence: float
    expected: float
    verdict: Verdict

    @property
    def lost(self):
        return not self.error <= self.persistence

    @property
    def good(self):
        return self.group in AS_THEY_ARE and not self.lost

    @property
    def poor(self):
        return not self.error <= 5 * self.expected

    @property
    def stopped(self):
        return self.verdict.failure is not None

    @property
    def flagged(self):
        return self.stopped or bool(self.verdict.notices)


def starts(dataset, others, options):
    """(group, label, given frames, the truth from frame 0)."""
    split, rng = "valid" if options.validation else "test", np.random.default_rng(0)

    def read(source, name, count=options.simulations):
        return np.stack([simulation.read() for simulation in source[name][:count]])

    def whole(group, label, truth):
        return group, label, truth[:, :GIVEN_FRAMES], truth[:, :FRAMES]

    yield whole("own system", split, read(dataset, split))
    for name in [] if options.validation else sorted(set(dataset.scored_splits) - {"test"}):
        yield whole("OOD", name, read(dataset, name))
    own = read(dataset, split, options.spoiled)
    mean, std = (
        statistic(own, axis=(0, 1, *dataset.problem.domain.axes), keepdims=True, dtype=float)
        for statistic in (np.mean, np.std)
    )
    for other in others:
        truth = read(other, split, options.spoiled).astype(float)
        if truth.shape[2:] == own.shape[2:]:
            yield whole("wrong system", other.problem.name, truth)
            disguised = (truth - truth.mean()) / truth.std() * std + mean
            yield whole("wrong system, rescaled", other.problem.name, disguised)
    for factor in (1e-3, 0.5, 2, 1e3):
        yield whole("wrong units", f"times {factor:g}", own * factor)
    yield whole("wrong units", "offset", own + 3 * std)
    for stride in (2, 4):
        yield whole("wrong time between frames", f"times {stride}", own[:, ::stride])
    yield whole("wrong time between frames", "reversed", own[:, ::-1])
    for level in (0.001, 0.01, 0.1):
        given = own[:, :GIVEN_FRAMES]
        yield "noise", f"{level:.1%}", given + level * std * rng.normal(size=given.shape), own[:, :FRAMES]


def trials(run, others, options):
    model = verified_model(run)[0]
    guarded = Engine(model, "cpu")
    card = guarded.card
    checks = tuple(
        replace(check, limits=(-OPEN, OPEN), usual=(-OPEN, OPEN), widest=(-OPEN, OPEN))
        for check in card.checks
    )
    unguarded = Engine(
        with_card(onnx.load_from_string(model), replace(card, checks=checks, misfit_limits=())), "cpu"
    )
    for group, label, given, truth in starts(run.dataset(), others, options):
        future = truth[:, GIVEN_FRAMES:]
        if not future.size:  # a short simulation, thinned
            continue
        steps, predicted, watched = future.shape[1], np.full(future.shape, np.nan), guarded.start(given)
        for frame in watched.frames(steps):
            predicted[:, frame.step - 1] = frame.values
        if (stopped := ~watched.good).any():
            for frame in unguarded.start(given[stopped]).frames(steps):
                predicted[stopped, frame.step - 1] = frame.values
        expected = card.validation.error_at(steps) or np.inf
        for row, verdict in enumerate(watched.verdicts):
            error, persistence = (
                rmse(frames, truth[row], GIVEN_FRAMES) for frames in (predicted[row], given[row, -1:])
            )
            trial = Trial(group, label, error, persistence, expected, verdict)
            if options.verbose:
                found = (verdict.failure and verdict.describe(row)[:100]) or "; ".join(
                    map(str, verdict.notices[:1])
                )
                residual = f"residual {verdict.residual or 0:.2g} of {card.brisk_misfit_limits[-1]}"
                kind = "LOST" if trial.lost else "poor" if trial.poor else "fine"
                print(
                    run.path.name,
                    group,
                    label,
                    f"{kind} {error:.2g}/{persistence:.2g}",
                    residual,
                    found,
                    sep=" | ",
                )
            yield trial


def share(found, among, test):
    chosen = [trial for trial in found if getattr(trial, among)]
    count = sum(getattr(trial, test) for trial in chosen)
    return (count / len(chosen), f"{count} of {len(chosen)}") if chosen else (None, "")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--simulations", type=int, default=10, help="of each split, as they are")
    parser.add_argument("--spoiled", type=int, default=3, help="simulations for each way of spoiling")
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    runs, groups = [load_run(path) for path in options.runs], defaultdict(list)
    datasets = {run.problem.name: run.dataset() for run in runs}
    for run in runs:
        others = [dataset for name, dataset in datasets.items() if name != run.problem.name]
        for trial in trials(run, others, options):
            groups[trial.group].append(trial)
    groups["all"] = everything = [trial for found in groups.values() for trial in found]

    columns = {
        "Worse than persistence: flagged": ("lost", "flagged"),
        "and stopped": ("lost", "stopped"),
        "5x validation: flagged": ("poor", "flagged"),
        "Good: stopped": ("good", "stopped"),
        "Good: any notice": ("good", "flagged"),
    }
    print(f"\n| Starts | Rollouts | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 2)}")
    for group, found in groups.items():
        print(
            f"| {group} | {len(found)} | {' | '.join(share(found, *pair)[1] for pair in columns.values())} |"
        )
    flagged, stopped = share(everything, "lost", "flagged")[0], share(everything, "good", "stopped")[0]
    if (flagged is not None and flagged < FLAGGED_TARGET) or (stopped or 0) > STOPPED_TARGET:
        sys.exit(f"Missed: flag {FLAGGED_TARGET:.0%} of the lost, and stop {STOPPED_TARGET:.0%} of the good.")


if __name__ == "__main__":
    main()
