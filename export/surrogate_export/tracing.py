"""From the torch module to an ONNX graph of standard operators."""

import io
import re
import warnings
from typing import Any
from unittest import mock

import onnx
import onnx_ir as ir
import torch
from onnx_ir.passes import common
from surrogate_common.errors import Unsupported
from surrogate_models.cores.equation_core import EquationCore
from surrogate_runtime.engine.sessions import reason
from torch import nn
from torch.onnx.errors import SymbolicValueError, UnsupportedOperatorError
from torch.overrides import TorchFunctionMode

from .checked_stepper import CheckedStepper
from .rewriting import rewrite
from .shapes import fold_shapes
from .substeps import BODY_INPUT, ENDS, OnePass, close_loop

OPSET = 18  # the newest that every provider covers well


def not_exportable(why: str) -> Unsupported:
    """The error for a network that cannot be made into a faithful file."""
    return Unsupported(
        f"This network cannot be exported to ONNX: {why.rstrip('.')}.",
        "Build the network from standard torch operators, with no branch on a tensor's values or on the "
        "batch size. The run is intact, and can still be evaluated.",
    )


class _NoValueReads(TorchFunctionMode):
    """Stops a module that takes a tensor's values into Python, where a trace would freeze them."""

    READS = ("__bool__", "__int__", "__float__", "__index__", "__array__", "item", "tolist", "numpy")

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in self.READS:
            raise TypeError("it reads a tensor's values in Python")
        return func(*args, **kwargs or {})


@torch.no_grad()
def trace(module: CheckedStepper) -> onnx.ModelProto:
    """The module as a graph with the contract's inputs and outputs, and as yet no metadata."""
    shapes, outputs, core = module.card.input_shapes, module.output_names, module.stepper.core
    traced: nn.Module = module
    if looped := isinstance(core, EquationCore):
        traced, shapes, outputs = (
            OnePass(module, core),
            shapes | {BODY_INPUT: core.state_shape},
            outputs + ENDS,
        )
    example = tuple(torch.zeros(2, *shape) for shape in shapes.values())
    try:
        with _NoValueReads():
            traced.eval()(*example)
        with warnings.catch_warnings(action="ignore"):  # of the tracer's successor
            model = _export(traced, example, list(shapes), outputs)
    except (RuntimeError, TypeError, ValueError, AssertionError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise not_exportable(re.split(r"\.\s|\n", str(cause).strip())[0] or repr(cause)) from error
    if foreign := {f"{node.domain}.{node.op_type}" for node in model.graph.all_nodes() if node.domain}:
        raise not_exportable(f"it needs the non-standard operators {', '.join(sorted(foreign))}")
    _declare(model.graph, shapes, len(module.card.checks))
    try:
        fold_shapes(model)
    except Exception as error:  # onnxruntime's errors have no base class of their own
        raise not_exportable(f"onnxruntime cannot run it ({reason(error)})") from error
    rewrite(model)
    if looped:
        close_loop(model.graph)
        common.NameFixPass()(model)
    return ir.to_proto(model)


def _export(
    module: nn.Module, example: tuple[torch.Tensor, ...], inputs: list[str], outputs: list[str]
) -> ir.Model:
    """By torch's tracer, which is ten times as quick as torch.export, unless it lacks an operator."""
    file = io.BytesIO()
    contract: dict[str, Any] = {"input_names": inputs, "output_names": outputs, "opset_version": OPSET}
    try:
        with mock.patch("torch._C._jit_onnx_log", create=True):  # on failure it prints the graph from C++
            torch.onnx.export(
                module,
                example,
                file,  # type: ignore[arg-type]
                dynamo=False,
                dynamic_axes={name: {0: "batch"} for name in (*inputs, *outputs)},
                do_constant_folding=False,  # it would store tables that the graph builds from small ones
                **contract,
            )
    except (UnsupportedOperatorError, SymbolicValueError):
        from .torch_export import export_graph  # which is slow to import

        return export_graph(module, example, **contract)
    return ir.from_proto(onnx.load_from_string(file.getvalue()))


def _declare(graph: ir.Graph, shapes: dict[str, tuple[int, ...]], checks: int) -> None:
    """State the contract's shapes, and put back any input that the tracer dropped as unused."""
    present = {value.name: value for value in graph.inputs}
    graph.inputs.clear()
    graph.inputs.extend(present.get(name) or ir.val(name, ir.DataType.FLOAT) for name in shapes)
    for value in (value for value in (*graph.inputs, *graph.outputs) if value.name not in ENDS):
        value.shape = ir.Shape(["batch", *shapes.get(str(value.name).removeprefix("next_"), (checks,))])
