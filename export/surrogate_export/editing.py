"""Small edits to an ONNX graph."""

from typing import Any

import onnx_ir as ir
from surrogate_common.arrays import Array


def insert(before: ir.Node, operator: str, *inputs: ir.Value | Array, **attributes: Any) -> ir.Value:
    """Add a node, and give its output. Arrays become constants."""
    values = [x if isinstance(x, ir.Value) else constant(before, x) for x in inputs]
    node = ir.node(operator, values, attributes)
    before.prepend(node)
    return node.outputs[0]


def constant(before: ir.Node, values: Array) -> ir.Value:
    return insert(before, "Constant", value=ir.tensor(values))


def substitute(old: ir.Value, new: ir.Value) -> None:
    new.shape, new.type = old.shape, old.type
    old.replace_all_uses_with(new)
