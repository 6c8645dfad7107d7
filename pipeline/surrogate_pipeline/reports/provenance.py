"""How a result was made and how fast it runs, as labelled lines of text."""

import shlex
from pathlib import Path
from typing import Any

from surrogate_common.options import arguments_for
from surrogate_common.text import counted
from surrogate_export.record import Export
from surrogate_fields.dataset.folder import Manifest
from surrogate_models.runs.record import RunRecord

from .tables import duration, number


def speed(export: Export) -> dict[str, str]:
    """The exported file's time for a step beside the solver's, and its agreement with torch."""
    facts = {"Engine": f"{duration(export.engine_seconds)} a step on the CPU, checks included"}
    if export.solver_seconds:
        ratio = export.solver_seconds / export.engine_seconds
        verdict = f"{number(max(ratio, 1 / ratio), 2)} times {'faster' if ratio > 1 else 'slower'}"
        facts["Solver"] = f"{duration(export.solver_seconds)} a frame on one core, when it made the data"
        facts["Ratio"] = f"The surrogate is {verdict} than the solver."
    else:
        facts["Solver"] = "not timed, since the data came from elsewhere"
    facts["Difference from torch"] = (
        f"{number(export.step_difference, 2)} after one step and {number(export.rollout_difference, 2)} "
        f"over {export.compared_steps}, at most, as a share of the field's standard deviation"
    )
    return facts


def provenance(
    record: RunRecord, weights: str, manifest: Manifest | None, export: Export | None
) -> dict[str, dict[str, Any]]:
    """Facts by heading. `weights` is the checksum of the run's weights."""
    settings, config = record.settings, record.config
    network = config and config.network
    training = {
        "options": shlex.join(arguments_for(settings)) or "the defaults",
        "seed": settings.seed,
        "network": f"{network.model}, {record.parameter_count:,} weights" if network else "none",
        "linear core": "yes" if config and config.core and config.core.is_linear else "no",
        "frames seen": config and config.history,
        "training": f"{record.steps:,} updates in {duration(record.seconds)}",
        "simulations": f"{record.training_simulations} train, {record.validation_simulations} valid",
        "device": f"{record.device}, {counted(record.threads, 'thread')}",
        "processes": record.processes,
        "versions": _text(record.versions),
        "data checksum": record.dataset_checksum,
        "weights checksum": weights,
    }
    sections: dict[str, dict[str, Any]] = {}
    if manifest:
        sections["Dataset"] = {key.replace("_", " "): _text(value) for key, value in manifest.source.items()}
        sections["Dataset"] |= {"splits": _text(manifest.counts), "versions": _text(manifest.versions)}
    sections["Run"] = training
    if export:
        size = f"{number(export.size / 1e6)} MB"
        sections["ONNX file"] = {"name": export.path.name, "size": size, "SHA-256": export.checksum}
    return sections


def _text(value: Any) -> str:
    """Reports get passed around, so files go by name and their folders are left out."""
    if isinstance(value, dict):
        return ", ".join(f"{k} {_text(v)}" for k, v in value.items() if v not in (None, [])) or "none"
    if isinstance(value, list):
        return ", ".join(map(_text, value[:8])) + (f" and {len(value) - 8:,} more" if value[8:] else "")
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:g}"
    return Path(value).name if isinstance(value, str) else str(value)
