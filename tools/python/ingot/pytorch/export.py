"""From a module and its examples to an ExportedProgram."""

import contextlib
import inspect
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils import _pytree as pytree

from .._native import Error
from . import faithful

Shapes = dict[str, list[int | str]]


class Exported(NamedTuple):
    program: Any
    shapes: Shapes  # The names of its inputs' open axes.
    never_one: list[str]  # Those along which the module does something else with a size of 1.
    positional: list[str]  # The parameters of `forward` that can be given by position.


class _Examples:
    """Copies the examples, and notes which of their axes are open."""

    def __init__(self) -> None:
        self.open = torch.export.ShapesCollection()
        self.names: dict[int, list[int | str]] = {}  # By the identity of a copy.
        self.doubled: set[int | str] = set()

    def copy(self, value: Any, axes: Any) -> Any:
        if isinstance(value, torch.Tensor | np.ndarray):
            return self._copy_tensor(torch.as_tensor(value), axes)
        if axes is None:
            return pytree.tree_map_only((torch.Tensor, np.ndarray), lambda each: self.copy(each, None), value)
        children, kind = pytree.tree_flatten(value, is_leaf=lambda each: each is not value)
        if isinstance(value, Mapping) and isinstance(axes, Mapping) and axes.keys() <= value.keys():
            axes = [axes.get(key) for key in value]
        if kind.is_leaf() or not isinstance(axes, list | tuple) or len(axes) != len(children):
            raise Error(f"dynamic_shapes= has {axes!r} for a {type(value).__name__}, which does not have that form")
        return pytree.tree_unflatten([self.copy(*pair) for pair in zip(children, axes, strict=True)], kind)

    def _copy_tensor(self, tensor: Any, axes: Any) -> Any:
        if isinstance(axes, list | tuple):
            axes = dict(enumerate(axes))
        if axes is not None and not (
            isinstance(axes, Mapping) and all(axis in range(-tensor.dim(), tensor.dim()) for axis in axes)
        ):
            raise Error(
                f'dynamic_shapes= has {axes!r} for a tensor with {tensor.dim()} axes: write it as {{0: "batch"}}'
            )
        names: list[int | str] = ["?"] * tensor.dim()
        dims = {}
        for axis, size in (axes or {}).items():
            dims[axis % tensor.dim()] = torch.export.Dim.DYNAMIC if isinstance(size, str) else size
            if isinstance(size, str) or type(size) is torch.export.Dim:
                names[axis] = size if isinstance(size, str) else size.__name__
                # PyTorch would take a size of 1 to be fixed.
                if tensor.shape[axis] == 1:
                    tensor = torch.cat([tensor, tensor], axis)
                    self.doubled.add(names[axis])
        # It would also take one tensor that is given twice to be the same input.
        copy = tensor.detach().clone(memory_format=torch.contiguous_format)
        if dims:
            self.open[copy] = dims
            self.names[id(copy)] = names
        return copy


def _positional_names(module: Any) -> list[str]:
    parameters = inspect.signature(module.forward).parameters.values()
    return [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]


def _axes_by_argument(module: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any], dynamic_shapes: Any) -> list[Any]:
    """An entry for each of `args`, and then for each of `kwargs`."""
    count = len(args) + len(kwargs)
    if isinstance(dynamic_shapes, Mapping):
        names = [*(_positional_names(module) + [""] * len(args))[: len(args)], *kwargs]
        if unknown := [name for name in dynamic_shapes if name not in names]:
            raise Error(f"dynamic_shapes= names {unknown[0]!r}, but the arguments are {', '.join(filter(None, names))}")
        return [dynamic_shapes.get(name) for name in names]
    if dynamic_shapes is not None and (not isinstance(dynamic_shapes, list | tuple) or len(dynamic_shapes) > count):
        raise Error(f'dynamic_shapes= needs an entry for each of the {count} arguments, as in [{{0: "batch"}}, None]')
    return [*(dynamic_shapes or ()), *[None] * count][:count]


def _recurrent_shapes(x: Any, states: Any, parameters: Any, *settings: Any) -> tuple[Any, ...]:
    *_, bidirectional, _ = settings
    states = states if isinstance(states, list | tuple) else [states]
    width = states[0].shape[-1] * (2 if bidirectional else 1)
    # PyTorch's own result has its steps first in memory.
    steps = (
        x.new_empty(x.shape[1], x.shape[0], width).transpose(0, 1) if settings[-1] else x.new_empty(*x.shape[:2], width)
    )
    return steps, *(state.new_empty(state.shape) for state in states)


