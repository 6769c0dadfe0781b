"""Hands an ExportedProgram to the reader of .pt2 archives, and runs one in PyTorch for comparison."""

import copy
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch._decomp

from .. import _native
from .._arrays import Array, to_numpy
from .._options import Building, Reading
from .._progress import Progress
from .._recipe import Reference


def is_read(operator: Any) -> bool:
    return _native.reads_pytorch_operator(f"{operator.namespace}.{operator.__name__}")


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    """PyTorch's own ways to write the operators that the reader lacks. Those that aim at Core ATen come first."""
    core = torch.export.default_decompositions().materialize()
    table = {**torch._decomp.decomposition_table, **core}
    return {op: function for op, function in table.items() if isinstance(op, torch._ops.OpOverload) and not is_read(op)}


def _forms(program: Any) -> Iterator[Any]:
    """As it is; without the operators that the reader lacks; and in Core ATen, for an argument that it lacks."""
    yield program
    yield program.run_decompositions(dict(decompositions()))
    table = torch.export.default_decompositions()
    table.update(decompositions())
    yield program.run_decompositions(table)


def _save(program: Any, path: str) -> None:
    """The examples would only be pickled, and the arguments' structure may hold classes that cannot be written."""
    bare = copy.copy(program)
    bare._example_inputs = None
    try:
        torch.export.save(bare, path)
    except Exception:  # Its errors have no narrower base.
        bare._module_call_graph = [torch.export.ModuleCallEntry("")]
        torch.export.save(bare, path)


def read(
    program: Any, path: bytes, reading: Reading, building: Building, progress: Progress
) -> tuple[Any, _native.Source]:
    """The form of the program that the reader took, and what it read."""
    refusal: _native.Unsupported | None = None
    try:
        for form in _forms(program):
            progress.step("saving the exported program")
            _save(form, os.fsdecode(path))
            try:
                return form, _native.Source(path, reading, building, progress)
            except _native.Unsupported as error:
                refusal = error
            progress.step("decomposing")
    except _native.Error:
        raise
    except Exception as error:  # PyTorch's errors have no narrower base.
        raise (refusal or _native.Error(f"PyTorch cannot save the exported program: {error}")) from error
    assert refusal is not None
    raise refusal


def load(path: bytes) -> Any:
    return torch.export.load(os.fsdecode(path))


class _Recorder(torch.fx.Interpreter):  # type: ignore[misc]
    def __init__(self, module: Any, names: list[str]) -> None:
        super().__init__(module)
        self.names = set(names)
        self.values: dict[str, Array] = {}

    def run_node(self, node: Any) -> Any:
        result = super().run_node(node)
        if node.name in self.names and isinstance(result, torch.Tensor):
            self.values[node.name] = to_numpy(result).copy()  # A later node may change it in place.
        return result


def reference(program: Any) -> tuple[str, Reference]:
    def run(inputs: dict[str, Array], names: list[str]) -> dict[str, Array]:
        stored = {**program.state_dict, **program.constants}
        placeholders = program.graph.find_nodes(op="placeholder")

        def argument(spec: Any, example: Any) -> Any:
            if spec.target is not None:
                return stored[spec.target].detach().clone()
            if spec.arg.name not in inputs:
                return getattr(spec.arg, "value", None)
            if not isinstance(example, torch.Tensor):
                return inputs[spec.arg.name].item()
            tensor = torch.tensor(inputs[spec.arg.name])
            return (torch.view_as_complex(tensor) if example.is_complex() else tensor).to(example.dtype)

        specs = zip(program.graph_signature.input_specs, placeholders, strict=True)
        recorder = _Recorder(program.graph_module, names)
        with torch.no_grad():
            recorder.run(*(argument(spec, node.meta.get("val")) for spec, node in specs))
        return recorder.values

    return "PyTorch", run
