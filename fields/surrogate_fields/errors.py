"""What can be wrong with simulations and rollouts. `surrogate_common.errors` has the general failures."""

from surrogate_common.errors import BadInput as BadInput
from surrogate_common.errors import SurrogateError as SurrogateError


class InvalidData(BadInput):
    """The values cannot be learnt from: NaN, fill values, uneven steps, too few frames."""


class Ambiguous(BadInput):
    """A file can be read in more than one way. The cure names the option that decides."""


class Incompatible(BadInput):
    """Two things are of different problems, such as a model and the frames that it is given."""


class CheckFailed(SurrogateError):
    """A physics check failed."""

    exit_status = 3
