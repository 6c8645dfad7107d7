import onnx_ir


def rewrite(model: onnx_ir.Model) -> None:
    pass