@contextlib.contextmanager
def _any_number_of_steps() -> Iterator[None]:
    """PyTorch finds a recurrent layer's shapes by unrolling it, which fixes its length. This only states them."""
    key = torch._C.DispatchKey.CompositeImplicitAutograd
    operators = [getattr(torch.ops.aten, name).input for name in ("lstm", "gru", "rnn_tanh", "rnn_relu")]
    originals = [operator.py_kernels[key] for operator in operators]

    def replacement(original: Any) -> Any:
        def run(x: Any, *rest: Any) -> Any:
            has_open_length = isinstance(x.shape[1 if rest[-1] else 0], torch.SymInt)
            return (_recurrent_shapes if has_open_length else original)(x, *rest)

        return run

    def install(kernels: list[Any]) -> None:
        for operator, kernel in zip(operators, kernels, strict=True):
            operator.py_kernels[key] = kernel
            operator._dispatch_cache.clear()

    install([replacement(original) for original in originals])
    try:
        yield
    finally:
        install(originals)


@contextlib.contextmanager
def _without_cache_objects(module: Any) -> Iterator[None]:
    """By default a Hugging Face decoder also returns its cache, in a class that PyTorch cannot export."""
    configs = {id(each.config): each.config for each in module.modules() if hasattr(each, "config")}
    caching = [each for each in configs.values() if getattr(each, "use_cache", None) is True]
    for config in caching:
        config.use_cache = False
    try:
        yield
    finally:
        for config in caching:
            config.use_cache = True


def _sizes_that_cannot_be_one(module: Any, program: Any, arguments: Any, examples: _Examples) -> list[str]:
    leaves, tree = pytree.tree_flatten(arguments)
    if not faithful.agrees(module, program, leaves, tree):
        raise Error(
            "what PyTorch exports does not give the module's results on the example. If the module returns a buffer "
            "that it then replaces, return a clone(). To compile the export as it is, give the ExportedProgram"
        )
    names = sorted({str(name) for axes in examples.names.values() for name in axes} - {"?"})
    found = [
        name
        for name in names
        if not faithful.agrees(module, program, faithful.with_one_along(name, leaves, examples.names), tree)
    ]
    if given := [name for name in found if name in examples.doubled]:
        raise Error(
            f"the module does something else when {given[0]} is 1, as it is in the example, and PyTorch cannot export "
            "both. Give an example of another size, or leave that axis out of dynamic_shapes="
        )
    return found


def export_module(module: Any, args: Any, kwargs: Mapping[str, Any] | None, dynamic_shapes: Any) -> Exported:
    if args is None and kwargs is None:
        raise Error("a module needs example arguments, as in ingot.compile(net, (example,))")
    if isinstance(module, torch.jit.ScriptModule):
        raise Error("a TorchScript module cannot be exported: give the Python module that it was made from")
    if isinstance(args, Mapping) and kwargs is None:
        args, kwargs = (), args
    args = () if args is None else tuple(args) if isinstance(args, tuple | list) else (args,)
    kwargs = kwargs or {}
    examples = _Examples()
    axes = _axes_by_argument(module, args, kwargs, dynamic_shapes)
    copies = [examples.copy(*pair) for pair in zip([*args, *kwargs.values()], axes, strict=True)]
    args, kwargs = tuple(copies[: len(args)]), dict(zip(kwargs, copies[len(args) :], strict=True))
    with _without_cache_objects(module):
        try:
            with _any_number_of_steps():
                shapes = examples.open if examples.names else None
                program = torch.export.export(module, args, kwargs, dynamic_shapes=shapes)
        except Exception as error:  # Its errors have no narrower base.
            raise Error(f"PyTorch cannot export the module: {error}") from error
        never_one = _sizes_that_cannot_be_one(module, program, (args, kwargs), examples)
    specs = [spec for spec in program.graph_signature.input_specs if spec.kind.name == "USER_INPUT"]
    named = {
        spec.arg.name: examples.names[id(leaf)] + ["?"] * leaf.is_complex()
        for spec, leaf in zip(specs, pytree.tree_leaves((args, kwargs)), strict=True)
        if id(leaf) in examples.names
    }
    return Exported(program, named, never_one, _positional_names(module))
