"""python rollout.py MODEL.onnx START.npy STEPS OUT.npy, with START shaped (sim, time, field, *grid)."""

import sys

import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
about = session.get_modelmeta().custom_metadata_map
low, high = (np.array(about[f"surrogate.check_{end}"].split(), float) for end in ("low", "high"))
shapes, given, frames = {x.name: x.shape[1:] for x in session.get_inputs()}, np.load(sys.argv[2]), []
state, length = (
    {name: np.zeros((len(given), *shape), "f4") for name, shape in shapes.items()},
    shapes["history"][0],
)
assert given.shape[1] >= int(about.get("surrogate.fewest_frames", length)), "too few frames to start from"
assert not shapes.keys() - {"history", "memory"}, "this model needs constants or parameters"
for step in range(length - given.shape[1], int(sys.argv[3]) + 1):
    if step <= 0:  # a true window; the earlier ones only prime the memory
        state["history"] = given[:, : given.shape[1] + step][:, -length:].astype("f4")
    frames.append(state["history"][:, -1])
    *following, checks = session.run(None, state)
    assert ((low <= checks) & (checks <= high)).all(), f"a check failed at step {step}"
    state = dict(zip(state, following, strict=True))
np.save(sys.argv[4], np.stack(frames[-int(sys.argv[3]) :], axis=1))
