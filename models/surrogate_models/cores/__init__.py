"""Cores: the fitted, interpretable part of a step, which a network may correct."""

from collections.abc import Callable

from ..config import CoreConfig, EquationCoreConfig, LinearCoreConfig, ModelConfig
from .core import Core
from .equation_core import EquationCore
from .linear import LinearCore

CORES: dict[type[CoreConfig], Callable[[ModelConfig], Core]] = {
    LinearCoreConfig: LinearCore,
    EquationCoreConfig: EquationCore,
}
