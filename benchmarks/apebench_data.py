"""Write APEBench's data for dimensions.py. It pins an older exponax, so it needs an environment of its own.

    python -m venv apebench && apebench/bin/pip install apebench==0.1.1
    apebench/bin/python benchmarks/apebench_data.py FOLDER

Each scenario gets FOLDER/<name>/train.npy (50 runs of 51 frames) and test.npy (30 runs of 101).
"""

import sys
from pathlib import Path

import apebench
import numpy as np

SCENARIOS = {
    "diff_disp": {"num_spatial_dims": 1},
    "diff_burgers": {"num_spatial_dims": 1},
    "diff_ks": {"num_spatial_dims": 1},
    "phy_unbal_adv": {"num_spatial_dims": 3, "num_points": 32},
}

if __name__ == "__main__":
    for name, settings in SCENARIOS.items():
        scenario, folder = apebench.scenarios.scenario_dict[name](**settings), Path(sys.argv[1], name)
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / "train.npy", scenario.get_train_data())
        np.save(folder / "test.npy", scenario.get_test_data()[:, :101])
