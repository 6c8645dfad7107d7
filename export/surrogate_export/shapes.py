"""Turning a traced graph's shape arithmetic into constants, since only the batch size is free.

ONNX's own inference gives up at the first computed Reshape, so the graph is run at two batch sizes instead.
"""

import numpy as np
import onnx
import onnx_ir as ir
from onnx_ir.passes import common
from surrogate_common.arrays import Array
from surrogate_runtime.engine.sessions import lean_session

from .rewriting import constant, substitute

_BATCHES = (1, 2)


def fold_shapes(model: ir.Model) -> None:
    """Give every value its shape, and fold the shape arithmetic, in place."""
    common.NameFixPass()(model)
    nodes, arithmetic = list(model.graph), set[ir.Value | None]([None])
    for node in nodes:
        if node.op_type in ("Shape", "Size") or all(value in arithmetic for value in node.inputs):
            arithmetic.update(node.outputs)
    values = [
        value for node in nodes for value in node.outputs if value.uses() and not value.is_graph_output()
    ]
    seen = dict(zip(values, _observe(model, values, arithmetic), strict=True))
    for value, (first, second) in seen.items():
        maker = value.producer()
        assert maker is not None
        if value in arithmetic:
            if maker.op_type != "Constant" and first.dtype == np.int64 and np.array_equal(first, second):
                substitute(value, constant(maker, first))
            continue
        value.shape = ir.Shape([int(a) if a == b else None for a, b in zip(first, second, strict=True)])
        if maker.op_type == "Reshape" and (first != second).sum() <= 1:
            maker.replace_input_with(1, constant(maker, np.where(first == second, first, -1)))


def _observe(model: ir.Model, values: list[ir.Value], whole: set[ir.Value | None]) -> list[tuple[Array, ...]]:
    """At each batch size, the shape of each value; or the value itself, for those in `whole`."""
    proto = ir.to_proto(model)
    names = [str(value.name) if value in whole else f"shape of {value.name}" for value in values]
    for value, name in zip(values, names, strict=True):
        if value not in whole:
            proto.graph.node.append(onnx.helper.make_node("Shape", [str(value.name)], [name]))
    proto.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    session = lean_session(proto.SerializeToString())
    runs = [
        session.run(
            names, {x.name: np.zeros((batch, *x.shape[1:]), np.float32) for x in session.get_inputs()}
        )
        for batch in _BATCHES
    ]
    return list(zip(*runs, strict=True))
