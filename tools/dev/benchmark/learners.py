"""The graphs of graphs/training as they are ordinarily written in PyTorch. tools/check-gradients uses them too."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from .networks import Arrays

GRAPHS = Path(__file__).with_name("graphs") / "training"

# Gives the size to use for one that the graph's file has.
Size = Callable[[int], int]


class Learner(nn.Module):  # type: ignore[misc]
    """Called on a batch, it gives the loss."""

    def draw(self, random: np.random.Generator) -> Arrays:
        """A batch. Its targets depend on its inputs, so that the loss falls."""
        raise NotImplementedError

    def layout(self, of: Callable[[Any], Any]) -> dict[str, Any]:
        """What `of` takes from each parameter, with the names and axes of the graph's params."""
        raise NotImplementedError

    def weights(self) -> Arrays:
        return {name: each.numpy().copy() for name, each in self.layout(lambda each: each.detach()).items()}

    def gradients(self) -> Arrays:
        return {name: each.numpy().copy() for name, each in self.layout(lambda each: each.grad).items()}


def dense(of: Callable[[Any], Any], suffix: str, layer: Any) -> dict[str, Any]:
    return {f"w{suffix}": of(layer.weight).T, f"b{suffix}": of(layer.bias)}


def labelled(random: np.random.Generator, shape: tuple[int, ...]) -> Arrays:
    """Noise whose mean grows with its class, of which there are ten."""
    y = random.integers(0, 10, shape[0])
    x = random.standard_normal(shape) + (y.reshape(-1, *[1] * (len(shape) - 1)) - 4.5) / 5
    return {"x": x.astype(np.float32), "y": y}


def text(random: np.random.Generator, words: int, shape: tuple[int, int]) -> Arrays:
    """A few words are common, as in a language, so a batch looks some rows up many times."""
    x = random.zipf(1.3, shape) % words
    return {"x": x, "y": (3 * x + random.integers(0, 2, shape)) % words}


class Regression(Learner):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.shape = (size(20), size(13))
        self.line = nn.Linear(size(13), 1)

    def forward(self, x: Any, y: Any) -> Any:
        return functional.mse_loss(self.line(x), y)

    def draw(self, random: np.random.Generator) -> Arrays:
        x = random.standard_normal(self.shape, np.float32)
        return {"x": x, "y": x[:, :1] + random.standard_normal((len(x), 1), np.float32)}

    def layout(self, of: Callable[[Any], Any]) -> dict[str, Any]:
        return dense(of, "", self.line)


class Perceptron(Learner):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.shape = (size(64), size(784))
        first, second = nn.Linear(size(784), size(256)), nn.Linear(size(256), size(128))
        self.layers = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), nn.Linear(size(128), 10))

    def forward(self, x: Any, y: Any) -> Any:
        return functional.cross_entropy(self.layers(x), y)

    def draw(self, random: np.random.Generator) -> Arrays:
        return labelled(random, self.shape)

    def layout(self, of: Callable[[Any], Any]) -> dict[str, Any]:
        return dense(of, "1", self.layers[0]) | dense(of, "2", self.layers[2]) | dense(of, "3", self.layers[4])


