"""The rollout engine and its guard. It needs NumPy and onnxruntime, and never torch."""

import os

import lazy_loader

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when onnxruntime is imported

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
