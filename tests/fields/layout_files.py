"""Writers of small files that several of the import tests need."""

import h5py
import numpy as np
import scipy.io

X, Y, T = np.arange(20) * 0.5, np.arange(24) * 0.25, np.arange(10) * 0.1


def write_hdf5(path, arrays, **attributes):
    with h5py.File(path, "w") as file:
        file.update(arrays)
        file.attrs.update(attributes)
    return path


def write_matlab_73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.update({name: np.atleast_2d(array).T for name, array in arrays.items()})


CONTAINERS = {
    "plain.npz": lambda path, arrays: np.savez(path, **arrays),
    "packed.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "v4-7.mat": lambda path, arrays: scipy.io.savemat(path, arrays, do_compression=True),
    "v73.mat": write_matlab_73,
    "plain.h5": write_hdf5,
}


def write_well(path, heat, viscosities):
    def field(name, values, sample=True, time=True, dims=(True, True)):
        file[name] = values
        file[name].attrs.update(sample_varying=sample, time_varying=time, dim_varying=dims)

    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.attrs.update(grid_type="cartesian", n_trajectories=len(heat))
        file.update({"dimensions/time": T, "dimensions/x": X, "dimensions/y": Y})
        file["dimensions"].attrs["spatial_dims"] = ["x", "y"]
        field("t1_fields/w", np.stack([heat, -heat], axis=-1))
        field("t0_fields/height", Y, sample=False, time=False, dims=(False, True))
        field("scalars/nu", viscosities, time=False)
        file.create_group("t2_fields")
        for rank, names in enumerate((["height"], ["w"], [])):
            file[f"t{rank}_fields"].attrs["field_names"] = names
        for axis, kind in (("x", "PERIODIC"), ("y", "wall")):
            file.create_group(f"boundary_conditions/{axis}").attrs.update(
                bc_type=kind, associated_dims=[axis]
            )


def scrambled_mesh():
    order = np.random.default_rng(0).permutation(480)
    return np.stack(np.meshgrid(X, Y, [0.0], indexing="ij"), -1).reshape(-1, 3)[order], order
