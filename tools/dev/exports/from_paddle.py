"""PaddlePaddle models with seeded weights."""

from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle import nn

from .export import Array, Export, Sample, noise


def export(model: Any, folder: Path, shape: list[int | None], samples: list[Array]) -> Export:
    # As initialised, the activations fade to nothing. Statistics from a real pass keep each layer alive, and positive
    # shifts keep rounding errors from growing with depth.
    random = np.random.default_rng(0)
    for layer in model.sublayers():
        if isinstance(layer, nn.BatchNorm2D):
            layer.weight.set_value(random.uniform(0.3, 0.9, layer.weight.shape).astype(np.float32))
            layer.bias.set_value(random.uniform(0.0, 0.8, layer.bias.shape).astype(np.float32))
            layer._momentum = 0.0
    model(paddle.to_tensor(samples[-1]))

    model.eval()
    results = [Sample([x], [model(paddle.to_tensor(x)).numpy()]) for x in samples]
    paddle.onnx.export(model, str(folder / "model"), [paddle.static.InputSpec(shape, "float32", "x")], opset_version=17)
    return Export(folder / "model.onnx", results)


def mobilenet_v3(folder: Path) -> Export:
    paddle.seed(0)
    model = paddle.vision.models.mobilenet_v3_small()
    return export(model, folder, [None, 3, None, None], [noise(1, 3, 224, 224), noise(2, 3, 161, 200)])


class Recogniser(nn.Layer):  # type: ignore[misc]
    """Reads a line of text of any width, with the kinds of layer that PaddleOCR uses."""

    def __init__(self) -> None:
        super().__init__()
        stages = [
            nn.Sequential(nn.Conv2D(a, b, 3, padding=1), nn.BatchNorm2D(b), nn.Hardswish(), nn.MaxPool2D(2))
            for a, b in ((3, 32), (32, 64), (64, 96))
        ]
        self.features = nn.Sequential(*stages, nn.AvgPool2D((4, 1)))
        self.lstm = nn.LSTM(96, 48, num_layers=2, direction="bidirect")
        self.attention = nn.TransformerEncoderLayer(96, 4, 192, activation="gelu")
        self.letters = nn.Linear(96, 97)

    def forward(self, x: Any) -> Any:
        columns = self.features(x).squeeze(2).transpose([0, 2, 1])
        return nn.functional.softmax(self.letters(self.attention(self.lstm(columns)[0])))


def recogniser(folder: Path) -> Export:
    paddle.seed(0)
    return export(Recogniser(), folder, [None, 3, 32, None], [noise(1, 3, 32, 320), noise(3, 3, 32, 101)])
