"""Write APEBench's data for published.py. It pins an older exponax, so it needs an environment of its own.

    python -m venv apebench && apebench/bin/pip install apebench==0.1.1
    apebench/bin/python benchmarks/apebench_data.py FOLDER [NAME ...]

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
    "diff_kdv": {"num_spatial_dims": 1},
    "phy_kolm_flow": {"num_spatial_dims": 2, "num_points": 64},
    "phy_gs_type": {"num_spatial_dims": 2},
    "phy_unbal_adv": {"num_spatial_dims": 3, "num_points": 32},
    "phy_gs_type_3d": {"num_spatial_dims": 3, "num_points": 32},  # the suffix is ours
}

if __name__ == "__main__":
    for name in sys.argv[2:] or SCENARIOS:
        scenario = apebench.scenarios.scenario_dict[name.removesuffix("_3d")](**SCENARIOS[name])
        folder = Path(sys.argv[1], name)
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / "train.npy", scenario.get_train_data())
        np.save(folder / "test.npy", scenario.get_test_data()[:, :101])
