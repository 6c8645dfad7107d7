"""Draw the pictures in docs/systems.md: a simulation of every system and family.

python benchmarks/system_pictures.py [SYSTEM...] [--out docs/images]
"""

import argparse
import io
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image
from surrogate_solvers import SYSTEMS, first_frames

SHOWN = (0, 20, 106)


def draw(system, path):
    figure = Figure(figsize=(10.5, 1.5), layout="constrained")
    for panel, family in zip(figure.subfigures(1, 3, wspace=0.03), ("usual", *system.families), strict=True):
        frames = first_frames(f"{system.name}:{family}", SHOWN[-1] + 1).frames[:, 0]
        panel.suptitle(system.name if family == "usual" else f"OOD: {family}", fontsize=10)
        for axes, number in zip(panel.subplots(1, len(SHOWN)), SHOWN, strict=True):
            frame = frames[number]
            axes.imshow(frame.T, origin="lower", interpolation="nearest")
            low, high = (f"{float(f'{value:.2g}'):g}" for value in (frame.min().round(3) + 0, frame.max()))
            axes.set(xticks=[], yticks=[])
            axes.set_xlabel(f"{number}: {low} to {high}", fontsize=7.5)
    buffer = io.BytesIO()
    figure.savefig(buffer, dpi=100)
    Image.open(buffer).convert("RGB").quantize(128).save(path, optimize=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("systems", nargs="*", default=list(SYSTEMS))
    parser.add_argument("--out", type=Path, default=Path("docs/images"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.systems:
        draw(SYSTEMS[name], options.out / f"systems-{name}.png")


if __name__ == "__main__":
    main()
