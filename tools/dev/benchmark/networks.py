"""The networks, and their export to ONNX. PyTorch is imported only when a file has to be exported."""

import contextlib
import hashlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
EXPORTERS = ("dynamo", "torchscript")
VOCABULARY = 30522
WORDS = 10_000


@dataclass(frozen=True)
class Network:
    name: str
    build: Callable[[], Any]  # Gives a torch.nn.Module whose inputs have the names in `inputs`.
    inputs: Callable[[], Arrays]
    open_axes: tuple[str, ...] = ()  # Names for the leading axes of every input, which the export leaves open.


def image(batch: int = 1) -> Arrays:
    return {"x": np.random.default_rng(batch).standard_normal((batch, 3, 224, 224), dtype=np.float32)}


def sentences(*lengths: int) -> Arrays:
    """Token ids, padded to the longest of the lengths."""
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
    ids = np.random.default_rng(0).integers(1000, VOCABULARY, mask.shape) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def words() -> Arrays:
    return {"tokens": np.random.default_rng(0).integers(0, WORDS, (35, 1))}


def features() -> Arrays:
    return {"x": np.random.default_rng(0).standard_normal((1, 13), dtype=np.float32)}


def seeded_convolutional(name: str) -> Any:
    import torch
    import torchvision

    torch.manual_seed(0)
    model = torchvision.models.get_model(name, weights=None)
    # As initialised, every batch norm is the identity, and MobileNetV2's activations fade to nothing. Statistics from
    # a real pass keep each layer alive, and positive shifts keep rounding errors from growing with depth.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(layer.weight, 0.3, 0.9)
            torch.nn.init.uniform_(layer.bias, 0.0, 0.8)
            layer.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.from_numpy(image(batch=4)["x"]))
    return model


def disturb(model: Any) -> None:
    """Adds noise to every parameter, because an exporter would drop biases of 0 and scales of 1."""
    import torch

    with torch.no_grad():
        for parameter in model.parameters():
            parameter += torch.randn_like(parameter) * (0.1 if parameter.dim() == 1 else 0.03)


def seeded_minilm() -> Any:
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=VOCABULARY, hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    bert = transformers.BertModel(config, add_pooling_layer=False)
    disturb(bert)

    class Encoder(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.bert = bert

        def forward(self, input_ids: Any, attention_mask: Any, token_type_ids: Any) -> Any:
            return self.bert(input_ids=input_ids, attention_mask=attention_mask, token_type_ids=token_type_ids)[0]

    return Encoder()


def seeded_vit() -> Any:
    import timm
    import torch

    torch.manual_seed(0)
    model = timm.create_model("vit_small_patch16_224", pretrained=False)
    disturb(model)
    return model


def seeded_language_model() -> Any:
    import torch

    class LanguageModel(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.embedding = torch.nn.Embedding(WORDS, 200)
            self.lstm = torch.nn.LSTM(200, 200, num_layers=2)
            self.projection = torch.nn.Linear(200, WORDS)

        def forward(self, tokens: Any) -> Any:
            return self.projection(self.lstm(self.embedding(tokens))[0])

    torch.manual_seed(0)
    return LanguageModel()


def seeded_perceptron() -> Any:
    import torch

    torch.manual_seed(0)
    nn = torch.nn
    return nn.Sequential(nn.Linear(13, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 1))


RESNET50 = Network("resnet50", lambda: seeded_convolutional("resnet50"), image)
OPEN_MINILM = Network("minilm_open", seeded_minilm, lambda: sentences(128), open_axes=("batch", "length"))
PERCEPTRON = Network("perceptron", seeded_perceptron, features)

# What the benchmark's main table times. A new network needs only a row here.
NETWORKS = (
    Network("resnet18", lambda: seeded_convolutional("resnet18"), image),
    RESNET50,
    Network("mobilenet_v2", lambda: seeded_convolutional("mobilenet_v2"), image),
    Network("efficientnet_b0", lambda: seeded_convolutional("efficientnet_b0"), image),
    Network("regnet_y_400mf", lambda: seeded_convolutional("regnet_y_400mf"), image),
    Network("minilm", seeded_minilm, lambda: sentences(128)),
    Network("vit_s16", seeded_vit, image),
    Network("lstm_lm", seeded_language_model, words),
)


def export(network: Network, exporter: str, folder: Path) -> Path:
    """The network's ONNX file in `folder`, exported unless an up-to-date one is there."""
    path = folder / "model.onnx"
    stamp = folder / "exported-by"
    recipe = f"torch {version('torch')}, {hashlib.sha256(Path(__file__).read_bytes()).hexdigest()}\n"
    if path.exists() and stamp.exists() and stamp.read_text() == recipe:
        return path

    import torch

    print(f"exporting {network.name} with {exporter}", file=sys.stderr)
    folder.mkdir(parents=True, exist_ok=True)
    stamp.unlink(missing_ok=True)
    inputs = network.inputs()
    open_sizes: dict[str, Any] = {}
    if network.open_axes:
        # The tracer takes a size of 1 to be fixed.
        inputs = {name: np.concatenate([array, array]) for name, array in inputs.items()}
        axes = {name: dict(enumerate(network.open_axes)) for name in inputs}
        open_sizes = {"dynamic_shapes" if exporter == "dynamo" else "dynamic_axes": axes}
    with contextlib.redirect_stdout(sys.stderr):
        torch.onnx.export(
            network.build().eval(),
            tuple(torch.from_numpy(array) for array in inputs.values()),
            str(path),
            input_names=list(inputs),
            dynamo=exporter == "dynamo",
            verbose=False,
            **open_sizes,
        )
    stamp.write_text(recipe)
    return path
