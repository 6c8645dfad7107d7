"""Cores: the fitted, interpretable part of a step, which a network may correct."""

from collections.abc import Callable

from ..config import CoreConfig, LinearCoreConfig, ModelConfig
from .core import Core
from .linear import LinearCore

CORES: dict[type[CoreConfig], Callable[[ModelConfig], Core]] = {LinearCoreConfig: LinearCore}
