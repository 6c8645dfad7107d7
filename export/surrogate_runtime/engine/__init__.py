"""Stepping an exported file with onnxruntime."""
