from .downstream import snippet as snippet
from .record import Export as Export
from .record import read_export as read_export
from .stage import export_onnx as export_onnx
