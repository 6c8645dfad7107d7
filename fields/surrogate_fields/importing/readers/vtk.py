"""One frame in a VTK file. meshio reads `.vtk` and `.vtu`; the other kinds need VTK's own package."""

import hashlib
import importlib.util
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import meshio
import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import Unavailable

from ..contents import Contents, loaded, require_loadable
from .mesh import Lattice, lattice_of, require_few_points

_MESHIO = {".vtk": meshio.vtk.read, ".vtu": meshio.vtu.read}
_VTK = {
    ".vti": "vtkXMLImageDataReader",
    ".vtr": "vtkXMLRectilinearGridReader",
    ".vts": "vtkXMLStructuredGridReader",
}
ENDINGS = (*_MESHIO, *_VTK)
_latest: dict[bytes, Lattice] = {}  # the frames of a series share one grid


class _Frame(NamedTuple):
    points: Array  # the mesh's own or, if they hold no data, the centres of its cells
    fields: dict[str, Array]  # at those points
    notes: dict[str, Array]  # the file's own numbers
    elsewhere: list[str]  # the names of fields at other points


def read(path: Path) -> list[Contents]:
    """The one frame."""
    require_loadable(path, path.stat().st_size)
    load = _with_meshio if path.suffix.lower() in _MESHIO else _with_vtk
    points, fields, notes, elsewhere = loaded(load, path)
    key = hashlib.sha256(points.tobytes()).digest()
    if key not in _latest:
        _latest.clear()
        _latest[key] = lattice_of(points, path)
    lattice = _latest[key]
    variables = tuple(
        lattice.variable(
            name, values.size // len(points), partial(lambda n: loaded(load, path).fields[n], name)
        )
        for name, values in fields.items()
        if not name.startswith("vtk")  # bookkeeping, such as vtkGhostType
    )
    stated = [np.ravel(v)[:1].astype(float) for n, v in notes.items() if n.lower() in ("time", "timevalue")]
    times = stated[0] if stated else None
    unread = tuple(
        f"{name} (cell data beside point data)" for name in elsewhere if not name.startswith("vtk")
    )
    return [Contents(path, "VTK", variables, times=times, coordinates=lattice.coordinates, unread=unread)]


def _with_meshio(path: Path) -> _Frame:
    mesh = _MESHIO[path.suffix.lower()](str(path))
    require_few_points(path, len(mesh.points))
    if mesh.point_data or not mesh.cell_data:
        return _Frame(mesh.points, mesh.point_data, mesh.field_data, list(mesh.cell_data))
    centres = np.concatenate([mesh.points[block.data].mean(axis=1) for block in mesh.cells])
    fields = {name: np.concatenate(blocks) for name, blocks in mesh.cell_data.items()}
    return _Frame(centres, fields, mesh.field_data, [])


def _with_vtk(path: Path) -> _Frame:
    if not importlib.util.find_spec("vtkmodules"):
        raise Unavailable(f"Reading {path} needs VTK's own package.", "Run: pip install 'pde-surrogate[vtk]'")
    from vtkmodules import vtkFiltersCore, vtkIOXML
    from vtkmodules.util.numpy_support import vtk_to_numpy

    def arrays(data: Any) -> dict[str, Array]:
        numeric = filter(None, map(data.GetArray, range(data.GetNumberOfArrays())))
        return {array.GetName(): vtk_to_numpy(array).copy() for array in numeric}

    reader, failures = getattr(vtkIOXML, _VTK[path.suffix.lower()])(), []
    for source in (reader, reader.GetExecutive()):
        source.AddObserver("ErrorEvent", lambda *event: failures.append(event))  # it never raises
    reader.SetFileName(str(path))
    reader.Update()
    if failures:
        raise OSError("VTK finds it damaged")
    grid = reader.GetOutput()
    require_few_points(path, grid.GetNumberOfPoints())
    fields, cells = arrays(grid.GetPointData()), arrays(grid.GetCellData())
    placed = vtkFiltersCore.vtkAppendFilter() if fields else vtkFiltersCore.vtkCellCenters()
    placed.SetInputData(grid)
    placed.Update()
    points = vtk_to_numpy(placed.GetOutput().GetPoints().GetData()).copy()
    return _Frame(points, fields or cells, arrays(grid.GetFieldData()), list(cells) if fields else [])
