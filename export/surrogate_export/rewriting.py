"""Exact rewrites of the traced graph, which keep it standard and make it faster.

On a CPU, onnxruntime runs 2D convolutions in a blocked layout, and pays two reorders for each operator
between them that does not know that layout. These rewrites keep a whole U-Net inside it.
"""

from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common
from surrogate_common.arrays import Array

CHANNEL_BLOCK = 16


def rewrite(model: ir.Model) -> None:
    """Apply every rewrite in place, to a graph whose shapes are known."""
    common.RemoveUnusedNodesPass()(model)
    for rule in (_wrap_by_convolution, _plain_pooling, _drop_whole_slice):
        for node in reversed(model.graph):
            if node.outputs[0].uses() and not node.outputs[0].is_graph_output():
                rule(node)
        common.RemoveUnusedNodesPass()(model)
    for value in (value for node in model.graph for value in node.outputs if not value.is_graph_output()):
        value.shape = value.type = None  # they can be inferred again
    ir.passes.Sequential(
        common.IdentityEliminationPass(),
        common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
        common.DeduplicateInitializersPass(),
        common.CommonSubexpressionEliminationPass(),
        common.OutputFixPass(),
        common.NameFixPass(),
    )(model)


def insert(before: ir.Node, operator: str, *inputs: ir.Value, **attributes: Any) -> ir.Value:
    """Add a node, and give its output."""
    node = ir.node(operator, inputs, attributes)
    before.prepend(node)
    return node.outputs[0]


def constant(before: ir.Node, values: Array) -> ir.Value:
    """Add a constant before this node."""
    return insert(before, "Constant", value=ir.tensor(values))


def substitute(old: ir.Value, new: ir.Value) -> None:
    """Make every user of `old` take `new`."""
    new.shape, new.type = old.shape, old.type
    old.replace_all_uses_with(new)


def _integers(value: ir.Value | None) -> list[int] | None:
    tensor = None if value is None else ir.convenience.get_const_tensor(value)
    return None if tensor is None else list(tensor.numpy().ravel().tolist())


def _size(value: ir.Value | None, axis: int) -> int | None:
    size = None if value is None or value.shape is None else value.shape[axis]
    return size if isinstance(size, int) else None


def _span(value: ir.Value | None, source: ir.Value | None, axis: int) -> range | None:
    """Which cells of `source` along `axis` this is, if it is a plain slice of it."""
    node, size = value.producer() if value else None, _size(source, axis)
    if node is None or node.op_type != "Slice" or node.inputs[0] is not source or size is None:
        return None
    starts, ends, axes, steps = map(_integers, [*node.inputs[1:], None, None][:4])
    if not (starts and ends and axes == [axis] and (len(node.inputs) < 5 or steps == [1])):
        return None
    return range(size)[starts[0] : ends[0]]


def _wrapped(value: ir.Value | None, axis: int) -> tuple[ir.Value, int] | None:
    """What this is a periodic padding of along `axis`, and by how many cells."""
    node = value.producer() if value else None
    if not node or (node.op_type, node.attributes.get_int("axis"), len(node.inputs)) != ("Concat", axis, 3):
        return None
    tail, source, head = node.inputs
    first, size = _span(head, source, axis), _size(source, axis)
    if not (source and size and first and first.start == 0):
        return None
    return (source, len(first)) if _span(tail, source, axis) == range(size - len(first), size) else None


def _wrap_by_convolution(node: ir.Node) -> None:
    """2D periodic padding as one depthwise convolution of ones, whose taps are a whole side apart.

    Of the nine taps, exactly one falls inside the grid for each cell, so the sum is a copy. Large grids
    gain from this on a CPU too; whether cuDNN takes their dilations is the first test of benchmarks/gpu.sh.
    """
    last = node.attributes.get_int("axis") if node.op_type == "Concat" else None
    if last not in (2, 3) or not (outer := _wrapped(node.outputs[0], last)):
        return
    if not (inner := _wrapped(outer[0], 5 - last)):
        return
    source, cells = inner[0], (inner[1], outer[1]) if last == 3 else (outer[1], inner[1])
    channels, x, y = (_size(source, axis) or 0 for axis in (1, 2, 3))
    if channels and channels % CHANNEL_BLOCK == 0 and len(source.shape or ()) == 4:
        ones, pads = np.ones((channels, 1, 3, 3), np.float32), [x + cells[0], y + cells[1]] * 2
        conv = insert(node, "Conv", source, constant(node, ones), group=channels, dilations=[x, y], pads=pads)
        substitute(node.outputs[0], conv)


def _plain_pooling(node: ir.Node) -> None:
    """Drop the options that change nothing on an even grid, but rule out the blocked kernel."""
    if node.op_type != "AveragePool" or any(node.attributes.get_ints("pads", ())):
        return
    kernel, strides = (list(node.attributes.get_ints(name, ())) for name in ("kernel_shape", "strides"))
    sides = [_size(node.inputs[0], axis + 2) for axis in range(len(kernel))]
    if kernel == strides and all(side and side % k == 0 for side, k in zip(sides, kernel, strict=True)):
        node.attributes.pop("ceil_mode", None)
        node.attributes.pop("count_include_pad", None)


def _drop_whole_slice(node: ir.Node) -> None:
    axes = _integers(node.inputs[3]) if node.op_type == "Slice" and len(node.inputs) > 3 else None
    source = node.inputs[0] if axes else None
    if axes and source and _span(node.outputs[0], source, axes[0]) == range(_size(source, axes[0]) or 0):
        node.outputs[0].replace_all_uses_with(source)
