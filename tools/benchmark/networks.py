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


@dataclass(frozen=True)
class Network:
    name: str
    build: Callable[[], Any]  # Gives a torch.nn.Module whose inputs have the names in `inputs`.
    inputs: Callable[[], Arrays]


def image(batch: int = 1) -> Arrays:
    return {"x": np.random.default_rng(batch).standard_normal((batch, 3, 224, 224), dtype=np.float32)}


def sentences(*lengths: int) -> Arrays:
    """Token ids, padded to the longest of the lengths."""
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
    ids = np.random.default_rng(0).integers(1000, VOCABULARY, mask.shape) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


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


def seeded_minilm() -> Any:
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=VOCABULARY, hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    bert = transformers.BertModel(config, add_pooling_layer=False)
    # An exporter would drop biases of 0 and scales of 1.
    with torch.no_grad():
        for parameter in bert.parameters():
            parameter += torch.randn_like(parameter) * (0.1 if parameter.dim() == 1 else 0.03)

    class Encoder(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.bert = bert

        def forward(self, input_ids: Any, attention_mask: Any, token_type_ids: Any) -> Any:
            return self.bert(input_ids=input_ids, attention_mask=attention_mask, token_type_ids=token_type_ids)[0]

    return Encoder()


def trained_resnet50() -> Any:
    import timm

    return timm.create_model("resnet50.a1_in1k", pretrained=True)


MOBILENET_V2 = Network("mobilenet_v2", lambda: seeded_convolutional("mobilenet_v2"), image)
TRAINED_RESNET50 = Network("resnet50.a1_in1k", trained_resnet50, image)

# What the benchmark times. A new network needs only a row here.
NETWORKS = (
    Network("resnet50", lambda: seeded_convolutional("resnet50"), image),
    Network("minilm", seeded_minilm, lambda: sentences(128)),
    MOBILENET_V2,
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
    with contextlib.redirect_stdout(sys.stderr):
        torch.onnx.export(
            network.build().eval(),
            tuple(torch.from_numpy(array) for array in inputs.values()),
            str(path),
            input_names=list(inputs),
            dynamo=exporter == "dynamo",
            verbose=False,
        )
    stamp.write_text(recipe)
    return path


def published_minilm() -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
