"""One module a format or layout. Each has `read(path) -> list[Contents]`, and is imported on first use."""

import importlib
from pathlib import Path

from surrogate_common.errors import Unsupported

from ..contents import Contents, decoding, pickle_refusal

READERS = {
    ".npy": "npy",
    ".npz": "npz",
    ".mat": "matlab",
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".he5"), "hdf5"),
    **dict.fromkeys((".nc", ".nc4", ".cdf", ".netcdf"), "netcdf"),
    **dict.fromkeys((".xdmf", ".xmf"), "xdmf"),
    **dict.fromkeys((".vtk", ".vti", ".vtr", ".vts", ".vtu"), "vtk"),
    ".pvd": "pvd",
}
PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")


def read_file(path: Path) -> list[Contents]:
    """What a file holds, by the reader for its ending."""
    ending = path.suffix.lower()
    if ending in PICKLES:
        raise pickle_refusal(path)
    if ending not in READERS:
        raise Unsupported(f"{path} is not in a known format.", f"Use one of: {', '.join(READERS)}.")
    reader = importlib.import_module(f"{__name__}.{READERS[ending]}")
    with decoding(path):
        found: list[Contents] = reader.read(path)
    return found
