"""The training stage: begin a run folder, go on with one, or find that it is done."""

import math
import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from surrogate_common.artifacts import Work
from surrogate_common.errors import UserCodeError
from surrogate_common.events import Note, Preview, Progress, Reporter, silent
from surrogate_common.records import package_versions, write_record
from surrogate_common.storage import default_folder
from surrogate_fields.dataset.folder import Dataset
from surrogate_fields.opening import open_dataset

from ..config import ModelConfig
from ..devices import choose_device, describe
from ..identification.stage import Identification
from ..networks import build_network, register
from ..networks.spec import NetworkSpec
from ..recipes import RECIPES
from ..runs.artifact import RunArtifact, model_checksum
from ..runs.loading import Run, load_run
from ..runs.record import CHECKPOINT, CORE, CORE_ALONE, PERSISTENCE, RECORD, WEIGHTS, RunRecord, read_run
from ..runs.weights import save_stepper
from ..settings import NETWORKS, TrainSettings
from ..stepper.stepper import Stepper
from ..training_data import TrainingData, ValidationScores
from . import schedule
from .checkpoint import Checkpoint, TrainerState
from .loop import Loop, with_best
from .process_group import ProcessGroup, join_process_group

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
    """Train a surrogate, go on with an interrupted run, or open one that is finished.

    Args:
        dataset: a dataset or its folder.
        out: the run's folder; by default under surrogate-work.
        settings: the options of `surrogate train`.
        force: replace a run in `out` that was made differently.
        report: is told the findings and the progress.
        **overrides: fields of `TrainSettings`. `model` may also be a network class.
    """
    began = schedule.clock()
    if callable(overrides.get("model")):
        overrides["model"] = register(overrides["model"])
    settings = replace(settings or TrainSettings(), **overrides)
    settings = replace(settings, model=settings.model and register(settings.model))
    dataset = open_dataset(dataset)
    folder = Path(out) if out else default_folder(dataset.problem.name) / "run"
    artifact = RunArtifact(folder)
    with join_process_group(settings.device) as group, ExitStack() as stack:
        report = report if group.is_main else silent
        device = choose_device(settings.device, report)
        data = TrainingData(dataset, settings, device)
        record = RunRecord(
            settings=settings,
            dataset=os.path.relpath(dataset.path.resolve(), folder.resolve()),
            dataset_checksum=artifact.data_checksum(dataset),
            model_checksum=model_checksum(settings),
            versions=package_versions("torch", "numpy"),
            device=describe(device),
            threads=torch.get_num_threads(),
            processes=group.size,
            problem=dataset.problem,
            training_simulations=len(data.simulations),
            validation_simulations=sum(len(cases.truth) for cases in data.validation_cases),
        )
        work = None
        if group.is_main:
            stack.enter_context(artifact.locked())
            names = (WEIGHTS, CORE, CHECKPOINT)
            work = stack.enter_context(artifact.writing(artifact.made_from(dataset, settings), names, force))
        place, finished = group.broadcast(work and (work.folder, _begin(work, record))) or (folder, False)
        if finished:
            report(Note(f"{folder} is already trained."))
        else:
            why = ", as torch finds no GPU" * (settings.device == "auto" and not torch.cuda.is_available())
            report(Note(f"Training on {len(data.simulations)} simulations with the {record.device}{why}."))
            _train(place, work.path if work else place.joinpath, record, data, group, began, report)
        if work:
            (work.folder / CHECKPOINT).unlink(missing_ok=True)
            work.finish()
        group.broadcast(True)
    return load_run(folder)


def _begin(work: Work, record: RunRecord) -> bool:
    """Write the record of a new run. Gives whether there is one already, and it is finished."""
    if work.path().exists():
        return read_run(work.folder).complete
    write_record(work.path(), record)
    return False


def _train(
    folder: Path,
    path: Callable[[str], Path],
    record: RunRecord,
    data: TrainingData,
    group: ProcessGroup,
    began: float,
    report: Reporter,
) -> None:
    """`path` lists a file of the run, and says where to write it."""
    settings, checkpoint = record.settings, None
    stepper: Stepper | None
    torch.manual_seed(settings.seed)
    if group.broadcast((folder / CHECKPOINT).exists()):
        checkpoint = Checkpoint.read(folder / CHECKPOINT)
        state = _resumed(checkpoint.state, record)
        stepper = Stepper(state.config)
        checkpoint.restore_weights(stepper)
        record, began = state.record, began - state.record.seconds
        report(Note(f"Going on from step {record.steps:,}."))
    else:
        report(Progress("Training", 0, 1, "studying the data"))
        stepper, record, to_beat = _design(path, record, data, group, report)
        if stepper is not None:
            state = TrainerState(record, stepper.config, to_beat)

    if stepper is not None:
        recipe = RECIPES[settings.recipe](stepper.to(data.device), data, settings)
        if checkpoint:
            checkpoint.restore_optimizer(recipe.optimizer)
        if settings.compile and stepper.learned:
            stepper.learned.network.compile()
        record = Loop(path, recipe, state, schedule.Schedule(settings, recipe, began), group, report).run()
        if finding := _shortfall(record, stepper.config):
            report(Note(finding, warning=True))
            record = replace(record, findings=(*record.findings, finding))
    label = record.config.label if record.config else ""
    report(Progress("Training", 1, 1, f"validation RMSE: {label} {record.validation_rmse or 0:.3g}"))
    if group.is_main:
        write_record(path(RECORD), replace(record, complete=True, seconds=schedule.clock() - began))


