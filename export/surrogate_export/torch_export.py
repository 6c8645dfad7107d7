"""Exporting by torch.export, for a user's network with operators that the tracer lacks, such as an FFT."""

import io
import logging
from contextlib import redirect_stderr
from typing import Any

import numpy as np
import onnx_ir as ir
import torch
from onnx_ir.passes import common
from onnxscript.optimizer import fold_constants_ir
from torch import Tensor, nn

from .rewriting import constant, insert, substitute


def export_graph(module: nn.Module, example: tuple[Tensor, ...], **contract: Any) -> ir.Model:
    """The module's graph, with nothing in it of this machine.

    Args:
        example: the module's inputs, whose first axis is the batch.
        contract: the names of inputs and outputs, and the opset, as `torch.onnx.export` takes them.
    """
    batch, level = torch.export.Dim("batch"), logging.root.manager.disable
    logging.disable(logging.CRITICAL)  # it warns of packages that we do not use, and prints pages on failure
    try:
        with redirect_stderr(io.StringIO()):
            # Its optimiser takes any scalar below 1e-8 for 0, and drops it from a sum.
            shapes = (tuple({0: batch} for _ in example),)
            program = torch.onnx.export(
                module, example, dynamic_shapes=shapes, optimize=False, verbose=False, **contract
            )
    finally:
        logging.disable(level)
    assert program is not None
    model, graph = program.model, program.model.graph
    common.InlinePass()(model)
    fold_constants_ir(model, onnx_shape_inference=True)  # which also turns sequences into tensors
    for node in list(graph):
        if node.op_type == "Pad" and node.attributes.get_string("mode") == "wrap":
            _wrap_by_slices(node)
    for step in (common.RemoveUnusedNodesPass, common.RemoveUnusedOpsetsPass):
        step()(model)
    common.ClearMetadataAndDocStringPass()(model)  # it notes the source path and line of every node
    for value in (*graph.inputs, *graph.initializers.values(), *(v for node in graph for v in node.outputs)):
        value.metadata_props.clear()
    return model


def _wrap_by_slices(node: ir.Node) -> None:
    """Circular padding comes as Pad(mode="wrap"), which is not standard at our opset."""
    value, widths = node.inputs[:2]
    if value is None or widths is None or (pads := ir.convenience.get_const_tensor(widths)) is None:
        return

    def sliced(whole: ir.Value, *start_stop_axis: int) -> ir.Value:
        return insert(node, "Slice", whole, *(constant(node, np.array([n])) for n in start_stop_axis))

    for axis, (before, after) in enumerate(pads.numpy().reshape(2, -1).T.tolist()):
        if before or after:
            tail = [sliced(value, -before, 2**31, axis)] if before else []
            head = [sliced(value, 0, after, axis)] if after else []
            value = insert(node, "Concat", *tail, value, *head, axis=axis)
    substitute(node.outputs[0], value)
