"""Compares compiled code, layer by layer, with the framework that its model came from."""

import math
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import _native
from ._arrays import Array, from_bits
from ._progress import Progress
from ._recipe import Recipe, Reference

# What rounding alone stays below, by the coarsest type that a model computes in.
_TOLERANCES = {"int4": 0.5, "int8": 0.1, "bf16": 0.05, "f16": 0.01}
_USUAL_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Difference:
    layer: str  # The module, or the node, that makes the value.
    value: str  # Its name, as output= takes it.
    error: float  # The relative L2 error. It is infinite if the shapes differ, or the places that are not finite do.


@dataclass(frozen=True, repr=False)
class Comparison:
    reference: str  # What Ingot is compared with.
    tolerance: float
    layers: tuple[Difference, ...]  # In the order in which they run.
    non_finite: str | None  # The first layer that gives NaN or infinity.
    non_finite_cause: str | None

    @property
    def first(self) -> Difference | None:
        """The first that is over the tolerance."""
        return next((each for each in self.layers if each.error > self.tolerance), None)

    def __repr__(self) -> str:
        if first := self.first:
            text = (
                f"'{first.layer}' is the first layer that departs from {self.reference}: its value '{first.value}' has "
                f"a relative error of {first.error:.1e}, and the tolerance is {self.tolerance:g}"
            )
        elif worst := max(self.layers, key=lambda each: each.error, default=None):
            text = (
                f"{len(self.layers)} values agree with {self.reference}; "
                f"the largest error is {worst.error:.1e}, in '{worst.layer}'"
            )
        else:
            text = "the model computes no named tensor of reals to compare"
        return text + (f"\nat '{self.non_finite}': {self.non_finite_cause}" if self.non_finite is not None else "")


def relative_error(got: Array, wanted: Array) -> float:
    got, wanted = np.asarray(got, np.float64), np.asarray(wanted, np.float64)
    finite = np.isfinite(wanted)
    if got.shape != wanted.shape or not np.array_equal(got[~finite], wanted[~finite], equal_nan=True):
        return math.inf
    scale = np.abs(wanted[finite]).max(initial=np.finfo(np.float32).tiny)
    distance = float(np.linalg.norm((got[finite] - wanted[finite]) / scale))
    return distance / max(float(np.linalg.norm(wanted[finite] / scale)), 1) if math.isfinite(distance) else math.inf


def onnx_reference(path: bytes) -> tuple[str, Reference]:
    try:
        import onnx
        import onnxruntime
    except ImportError as error:
        raise _native.Error("comparing an ONNX model needs ONNX Runtime: pip install onnx onnxruntime") from error

    def run(inputs: dict[str, Array], names: list[str]) -> dict[str, Array]:
        file = os.fsdecode(path)
        model: Any = onnx.load(file, load_external_data=False)
        made = {name for node in model.graph.node for name in node.output}
        names = [name for name in names if name in made]
        listed = {output.name for output in model.graph.output}
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in listed)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.path.dirname(file))
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
        return dict(
            zip(
                names, session.run(names, {each.name: inputs[each.name] for each in session.get_inputs()}), strict=False
            )
        )

    return "ONNX Runtime", run


def compare(
    recipe: Recipe, graph: int, graph_name: str, arrays: tuple[Array, ...], tolerance: float | None, progress: Progress
) -> Comparison:
    """Reads the model again with every value as an output. Lowering the precision renames values, so it comes last."""
    reading = replace(recipe.reading, graph=graph_name)
    exact = replace(reading, precision="", calibrate=[], keep=[])
    as_written = _native.Source(recipe.path, exact, recipe.building, progress)
    layers = dict(as_written.named_values(0))
    declared = recipe.source.inputs(graph)
    given = {name: array for (name, _), array in zip(declared, arrays, strict=True)}

    def opened(options: Any) -> tuple[_native.Source, tuple[Array, ...]]:
        source = _native.Source(recipe.path, replace(options, output=list(layers)), recipe.building, progress)
        return source, tuple(given[name] for name, _ in source.inputs(0))

    source, inputs = opened(reading)
    instances = source.build(recipe.building, recipe.threads, progress)
    outputs = instances.graphs()[0][2]
    results = _native.Function(instances, 0)._call_on_bits(inputs)
    got = {name: from_bits(array, dtype) for (name, dtype, _), array in zip(outputs, results, strict=True)}

    # These options give the model other inputs or weights than its framework would.
    if recipe.reference is None or reading.bind or reading.state or reading.checkpoint or reading.grad:
        source, inputs = opened(exact)
        framework, wanted = "the interpreter", dict(source.interpret(0, inputs, recipe.building, progress))
    else:
        framework, run = recipe.reference()
        progress.step(f"running {framework}")
        wanted = run({name: from_bits(given[name], dtype) for name, dtype in declared}, list(layers))

    if tolerance is None:
        types = {reading.precision, *(dtype for _, dtype, _ in outputs)}
        tolerance = max(_TOLERANCES.get(each, _USUAL_TOLERANCE) for each in types)
    differences = [
        Difference(layer, name, relative_error(got[name], wanted[name]))
        for name, layer in layers.items()
        if name in wanted and got[name].dtype != object
    ]
    layer, cause = as_written.first_non_finite(0, arrays, progress) or (None, None)
    return Comparison(framework, tolerance, tuple(differences), layer, cause)
