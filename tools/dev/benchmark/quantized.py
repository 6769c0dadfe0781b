"""The networks as ONNX Runtime's quantiser writes them, timed against the faster of the two runtimes."""

import contextlib
import math
import sys
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import onnx

from . import builds, floors, models, networks, speed
from .models import Model
from .networks import Arrays, Network
from .settings import BenchmarkError, Row, Rows, Settings

NAMES = ("resnet18", "resnet50", "mobilenet_v2", "minilm", "vit_s16")  # Any other can be asked for by name.
DYNAMIC = ("minilm", "vit_s16", "lstm_lm")
CALIBRATION_IMAGES = 8
LARGEST_ERROR_RATIO = 2


class Examples:
    """What ONNX Runtime calls a calibration data reader."""

    def __init__(self, data: Arrays) -> None:
        count = len(next(iter(data.values())))
        self.rest: Iterator[Arrays] = ({name: data[name][i : i + 1] for name in data} for i in range(count))

    def get_next(self) -> Arrays | None:
        return next(self.rest, None)


def quantize(network: Network, source: Path, path: Path) -> None:
    from onnxruntime import quantization

    print(f"quantising {network.name}", file=sys.stderr)
    model: Any = onnx.load(source)
    del model.graph.value_info[:]  # The quantiser transposes weights, and then refuses their old shapes.
    with contextlib.redirect_stdout(sys.stderr):
        if network.name not in DYNAMIC:
            images = Examples(networks.image(CALIBRATION_IMAGES))
            quantization.quantize_static(model, path, images, quantization.QuantFormat.QDQ, per_channel=True)
        else:
            # Neither runtime has a fast ConvInteger, so ViT's first layer is left as it is.
            quantization.quantize_dynamic(model, path, op_types_to_quantize=["MatMul", "Gather", "LSTM"])


def from_network(network: Network, settings: Settings) -> Model:
    source = models.from_network(network, settings)
    folder = source.folder / "int8"
    recipe = [(source.folder / "exported-by").read_text(), version("onnxruntime"), builds.digest(Path(__file__))]
    path = builds.keep(folder, recipe, lambda: quantize(network, source.path, folder / "model.onnx")) / "model.onnx"
    outputs = models.reference_outputs(path, source.inputs, optimised=False)
    # One step of rounding can change all that follows it, so the peers' own errors set the limit.
    return Model(network.name, path, folder, source.inputs, outputs, largest_error=math.inf)


def completed(row: Row, model: Model, settings: Settings) -> Row:
    if "failure" in row:
        return row
    peers = max(error for name, error in row["errors"].items() if name != "ingot")
    if not row["error"] <= max(LARGEST_ERROR_RATIO * peers, models.LARGEST_ERROR):
        raise BenchmarkError(f"ingot is WRONG on {model.name}: its error is {row['error']:.1e}, theirs {peers:.1e}")
    weights = builds.ingot_program(model, settings).with_name("net.weights")
    row = row | {"weights_over_file": weights.stat().st_size / model.path.stat().st_size}
    return floors.with_peak(row, model, "int8", settings)


def time_quantized(settings: Settings) -> Rows:
    names = settings.networks or NAMES
    chosen = {each.name: from_network(each, settings) for each in networks.NETWORKS if each.name in names}
    rows = speed.time_models(list(chosen.values()), settings.threads, replace(settings, floors=False))
    return (completed(row, chosen[row["name"]], settings) for row in rows)
