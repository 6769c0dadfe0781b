"""torch.compile(backend="ingot").

AOTAutograd traces each graph, and its backward graph, with the weights among the inputs. So a call always sees the
weights as they are, and an optimiser may change them.
"""

import json
import tempfile
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch._dynamo.backends.common import aot_autograd
from torch._export.serde import schema, serialize

from .. import _compile
from .._model import Model
from .program import decompositions


def _lift_constants(module: Any) -> list[Any]:
    """Makes inputs, after the others, of the tensors that the graph keeps as attributes."""
    constants = []
    for node in module.graph.find_nodes(op="get_attr"):
        value = getattr(module, node.target)
        if isinstance(value, torch.Tensor):
            with module.graph.inserting_before(next(each for each in module.graph.nodes if each.op != "placeholder")):
                lifted = module.graph.placeholder(f"{node.name}_lifted")
            lifted.meta["val"] = value
            node.replace_all_uses_with(lifted)
            module.graph.erase_node(node)
            constants.append(value)
    return constants


def _serialized(module: Any) -> dict[str, Any]:
    """The graph as an archive holds it. Most of its nodes' metadata is not in the form that the serialiser takes."""
    nodes = [node for each in module.modules() if isinstance(each, torch.fx.GraphModule) for node in each.graph.nodes]
    originals = [node.meta for node in nodes]
    for node in nodes:
        node.meta = {key: value for key, value in node.meta.items() if key in ("val", "stack_trace")}
    try:
        return dict(serialize._dataclass_to_dict(serialize.GraphModuleSerializer(None, []).serialize_graph(module)))
    finally:
        for node, meta in zip(nodes, originals, strict=True):
            node.meta = meta


def _is_size(value: Any) -> bool:
    return isinstance(value, torch.SymInt) and bool(value.node.shape_env.bound_sympy(value.node.expr).lower >= 0)


def _carry_as_shape(graph: dict[str, Any], position: int) -> None:
    """Replaces an input that is a size by an empty tensor of that length, since only those have open sizes."""
    size = graph["inputs"][position]
    name = size["as_sym_int"]["as_name"]
    carrier = graph["inputs"][position] = {"as_tensor": {"name": f"{name}_carrier"}}
    zero = {"as_int": 0}
    graph["tensor_values"][f"{name}_carrier"] = {
        "dtype": schema.ScalarType.FLOAT,
        "layout": schema.Layout.Strided,
        "sizes": [graph["sym_int_values"][name], zero],
        "strides": [zero, zero],
        "storage_offset": zero,
    }
    inputs = [{"name": "self", "arg": carrier}, {"name": "dim", "arg": zero}]
    graph["nodes"].insert(
        0, {"target": "torch.ops.aten.sym_size.int", "inputs": inputs, "outputs": [size], "metadata": {}}
    )


def _write_archive(graph: dict[str, Any], path: Path) -> None:
    """Dynamo itself checks the guards, and there are no weights."""
    signature = {
        "input_specs": [{"user_input": {"arg": each}} for each in graph["inputs"]],
        "output_specs": [{"user_output": {"arg": each}} for each in graph["outputs"]],
    }
    program = {
        "graph_module": {"graph": graph, "signature": signature, "module_call_graph": []},
        "range_constraints": {},
        "schema_version": {"major": schema.SCHEMA_VERSION[0]},
    }
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive_format", "pt2")
        archive.writestr("archive_version", "0")
        archive.writestr("models/model.json", json.dumps(program))
        for kind in "weights", "constants":
            archive.writestr(f"data/{kind}/model_{kind}_config.json", '{"config": {}}')


def _memory_order(example: Any) -> list[int] | None:
    """The axes from the outermost in memory, unless that is their own order."""
    if not isinstance(example, torch.Tensor):
        return None
    strides = [stride if isinstance(stride, int) else stride.node.hint or 0 for stride in example.stride()]
    long = [axis for axis, size in enumerate(example.shape) if not isinstance(size, int) or size > 1]
    order = sorted(long, key=lambda axis: -strides[axis])
    return None if order == long else [axis for axis in range(example.dim()) if axis not in long] + order


def _as_declared(output: Any, example: Any, order: list[int] | None) -> Any:
    if not isinstance(example, torch.Tensor):
        return output.item()
    output = torch.view_as_complex(output) if example.is_complex() else output
    if order is not None:
        output = torch.empty_permuted(output.shape, order, dtype=output.dtype).copy_(output)
    return output.to(example.device)


class _Graph:
    """Takes and gives lists, as AOTAutograd calls it. It is compiled at its first call."""

    def __init__(self, module: Any, options: dict[str, Any]) -> None:
        self._boxed_call = True
        self._options = options
        self._constants = _lift_constants(module)
        self._graph = _serialized(module)
        examples = [node.meta.get("val") for node in module.graph.find_nodes(op="placeholder")]
        self._taken = [
            i
            for i, each in enumerate(self._graph["inputs"])
            if "as_tensor" in each or isinstance(examples[i], torch.SymInt | torch.SymFloat)
        ]
        self._sizes = {i for i in self._taken if _is_size(examples[i])}
        for position in self._sizes:
            _carry_as_shape(self._graph, position)
        self._results = [
            each.meta["val"] if isinstance(each, torch.fx.Node) else each for each in module.graph.output_node().args[0]
        ]
        # The user's code may count on the traced strides, as `view` does. Only a backward graph reads the rest.
        seen = module.graph.output_node().meta.get("desc")
        self._orders = [
            _memory_order(each) if not seen or not type(seen[i]).__name__.startswith("SavedForBackwards") else None
            for i, each in enumerate(self._results)
        ]
        self._model: Model | None = None

    def __call__(self, arguments: list[Any]) -> list[Any]:
        if self._model is None:
            with tempfile.TemporaryDirectory(prefix="ingot-python-") as folder, warnings.catch_warnings():
                warnings.filterwarnings("ignore", "(?s).*training mode")  # Here that is no oversight.
                _write_archive(self._graph, Path(folder, "graph.pt2"))
                self._model = _compile.compile(Path(folder, "graph.pt2"), **self._options)
        if "random_state" in self._model.variables:
            # PyTorch's generator then decides the draws, as seeding and recomputing a checkpoint need.
            self._model.variables["random_state"] = [torch.randint(1 << 62, ()).item(), 0]
        given = [*arguments, *self._constants]
        arguments.clear()
        values = [np.empty((given[i], 0), np.float32) if i in self._sizes else given[i] for i in self._taken]
        outputs = iter(self._model._call_flat(values, as_torch=True))
        return [
            None if each is None else _as_declared(next(outputs), each, order)
            for each, order in zip(self._results, self._orders, strict=True)
        ]


def backend(
    module: Any, examples: list[Any], options: dict[str, Any] | None = None, mode: str | None = None
) -> Callable[..., Any]:
    """`options` are keywords of ingot.compile. By default there are as many threads as PyTorch has.

    A `mode` only tunes Inductor, so it is ignored.
    """
    settings = {"threads": torch.get_num_threads(), **(options or {})}

    def compile_graph(graph: Any, _: list[Any]) -> _Graph:
        return _Graph(graph, settings)

    compiled: Callable[..., Any] = aot_autograd(fw_compiler=compile_graph, decompositions=decompositions())(
        module, examples
    )
    return compiled
