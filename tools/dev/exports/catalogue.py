"""The models that can be checked. This imports no framework, so any Python can read it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    framework: str  # Names a requirements file, and so a virtual environment.
    recipe: str  # "module.function". It takes a folder and `arguments`, and returns an Export.
    arguments: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()  # For Ingot.
    largest_error: float = 1e-3  # Relative L2.
    least_cosine: float | None = None  # In place of the L2 error, where rounding to integers magnifies any difference.


def both_exporters(name: str, function: str) -> dict[str, Entry]:
    return {
        f"{name}-{exporter}": Entry("pytorch", f"from_pytorch.{function}", (exporter,))
        for exporter in ("dynamo", "torchscript")
    }


def saved(prefix: str, framework: str, recipe: str, names: str) -> dict[str, Entry]:
    """Models in their framework's own format."""
    return {f"{prefix}-{name.lower()}": Entry(framework, recipe, (name,), largest_error=1e-4) for name in names.split()}


KERAS_APPLICATIONS = """ResNet50 ResNet50V2 VGG16 DenseNet121 InceptionV3 InceptionResNetV2 Xception MobileNet
    MobileNetV2 MobileNetV3Small MobileNetV3Large NASNetMobile EfficientNetB0 EfficientNetV2B0 ConvNeXtTiny"""
AUTOGRAPH_FUNCTIONS = """collatz newton moving_average early_exit greedy_decoder nested_loops insertion_sort
    switch_and_count momentum_step recurrent_gradient"""
PADDLE_NETWORKS = """alexnet vgg11 resnet50 resnext50_32x4d mobilenet_v2 mobilenet_v3_large densenet121 googlenet
    shufflenet_v2_x1_0 squeezenet1_1"""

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
    **saved("saved-keras", "keras", "from_keras.application", KERAS_APPLICATIONS),
    **saved("saved-keras", "keras", "from_keras.saved_lstm", "lstm"),
    **saved("saved-autograph", "keras", "from_autograph.export", AUTOGRAPH_FUNCTIONS),
    **saved("saved-paddle", "paddle", "from_paddle.vision_network", PADDLE_NETWORKS),
    **saved("saved-paddle", "paddle", "from_paddle.saved_lstm", "lstm"),
}
