"""The engine and its peers, each behind the same call. rollout_speed.py races them."""

import io
import itertools
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import onnx
import onnx_ir
import torch
from onnx_ir.passes.common import RemoveUnusedNodesPass
from surrogate_export.calibration import with_card
from surrogate_export.checked_stepper import CheckedStepper
from surrogate_export.tracing import trace
from surrogate_fields.inputs import Inputs
from surrogate_models.networks import NetworkSpec, build_network
from surrogate_runtime import Engine
from surrogate_runtime.card import OPEN
from surrogate_runtime.engine import sessions
from surrogate_runtime.engine.ring import Ring
from surrogate_solvers.generation import settings_of
from surrogate_solvers.plan import DatasetPlan
from surrogate_solvers.simulate import SimulationRun


class Unchecked(torch.nn.Module):
    """A stepper that takes the ONNX file's inputs."""

    def __init__(self, stepper):
        super().__init__()
        self.stepper = stepper

    def forward(self, history, memory=None, constants=None, parameters=None):
        return self.stepper(history, memory, Inputs(constants, parameters))


class Contenders:
    """Each takes given frames and `Inputs`, and returns a function that yields so many frames."""

    def __init__(self, stepper, card, device):
        self.stepper, self.device = Unchecked(stepper).eval(), device
        # Limits are opened, so that a long timing is not cut short. Every check is still made.
        checks = tuple(
            replace(check, limits=(-OPEN, OPEN), usual=(-OPEN, OPEN), widest=(-OPEN, OPEN))
            for check in card.checks
        )
        self.card = replace(
            card, problem=stepper.problem, memory_shape=stepper.memory_shape, checks=checks, misfit_limits=()
        )
        self.shapes, graph = self.card.input_shapes, trace(CheckedStepper(stepper))
        self._engine = Engine(with_card(graph, self.card), device)
        self._bare = self._without_checks(graph)
        stepper.to(device)

    def _without_checks(self, graph):
        """`checks` becomes a few cells of the history, so that the same bindings fit."""
        (producer,) = (node for node in graph.graph.node if "checks" in node.output)
        producer.CopyFrom(onnx.helper.make_node("Slice", ["cells", "from", "to", "along"], ["checks"]))
        graph.graph.node.append(onnx.helper.make_node("Flatten", ["history"], ["cells"]))
        for name, value in {"from": 0, "to": len(self.card.checks), "along": 1}.items():
            graph.graph.initializer.append(onnx.numpy_helper.from_array(np.array([value]), name))
        model = onnx_ir.from_proto(graph)
        RemoveUnusedNodesPass()(model)
        return onnx_ir.to_proto(model).SerializeToString()

    @cached_property
    def _plain(self):
        example = {name: torch.zeros(2, *shape, device=self.device) for name, shape in self.shapes.items()}
        batch, file = torch.export.Dim("batch"), io.BytesIO()
        shapes = {name: {0: batch} for name in example}
        program = torch.onnx.export(self.stepper, kwargs=example, dynamic_shapes=shapes, verbose=False)
        onnx.save(program.model_proto, file)
        providers = [f"{self.device.upper()}ExecutionProvider"]
        return sessions.onnxruntime.InferenceSession(file.getvalue(), providers=providers)

    def _loop(self, step, given, inputs, convert):
        length, state = (
            self.card.history,
            {name: convert(values) for name, values in inputs.present().items()},
        )
        if "memory" in self.shapes:
            state["memory"] = convert(np.zeros((len(given), *self.shapes["memory"]), np.float32))
        for end in itertools.count(length if "memory" in state else given.shape[1]):
            if end <= given.shape[1]:
                state["history"] = convert(given[:, end - length : end].copy())
            state.update(
                zip([name for name in ("history", "memory") if name in state], step(state), strict=False)
            )
            if end >= given.shape[1]:
                yield state["history"][:, -1]

    def _tensor(self, values):
        return torch.from_numpy(values).to(self.device)

    def engine(self, given, inputs):
        rollout = self._engine.start(given, **vars(inputs))
        return lambda steps: (frame.values for frame in rollout.frames(steps))

    def bare(self, given, inputs):
        ring = self._bare_ring
        ring.reset(inputs)
        ring.load(given[:, -self.card.history :])
        return lambda steps: (ring.advance(min(ring.block, left)) for left in range(steps, 0, -ring.block))

    @cached_property
    def _bare_ring(self):
        cuda = self.device == "cuda"
        session = (
            sessions.cuda_session(self._bare, 1, not self.card.has_loop)
            if cuda
            else sessions.cpu_session(self._bare, self._engine.threads)
        )
        return Ring(session, self.card, self.device, 1)

    def eager(self, given, inputs):
        return partial(
            itertools.islice, self._loop(lambda state: self.stepper(**state), given, inputs, self._tensor)
        )

    def compiled(self, given, inputs):
        module = torch.compile(self.stepper, dynamic=False)
        return partial(
            itertools.islice, self._loop(lambda state: module(**state), given, inputs, self._tensor)
        )

    def plain(self, given, inputs):
        return partial(
            itertools.islice, self._loop(partial(self._plain.run, None), given, inputs, np.asarray)
        )

    def paper(self, given, inputs):
        frames = torch.rand(len(given), 7, *self.card.problem.grid, device=self.device)
        return lambda steps: (self._paper(frames) for _ in range(steps))

    @cached_property
    def _paper(self):
        spec = NetworkSpec(7, 1, self.card.problem.grid, self.card.problem.boundaries, "paper")
        return build_network("me-unet", spec).eval().to(self.device)


def solver(manifest):
    """One simulation, going on from round to round."""
    plan = DatasetPlan.of(manifest.source["system"], replace(settings_of(manifest), frames=10_000))
    frames = SimulationRun(plan, "test", 0).frames(plan.families["test"])
    next(frames)
    return lambda: partial(itertools.islice, frames)
