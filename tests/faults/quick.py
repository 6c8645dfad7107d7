"""Training that takes a fraction of a second: three rounds of four updates."""

from cli.invoking import TINY_NETWORK
from surrogate_common.options import arguments_for
from surrogate_models.settings import TrainSettings

QUICK = TrainSettings(
    TINY_NETWORK, steps=12, history=1, device="cpu", without=("core", "symmetries", "hints", "memory")
)
QUICKLY = arguments_for(QUICK)
