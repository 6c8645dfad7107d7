from .dataset import Dataset as Dataset
from .dataset import open_dataset as open_dataset
from .errors import BadInput as BadInput
from .errors import CheckFailed as CheckFailed
from .errors import SurrogateError as SurrogateError
from .problem import Problem as Problem
from .simulation import Simulation as Simulation
