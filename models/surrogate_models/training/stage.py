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
from surrogate_common.events import Note, Progress, Reporter, silent
from surrogate_common.records import package_versions, write_record
from surrogate_common.storage import default_folder
from surrogate_fields.dataset.folder import Dataset
from surrogate_fields.opening import open_dataset

from ..config import ModelConfig
from ..devices import choose_device, describe
from ..networks import build_network, register
from ..networks.spec import NetworkSpec
from ..recipes import RECIPES
from ..runs.artifact import RunArtifact, model_checksum
from ..runs.loading import Run, load_run
from ..runs.record import CHECKPOINT, CORE, RECORD, WEIGHTS, RunRecord, read_run
from ..settings import TrainSettings
from ..stepper.stepper import Stepper
from ..training_data import TrainingData
from . import schedule
from .checkpoint import Checkpoint, TrainerState
from .design import WORTH_ITS_COST, require_contract, shared_design
from .loop import Loop
from .process_group import ProcessGroup, join_process_group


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
        stepper, record, to_beat = shared_design(path, record, data, group, report)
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


def require_trainable(dataset: Dataset, settings: TrainSettings) -> None:
    """Refuse what `train` would refuse before it spends its budget, and write nothing."""
    problem = TrainingData(dataset, settings, torch.device("cpu")).problem
    fields = len(problem.fields)
    if ":" in (settings.model or ""):
        spec = NetworkSpec(fields, fields, problem.grid, problem.boundaries)
        require_contract(build_network(register(str(settings.model)), spec), spec, torch.device("cpu"))
