"""Makes ONNX models from ONNX's own text syntax, and runs them."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import onnx
import onnx.numpy_helper
import onnx.parser


def parse(
    inputs: str, body: str, outputs: Sequence[str] = ("y",), opset: int = 17, functions: str = ""
) -> onnx.ModelProto:
    """A model whose outputs have no declared type."""
    header = f'<ir_version: 9, opset_import: ["" : {opset}, "local" : 1]>'
    model = onnx.parser.parse_model(f"{header} test ({inputs}) => () {{ {body} }} {functions}")
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    return model


def run_model(ingot, model, inputs, *options):
    """The outputs of a model, or of the file of that name, by way of .pb files, which hold every element type."""
    if isinstance(model, onnx.ModelProto):
        onnx.save(model, ingot.folder / "m.onnx")
        model = "m.onnx"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = []
        for array in inputs:
            files.append(folder / f"input_{len(files)}.pb")
            onnx.save_tensor(onnx.numpy_helper.from_array(array), files[-1])
        ingot("run", model, *files, *options, "-o", folder, "--output-format", "pb")
        count = len(list(folder.glob("output_*.pb")))
        return [onnx.numpy_helper.to_array(onnx.load_tensor(folder / f"output_{i}.pb")) for i in range(count)]
