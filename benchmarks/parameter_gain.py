"""What a parameter is worth as an input: the same data and budget, with it and without it.

surrogate generate gray-scott-b --set kill=0.049..0.055 --all-fields --train 40 --out DATASET
python benchmarks/parameter_gain.py DATASET FOLDER --minutes 2
"""

import argparse
from dataclasses import replace
from pathlib import Path

from surrogate_fields import open_dataset
from surrogate_models import evaluate, train
from surrogate_models.runs.record import MODEL


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=2)
    args = parser.parse_args()

    told = open_dataset(args.dataset)
    blind = replace(told, manifest=replace(told.manifest, problem=replace(told.problem, parameters=())))
    print("| Parameter | " + " | ".join(told.scored_splits) + " |")
    print("|---" * (1 + len(told.scored_splits)) + "|")
    for name, dataset in (("given", told), ("withheld", blind)):
        splits = evaluate(
            train(dataset, args.folder / name, minutes=args.minutes, without=("equation",)), dataset
        ).splits
        print(f"| {name} | " + " | ".join(f"{s.rows[MODEL].rmse:.2g}" for s in splits.values()) + " |")


if __name__ == "__main__":
    main()