class Convolutional(Learner):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.shape = (size(64), 1, size(28), size(28))
        self.layers = nn.Sequential(
            *(nn.Conv2d(1, size(32), 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(size(32), size(64), 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Flatten(), nn.Linear(size(3136), size(128)), nn.ReLU(), nn.Linear(size(128), 10)),
        )

    def forward(self, x: Any, y: Any) -> Any:
        return functional.cross_entropy(self.layers(x), y)

    def draw(self, random: np.random.Generator) -> Arrays:
        return labelled(random, self.shape)

    def layout(self, of: Callable[[Any], Any]) -> dict[str, Any]:
        params: dict[str, Any] = {}
        for number, layer in enumerate([self.layers[0], self.layers[3]], 1):
            params |= {f"filters{number}": of(layer.weight), f"shift{number}": of(layer.bias)}
        return params | dense(of, "1", self.layers[7]) | dense(of, "2", self.layers[9])


class Recurrent(Learner):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.shape = (size(35), size(20))
        self.embedding = nn.Embedding(size(10000), size(200))
        self.lstm = nn.LSTM(size(200), size(200), num_layers=2)
        self.projection = nn.Linear(size(200), size(10000))

    def forward(self, x: Any, y: Any) -> Any:
        return functional.cross_entropy(self.projection(self.lstm(self.embedding(x))[0].flatten(0, 1)), y)

    def draw(self, random: np.random.Generator) -> Arrays:
        batch = text(random, self.embedding.num_embeddings, self.shape)
        return batch | {"y": batch["y"].ravel()}

    def layout(self, of: Callable[[Any], Any]) -> dict[str, Any]:
        def in_onnx_order(parameter: Any) -> Any:
            entry, forget, cell, output = of(parameter).chunk(4)
            return torch.cat([entry, output, forget, cell])

        params = {"embedding": of(self.embedding.weight)}
        for number, layer in enumerate(self.lstm.all_weights, 1):
            inputs, recurrent, *biases = map(in_onnx_order, layer)
            params |= {f"input{number}": inputs, f"recurrent{number}": recurrent, f"bias{number}": torch.cat(biases)}
        return params | dense(of, "", self.projection)


class Transformer(Learner):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.shape = (size(8), size(48))
        self.embedding = nn.Embedding(size(500), size(128))
        self.position = nn.Parameter(torch.randn(size(48), size(128)))
        self.block = nn.TransformerEncoderLayer(
            size(128), 4, size(512), dropout=0.0, activation="gelu", batch_first=True, norm_first=True
        )
        self.projection = nn.Linear(size(128), size(500))
        # Scales of 1 and shifts of 0 would hide a gradient that leaves them out.
        for norm in (self.block.norm1, self.block.norm2):
            nn.init.uniform_(norm.weight, 0.5, 1.5)
            nn.init.uniform_(norm.bias, -0.2, 0.2)

    def forward(self, x: Any, y: Any) -> Any:
        mask = nn.Transformer.generate_square_subsequent_mask(x.shape[1], dtype=self.position.dtype)
        h = self.block(self.embedding(x) + self.position, mask, is_causal=True)
        return functional.cross_entropy(self.projection(h).flatten(0, 1), y.flatten())

    def draw(self, random: np.random.Generator) -> Arrays:
        return text(random, self.embedding.num_embeddings, self.shape)

    def layout(self, of: Callable[[Any], Any]) -> dict[str, Any]:
        block, attention = self.block, self.block.self_attn
        params = {"embedding": of(self.embedding.weight), "position": of(self.position)}
        params |= {"w_heads": of(attention.in_proj_weight).T, "b_heads": of(attention.in_proj_bias)}
        for number, norm in enumerate([block.norm1, block.norm2], 1):
            params |= {f"scale{number}": of(norm.weight), f"shift{number}": of(norm.bias)}
        params |= dense(of, "_merge", attention.out_proj) | dense(of, "_up", block.linear1)
        return params | dense(of, "_down", block.linear2) | dense(of, "", self.projection)


@dataclass(frozen=True)
class Task:
    name: str  # That of its graph's file.
    learner: type[Learner]
    rate: float
    small_sizes: Mapping[int, int] = field(default_factory=dict)
    sizes: Mapping[int, int] = field(default_factory=dict)  # Each replaces that number wherever the graph has it.

    def small(self) -> "Task":
        return replace(self, sizes=self.small_sizes)

    def size(self, written: int) -> int:
        return self.sizes.get(written, written)

    def build(self) -> Learner:
        torch.manual_seed(0)
        return self.learner(self.size)

    def write_graph(self, path: Path, edit: Callable[[str], str] = lambda step: step) -> Path:
        """The graph `step`, as `edit` leaves it, with params that start from PyTorch's weights."""
        source = (GRAPHS / f"{self.name}.ingot").read_text()
        step = re.sub(r"(?<![\w.])\d+(?![\w.])", lambda n: str(self.size(int(n[0]))), source[source.index("graph ") :])
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = []
        for name, array in self.build().weights().items():
            np.save(path.with_name(f"{name}.npy"), array)
            lines.append(f'param {name} = load("{name}.npy")\n')
        path.write_text(f"{''.join(lines)}\n{edit(step)}")
        return path


TASKS = {
    task.name: task
    for task in (
        Task("regression", Regression, 0.01),
        Task("perceptron", Perceptron, 0.01, {64: 12, 784: 21, 256: 17, 128: 9}),
        Task("cnn", Convolutional, 0.01, {64: 6, 28: 12, 32: 5, 3136: 6 * 3 * 3, 128: 17}),
        Task("lstm", Recurrent, 0.1, {10000: 50, 200: 12, 35: 7, 20: 3, 700: 7 * 3}),
        Task("transformer", Transformer, 0.1, {500: 30, 128: 24, 32: 6, 512: 40, 8: 3, 48: 7}),
    )
}
