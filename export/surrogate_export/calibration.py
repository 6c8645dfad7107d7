"""Writing the file's card: what it predicts, its checks with their limits, and the error to expect."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import onnx
from surrogate_common.records import package_versions
from surrogate_fields.problem import GIVEN_FRAMES
from surrogate_fields.start_kinds import protocol_start, start_kinds
from surrogate_models import Run
from surrogate_runtime import Engine
from surrogate_runtime.card import OPEN, ModelCard, Validation, constant_checksum
from surrogate_runtime.guard import limits

from .checked_stepper import CheckedStepper
from .record import REVISION
from .sampling import even_sample, sample_truth, validate

T = TypeVar("T")

FAR_WORSE = 2  # times the error from the paper's seven frames


def with_card(graph: onnx.ModelProto, card: ModelCard) -> bytes:
    """The file's bytes: the graph, with this card as its metadata."""
    onnx.helper.set_model_props(graph, card.metadata())
    return bytes(graph.SerializeToString(deterministic=True))


def calibrate(
    graph: onnx.ModelProto, module: CheckedStepper, run: Run, progress: Callable[[float], None]
) -> ModelCard:
    """The card of the graph traced from `module`. It reads only the training and validation splits."""
    stepper, problem, settings, dataset = run.stepper, run.problem, run.record.settings, run.dataset()
    trained = dataset["train"][: settings.first_simulations]
    validation = even_sample(dataset["valid"])
    usable = [s for s in (*even_sample(trained), *validation) if s.frames > stepper.history]
    given = max(min(GIVEN_FRAMES, *(s.frames for s in usable)), stepper.history + 1)
    card = replace(module.card, misfit_limits=(OPEN,) * (given - stepper.history))
    engine, truth = Engine(with_card(graph, card), "cpu"), []
    for done, simulation in enumerate(usable):
        progress(done / len(usable) / 2)
        truth.append(sample_truth(engine, simulation))
    shortest, starts, skilful = min(s.frames for s in validation), [], []
    kinds = start_kinds(stepper.history, stepper.memory_shape is not None, shortest)
    for done, kind in enumerate(kinds):
        progress((1 + done / len(kinds)) / 2)
        errors, found = validate(engine, validation, kind)
        starts.append(errors)
        skilful += found
    protocol = starts[kinds.index(protocol_start(shortest, stepper.history))]

    checks, ranges = module.checks.calibrate(truth, skilful)
    extremes, checksums = [], []
    for constants in (simulation.constants() for simulation in trained):
        extremes.append([(values.min(), values.max()) for values in constants])
        checksums.append(dict(zip(problem.constants, map(constant_checksum, constants), strict=True)))
    return replace(
        card,
        checks=checks,
        field_ranges=ranges,
        constant_ranges=limits.trained_ranges(extremes, limits.USUAL_RANGE_MARGIN),
        parameter_ranges=limits.trained_ranges([s.parameters() for s in trained], 0),
        # The one-step residual's limits, in general and for fast change. Format 1 fixed these keys.
        misfit_limits=limits.residual_limits(truth),
        brisk_pace=(fast := limits.fast_change(truth)),
        brisk_misfit_limits=limits.residual_limits(truth, fast),
        validation=protocol,
        starts=tuple(starts),
        fewest_frames=fewest_frames(starts, protocol),
        settings=_shared([s.settings() for s in trained]),
        fixed_constants=_shared(checksums),
        ignored_inputs=stepper.config.ignored_inputs,
        made=_provenance(run),
    )


def fewest_frames(starts: Sequence[Validation], protocol: Validation) -> int:
    """How many of a simulation's first frames the model needs, if it is no use from fewer."""
    initial = [one for one in starts if not one.kind.midway]
    useless = [one for one in initial if one.unskilled and one.error > FAR_WORSE * protocol.error]
    if protocol.unskilled or not useless:
        return initial[0].kind.given
    return min(one.kind.given for one in initial if one.kind.given > useless[-1].kind.given)


def _shared(every: list[dict[str, T]]) -> dict[str, T]:
    return {name: value for name, value in every[0].items() if all(one.get(name) == value for one in every)}


def _provenance(run: Run) -> dict[str, object]:
    """With no path, and nothing that the clock decided but the number of updates."""
    record, network, core = run.record, run.stepper.config.network, run.stepper.config.core
    return {
        "network": network and network.name,
        "model": run.stepper.config.label,
        "linear_core": bool(core and core.is_linear),
        "exporter_revision": REVISION,
        "laws": run.stepper.laws,
        "recipe": record.settings.recipe,
        "parameter_count": record.parameter_count,
        "updates": record.steps,
        "seed": record.settings.seed,
        "training_simulations": record.training_simulations,
        "dataset": record.dataset_checksum,
        "weights": run.checksum,
        "versions": package_versions("torch", "onnx"),
    }
