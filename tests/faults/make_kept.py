"""Make the tiny dataset, run and ONNX file that every later version must still open.

    python tests/faults/make_kept.py tests/faults/kept/format-2 [SIDE...]

Run it once for each new format version. Folders of released versions are never made again.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from surrogate_models import load_run
from surrogate_models.rollout import cases_of
from surrogate_pipeline.workflow import run_all
from toys import drifting_heat, write_dataset


def main(folder, grid):
    with tempfile.TemporaryDirectory() as scratch:
        made = Path(scratch)
        dataset = write_dataset(
            made / "dataset", lambda rng: drifting_heat(rng, grid, 10), train=3, valid=1, test=1
        )
        run_all(dataset.path, made, model="me-unet", steps=20, history=2, device="cpu")
        run, (cases,) = load_run(made), cases_of(dataset["test"])
        np.save(made / "predicted.npy", cases.predict(run.stepper))
        record = made / "run" / "export.json"
        record.write_text(record.read_text().replace(f"{made}/", ""))
        shutil.copytree(made, folder, ignore=shutil.ignore_patterns(".lock", "report.html*"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), tuple(map(int, sys.argv[2:])) or (16, 16))
