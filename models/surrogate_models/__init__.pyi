from .evaluation import evaluate as evaluate
from .grad_cam import explain as explain
from .loading import Run as Run
from .loading import load_run as load_run
from .networks.spec import NetworkSpec as NetworkSpec
from .settings import TrainSettings as TrainSettings
from .training.stage import require_trainable as require_trainable
from .training.stage import train as train