def _resumed(state: TrainerState, now: RunRecord) -> TrainerState:
    """The dataset and a network's file may have moved since, and the format may be newer."""
    network = state.config.network
    if network and now.settings.model and network.model != now.settings.model:
        register(now.settings.model, network.model)
    record = replace(state.record, dataset=now.dataset, format_version=now.format_version)
    return replace(state, record=record)


def _shortfall(record: RunRecord, trained: ModelConfig) -> str | None:
    """What to say if the network did not earn its place."""
    kept = record.config
    if kept and kept.network is None:
        return (
            f"{trained.label} did not beat {kept.label} on validation, so the model is {kept.label} alone. "
            "More time may help."
        )
    rmse = math.inf if record.validation_rmse is None else record.validation_rmse
    ahead = [
        name
        for name, other in record.baselines.items()
        if other is not None and other < WORTH_ITS_COST * rmse
    ]
    if kept and ahead:
        return f"On validation, {kept.label} is behind {ahead[0]}. More time may help."
    return None


def _design(
    path: Callable[[str], Path], record: RunRecord, data: TrainingData, group: ProcessGroup, report: Reporter
) -> tuple[Stepper | None, RunRecord, float | None]:
    """The stepper to train, and the selection metric to beat. Until it does, the run holds a baseline."""
    settings, recipe = record.settings, RECIPES[record.settings.recipe]
    identification = Identification(data, settings, report)
    stepper, baselines = (
        recipe.select_model(identification, settings),
        {PERSISTENCE: identification.persistence.rmse},
    )
    if (
        stepper is not None
        and (learned := stepper.to(data.device).learned)
        and learned.config.model not in NETWORKS
    ):
        _require_contract(learned.network, learned.spec, data.device)
    if identification.linear_core:
        baselines[CORE_ALONE] = identification.linear_core.validation.rmse
        if group.is_main:
            save_stepper(path(CORE), identification.linear_core.stepper)
    noise = tuple(identification.statistics.noise.tolist())
    record = replace(record, findings=tuple(identification.findings), noise=noise, baselines=dict(baselines))
    # A model that the user named is what they get, however it does: comparisons depend on that.
    candidates = (
        _baselines(identification, settings) if recipe.may_fall_back and settings.model is None else []
    )
    if not candidates:
        return stepper, record, None
    baseline, validation = min(candidates, key=lambda candidate: candidate[1].selection_metric)
    label = f"step {len(validation.by_step)}, {baseline.config.label}"
    report(Preview(validation.truth, validation.prediction, label))
    if group.is_main:
        save_stepper(path(WEIGHTS), baseline)
    return stepper, with_best(record, baseline, validation), WORTH_ITS_COST * validation.selection_metric


def _baselines(
    identification: Identification, settings: TrainSettings
) -> list[tuple[Stepper, ValidationScores]]:
    """Those that could be the model: one that would ignore a constant or a parameter cannot."""
    problem, core = identification.data.problem, None if "core" in settings.without else identification.core
    persistence = Stepper(ModelConfig(problem, 1, (None,) * len(problem.fields), bounded=False))
    found = [*([(core.stepper, core.validation)] if core else []), (persistence, identification.persistence)]
    return [candidate for candidate in found if not candidate[0].config.ignored_inputs]


def require_trainable(dataset: Dataset, settings: TrainSettings) -> None:
    """Refuse what `train` would refuse before it spends its budget, and write nothing."""
    problem = TrainingData(dataset, settings, torch.device("cpu")).problem
    fields = len(problem.fields)
    if ":" in (settings.model or ""):
        spec = NetworkSpec(fields, fields, problem.grid, problem.boundaries)
        _require_contract(build_network(register(str(settings.model)), spec), spec, torch.device("cpu"))


@torch.no_grad()
def _require_contract(network: torch.nn.Module, spec: NetworkSpec, device: torch.device) -> None:
    """Try the network once, so that a wrong shape is explained before the budget is spent."""
    output = network.eval()(torch.zeros(2, spec.inputs, *spec.grid, device=device))
    if output.shape != (wanted := (2, spec.outputs, *spec.grid)):
        raise UserCodeError(
            f"The network's output has the shape {tuple(output.shape)}, not {wanted}.",
            "It must map (batch, spec.inputs, *grid) to (batch, spec.outputs, *grid).",
        )
