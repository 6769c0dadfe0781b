"""PaddlePaddle models with seeded weights."""

from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle import nn

from .export import Array, Export, Sample, noise


def results_of(model: Any, samples: list[Array]) -> list[Sample]:
    """As initialised, the activations fade to nothing. Statistics from a real pass keep each layer alive, and positive
    shifts keep rounding errors from growing with depth."""
    random = np.random.default_rng(0)
    for layer in model.sublayers():
        if isinstance(layer, nn.BatchNorm2D | nn.BatchNorm):
            layer.weight.set_value(random.uniform(0.3, 0.9, layer.weight.shape).astype(np.float32))
            layer.bias.set_value(random.uniform(0.0, 0.8, layer.bias.shape).astype(np.float32))
            layer._momentum = 0.0
    model(paddle.to_tensor(samples[-1]))

    model.eval()
    return [Sample([x], [y.numpy() for y in paddle.utils.flatten(model(paddle.to_tensor(x)))]) for x in samples]


def save(model: Any, folder: Path, shape: list[int | None], samples: list[Array]) -> Export:
    results = results_of(model, samples)
    paddle.jit.save(model, str(folder / "model/net"), [paddle.static.InputSpec(shape, "float32", "x")])
    return Export(folder / "model", results)


def export(model: Any, folder: Path, shape: list[int | None], samples: list[Array]) -> Export:
    results = results_of(model, samples)
    paddle.onnx.export(model, str(folder / "model"), [paddle.static.InputSpec(shape, "float32", "x")], opset_version=17)
    return Export(folder / "model.onnx", results)


def mobilenet_v3(folder: Path) -> Export:
    paddle.seed(0)
    model = paddle.vision.models.mobilenet_v3_small()
    return export(model, folder, [None, 3, None, None], [noise(1, 3, 224, 224), noise(2, 3, 161, 200)])


def vision_network(folder: Path, name: str) -> Export:
    paddle.seed(0)
    samples = [noise(batch, 3, 224, 224) for batch in (1, 3)]
    return save(getattr(paddle.vision.models, name)(), folder, [None, 3, 224, 224], samples)


class Classifier(nn.Layer):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.lstm, self.scores = nn.LSTM(128, 256, num_layers=2), nn.Linear(256, 10)

    def forward(self, x: Any) -> Any:
        return self.scores(self.lstm(x)[0][:, -1])


def saved_lstm(folder: Path, name: str) -> Export:
    paddle.seed(0)
    return save(Classifier(name), folder, [None, None, 128], [noise(1, 100, 128), noise(3, 17, 128)])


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
