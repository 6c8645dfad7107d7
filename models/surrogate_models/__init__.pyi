from .evaluation.stage import evaluate as evaluate
from .grad_cam import explain as explain
from .networks.spec import NetworkSpec as NetworkSpec
from .runs.loading import Run as Run
from .runs.loading import load_run as load_run
from .settings import TrainSettings as TrainSettings
from .training.stage import require_trainable as require_trainable
from .training.stage import train as train
