"""Gives a compiled program its module's own arguments and results: keywords, lists, dicts and named tuples."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.export.graph_signature import ConstantArgument
from torch.utils import _pytree as pytree

from .. import _native
from .._arrays import is_torch, to_numpy
from .._model import Model, bind_arguments
from .._recipe import Recipe


def _children(tree: Any) -> Any:
    return tree.children() if hasattr(tree, "children") else tree.children_specs  # The second is PyTorch 2.9's.


class _Signature:
    """What is needed of a program, so that its graph need not be looked at for each call."""

    def __init__(self, program: Any, parameters: list[str]) -> None:
        whole = program.graph_signature
        call = program.module_call_graph[0].signature
        positional, keywords = _children(call.in_spec)
        self.trees = [*_children(positional), *_children(keywords)]
        self.names = call.forward_arg_names or [*(f"arg{i}" for i in range(positional.num_children)), *keywords.context]
        # The example's keywords may be in any order, so they take the places that `forward` gives them.
        self.positional = self.names[: positional.num_children] + parameters[positional.num_children :]
        self.result_tree = call.out_spec
        self.inputs = [spec.arg for spec in whole.input_specs if spec.kind.name == "USER_INPUT"]
        self.results = [spec.arg for spec in whole.output_specs if spec.kind.name == "USER_OUTPUT"]
        values = {node.name: node.meta.get("val") for node in program.graph.nodes}
        tensors = {name: value for name, value in values.items() if isinstance(value, torch.Tensor)}
        self.tensors = {each.name for each in self.results if each.name in tensors}
        self.complex = {name for name in self.tensors if tensors[name].is_complex()}

    def is_plain(self, model: Model) -> bool:
        """Whether a Model, which takes inputs in order and gives an array or a tuple, behaves as the module does."""
        count = len(self.results)
        flat = pytree.tree_structure(0 if count == 1 else (0,) * count)
        has_plain_inputs = self.names == self.positional[: len(self.names)] == [
            each.name for each in model.inputs
        ] and all(tree.is_leaf() for tree in self.trees)
        has_plain_results = self.result_tree == flat and all(
            each.name in self.tensors - self.complex for each in self.results
        )
        return has_plain_inputs and has_plain_results and len(model.outputs) == count


def _leaves_of(name: str, value: Any, tree: Any) -> list[Any]:
    try:
        return list(tree.flatten_up_to(value))
    except ValueError as error:
        raise _native.Error(f"the argument '{name}' does not have the structure of its example: {error}") from None


class StructuredModel(Model):
    def __init__(self, instances: _native.Instances, recipe: Recipe, signature: _Signature) -> None:
        super().__init__(instances, recipe)
        self._signature = signature

    def _flatten(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        signature = self._signature
        arguments = zip(
            signature.names,
            bind_arguments(signature.names, signature.positional, args, kwargs),
            signature.trees,
            strict=True,
        )
        leaves = [leaf for argument in arguments for leaf in _leaves_of(*argument)]
        values = []
        for leaf, declared in zip(leaves, signature.inputs, strict=True):
            if not isinstance(declared, ConstantArgument):
                values.append(leaf)
            elif isinstance(leaf, torch.Tensor | np.ndarray) or leaf != declared.value:
                raise _native.Error(f"the model was compiled for {declared.name}={declared.value!r}, not {leaf!r}")
        return values

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        signature, values = self._signature, self._flatten(args, kwargs)
        as_torch = any(map(is_torch, values)) or not values
        outputs = iter(self._call_flat(values, as_torch))

        def result(declared: Any) -> Any:
            if isinstance(declared, ConstantArgument) and isinstance(declared.value, str | None):
                return declared.value
            output = next(outputs)
            if declared.name in signature.complex:
                return torch.view_as_complex(output) if as_torch else output[..., 0] + 1j * output[..., 1]
            return output if declared.name in signature.tensors else output.item()

        results = [result(declared) for declared in signature.results]
        # What is left are the new contents of the inputs that the module changes in place.
        given = {each.name: value for each, value in zip(self.inputs, values, strict=True)}
        for declared, contents in zip(reversed(self.outputs), reversed(list(outputs)), strict=False):
            target = given[declared.name.rstrip("_").removesuffix("_updated")]
            if sum(np.shares_memory(to_numpy(target), to_numpy(each)) for each in values) > 1:
                raise _native.Error("the model changes an input in place, so no other may share its memory")
            if is_torch(target):
                target.detach().copy_(torch.view_as_complex(contents) if target.is_complex() else contents)
            elif isinstance(target, np.ndarray) and target.flags.writeable:
                target[...] = contents
        return pytree.tree_unflatten(results, signature.result_tree)


def as_module(program: Any, parameters: list[str], instances: _native.Instances, recipe: Recipe) -> Model:
    """Options that change the inputs or the outputs leave them flat."""
    model, signature, reading = Model(instances, recipe), _Signature(program, parameters), recipe.reading
    if reading.bind or reading.output or reading.state or model.name != "run" or signature.is_plain(model):
        return model
    return StructuredModel(instances, recipe, signature)
