"""The lines that a downstream program needs."""

from pathlib import Path

from surrogate_fields.problem import GIVEN_FRAMES
from surrogate_runtime import Engine


def snippet(model: str | Path) -> str:
    """Python that steps this file with onnxruntime alone, and stops at a failed check."""
    card = Engine(model, "cpu", threads=1).card
    shapes = {name: ", ".join(map(str, shape)) for name, shape in card.input_shapes.items()}
    state = ["history", "memory"] if card.memory_shape else ["history"]
    feed = ", ".join(f'"{name}": {name}' for name in shapes)
    lines = [
        "import numpy as np, onnxruntime",
        "",
        f"session = onnxruntime.InferenceSession({str(model)!r})",
        "about = session.get_modelmeta().custom_metadata_map",
        'low, high = (np.array(about[f"surrogate.check_{end}"].split(), float) for end in ("low", "high"))',
        f"history = ...  # float32 (batch, {shapes['history']}): frames in physical units, oldest first",
        *(f"{name} = ...  # float32 (batch, {sides})" for name, sides in shapes.items() if name not in state),
    ]
    if card.fewest_frames > card.history:
        lines.append(
            f"# The model needs at least {card.fewest_frames} true frames of a simulation to have passed."
        )
    if card.memory_shape:
        lines.append(f"memory = np.zeros((len(history), {shapes['memory']}), np.float32)")
        lines += [
            f"earlier = ...  # the {GIVEN_FRAMES - card.history} true windows before that one, oldest first",
            "for window in earlier:  # primes the memory",
            f"    memory = session.run(None, {{{feed.replace(': history', ': window')}}})[1]",
        ] * (card.history < GIVEN_FRAMES)
    lines += [
        "for step in range(100):",
        f"    {', '.join(state)}, checks = session.run(None, {{{feed}}})",
        '    assert ((low <= checks) & (checks <= high)).all(), f"a check failed at step {step}"',
        "    frame = history[:, -1]",
    ]
    return "\n".join(lines)
