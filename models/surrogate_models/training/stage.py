"""The training stage: begin a run folder, go on with one, or find that it is done."""

import os
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from surrogate_fields.dataset import Dataset, open_dataset
from surrogate_fields.errors import BadInput
from surrogate_fields.events import Note, Preview, Progress, Reporter, silent
from surrogate_fields.records import package_versions, to_plain
from surrogate_fields.checksums import file_checksum
from surrogate_fields.storage import default_folder, locked

from ..blueprint import Blueprint
from ..devices import choose_device, describe
from ..discovery.survey import Survey
from ..loading import Run, load_run
from ..networks import register
from ..recipes import RECIPES
from ..results import CORE_ALONE, PERSISTENCE
from ..runs import CHECKPOINT, CORE, OWNED, RECORD, WEIGHTS, RunRecord, read_run, write_run
from ..settings import TrainSettings
from ..stepper import Stepper
from ..weights import save_stepper
from . import schedule
from .checkpoint import Checkpoint, Standing
from .data import TrainingData
from .loop import Loop, with_best
from .team import Team, joined

WORTH_ITS_COST = 0.97  # a network must bring the baseline's error below this share of it


def train(
    dataset: str | Path | Dataset,
    out: str | Path | None = None,
    settings: TrainSettings | None = None,
    *,
    force: bool = False,
    report: Reporter = silent,
    **overrides: Any,
) -> Run:
    """Train a surrogate. Keywords are fields of `TrainSettings`; `model` may also be a network class."""
    began = schedule.clock()
    if callable(overrides.get("model")):
        overrides["model"] = register(overrides["model"])
    settings, model_checksum = _pin_model_file(replace(settings or TrainSettings(), **overrides))
    dataset = open_dataset(dataset)
    folder = Path(out) if out else default_folder(dataset.problem.name) / "run"
    with joined(settings.device) as team:
        device = choose_device(settings.device)
        report = report if team.leads else silent
        data = TrainingData(dataset, settings, device)
        record = RunRecord(
            settings=settings,
            dataset=os.path.relpath(dataset.path.resolve(), folder.resolve()),
            dataset_checksum=dataset.checksum("train", "valid"),
            model_checksum=model_checksum,
            versions=package_versions("torch", "numpy"),
            device=describe(device),
            threads=torch.get_num_threads(),
            processes=team.size,
            training_simulations=len(data.simulations),
            validation_simulations=sum(len(cases.truth) for cases in data.validation_cases),
        )
        with locked(folder) if team.leads else nullcontext():
            if team.agree(team.leads and _is_finished(folder, record, force)):
                report(Note(f"{folder} is already trained."))
            else:
                why = ", as torch finds no GPU" if settings.device == "auto" and device.type == "cpu" else ""
                report(
                    Note(f"Training on {len(data.simulations)} simulations with the {record.device}{why}.")
                )
                _train(folder, record, data, team, began, report)
            if team.leads:
                (folder / CHECKPOINT).unlink(missing_ok=True)
            team.agree(True)
    return load_run(folder)


def _pin_model_file(settings: TrainSettings) -> tuple[TrainSettings, str | None]:
    """A user's network is recorded by its full path, and by a checksum that tells when it has changed."""
    file, _, name = (settings.model or "").rpartition(":")
    if not Path(file).is_file():
        return settings, None
    return replace(settings, model=f"{Path(file).resolve()}:{name}"), file_checksum(Path(file))[:16]


def _identity(record: RunRecord) -> dict[str, Any]:
    settings: dict[str, Any] = to_plain(replace(record.settings, device="auto", replay=()))
    return settings | {
        "the data's checksum": record.dataset_checksum,
        "the model file": record.model_checksum,
    }


def _is_finished(folder: Path, record: RunRecord, force: bool) -> bool:
    claim(folder, RECORD, OWNED, force)
    if (folder / RECORD).exists():
        earlier = read_run(folder)
        if earlier.blueprint is not None or earlier.rounds:
            require_same(folder, _identity(earlier), _identity(record))
            return earlier.complete
        claim(folder, RECORD, OWNED, force=True)  # it failed or was stopped before it had anything to lose
    write_run(folder, record)
    return False


