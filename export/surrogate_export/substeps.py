"""An equation core's substeps as an ONNX Loop, whose length the state decides at each step.

Neither exporter can trace a loop over a tensor's value. So one pass of its body is traced, from a further
input of the graph, and its nodes are then moved into the Loop.
"""

from collections.abc import Callable
from unittest import mock

import numpy as np
import onnx_ir as ir
from surrogate_models.cores.equation_core import EquationCore
from torch import Tensor, nn

from .checked_stepper import CheckedStepper
from .rewriting import constant, insert

BODY_INPUT = "substep_state"
ENDS = ["substep_first", "substep_counts", "substep_result", "substep_last"]


class OnePass(nn.Module):
    """The module with `BODY_INPUT` as its last input, and the loop's `ENDS` as further outputs."""

    def __init__(self, module: CheckedStepper, core: EquationCore) -> None:
        super().__init__()
        self.module, self.core = module, core

    def forward(self, *values: Tensor) -> tuple[Tensor, ...]:
        ends = list[Tensor]()

        def once(step: Callable[[Tensor], Tensor], state: Tensor, counts: Tensor) -> Tensor:
            result = step(values[-1])
            ends.extend([state, counts, result, -result])  # a node of its own, which the Loop replaces
            return ends[-1]

        with mock.patch.object(self.core, "loop", once):
            return *self.module(*values[:-1]), *ends


def close_loop(graph: ir.Graph) -> None:
    """Make a graph that was traced from `OnePass` into the module's, in place."""
    state = graph.inputs.pop()
    for node in state.consumers():  # torch.export may read the batch size off any input
        if node.op_type == "Shape" and node.attributes.get_int("end") == 1:
            node.replace_input_with(0, graph.inputs[0])
    last, result, counts, first = (graph.outputs.pop() for _ in ENDS)
    exit_node, inside, reached = last.producer(), list[ir.Node](), {state}
    assert exit_node is not None
    for node in graph:
        if node is not exit_node and reached.intersection(node.inputs):
            inside.append(node)
            reached.update(node.outputs)

    # Rows of a batch that need fewer substeps keep their state, so that none depends on another.
    number, going = ir.val("substep", ir.DataType.INT64, []), ir.val("substeps_go_on", ir.DataType.BOOL, [])
    whole = insert(exit_node, "Cast", counts, to=ir.DataType.INT64)
    active = ir.node("Greater", [whole, number])
    kept, goes_on = ir.node("Where", [active.outputs[0], result, state]), ir.node("Identity", [going])
    for value, like in ((kept.outputs[0], state), (goes_on.outputs[0], going)):
        value.type, value.shape = like.type, like.shape
    for node in inside:
        graph.remove(node)
    body = ir.Graph(
        [number, going, state],
        [goes_on.outputs[0], kept.outputs[0]],
        nodes=[*inside, active, kept, goes_on],
        name="substep",
    )
    most = insert(exit_node, "Cast", insert(exit_node, "ReduceMax", counts, keepdims=0), to=ir.DataType.INT64)
    last.replace_all_uses_with(
        insert(exit_node, "Loop", most, constant(exit_node, np.array(True)), first, body=body)
    )
    graph.remove(exit_node, safe=True)
    graph.sort()
