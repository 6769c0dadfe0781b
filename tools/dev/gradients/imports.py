"""The checks on real architectures: the gradient by the input, through an imported ONNX export."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from benchmark import networks
from benchmark.networks import Arrays, Network
from exports.export import noise

from .comparison import PRECISIONS, RELATIVE_L2, Finding, Settings, compare, declare, run, tensors


class EmbeddedMiniLM(torch.nn.Module):  # type: ignore[misc]
    """It takes its words as vectors, since integers have no gradient."""

    def __init__(self) -> None:
        super().__init__()
        self.bert = networks.seeded_minilm().bert

    def forward(self, x: Any, mask: Any) -> Any:
        return self.bert(inputs_embeds=x, attention_mask=mask)[0]


class Gru(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.gru = torch.nn.GRU(24, 40, num_layers=2, bidirectional=True, batch_first=True)

    def forward(self, x: Any) -> Any:
        return self.gru(x)[0]


def embedded(*lengths: int) -> Arrays:
    mask = networks.sentences(*lengths)["attention_mask"]
    return {"x": noise(*mask.shape, 384) / 20, "mask": mask}


def convolutional(name: str) -> Network:
    return Network(name, lambda: networks.seeded_convolutional(name), lambda: {"x": noise(1, 3, 48, 64)})


@dataclass(frozen=True)
class Import:
    network: Network
    other_inputs: tuple[Arrays, ...] = ()  # Of other sizes than those exported.


IMPORTS = {
    "resnet18": Import(convolutional("resnet18")),
    "mobilenet_v2": Import(convolutional("mobilenet_v2")),
    "minilm": Import(
        Network("minilm", EmbeddedMiniLM, lambda: embedded(5), open_axes=("batch", "length")), (embedded(11, 4, 7),)
    ),
    "gru": Import(Network("gru", Gru, lambda: {"x": noise(3, 15, 24)})),
}


def check_import(name: str, settings: Settings) -> Iterator[Finding]:
    network, folder = IMPORTS[name].network, settings.folder / name
    # The stamp follows only the benchmark's own networks.
    (folder / "exported-by").unlink(missing_ok=True)
    exported = networks.export(network, settings.exporter, folder)
    model = network.build().eval().requires_grad_(False)
    for inputs in (network.inputs(), *IMPORTS[name].other_inputs):
        wanted = []
        for precision in PRECISIONS:
            x, *others = tensors(inputs, precision)
            y = model.to(precision)(x.requires_grad_(), *others)
            # A plain sum would do badly: that of a normalised layer hardly depends on x.
            factors = noise(*y.shape)
            (y * torch.from_numpy(factors)).sum().backward()
            wanted.append({"by_x": x.grad.numpy()})
        given = inputs | {"factors": factors}
        path = folder / "gradient.ingot"
        path.write_text(f"""import "{exported.name}" as net

graph gradient({declare(given, network.open_axes)}) -> (by_x) {{
  by_x = grad(sum(net({", ".join(inputs)}) * factors), x)
}}
""")
        got = run(path, given, wanted[0], settings)
        yield compare(f"gradient by {'x'.join(map(str, x.shape))}", RELATIVE_L2, got, *wanted)
