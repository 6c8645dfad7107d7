"""Hand-built files of the ONNX contract, whose rollouts can be worked out in the head."""

import numpy as np
import onnx
import pytest
from surrogate_fields.problem import Problem
from surrogate_runtime.card import OPEN, Check, ModelCard, Validation

GRID = (16, 24)


@pytest.fixture
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def counter(tmp_path):
    """Makes a file whose next frame is the last one plus 1, and whose checks are the mean and that increment.

    With `rate`, it adds a parameter and a constant instead. With `memory`, it adds the steps taken so far.
    """

    def make(
        limit=1000.0, usual=(-50.0, 50.0), rate=False, memory=False, name="model.onnx", grid=GRID, **changes
    ):
        sides, ones, axes = ", ".join(map(str, grid)), ", 1" * len(grid), list(range(2, 3 + len(grid)))
        window, ahead = f"float[batch, 2, 1, {sides}]", f"float[batch, 1, 1{ones}]"
        inputs, outputs, increment = (
            f"{window} history",
            f"{window} next_history",
            "increment = Identity(one)",
        )
        if rate:
            inputs += f", float[batch, 1, {sides}] constants, float[batch, 1] parameters"
            increment = "c = Unsqueeze(constants, time) p = Reshape(parameters, column) increment = Add(c, p)"
        if memory:
            inputs, outputs = f"{inputs}, {ahead} memory", f"{outputs}, {ahead} next_memory"
            increment = "increment = Identity(memory) next_memory = Add(memory, one)"
        model = onnx.parser.parse_model(f"""
            <ir_version: 8, opset_import: ["": 18]> counter ({inputs}) => ({outputs}, float[batch, 2] checks)
            <float one = {{1}}, int64[1] time = {{1}}, int64[1] end = {{2}},
             int64[{len(axes)}] cells = {{{str(axes)[1:-1]}}},
             int64[{len(axes) + 2}] column = {{-1, 1, 1{ones}}}> {{
                last = Slice(history, time, end, time)
                {increment}
                frame = Add(last, increment)
                next_history = Concat<axis = 1>(last, frame)
                change = Sub(frame, last)
                both = Concat<axis = 1>(last, change)
                checks = ReduceMean<keepdims = 0>(both, cells)
            }}""")
        names = {"constants": ("c",), "parameters": ("p",)} if rate else {}
        card = {
            "problem": Problem(
                "counter", ("u",), grid, ("periodic", "wall", "wall")[: len(grid)], frame_time=0.5, **names
            ),
            "history": 2,
            "memory_shape": (1,) * (2 + len(grid)) if memory else None,
            "checks": (
                Check("mean of u", "u", "level", limits=(-OPEN, limit), usual=usual),
                Check("correction of u", "u", "fixed", of_next_frame=True, limits=(-OPEN, 20.0)),
            ),
            "field_scales": (1.0,),
            "field_ranges": ((0.0, 10.0),),
            "constant_ranges": ((0.0, 1.0),) * rate,
            "parameter_ranges": ((0.0, 3.0),) * rate,
            "misfit_limits": (0.1,),
            "validation": Validation(3, (0.01,) * 10, tuple(np.arange(1, 11) / 1000), 0.5),
        }
        onnx.helper.set_model_props(model, ModelCard(**card | changes).metadata())
        onnx.save(model, tmp_path / name)
        return tmp_path / name

    return make


@pytest.fixture
def counting():
    """Frames (sim, time, field, *grid) in which frame k holds k plus its simulation's offset."""

    def make(offsets=(0,), frames=3, grid=GRID):
        values = np.add.outer(offsets, np.arange(frames))
        return np.multiply.outer(values, np.ones((1, *grid))).astype(np.float32)

    return make
