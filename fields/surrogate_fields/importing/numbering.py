"""What the names of files, groups and arrays say: their numbers, and the split that they belong to."""

import re

SPLITS = ("train", "valid", "test")
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "valid"),
    **dict.fromkeys(("test", "testing"), "test"),
}
NUMBER = re.compile(r"(\d+(?:\.\d+)?(?:e[-+]\d+)?)")


def natural_key(text: object) -> list[str | float]:
    """Sorts frame2 before frame10, and t0.25 before t0.5."""
    return [float(piece) if i % 2 else piece for i, piece in enumerate(NUMBER.split(str(text)))]
