"""Networks by name. To add one, write its file and add a line to `settings.NETWORKS`."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from surrogate_common.errors import NotFound, UserCodeError
from surrogate_common.user_code import load_object
from torch import nn

from ..settings import NETWORKS
from .spec import NetworkSpec

NetworkClass: TypeAlias = Callable[[NetworkSpec], nn.Module]

_IN_MEMORY = "<python>"
_given: dict[str, NetworkClass] = {}


def register(network: NetworkClass | str, name: str | None = None) -> str:
    """Let this process build a class, or FILE.py:CLASS, that the user named. Gives its name for that.

    A name in a run's files is never enough to run code: only what is registered is built.
    """
    if isinstance(network, str):
        if network in NETWORKS or network.startswith(_IN_MEMORY):
            return network
        file, _, attribute = network.rpartition(":")
        name, network = name or f"{Path(file).resolve()}:{attribute}", load_object(network)
    assert not isinstance(network, str)
    name = name or f"{_IN_MEMORY}:{network.__name__}"
    _given[name] = network
    return name


def build_network(model: str, spec: NetworkSpec) -> nn.Module:
    """A built-in network by its name, or one that was registered."""
    if model in NETWORKS:
        module, name = NETWORKS[model].split(":")
        network: NetworkClass = getattr(importlib.import_module(f"{__name__}.{module}"), name)
        return network(spec)
    if model not in _given:
        name = model.rpartition(":")[2]
        origin = "a class given in Python" if model.startswith(_IN_MEMORY) else "in a file that was not named"
        raise NotFound(
            f"This run's network, {name}, was {origin}.",
            f"Open it with `load_run(path, model={name})`, or give --model FILE.py:{name}.",
        )
    try:
        return _given[model](spec)
    except TypeError as error:
        raise UserCodeError(
            f"The network {Path(model).name} cannot be built ({error}).",
            "It must be a class or function that takes one argument, a NetworkSpec.",
        ) from error
