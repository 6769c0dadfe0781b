"""Models from PyTorch, timm and Transformers, through either of PyTorch's exporters."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from .export import Array, Export, Sample, noise

OpenAxes = dict[str, dict[int, str]]  # For each input, in order, the names of the axes that stay open.


class Wrapper(torch.nn.Module):  # type: ignore[misc]
    """Gives a Transformers model positional inputs and a tuple of outputs."""

    def __init__(self, model: Any, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs

    def forward(self, *arguments: Any) -> Any:
        results = self.model(**dict(zip(self.inputs, arguments, strict=True)))
        return tuple(results[name] for name in self.outputs)


def export(model: Any, folder: Path, exporter: str, axes: OpenAxes, samples: list[list[Array]]) -> Export:
    """The last sample is traced. None of its open sizes may be 1, which the exporter would take to be fixed."""
    model.eval()
    tensors = [tuple(torch.from_numpy(array) for array in inputs) for inputs in samples]
    with torch.no_grad():
        results = [model(*inputs) for inputs in tensors]
    outputs = [[each.numpy() for each in (result if isinstance(result, tuple) else [result])] for result in results]

    path = folder / "model.onnx"
    shapes = tuple(axes.values())
    options: dict[str, Any] = {"dynamo": False, "dynamic_axes": axes}
    if exporter == "dynamo":
        options = {"dynamo": True, "dynamic_shapes": (shapes,) if isinstance(model, Wrapper) else shapes}
    torch.onnx.export(model, tensors[-1], str(path), input_names=list(axes), verbose=False, **options)
    return Export(path, [Sample(*pair) for pair in zip(samples, outputs, strict=True)])


def classifier(model: Any, folder: Path, exporter: str) -> Export:
    axes = {"image": {0: "batch", 2: "height", 3: "width"}}
    return export(model, folder, exporter, axes, [[noise(1, 3, 224, 224)], [noise(2, 3, 161, 200)]])


def resnet50(folder: Path, exporter: str) -> Export:
    import timm

    return classifier(timm.create_model("resnet50.a1_in1k", pretrained=True), folder, exporter)


def mobilenet_v2(folder: Path, exporter: str) -> Export:
    from benchmark.networks import seeded_convolutional

    return classifier(seeded_convolutional("mobilenet_v2"), folder, exporter)


def whisper_encoder(folder: Path, exporter: str) -> Export:
    from transformers import WhisperModel

    encoder = WhisperModel.from_pretrained("openai/whisper-tiny").get_encoder()
    axes = {"input_features": {0: "batch"}}
    samples = [[noise(batch, 80, 3000) / 2] for batch in (1, 2)]
    return export(Wrapper(encoder, list(axes), ["last_hidden_state"]), folder, exporter, axes, samples)


def vit_base(folder: Path, exporter: str) -> Export:
    from transformers import ViTForImageClassification

    model = ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    axes = {"pixel_values": {0: "batch"}}
    samples = [[noise(batch, 3, 224, 224)] for batch in (1, 2)]
    return export(Wrapper(model, list(axes), ["logits"]), folder, exporter, axes, samples)


def detr(folder: Path, exporter: str) -> Export:
    from transformers import DetrForObjectDetection

    model = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    axes = {"pixel_values": {0: "batch", 2: "height", 3: "width"}, "pixel_mask": {0: "batch", 1: "height", 2: "width"}}
    padded = np.ones((2, 250, 333), np.int64)
    padded[1, 190:] = padded[1, :, 260:] = 0
    samples = [[noise(1, 3, 480, 640), np.ones((1, 480, 640), np.int64)], [noise(2, 3, 250, 333), padded]]
    return export(Wrapper(model, list(axes), ["logits", "pred_boxes"]), folder, exporter, axes, samples)
