"""From the torch module to an ONNX graph of standard operators."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import Any

import onnx
import onnx_ir as ir
import torch
from onnx_ir.passes import common
from surrogate_common.errors import BadInput
from surrogate_models.stepper.stepper import Stepper
from surrogate_runtime.engine.sessions import reason
from torch import Tensor
from torch.overrides import TorchFunctionMode

from .checked_stepper import CheckedStepper
from .rewriting import rewrite
from .shapes import settle_shapes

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


class _NoValueReads(TorchFunctionMode):
    """Stops a module that takes a tensor's values into Python, where a trace would freeze them."""

    READS = frozenset(
        ("__bool__", "__int__", "__float__", "__index__", "__array__", "item", "tolist", "numpy")
    )

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in self.READS:
            raise TypeError("the module reads a tensor's values")
        return func(*args, **kwargs or {})


def _by_tracer(module: CheckedStepper, example: dict[str, Tensor]) -> ir.Model:
    with _NoValueReads():
        module(**example)
    file = io.BytesIO()
    torch.onnx.export(
        module,
        tuple(example.get(name) for name in ("history", "memory", "constants", "parameters")),
        file,  # type: ignore[arg-type]
        dynamo=False,
        input_names=list(example),
        output_names=module.output_names,
        dynamic_axes={name: {0: "batch"} for name in (*example, *module.output_names)},
        opset_version=OPSET,
    )
    return ir.from_proto(onnx.load_from_string(file.getvalue()))


def _by_torch_export(module: CheckedStepper, example: dict[str, Tensor]) -> ir.Model:
    batch = torch.export.Dim("batch")
    try:
        program = torch.onnx.export(
            module,
            kwargs=example,
            input_names=list(example),
            output_names=module.output_names,
            dynamic_shapes={name: {0: batch} for name in example},
            opset_version=OPSET,
            optimize=False,  # it takes any scalar below 1e-8 for 0, and drops it from a sum
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        why = next(iter(str(cause).strip().splitlines()), type(cause).__name__)[:300].rstrip(".")
        raise BadInput(f"This network cannot be exported to ONNX: {why}.", EXPORT_CURE) from error
    assert program is not None
    from onnxscript.optimizer import fold_constants_ir

    common.InlinePass()(program.model)
    fold_constants_ir(program.model, onnx_shape_inference=True)  # which also turns sequences into tensors
    common.RemoveUnusedNodesPass()(program.model)
    return program.model


def trace(module: CheckedStepper) -> onnx.ModelProto:
    """torch's tracer is ten times as quick as torch.export, which knows more and explains itself."""
    shapes = input_shapes(module.stepper)
    example = {name: torch.zeros(2, *shape) for name, shape in shapes.items()}
    with _quietly(), torch.no_grad():
        try:
            model = _by_tracer(module.eval(), example)
        except Exception:
            model = _by_torch_export(module, example)
    if foreign := {f"{node.domain}.{node.op_type}" for node in model.graph.all_nodes() if node.domain}:
        raise BadInput(
            f"This network needs non-standard operators: {', '.join(sorted(foreign))}.", EXPORT_CURE
        )
    _declare(model.graph, shapes, len(module.checks.columns))
    try:
        settle_shapes(model)
    except Exception as error:  # onnxruntime's errors have no base class of their own
        raise BadInput(
            f"onnxruntime cannot run the exported network ({reason(error)}).", EXPORT_CURE
        ) from error
    rewrite(model)
    _clear_notes(model)
    return ir.to_proto(model)


def _declare(graph: ir.Graph, shapes: dict[str, tuple[int, ...]], checks: int) -> None:
    """State the contract's shapes, and put back any input that the tracer dropped as unused."""
    present = {value.name: value for value in graph.inputs}
    graph.inputs.clear()
    graph.inputs.extend(present.get(name) or ir.val(name, ir.DataType.FLOAT) for name in shapes)
    for value in (*graph.inputs, *graph.outputs):
        value.shape = ir.Shape(["batch", *shapes.get(str(value.name).removeprefix("next_"), (checks,))])


def _clear_notes(model: ir.Model) -> None:
    """The exporter notes the source path and line of every node. Inner shapes can be inferred again."""
    common.ClearMetadataAndDocStringPass()(model)
    graph = model.graph
    for value in (*graph.inputs, *graph.initializers.values(), *(v for node in graph for v in node.outputs)):
        value.metadata_props.clear()
        if value.producer() and not value.is_graph_output():
            value.shape = value.type = None