def _train(
    folder: Path, record: RunRecord, data: TrainingData, team: Team, began: float, report: Reporter
) -> None:
    settings = record.settings
    torch.manual_seed(settings.seed)
    checkpoint, stepper = None, None
    if team.agree((folder / CHECKPOINT).exists()):
        checkpoint = Checkpoint.read(folder / CHECKPOINT)
        standing, record = checkpoint.standing, checkpoint.standing.record
        stepper = Stepper(standing.blueprint)
        checkpoint.restore_weights(stepper)
        began -= record.seconds
        report(Note(f"Going on from step {record.steps:,}."))
    else:
        report(Progress("Training", 0, 1, "studying the data"))
        stepper, record = _design(folder, record, data, team, report)

    if stepper is not None:
        recipe = RECIPES[settings.recipe](stepper.to(data.device), data, settings)
        _require_contract(stepper, data)
        if checkpoint:
            checkpoint.restore_optimizer(recipe.optimizer)
        else:
            to_beat = None if record.validation_rmse is None else WORTH_ITS_COST * record.validation_rmse
            standing = Standing(record, stepper.blueprint, to_beat)
        if settings.compile and stepper.learned:
            stepper.learned.network.compile()
        record = Loop(
            folder, recipe, standing, schedule.Schedule(settings, recipe, began), team, report
        ).run()
        if record.blueprint and record.blueprint.network is None:
            finding = (
                "The network did not beat the baseline on validation, so it is left out. More time may help."
            )
            report(Note(finding, warning=True))
            record = replace(record, findings=(*record.findings, finding))
    report(Progress("Training", 1, 1, f"validation RMSE {record.validation_rmse or 0:.3g}"))
    if team.leads:
        write_run(folder, replace(record, complete=True, seconds=schedule.clock() - began))


def _design(
    folder: Path, record: RunRecord, data: TrainingData, team: Team, report: Reporter
) -> tuple[Stepper | None, RunRecord]:
    """The stepper to train. Until it does better, the run holds the better baseline."""
    settings, recipe = record.settings, RECIPES[record.settings.recipe]
    survey = Survey(data, settings, report)
    stepper, core, baselines = (
        recipe.design(survey, settings),
        survey.core,
        {PERSISTENCE: survey.persistence.rmse},
    )
    if survey.linear_core:
        baselines[CORE_ALONE] = survey.linear_core.validation.rmse
        if team.leads:
            save_stepper(folder / CORE, survey.linear_core.stepper)
    noise = tuple(survey.statistics.noise.tolist())
    record = replace(record, findings=tuple(survey.findings), noise=noise, baselines=dict(baselines))
    # A model that the user named is what they get, however it does: comparisons depend on that.
    if recipe.may_fall_back and settings.model is None:
        if core and "core" not in settings.without and core.validation.rmse <= survey.persistence.rmse:
            baseline, validation = core.stepper, core.validation
        else:
            baseline = Stepper(Blueprint(data.problem, 1, (None,) * len(data.problem.fields), bounded=False))
            validation = survey.persistence
        record = with_best(record, baseline, validation)
        report(
            Preview(
                validation.truth, validation.prediction, f"step {len(validation.by_step)}, no network yet"
            )
        )
        if team.leads:
            save_stepper(folder / WEIGHTS, baseline)
    return stepper, record


@torch.no_grad()
def _require_contract(stepper: Stepper, data: TrainingData) -> None:
    """Try the network once, so that a wrong shape is explained before the budget is spent."""
    assert stepper.learned is not None
    spec = stepper.learned.spec
    answer = stepper.learned.network.eval()(torch.zeros(2, spec.inputs, *spec.grid, device=data.device))
    if answer.shape != (wanted := (2, spec.outputs, *spec.grid)):
        raise BadInput(
            f"The network answered with shape {tuple(answer.shape)}, not {wanted}.",
            "It must map (batch, spec.inputs, x, y) to (batch, spec.outputs, x, y).",
        )
