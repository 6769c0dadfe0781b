"""The least time that a model could take: that of its arithmetic at the peak rate, or of reading its bytes."""

import functools
import json
import math
from collections import Counter
from pathlib import Path

import numpy as np
import onnx

from . import builds
from .models import Model
from .settings import Row, Settings


def executed_flops(model: Model, settings: Settings) -> float:
    """The sum over the kernels in Ingot's profile, which needs a build of its own."""
    folder = model.folder / f"profile-{settings.cpu}"

    def make() -> None:
        flags = ["--profile", "--json", "--no-cache", "--runs", "1", "--seconds", "0.001", "--cpu", settings.cpu]
        for i, (name, array) in enumerate(model.inputs.items()):
            np.save(folder / f"{i}.npy", array)
            flags += ["--input", f"{name}={folder / f'{i}.npy'}"]
        profile = builds.run(settings.ingot, "bench", model.path, *flags, *model.flags, cwd=model.path.parent)
        (folder / "profile.json").write_text(profile)

    builds.keep(folder, [*builds.recipe_of(model, settings), [each.shape for each in model.inputs.values()]], make)
    return float(sum(kernel["flops"] for kernel in json.loads((folder / "profile.json").read_text())["kernels"]))


def tensor_bytes(tensor: onnx.TensorProto) -> int:
    return int(math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize)


def weights_read(graph: onnx.GraphProto, outer: dict[str, onnx.TensorProto]) -> Counter[str]:
    """The bytes that a call must read of each constant: only the rows that a Gather picks, and the lighter branch."""
    constants = outer | {tensor.name: tensor for tensor in graph.initializer}
    shapes = {each.name: each.type.tensor_type.shape.dim for each in [*graph.input, *graph.value_info]}
    read: Counter[str] = Counter()
    for node in graph.node:
        attributes = {attribute.name: attribute for attribute in node.attribute}
        if node.op_type == "Constant" and "value" in attributes:
            constants[node.output[0]] = attributes["value"].t
        for position, name in enumerate(node.input):
            if name not in constants:
                continue
            size = tensor_bytes(constants[name])
            if node.op_type == "Gather" and position == 0 and size:
                rows = constants[name].dims[attributes["axis"].i if "axis" in attributes else 0]
                indices = node.input[1]
                sizes = [axis.dim_value or 1 for axis in shapes.get(indices, [])]
                picked = math.prod(constants[indices].dims if indices in constants else sizes)
                size = size * min(picked, rows) // rows
            read[name] = max(read[name], size)
        if regions := [weights_read(each.g, constants) for each in node.attribute if each.HasField("g")]:
            read |= min(regions, key=lambda region: region.total())
    return read


@functools.cache
def bytes_moved(model: Model) -> int:
    """Weights, inputs and outputs. What lies between them need never leave the cache."""
    weights = weights_read(onnx.load(model.path, load_external_data=False).graph, {}).total()
    return weights + sum(array.nbytes for array in [*model.inputs.values(), *model.outputs.values()])


def probe_program(settings: Settings) -> Path:
    return builds.c_program("probe.c", settings, "-ffp-contract=fast")


@functools.cache
def best_rate(threads: int, work: int | str, settings: Settings) -> float:
    """Bytes a second in reading a block of that size, or operations a second on that type."""
    seconds = 0.1 if isinstance(work, int) else 1
    return float(builds.run(probe_program(settings), str(threads), str(seconds), str(work)))


def with_peak(row: Row, model: Model, operands: str, settings: Settings) -> Row:
    if "failure" in row or not settings.floors:
        return row
    peak = best_rate(row["threads"], operands, settings)
    return row | {"peak": peak, "share_of_peak": executed_flops(model, settings) / row["seconds"]["ingot"] / peak}


def measure(model: Model, threads: int, settings: Settings) -> Row:
    flops, size = executed_flops(model, settings), bytes_moved(model)
    # A model that fits in a cache would beat the bandwidth of main memory, so the block is of the model's own size.
    peak, bandwidth = best_rate(threads, "f32", settings), best_rate(threads, size, settings)
    return {
        "flops": flops,
        "bytes": size,
        "peak_flops_per_second": peak,
        "bytes_per_second": bandwidth,
        "seconds": max(flops / peak, size / bandwidth),
    }
