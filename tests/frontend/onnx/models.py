"""Makes ONNX models from ONNX's own text syntax."""

from collections.abc import Sequence

import onnx
import onnx.parser


def parse(
    inputs: str, body: str, outputs: Sequence[str] = ("y",), opset: int = 17, functions: str = ""
) -> onnx.ModelProto:
    """A model whose outputs have no declared type."""
    header = f'<ir_version: 9, opset_import: ["" : {opset}, "local" : 1]>'
    model = onnx.parser.parse_model(f"{header} test ({inputs}) => () {{ {body} }} {functions}")
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    return model
