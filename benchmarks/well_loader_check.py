"""The Well's own dataset class opens what `generate` writes, and returns the same numbers.

    pip install --no-deps --target well-only the_well einops    # its dependencies would replace torch
    PYTHONPATH=well-only python benchmarks/well_loader_check.py [--frames 12]

Exits with 1 if anything differs.
"""

import argparse
import sys
import tempfile

import numpy as np
from surrogate_solvers import generate
from the_well.data import WellDataset
from the_well.data.normalization import ZScoreNormalization

CASES = {
    "diffusion": {},
    "cdd": {"all_fields": True, "grid": 32},
    "kolmogorov": {"all_fields": True, "set": ["mesh=64", "viscosity=1e-3..1e-2"]},
}
WINDOW = 4


def compare(dataset, split):
    """The number of windows, and the largest difference in values, times and parameters."""
    theirs = WellDataset(path=str(dataset.path), well_split_name=split, n_steps_input=WINDOW - 1)
    windows = [(s, start) for s in dataset[split] for start in range(s.frames - WINDOW + 1)]
    assert len(theirs) == len(windows)
    assert tuple(theirs.metadata.field_names[0]) == dataset.problem.fields
    largest = 0.0
    for index, (simulation, start) in enumerate(windows):
        item = theirs[index]
        fields = np.concatenate([item["input_fields"], item["output_fields"]]).transpose(0, 3, 1, 2)
        scalars = dict(zip(theirs.metadata.constant_scalar_names, item["constant_scalars"], strict=True))
        differences = (
            fields - simulation.read(start, start + WINDOW),
            np.float32([scalars[name] for name in dataset.problem.parameters]) - simulation.parameters(),
            np.diff(item["input_time_grid"].double()).round(6) - dataset.problem.frame_time,
        )
        largest = max(largest, *(np.abs(difference).max(initial=0) for difference in differences))
    return len(windows), largest


def normalised_deviation(dataset, frames):
    """How far their loader, using our stats.yaml, leaves the training fields from mean 0 and deviation 1."""
    theirs = WellDataset(
        path=str(dataset.path),
        well_split_name="train",
        n_steps_input=frames - 1,
        use_normalization=True,
        normalization_type=ZScoreNormalization,
        min_std=0,
    )
    items = [theirs[index] for index in range(len(theirs))]
    observed = np.concatenate(
        [item[part][..., 0] for item in items for part in ("input_fields", "output_fields")]
    )
    return max(abs(observed.mean()), abs(observed.std() - 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--frames", type=int, default=12)
    frames, agreed = parser.parse_args().frames, True
    print("| System | Splits | Windows | Largest difference | Normalisation off by |\n|---|---|---|---|---|")
    for name, settings in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            dataset = generate(name, folder, train=3, valid=1, test=1, ood=1, frames=frames, **settings)
            windows, differences = zip(*(compare(dataset, split) for split in dataset.splits), strict=True)
            off = normalised_deviation(dataset, frames)
        print(f"| {name} | {len(windows)} | {sum(windows)} | {max(differences):g} | {off:.0e} |")
        agreed &= max(differences) == 0 and off < 1e-4
    sys.exit(not agreed)


if __name__ == "__main__":
    main()
