"""Networks by name. To add one, write its file and add a line to `settings.NETWORKS`."""

import importlib
from collections.abc import Callable
from typing import TypeAlias

from surrogate_fields.errors import BadInput
from surrogate_fields.user_code import load_object
from torch import nn

from ..settings import NETWORKS
from .spec import NetworkSpec

NetworkClass: TypeAlias = Callable[[NetworkSpec], nn.Module]

_IN_MEMORY = "<python>"
_given: dict[str, NetworkClass] = {}


def register(network: NetworkClass) -> str:
    """The name under which this process can build a class that was handed over in Python."""
    name = f"{_IN_MEMORY}:{network.__name__}"
    _given[name] = network
    return name


def build_network(model: str, spec: NetworkSpec) -> nn.Module:
    if model in NETWORKS:
        module, name = NETWORKS[model].split(":")
        network: NetworkClass = getattr(importlib.import_module(f"{__name__}.{module}"), name)
    elif model in _given:
        network = _given[model]
    elif model.startswith(_IN_MEMORY):
        name = model.partition(":")[2]
        raise BadInput(
            f"This run's network, {name}, was a class given in Python.",
            f"Open it there with `load_run(path, model={name})`, or train with --model FILE.py:{name}.",
        )
    else:
        network = load_object(model)
    return network(spec)
