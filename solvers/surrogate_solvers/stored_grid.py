"""The grid that a solver's frames are stored on."""

from surrogate_common.errors import InvalidOption, Unsupported, UserCodeError
from surrogate_fields.grid import SMALLEST_SIDE, Boundary, Grid, describe_shape, require_supported

from .settings import DEFAULT_SIDES
from .system import SIDES, System, Values


def stored_grid(system: System, values: Values, mesh: tuple[int, ...], along_x: int | None) -> Grid:
    """The solver's mesh, scaled to the points that `--grid` asks for. `shape[0]` always asks for the same.

    Args:
        values: the system's settings, which give the box's sides.
        mesh: the shape of the solver's mesh.
        along_x: the points to store along x. None is the mesh, coarsened to at most `DEFAULT_SIDES`.
    """
    periodic: tuple[Boundary, ...] = ("periodic",)
    boundaries = tuple(system.boundaries) or periodic * len(mesh)
    if len(boundaries) != len(mesh):
        raise UserCodeError(
            f"{system.name} has the boundaries {boundaries}, and a mesh of {describe_shape(mesh)}.",
            "Give one boundary for each axis.",
        )
    sides = [values.get(name, values["side"]) for name in SIDES[: len(mesh)]]
    if boundaries == periodic * 2 and len(set(sides)) == 1:
        # The paper's protocol stores a periodic square at one size, whatever its mesh.
        shape: tuple[int, ...] = (along_x or DEFAULT_SIDES[2],) * 2
    else:
        along_x = along_x or _default_along_x(system, mesh)
        shape = tuple(max(SMALLEST_SIDE, round(points * along_x / mesh[0])) for points in mesh)
    try:
        require_supported(shape)
    except Unsupported as error:
        raise InvalidOption(f"--grid cannot be {shape[0]}. {error.cause}", "Give a smaller --grid.") from None
    return Grid(shape, boundaries, tuple(side / points for side, points in zip(sides, shape, strict=True)))


def _default_along_x(system: System, mesh: tuple[int, ...]) -> int:
    if min(mesh) < SMALLEST_SIDE:
        raise Unsupported(
            f"The mesh of {system.name} is {describe_shape(mesh)}, and a side needs {SMALLEST_SIDE} points.",
            "Refine the mesh, or give --grid to interpolate it.",
        )
    longest = min(max(mesh), DEFAULT_SIDES[len(mesh)])
    return max(SMALLEST_SIDE, mesh[0] * longest // max(mesh))
