"""From the torch module to an ONNX graph of standard operators."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr

import onnx
import onnx_ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from surrogate_fields.errors import BadInput
from surrogate_models.parts.checks import CheckedStepper
from surrogate_models.stepper import Stepper

from .rewriting import rewrite

OPSET = 18  # the newest that every provider covers well
EXPORT_CURE = (
    "Build the network from standard torch operators, with no branch on a tensor's values or on the batch "
    "size. The run is intact, and can still be evaluated."
)


def input_shapes(stepper: Stepper) -> dict[str, tuple[int, ...]]:
    """Of the inputs that this stepper has, without the batch."""
    problem = stepper.problem
    shapes = {
        "history": (stepper.history, len(problem.fields), *problem.grid),
        "memory": stepper.memory_shape,
        "constants": (len(problem.constants), *problem.grid),
        "parameters": (len(problem.parameters),),
    }
    return {name: shape for name, shape in shapes.items() if shape and shape[0]}


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of packages that we do not use, and prints pages when it fails."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)


def trace(module: CheckedStepper) -> onnx.ModelProto:
    example = {name: torch.zeros(2, *shape) for name, shape in input_shapes(module.stepper).items()}
    batch = torch.export.Dim("batch")
    try:
        with _quietly(), torch.no_grad():
            program = torch.onnx.export(
                module.eval(),
                kwargs=example,
                input_names=list(example),
                output_names=module.output_names,
                dynamic_shapes={name: {0: batch} for name in example},
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        reason = next(iter(str(cause).strip().splitlines()), type(cause).__name__)[:300].rstrip(".")
        raise BadInput(f"This network cannot be exported to ONNX: {reason}.", EXPORT_CURE) from error
    assert program is not None
    model = program.model
    with _quietly():
        rewrite(model)
    _clear_origins(model)
    _require_contract(model)
    return onnx_ir.to_proto(model)


def _clear_origins(model: onnx_ir.Model) -> None:
    """The exporter notes the source path and line of every node."""
    ClearMetadataAndDocStringPass()(model)
    graph = model.graph
    for value in (*graph.inputs, *graph.initializers.values(), *(v for node in graph for v in node.outputs)):
        value.metadata_props.clear()


def _require_contract(model: onnx_ir.Model) -> None:
    if foreign := {f"{node.domain}.{node.op_type}" for node in model.graph.all_nodes() if node.domain}:
        raise BadInput(
            f"This network needs non-standard operators: {', '.join(sorted(foreign))}.", EXPORT_CURE
        )
    if any(value.shape is None or str(value.shape[0]) != "batch" for value in model.graph.inputs):
        raise BadInput("This network works for only one batch size.", EXPORT_CURE)
