"""A model that is ready to measure: its file, its inputs and the outputs that it must give."""

import functools
import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from . import networks
from .networks import Arrays, Network
from .settings import BenchmarkError, Settings

LARGEST_ERROR = 1e-4


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    path: Path
    folder: Path  # For what is built from it.
    inputs: Arrays
    outputs: Arrays
    flags: tuple[str, ...] = ()  # For Ingot. Their paths are relative to the model's file.
    bound: Arrays = field(default_factory=dict)  # Inputs that the flags make constants for Ingot alone.
    network: Network | None = None
    largest_error: float = LARGEST_ERROR
    precision: str = "f32"  # What a peer is asked to compute floats in.
    stock: NDArray[Any] | None = None  # Values of the first input, which timed calls take in turn.


def reference_outputs(path: Path, inputs: Arrays, optimised: bool = True) -> Arrays:
    """They come from the Python binding, so they also check the benchmark's own use of the C API."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        arrays = session.run(None, inputs)
    except Exception as error:  # Its errors have no narrower base.
        raise BenchmarkError(f"ONNX Runtime cannot run {path}: {error}") from error
    return {output.name: np.asarray(array) for output, array in zip(session.get_outputs(), arrays, strict=True)}


def check_outputs(who: str, outputs: list[NDArray[Any]], model: Model) -> float:
    """Returns the largest relative L2 error of any output, and raises if that is too large."""
    largest = 0.0
    for got, (name, want) in zip(outputs, model.outputs.items(), strict=True):
        if np.array_equal(got, want):
            continue
        with np.errstate(divide="ignore", invalid="ignore"):
            error = float(np.linalg.norm(got.astype(np.float64) - want) / np.linalg.norm(want.astype(np.float64)))
        if want.dtype.kind != "f" or not error <= model.largest_error:
            raise BenchmarkError(f"{who} is WRONG: the relative L2 error of {name} is {error:.1e}")
        largest = max(largest, error)
    return largest


@functools.cache
def from_network(network: Network, settings: Settings) -> Model:
    folder = settings.folder / f"{network.name}-{settings.exporter}"
    path = networks.export(network, settings.exporter, folder)
    inputs = network.inputs()
    return Model(network.name, path, folder, inputs, reference_outputs(path, inputs), network=network)


def chosen_networks(settings: Settings) -> list[Model]:
    chosen = [each for each in networks.NETWORKS if not settings.networks or each.name in settings.networks]
    return [from_network(network, settings) for network in chosen]


def read_array(path: Path) -> NDArray[Any]:
    return np.asarray(np.load(path) if path.suffix == ".npy" else onnx.numpy_helper.to_array(onnx.load_tensor(path)))


def read_bound(text: str, declared: onnx.ValueInfoProto, case: Path) -> NDArray[Any]:
    """The value of a --bind flag: a file, a literal, or one number that fills the declared shape."""
    if text.endswith((".npy", ".pb")):
        return read_array(case / text)
    tensor = declared.type.tensor_type
    value = np.array(json.loads(text), onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    return value if value.ndim else np.full([axis.dim_value or 1 for axis in tensor.shape.dim], value)


@functools.cache
def from_case(case: Path, settings: Settings) -> Model:
    """A folder in the layout that `ingot check` reads."""
    path = case / "model.onnx"
    if not path.is_file() or not (case / "test_data_set_0").is_dir():
        raise BenchmarkError(f"{case} is not a case: it needs model.onnx and test_data_set_0")
    written = json.loads((case / "data.json").read_text()).get("args", []) if (case / "data.json").exists() else []
    flags = tuple(part for flag in written for part in (flag.split("=", 1) if flag.startswith("--") else [flag]))
    if changed := sorted({"--output", "--state"} & set(flags)):
        raise BenchmarkError(f"{case}: with {changed[0]}, Ingot and ONNX Runtime would not do the same work")

    graph = onnx.load(path, load_external_data=False).graph
    constants = {tensor.name for tensor in graph.initializer}
    declared = {each.name: each for each in graph.input}
    bindings = dict(flags[i + 1].split("=", 1) for i, flag in enumerate(flags[:-1]) if flag == "--bind")
    if unknown := sorted(bindings.keys() - declared.keys()):
        raise BenchmarkError(f"{case}: --bind names {unknown[0]}, which is not an input")
    bound = {name: read_bound(text, declared[name], case) for name, text in bindings.items()}

    names = [name for name in declared if name not in constants and name not in bound]
    files = sorted((case / "test_data_set_0").glob("input_*"), key=lambda file: (len(file.stem), file.stem))
    if len(files) != len(names):
        raise BenchmarkError(f"{case}: test_data_set_0 has {len(files)} inputs, but the model takes {len(names)}")
    inputs = {name: read_array(file) for name, file in zip(names, files, strict=True)}
    folder = settings.folder / "cases" / f"{case.name}-{hashlib.sha256(bytes(case)).hexdigest()[:8]}"
    return Model(case.name, path, folder, inputs, reference_outputs(path, inputs | bound), flags, bound)


def chosen_cases(settings: Settings) -> list[Model]:
    return [from_case(case, settings) for case in settings.cases if not (case / "model.tflite").is_file()]
