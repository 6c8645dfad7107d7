"""Scoring a run's rollouts beside the baselines."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from surrogate_common.arrays import Array
from surrogate_common.errors import NotFound, UserCodeError
from surrogate_common.events import Note, Progress, Reporter, silent
from surrogate_common.records import parse_record, to_plain, write_record
from surrogate_common.storage import committed
from surrogate_common.user_code import load_object
from surrogate_fields.compatibility import require_compatible
from surrogate_fields.dataset.folder import Dataset
from surrogate_fields.dataset.simulation import Simulation
from surrogate_fields.errors import Incompatible, InvalidData
from surrogate_fields.opening import open_dataset
from surrogate_fields.problem import Problem
from surrogate_fields.scores import Quantity, RolloutScores, mean_by_step, score_rollout, tracked_quantity
from surrogate_fields.start_kinds import StartKind, protocol_start, start_kinds

from ..devices import choose_device
from ..rollout import Cases, cases_of, mean_rmse
from ..runs.artifact import RunArtifact
from ..runs.loading import Run, load_run
from ..runs.record import CORE_ALONE, EQUATION_CORE, FUTURE_SCALING, MODEL, PERSISTENCE, SCHEDULED_CORE
from ..stepper.learned import RangeScaled
from ..stepper.stepper import Stepper
from .artifact import EvaluationArtifact, made_from
from .results import Evaluation, Scores, SplitScores, StartScores


def evaluate(
    run: str | Path | Run | None = None,
    data: str | Path | Dataset | None = None,
    *,
    quantity: str | Callable[[Array], float] | None = None,
    splits: Iterable[str] | None = None,
    device: str = "auto",
    report: Reporter = silent,
) -> Evaluation:
    """Score a run's rollouts beside the baselines, and save the record in the run folder.

    Args:
        run: a run or its folder; the latest by default.
        data: a dataset or its folder; the run's own by default.
        quantity: a function or FILE.py:NAME, from a frame (field, *grid) to a number whose drift is scored.
        splits: those to score; by default the test and OOD ones.
        device: "auto", "cpu" or "cuda".
        report: is told the progress.
    """
    run = load_run(run)
    dataset = run.dataset() if data is None else open_dataset(data)
    _require_same_problem(run.problem, dataset)
    names = list(splits or dataset.scored_splits)
    if not names:
        raise NotFound(f"{dataset.path} has no test or OOD simulations.", "Add some, or name another --data.")
    label, measure = _quantity(quantity, run.problem)
    history, checksum = run.stepper.history, dataset.checksum(*names)
    usable = {name: [one for one in dataset[name] if one.frames > history] for name in names}
    too_short = {name: count for name in names if (count := len(dataset[name]) - len(usable[name]))}
    if not any(usable.values()):
        raise InvalidData(
            f"No simulation in {', '.join(names)} has more than the {history} frames that this model reads.",
            "Evaluate on longer simulations, or train with a shorter --history.",
        )
    for name, count in too_short.items():
        text = (
            f"{count} of {len(dataset[name])} in '{name}' cannot be scored: the model reads {history} frames."
        )
        report(Note(text, warning=True))
    stem = "evaluation" if data is None and splits is None else f"evaluation-{checksum}"
    artifact, examples_name = EvaluationArtifact(run.path / f"{stem}.json"), f"{stem}.npz"
    artifact.require_free([examples_name])

    predictors = _predictors(run, choose_device(device, report))
    total, done = sum(map(len, usable.values())), 0.0
    results, examples = {}, dict[str, Array]()
    for name, simulations in usable.items():
        if not simulations:
            continue
        scored: dict[str, list[RolloutScores]] = defaultdict(list)
        for cases in cases_of(simulations, history):
            for row, predict in predictors.items():
                report(Progress("Evaluating", done, total, name))
                predictions = predict(cases)
                if f"{name}/truth" not in examples:
                    examples[f"{name}/truth"] = cases.truth[0].copy()
                    examples[f"{name}/prediction"] = predictions[0].copy()
                for prediction, truth in zip(predictions, cases.truth, strict=True):
                    scored[row].append(score_rollout(prediction, truth, cases.given, run.problem, measure))
            done += len(cases.truth) / 2
        report(Progress("Evaluating", done, total, f"{name}, from other starts"))
        split = _summarise_split(scored, protocol_start(simulations[0].frames, history).given)
        results[name] = replace(split, starts=_score_starts(run.stepper, simulations, split))
        done += len(simulations) / 2
    report(Progress("Evaluating", total, total))
    run.stepper.cpu()

    model = run.stepper.config.label
    evaluation = Evaluation(
        run.problem, label, run.checksum, checksum, results, examples_name, model, too_short
    )
    with (
        RunArtifact(run.path).locked(),
        artifact.locked(),
        artifact.writing(made_from(run.checksum, checksum), [examples_name], supersedes=True) as work,
    ):
        with committed(work.path(examples_name)) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **examples)
        write_record(work.path(), evaluation)
        work.finish()
    return parse_record(json.dumps(to_plain(evaluation)), Evaluation, stem)


@np.errstate(invalid="ignore", over="ignore")
def _score_starts(
    stepper: Stepper, simulations: list[Simulation], split: SplitScores
) -> tuple[StartScores, ...]:
    shortest, found = min(one.frames for one in simulations), []
    even = {protocol_start(one.frames, stepper.history) for one in simulations} == {StartKind(split.given)}
    for kind in start_kinds(stepper.history, stepper.memory_shape is not None, shortest):
        if even and kind == StartKind(split.given):
            found.append(StartScores(kind, split.steps, split.rows[MODEL].rmse, split.rows[PERSISTENCE].rmse))
            continue
        errors, still = list[Array](), list[Array]()
        for cases in cases_of(simulations, start=kind):
            errors += cases.squared_errors(cases.predict(stepper))
            still += cases.squared_errors(cases.persist())
        found.append(StartScores(kind, max(map(len, errors)), mean_rmse(errors), mean_rmse(still)))
    return tuple(found)


def _require_same_problem(trained: Problem, dataset: Dataset) -> None:
    for name in ("grid", "boundaries", "fields", "constants", "parameters"):
        if (ours := getattr(trained, name)) != (theirs := getattr(dataset.problem, name)):
            raise Incompatible(
                f"The model has {name} {ours}, and {dataset.path} has {theirs}.",
                "Evaluate on data of the same problem, or train on this data.",
            )
    require_compatible(trained, dataset.problem, dataset.path)


def _quantity(quantity: str | Callable[[Array], float] | None, problem: Problem) -> tuple[str, Quantity]:
    if quantity is None:
        return problem.quantity.label, tracked_quantity
    function = load_object(quantity) if isinstance(quantity, str) else quantity

    def measure(frames: Array, _: Problem) -> Array:
        try:
            return np.array([float(function(frame)) for frame in frames.astype(np.float64)])
        except Exception as error:
            raise UserCodeError(
                f"The quantity {quantity} failed ({error!r}).",
                "It must take one frame shaped (field, *grid) and return one number.",
            ) from error

    return getattr(function, "__name__", "quantity"), measure


def _predictors(run: Run, device: torch.device) -> dict[str, Callable[[Cases], Array]]:
    stepper = run.stepper.to(device)
    predictors: dict[str, Callable[[Cases], Array]] = {MODEL: lambda cases: cases.predict(stepper)}
    if isinstance(learned := stepper.learned, RangeScaled):
        predictors[FUTURE_SCALING] = lambda cases: cases.predict(
            stepper, learned.range_of(torch.from_numpy(cases.truth).to(device))
        )
    row = (
        EQUATION_CORE if stepper.config.has_equation else SCHEDULED_CORE if stepper.config.scheduled else None
    )
    if stepper.learned and row:
        alone = Stepper(replace(stepper.config, network=None)).to(device)
        alone.load_state_dict(stepper.state_dict(), strict=False)
        predictors[row] = lambda cases: cases.predict(alone)
    if core := run.core():
        predictors[CORE_ALONE] = lambda cases: cases.predict(core.to(device))
    predictors[PERSISTENCE] = Cases.persist
    return predictors


@np.errstate(invalid="ignore", over="ignore")
def _summarise_split(scored: dict[str, list[RolloutScores]], given: int) -> SplitScores:
    first = scored[MODEL]
    return SplitScores(
        simulations=len(first),
        given=given,
        steps=max(len(scores.rmse_by_step) for scores in first),
        rows={row: _summarise(scores) for row, scores in scored.items()},
        true_spectrum=np.mean([scores.true_spectrum for scores in first], axis=0).tolist(),
        true_example_quantity=first[0].true_quantity.tolist(),
    )


def _summarise(simulations: list[RolloutScores]) -> Scores:
    def each(name: str) -> list[Any]:
        return [getattr(scores, name) for scores in simulations]

    means = ("rmse", "rmse_by_field", "spectral_similarity", "spectral_similarity_without_mean")
    means_too = ("log_spectrum_error", "horizon", "spectrum")
    curves = ("rmse_by_step", "spectral_similarity_by_step", "drift_by_step")
    averaged = {name: np.mean(each(name), axis=0).tolist() for name in means + means_too}
    return Scores(
        **(averaged | {name: mean_by_step(each(name)).tolist() for name in curves}),
        rmse_std=float(np.std(each("rmse"))),
        rmse_by_simulation=each("rmse"),
        worst_drift=float(max(drift.max() for drift in each("drift_by_step"))),
        example_quantity=simulations[0].quantity.tolist(),
    )
