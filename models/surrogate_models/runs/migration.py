"""Reading runs of format 1, whose records and tensors go by other names. Later ones pass unchanged."""

from typing import Any, TypeVar

T = TypeVar("T")
Plain = dict[str, Any]

_TENSOR_NAMES = {
    "scaling.spread": "scaling.std",
    "scaling.constant_spread": "scaling.constant_std",
    "scaling.condition_spread": "scaling.condition_std",
    "learned.spread": "learned.std",
    "learned.answer_scale": "learned.output_scale",
    "learned.backdrop": "learned.mean_pattern",
}
_OUTPUT_CLAMP = "learned.fence"  # its limits are no longer applied


def _renamed(record: Plain, **names: str) -> Plain:
    return {names.get(key, key): value for key, value in record.items()}


def migrate_config(config: Plain) -> Plain:
    """A `ModelConfig`'s JSON."""
    if "core_degree" not in config:
        return config
    degree, network = config["core_degree"], config["network"]
    if network:
        kernel = network["trail"] and _renamed(network["trail"], rate="decay")
        network = _renamed(network, backdrop="mean_pattern") | {"memory_kernel": kernel}
    symmetries = [one | {"swap": [0, 1] if one["swap"] else []} for one in config["symmetries"]]
    core = None if degree is None else {"kind": "linear", "degree": degree}
    return config | {"core": core, "network": network, "symmetries": symmetries}


def migrate_record(record: Plain) -> Plain:
    """A `RunRecord`'s JSON."""
    if "blueprint" not in record:
        return record
    rounds, replay = (
        [_renamed(one, setbacks="restarts") for one in every]
        for every in (record["rounds"], record["settings"]["replay"])
    )
    config = record["blueprint"] and migrate_config(record["blueprint"])
    return record | {"config": config, "rounds": rounds, "settings": record["settings"] | {"replay": replay}}


def migrate_trainer_state(state: Plain) -> Plain:
    """A checkpoint's JSON."""
    state = _renamed(state, blueprint="config", best_merit="best_metric", setbacks="restarts")
    return state | {"record": migrate_record(state["record"]), "config": migrate_config(state["config"])}


def migrate_tensors(tensors: dict[str, T]) -> dict[str, T]:
    """A stepper's or a checkpoint's tensors, in which a stepper's names follow a slash."""
    parts = ((name.rpartition("/"), tensor) for name, tensor in tensors.items())
    return {
        prefix + slash + _TENSOR_NAMES.get(name, name): tensor
        for (prefix, slash, name), tensor in parts
        if name != _OUTPUT_CLAMP
    }
