"""Writing the file's card: what it predicts, its checks with their limits, and the error to expect."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import onnx
from surrogate_common.records import package_versions
from surrogate_fields.problem import GIVEN_FRAMES
from surrogate_fields.start_kinds import protocol_start, start_kinds
from surrogate_models import Run
from surrogate_runtime import Engine
from surrogate_runtime.card import OPEN, Check, ModelCard, Validation, constant_checksum

from . import limits
from .checked_stepper import Column
from .sampling import sample_truth, spread_over, validate

T = TypeVar("T")

FAR_WORSE = 2  # times the error from the paper's seven frames


def with_card(graph: onnx.ModelProto, card: ModelCard) -> bytes:
    onnx.helper.set_model_props(graph, card.metadata())
    return bytes(graph.SerializeToString(deterministic=True))


def calibrate(
    graph: onnx.ModelProto, columns: list[Column], run: Run, progress: Callable[[float], None]
) -> ModelCard:
    """It reads the training and validation splits, and no other."""
    stepper, problem, settings, dataset = run.stepper, run.problem, run.record.settings, run.dataset()
    trained = dataset["train"][: settings.first_simulations]
    validation = spread_over(dataset["valid"])
    usable = [s for s in (*spread_over(trained), *validation) if s.frames > stepper.history]
    given = max(min(GIVEN_FRAMES, *(s.frames for s in usable)), stepper.history + 1)
    card = ModelCard(
        problem,
        stepper.history,
        stepper.memory_shape,
        checks=tuple(Check(c.name, c.field, "fixed", c.of_next_frame) for c in columns),
        field_scales=tuple(stepper.scaling.std.flatten().tolist()),
        misfit_limits=(OPEN,) * (given - stepper.history),
    )
    engine, truth = Engine(with_card(graph, card), "cpu"), []
    for done, simulation in enumerate(usable):
        progress(done / len(usable) / 2)
        truth.append(sample_truth(engine, simulation))
    shortest, starts, sound = min(s.frames for s in validation), [], []
    kinds = start_kinds(stepper.history, stepper.memory_shape is not None, shortest)
    for done, kind in enumerate(kinds):
        progress((1 + done / len(kinds)) / 2)
        errors, found = validate(engine, validation, kind)
        starts.append(errors)
        sound += found
    protocol = starts[kinds.index(protocol_start(shortest, stepper.history))]

    checks, ranges = limits.calibrate_checks(columns, truth, sound, stepper.config)
    extremes = [np.stack([c.min((1, 2)), c.max((1, 2))], 1) for c in (s.constants() for s in trained)]
    return replace(
        card,
        checks=checks,
        field_ranges=ranges,
        constant_ranges=limits.trained_ranges(extremes, limits.USUAL_RANGE_MARGIN),
        parameter_ranges=limits.trained_ranges([s.parameters() for s in trained], 0),
        misfit_limits=limits.misfit_limits(truth),
        brisk_pace=(brisk := limits.brisk_pace(truth)),
        brisk_misfit_limits=limits.misfit_limits(truth, brisk),
        validation=protocol,
        starts=tuple(starts),
        fewest_frames=fewest_frames(starts, protocol),
        settings=_shared([s.settings() for s in trained]),
        fixed_constants=_shared(
            [
                dict(zip(problem.constants, map(constant_checksum, s.constants()), strict=True))
                for s in trained
            ]
        ),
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
    record, network = run.record, run.stepper.config.network
    return {
        "network": network and network.name,
        "model": run.stepper.config.label,
        "linear_core": run.stepper.core is not None,
        "laws": run.stepper.laws,
        "recipe": record.settings.recipe,
        "parameter_count": record.parameter_count,
        "updates": record.steps,
        "seed": record.settings.seed,
        "training_simulations": record.training_simulations,
        "dataset": record.dataset_checksum,
        "weights": run.checksum,
        "versions": package_versions("torch", "onnx", "onnxscript"),
    }
