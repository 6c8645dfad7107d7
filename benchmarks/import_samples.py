"""Import other people's files and compare each result with the right one.

    python benchmarks/import_samples.py FOLDER

FOLDER holds the files named below, which are not part of this project: they come from the repositories of
baler, DeePyMoD, PyDMD, me700-hw4, PhyCRNet, py-pde and PySINDy,
or were written with py-pde, jax-cfd and The Well.
"""

import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import scipy.io
from surrogate_fields import BadInput, import_files

WALLS, PERIODIC = ("wall", "wall"), ("periodic", "periodic")


def joined(dataset):
    """Every frame, in the order of the splits."""
    return np.concatenate([one.read() for split in ("train", "valid", "test") for one in dataset[split]])


def stored(path, name):
    with h5py.File(path) as file:
        return file[name][()]


def fenicsx_frames(folder):
    with h5py.File(folder / "fenicsx_diffusion/diffusion.h5") as file:
        x, y = file["Mesh/mesh/geometry"][()].round(6).T
        names = sorted(file["Function/uh"], key=lambda name: float(name.replace("_", ".")))
        return np.array([file["Function/uh"][name][()][np.lexsort((y, x))].reshape(51, 51) for name in names])


def fno_frames(folder):
    file = scipy.io.loadmat(folder / "fno_layout_v5.mat")
    return np.concatenate([file["a"][:, None], np.moveaxis(file["u"], 3, 1)], axis=1)


def cases(folder):
    """Name, options, and either a word of the refusal or the frames with facts about the problem."""
    flow = np.stack([stored(folder / "jaxcfd_kolmogorov_32_netcdf4.nc", name) for name in "uv"], axis=1)
    well = np.moveaxis(stored(folder / "thewell_dummy.hdf5", "t1_fields/field"), 4, 2)
    pieces = np.concatenate([well[:, a:b].reshape(-1, 2, 32, 32) for a, b in ((0, 4), (4, 7), (7, 10))])
    walled, periodic = {"boundaries": WALLS}, {"boundaries": PERIODIC}
    yield (name := "baler_CFD_animation.npz"), {}, (np.load(folder / name)["data"], walled)
    yield (name := "deepymod_experimental_2DAD.npy"), {}, (np.load(folder / name).transpose(2, 0, 1), walled)
    yield (name := "pydmd_heat_90.npy"), {}, "--grid-shape 21,21"
    yield name, {"grid_shape": "21,21"}, (np.load(folder / name).T, {"grid": (21, 21)} | walled)
    yield "fenicsx_diffusion", {}, (fenicsx_frames(folder), {"frame_time": 0.02} | walled)
    yield "phycrnet_IC_Burgers.mat", {}, "too few frames"
    yield "pypde_storage_2.hdf5", {}, "CylindricalSymGrid"
    burgers = scipy.io.loadmat(folder / "pysindy_burgers_1d.mat")["usol"].real.T
    yield "pysindy_burgers_1d.mat", {}, (burgers, {"grid": (256,)})
    yield (name := "pypde_allen_cahn_periodic.hdf5"), {}, (stored(folder / name, "data"), periodic)
    mixed = {"fields": ("u", "v"), "boundaries": ("periodic", "wall")}
    yield (name := "pypde_wave_mixed_bc.hdf5"), {}, (stored(folder / name, "data"), mixed)
    for version in (3, 4):
        yield f"jaxcfd_kolmogorov_32_netcdf{version}.nc", {}, (flow, {"fields": ("u", "v")} | periodic)
    yield (
        "thewell_dummy.hdf5",
        {},
        (pieces, {"fields": ("field_x", "field_y"), "constants": ("constant_field",)}),
    )
    for version in (5, 73):
        yield f"fno_layout_v{version}.mat", {}, (fno_frames(folder), periodic)


def check(path, options, right):
    with tempfile.TemporaryDirectory() as out:
        try:
            dataset = import_files(path, out, **options)
        except BadInput as error:
            return isinstance(right, str) and right in str(error), f"Refused: {error}".replace(
                str(path), path.name
            )
        problem, frames = dataset.problem, joined(dataset)
    result = f"{frames.shape} {', '.join(problem.fields)}; {', '.join(problem.boundaries)}"
    if isinstance(right, str):
        return False, result
    same = np.array_equal(frames.ravel(), right[0].astype(np.float32).ravel())
    return same and all(getattr(problem, name) == value for name, value in right[1].items()), result


def main():
    folder, wrong = Path(sys.argv[1]), 0
    print("| File | Right | Result |\n|---|---|---|")
    for name, options, right in cases(folder):
        passed, result = check(folder / name, options, right)
        wrong += not passed
        print(f"| {name} | {'yes' if passed else 'NO'} | {result} |")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
