"""Other arrays as evidence for the axes, and the cause that is given for a shape that cannot be read."""

import numpy as np
import pytest
from surrogate_fields import inspect_files
from toys import drifting_heat


@pytest.fixture(scope="module")
def channel():
    """(80, 64, 32), carried along x, so that time and x are alike and y is the odd one out."""
    t, x, y = np.ogrid[:80, :64, :32]
    return (np.sin(0.13 * (x - t)) * np.cos(0.45 * y + 1) + 0.002 * x).astype("f4")


MASK = np.add.outer((np.arange(64) - 20) ** 2, (np.arange(32) - 16) ** 2) < 20


@pytest.mark.parametrize(
    "beside",
    [
        *(
            {"mask": MASK},
            {"m": MASK.astype(float)},
            {"m": MASK.T},
            {"depth": np.add.outer(range(64), range(32))},
        ),
        *({"t": np.arange(80)}, {"y": np.arange(32)}, {"timestamps": np.arange(80)}, {"lat": np.arange(32)}),
    ],
)
def test_other_arrays_show_the_axes(beside, channel, tmp_path):
    np.savez(tmp_path / "a.npz", u=channel, **beside)
    assert inspect_files(tmp_path / "a.npz", boundary="wall").axes == ("time", "x", "y")


def test_a_mask_is_evidence_wherever_it_lies(channel, saved, tmp_path):
    saved(np.moveaxis(channel, 0, 2), "a/data.npy"), saved(MASK, "a/mask.npy")
    assert inspect_files(tmp_path / "a", constant="mask", boundary="wall").axes == ("x", "y", "time")
    np.savez(tmp_path / "b.npz", sim0=channel, sim1=2 * channel, mask=MASK)
    problem = inspect_files(tmp_path / "b.npz", constant="mask", boundary="wall").problem
    assert (problem.grid, problem.constants) == ((64, 32), ("mask",))


def test_what_is_left_open_is_refused(channel, saved, tmp_path, refusal):
    assert "--axes time,x,y or --axes x,y,time" in refusal(saved(channel))
    np.savez(tmp_path / "a.npz", u=channel, mask=MASK, t=np.arange(32))
    assert "--axes time,x,y or --axes x,y,time" in refusal(tmp_path / "a.npz")


def test_fields_first_are_not_taken_for_simulations(heat, saved, refusal):
    path = saved(np.stack([heat[0], heat[1], 1e5 + heat[2]]))
    assert "--axes field,time,x,y or --axes sim,time,x,y" in refusal(path)


def test_volumes_are_not_taken_for_simulations(heat, saved, tmp_path, refusal):
    t, x, y, z = np.ogrid[:10, :16, :20, :20]
    volume = np.sin(np.pi * x / 8 - 0.7 * t) * np.cos(np.pi * y / 10 + 1) * np.sin(np.pi * z / 10 + 2)
    assert inspect_files(saved(volume)).axes == ("time", "x", "y", "z")
    np.savez(tmp_path / "a.npz", u=heat[0], z=np.arange(10))
    assert "3D" in refusal(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("shape", "cause", "cure"),
    [
        ((6, 20, 64, 16, 16), "64 fields", {"axes": "sim,time,field,x,y"}),
        ((3, 9, 16, 16, 16), "--axes sim,time,x,y,z", {"axes": "sim,time,x,y,z"}),
        ((3, 9, 65, 16, 16, 65), "more than 64 fields", None),
        ((3, 9, 2, 2, 16, 16, 16), "more than 6 axes", None),
        ((6, 20, 8, 8), "interpolate", None),
        ((9, 1024, 1024), "--thin-space 2", {"thin_space": 2, "axes": "time,x,y"}),
    ],
)
def test_a_shape_is_refused_for_its_true_cause(shape, cause, cure, saved, refusal):
    path = saved(np.random.default_rng(0).integers(0, 9, shape, "u1"))
    message = refusal(path)
    assert cause in message
    assert "too few frames" not in message
    if cure:
        inspect_files(path, **cure)


def test_cures_are_ones_that_can_work(heat, saved, tmp_path, refusal):
    assert "--thin-space" not in refusal(saved(heat[..., :8]), axes="n,t,x,y")
    assert "Leave out --thin-space" in refusal(saved(heat), thin_space=2)
    assert "2 kept of 10" in refusal(saved(heat), keep_frames=":2")
    assert "--field" not in refusal(saved(np.zeros((3, 65, 16, 16))), axes="t,c,x,y")
    (
        saved(drifting_heat(np.random.default_rng(0), (20, 24))[:, 0], "a/data.npy"),
        saved(heat[0, 0], "a/mask.npy"),
    )
    assert "--constant mask" in refusal(tmp_path / "a")
