"""The lines that a downstream program needs."""

from pathlib import Path

from surrogate_fields.problem import GIVEN_FRAMES
from surrogate_runtime import Engine


def snippet(model: str | Path) -> str:
    """Python that steps this file with onnxruntime alone, and stops at a failed check."""
    card = Engine(model, "cpu", threads=1).card
    problem = card.problem
    shape = ", ".join(map(str, (card.history, len(problem.fields), *problem.grid)))
    fixed = {"constants": (len(problem.constants), *problem.grid), "parameters": (len(problem.parameters),)}
    inputs = {name: ", ".join(map(str, sides)) for name, sides in fixed.items() if sides[0]}
    state = ["history", "memory"] if card.memory_shape else ["history"]
    feed = ", ".join(f'"{name}": {name}' for name in (*state, *inputs))
    lines = [
        "import numpy as np, onnxruntime",
        "",
        f"session = onnxruntime.InferenceSession({str(model)!r})",
        "about = session.get_modelmeta().custom_metadata_map",
        'low, high = (np.array(about[f"surrogate.check_{end}"].split(), float) for end in ("low", "high"))',
        f"history = ...  # float32 (batch, {shape}): frames in physical units, oldest first",
        *(f"{name} = ...  # float32 (batch, {sides})" for name, sides in inputs.items()),
    ]
    if card.needed_frames > card.history:
        lines.append(
            f"# The model needs at least {card.needed_frames} true frames of a simulation to have passed."
        )
    if card.memory_shape:
        lines.append(
            f"memory = np.zeros((len(history), {', '.join(map(str, card.memory_shape))}), np.float32)"
        )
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
