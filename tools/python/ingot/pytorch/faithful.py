"""Checks an exported program against its module. PyTorch's export takes an open size to be at least 2 without saying
so, and can mistake a buffer's old value for its new one."""

import copy
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from .._arrays import to_numpy
from .._compare import relative_error

# Far above rounding, since another branch gives quite other numbers.
_TOLERANCE = 0.05


def _from_module(module: Any, tree: Any, leaves: Sequence[Any]) -> list[Any]:
    # The copy has its own state, but shares the weights.
    twin = copy.deepcopy(module, {id(each): each for each in module.parameters()})
    args, kwargs = pytree.tree_unflatten(leaves, tree)
    # Without gradients, nn.Transformer takes a short cut that gives zeros for padding.
    with torch.enable_grad():
        return list(pytree.tree_leaves(twin(*args, **kwargs)))


def _from_program(program: Any, leaves: Sequence[Any]) -> list[Any]:
    stored, given, signature = {**program.state_dict, **program.constants}, iter(leaves), program.graph_signature
    inputs = [
        next(given)
        if spec.target is None
        else stored[spec.target]
        if spec.kind.name == "PARAMETER"
        else stored[spec.target].clone()
        for spec in signature.input_specs
    ]
    with torch.no_grad():
        results = torch.fx.Interpreter(program.graph_module).run(*inputs)
    return [each for each, spec in zip(results, signature.output_specs, strict=True) if spec.kind.name == "USER_OUTPUT"]


def agrees(module: Any, program: Any, leaves: Sequence[Any], tree: Any) -> bool:
    """False only if both run on these arguments, and give other tensors. Axes of size 1 do not count."""
    sides = []
    for run in partial(_from_module, module, tree), partial(_from_program, program):
        try:
            with torch.random.fork_rng(devices=[]):
                results = run(pytree.tree_map_only(torch.Tensor, torch.clone, list(leaves)))
        except Exception:  # The module's own errors may be of any class.
            return True
        sides.append([np.squeeze(to_numpy(each)) for each in results if isinstance(each, torch.Tensor)])
    wanted, got = sides
    return len(got) == len(wanted) and all(
        relative_error(*pair) <= _TOLERANCE for pair in zip(got, wanted, strict=True)
    )


def with_one_along(name: str, leaves: Sequence[Any], names: Mapping[int, Sequence[int | str]]) -> list[Any]:
    """The arguments with each axis of that name cut to its first element. `names` goes by an argument's identity."""
    return [
        leaf[tuple(slice(1 if axis == name else None) for axis in names[id(leaf)])] if id(leaf) in names else leaf
        for leaf in leaves
    ]
