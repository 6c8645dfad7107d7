"""From a trained run to a verified ONNX file."""

import lazy_loader
import surrogate_runtime  # noqa: F401  (it turns onnxruntime's telemetry off)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
