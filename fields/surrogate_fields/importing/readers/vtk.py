"""One frame in a VTK file. meshio reads `.vtk` and `.vtu`; the other kinds need VTK's own package."""

import hashlib
import importlib.util
from functools import partial
from pathlib import Path
from typing import TypeAlias

import meshio
import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import BadInput

from ..contents import Contents, loaded, loaded_part, require_loadable
from .mesh import Lattice, lattice_of, require_few_points

_MESHIO = {".vtk": meshio.vtk.read, ".vtu": meshio.vtu.read}
_VTK = {
    ".vti": "vtkXMLImageDataReader",
    ".vtr": "vtkXMLRectilinearGridReader",
    ".vts": "vtkXMLStructuredGridReader",
}
_POINTS, _TIME, _UNREAD = " points", " time", " unread"  # no field's name
_latest: dict[bytes, Lattice] = {}  # the frames of a series share one grid
# The points, the fields at them, the file's own numbers, and the names of fields that lie elsewhere.
_Loaded: TypeAlias = tuple[Array, dict[str, Array], dict[str, Array], list[str]]


def read(path: Path) -> list[Contents]:
    require_loadable(path, path.stat().st_size)
    arrays = dict(loaded(_load, path))
    points, time, unread = arrays.pop(_POINTS), arrays.pop(_TIME), arrays.pop(_UNREAD)
    key = hashlib.sha256(points.tobytes()).digest()
    if key not in _latest:
        _latest.clear()
        _latest[key] = lattice_of(points, path)
    lattice = _latest[key]
    variables = tuple(
        lattice.variable(name, values.size // len(points), partial(loaded_part, _load, path, name, ()))
        for name, values in arrays.items()
        if not name.startswith("vtk")  # bookkeeping, such as vtkGhostType
    )
    return [
        Contents(
            path,
            "VTK",
            variables,
            times=time if time.size else None,
            coordinates=lattice.coordinates,
            unread=tuple(
                f"{name} (cell data beside point data)" for name in unread if not name.startswith("vtk")
            ),
        )
    ]


def _load(path: Path) -> dict[str, Array]:
    """The data at points or, if there is none, at the centres of cells."""
    ending = path.suffix.lower()
    points, fields, notes, unread = _with_meshio(path) if ending in _MESHIO else _with_vtk(path)
    times = [float(np.ravel(v)[0]) for name, v in notes.items() if name.lower() in ("time", "timevalue")]
    return {**fields, _TIME: np.array(times[:1]), _POINTS: points, _UNREAD: np.array(unread, str)}


def _with_meshio(path: Path) -> _Loaded:
    mesh = _MESHIO[path.suffix.lower()](str(path))
    require_few_points(path, len(mesh.points))
    if mesh.point_data or not mesh.cell_data:
        return mesh.points, mesh.point_data, mesh.field_data, list(mesh.cell_data)
    centres = np.concatenate([mesh.points[block.data].mean(axis=1) for block in mesh.cells])
    return (
        centres,
        {name: np.concatenate(blocks) for name, blocks in mesh.cell_data.items()},
        mesh.field_data,
        [],
    )


def _with_vtk(path: Path) -> _Loaded:
    if not importlib.util.find_spec("vtkmodules"):
        raise BadInput(f"Reading {path} needs VTK's own package.", "Run: pip install 'pde-surrogate[vtk]'")
    from vtkmodules import vtkFiltersCore, vtkIOXML
    from vtkmodules.util.numpy_support import vtk_to_numpy

    reader, failures = getattr(vtkIOXML, _VTK[path.suffix.lower()])(), []
    for source in (reader, reader.GetExecutive()):
        source.AddObserver("ErrorEvent", lambda *event: failures.append(event))  # it never raises
    reader.SetFileName(str(path))
    reader.Update()
    if failures:
        raise OSError("VTK finds it damaged")
    grid = reader.GetOutput()
    require_few_points(path, grid.GetNumberOfPoints())
    at_points = grid.GetPointData().GetNumberOfArrays() > 0
    placed = vtkFiltersCore.vtkAppendFilter() if at_points else vtkFiltersCore.vtkCellCenters()
    placed.SetInputData(grid)
    placed.Update()
    fields, notes = (
        {
            a.GetName(): vtk_to_numpy(a).copy()
            for i in range(data.GetNumberOfArrays())
            if (a := data.GetArray(i))
        }
        for data in (grid.GetPointData() if at_points else grid.GetCellData(), grid.GetFieldData())
    )
    cells = grid.GetCellData()
    unread = [cells.GetArrayName(i) for i in range(cells.GetNumberOfArrays()) if at_points]
    return vtk_to_numpy(placed.GetOutput().GetPoints().GetData()).copy(), fields, notes, unread
