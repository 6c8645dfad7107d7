"""Cores: the fitted, interpretable part of a step, which a network may correct."""

from collections.abc import Callable

from ..config import ModelConfig
from .core import Core
from .linear import LinearCore

CORES: dict[str, Callable[[ModelConfig], Core]] = {"linear": LinearCore}  # by `CoreConfig.kind`
