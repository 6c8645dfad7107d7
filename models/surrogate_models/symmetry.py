"""Moving frames by a symmetry of the grid."""

from torch import Tensor

from .config import Symmetry


def apply_symmetry(planes: Tensor, symmetry: Symmetry, signed: bool = True) -> Tensor:
    """Move (..., field, x, y). Planes that are not the fields themselves keep their sign."""
    if symmetry.flips:
        planes = planes.flip([axis - 2 for axis in symmetry.flips])
    if symmetry.swap:
        planes = planes.mT
    if signed and -1 in symmetry.signs:
        planes = planes * planes.new_tensor(symmetry.signs)[:, None, None]
    return planes


def describe_symmetry(symmetry: Symmetry, fields: tuple[str, ...]) -> str:
    motions = {
        (0,): "reflection in x",
        (1,): "reflection in y",
        (0, 1): "a half turn",
        (): "swapping x and y",
    }
    negated = [name for name, sign in zip(fields, symmetry.signs, strict=True) if sign < 0]
    return motions[symmetry.flips] + (f" ({', '.join(negated)} changing sign)" if negated else "")
