"""The models that can be checked. This imports no framework, so any Python can read it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    framework: str  # Names a requirements file, and so a virtual environment.
    recipe: str  # "module.function". It takes a folder and `arguments`, and returns an Export.
    arguments: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()  # For Ingot.
    least_cosine: float | None = None  # In place of the L2 error, where rounding to integers magnifies any difference.


def both_exporters(name: str, function: str) -> dict[str, Entry]:
    return {
        f"{name}-{exporter}": Entry("pytorch", f"from_pytorch.{function}", (exporter,))
        for exporter in ("dynamo", "torchscript")
    }


MODELS = {
    **both_exporters("resnet50", "resnet50"),
    **both_exporters("mobilenet-v2", "mobilenet_v2"),
    **both_exporters("whisper-encoder", "whisper_encoder"),
    **both_exporters("vit-base", "vit_base"),
    **both_exporters("detr", "detr"),
    "minilm": Entry("pytorch", "published.minilm", ("onnx/model.onnx",)),
    "minilm-quantised": Entry("pytorch", "published.minilm", ("onnx/model_quantized.onnx",), least_cosine=0.99),
    "piper": Entry("pytorch", "published.piper", flags=("--dim", "Range=0..4096")),
    "keras-mobilenet-v3": Entry("keras", "from_keras.mobilenet_v3"),
    "keras-recurrent": Entry("keras", "from_keras.recurrent"),
    "paddle-mobilenet-v3": Entry("paddle", "from_paddle.mobilenet_v3"),
    "paddle-recogniser": Entry("paddle", "from_paddle.recogniser"),
}
