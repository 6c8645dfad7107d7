"""XDMF time series as FEniCS and meshio write them: the XML gives the order and times, HDF5 the values.

meshio's own reader expects one collection that holds every field, which FEniCS does not write.
"""

import io
from collections import defaultdict
from functools import partial
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import NotFound, Unreadable, Unsupported

from ..contents import Contents, Variable, require_loadable
from .hdf5_arrays import read_part
from .mesh import Lattice, lattice_of, require_few_points


def read(path: Path) -> list[Contents]:
    """One part for each time."""
    require_loadable(path, path.stat().st_size)
    root = ElementTree.parse(path).getroot()
    frames: dict[float | None, dict[str, Variable]] = defaultdict(dict)
    lattices: dict[tuple[str | None, str], Lattice] = {}
    mesh, lattice = root.find(".//Geometry/.."), None
    for grid in root.iter("Grid"):
        mesh = grid if grid.find("Geometry") is not None else mesh  # other grids refer to it
        time = grid.find("Time")
        for attribute in grid.findall("Attribute"):
            item, centre = attribute.find("DataItem"), attribute.get("Center", "Node")
            if mesh is None or item is None or centre not in ("Node", "Cell"):
                raise Unsupported(
                    f"'{attribute.get('Name')}' in {path} is not given at the points or cells of a mesh.",
                    "Save it with write_function (DOLFINx) or write (DOLFIN), not as a checkpoint.",
                )
            key = (mesh.findtext("Geometry/DataItem"), centre)
            if key not in lattices:
                lattices[key] = lattice_of(_points(path, mesh, centre), path)
            lattice, name = lattices[key], attribute.get("Name", "u")
            variable = lattice.variable(name, int(np.prod(_shape(item)[1:])), partial(_values, path, item))
            frames[None if time is None else float(time.attrib["Value"])][name] = variable
    if lattice is None:
        raise Unreadable(f"{path} holds no field.", "Give the file that the functions were written to.")
    linked = {_place(path, item)[0] for item in root.iter("DataItem") if item.get("Format") == "HDF"}
    return [
        Contents(
            path,
            "XDMF",
            tuple(variables.values()),
            f"frame {number}" if len(frames) > 1 else "",
            times=None if time is None else np.array([time]),
            coordinates=lattice.coordinates,
            linked=tuple(sorted(linked)),
        )
        for number, (time, variables) in enumerate(frames.items())
    ]


def _points(path: Path, mesh: Element, centre: str) -> Array:
    items = mesh.findall("Geometry/DataItem")
    if len(items) != 1:
        raise Unsupported(
            f"The mesh in {path} is not a list of points.",
            "Import its HDF5 file instead, with --spacing, --time-step and --axes (XDMF stores x last).",
        )
    require_few_points(path, _shape(items[0])[0])
    points = _values(path, items[0])
    if centre == "Node":
        return points
    return np.asarray(points[_values(path, mesh.findall("Topology/DataItem")[0]).astype(int)].mean(1))


def _shape(item: Element) -> tuple[int, ...]:
    return tuple(map(int, item.attrib["Dimensions"].split()))


def _place(path: Path, item: Element) -> tuple[Path, str]:
    file, _, name = (item.text or "").strip().rpartition(":")
    if not (path.parent / file).is_file():
        raise NotFound(f"{path} refers to {file}, which is not beside it.", "Copy the two files together.")
    return path.parent / file, name


def _values(path: Path, item: Element) -> Array:
    if item.get("Format") != "HDF":
        return np.loadtxt(io.StringIO(" ".join((item.text or "").split()))).reshape(_shape(item))
    return read_part(*_place(path, item), ()).reshape(_shape(item))
