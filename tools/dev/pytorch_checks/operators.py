"""PyTorch's own samples for its operators, exported and run on the interpreter. A refusal is not a failure."""

import contextlib
import copy
import functools
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

import ingot
from ingot._arrays import to_bits, to_numpy
from ingot._options import Building, Reading
from ingot._progress import Progress
from ingot.pytorch import program

MOST_SAMPLES = 24
SEEDS = Path(__file__).parents[3] / "build/pytorch/seeds"  # For tools/fuzz.
# Their results are random, undefined, or depend on what lies beside their operand in memory.
UNCHECKABLE = (
    "empty",
    "rand",
    "dropout",
    "bernoulli",
    "normal",
    "uniform",
    "multinomial",
    "rrelu",
    "exponential",
    "cauchy",
    "geometric",
    "resize",
    "fractional",
    "jiterator",
    "lowrank",
    "partial_views",
)
# PyTorch does not say which of two equal elements these put first, and integers are often equal.
ORDERING = ("sort", "argsort", "topk", "kthvalue", "median")


@functools.cache
def catalogue() -> dict[str, Any]:
    from torch.testing._internal.common_methods_invocations import op_db

    return {each.full_name: each for each in op_db if not any(word in each.full_name for word in UNCHECKABLE)}


class Samples(torch.nn.Module):  # type: ignore[misc]
    """Applies an operator to each sample. All their tensors are inputs."""

    def __init__(self, function: Any, samples: list[Any]) -> None:
        super().__init__()
        self.function = function
        self.leaves, self.tree = pytree.tree_flatten([(each.input, each.args, each.kwargs) for each in samples])

    def examples(self) -> tuple[Any, ...]:
        return tuple(each.clone() for each in self.leaves if isinstance(each, torch.Tensor))

    def forward(self, *tensors: Any) -> list[Any]:
        given = iter(tensors)
        leaves = [next(given).clone() if isinstance(each, torch.Tensor) else each for each in self.leaves]
        results = [
            self.function(first, *args, **kwargs) for first, args, kwargs in pytree.tree_unflatten(leaves, self.tree)
        ]
        return [each for each in pytree.tree_leaves(results) if isinstance(each, torch.Tensor)]


def agrees(got: Any, wanted: Any) -> bool:
    if got.shape != wanted.shape or wanted.dtype.kind != "f":
        return bool(np.array_equal(got, wanted))
    largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
    return bool(np.allclose(got, wanted, rtol=1e-4, atol=1e-5 * max(largest, 1), equal_nan=True))


def outcome(module: Samples) -> str:
    try:
        wanted = [to_numpy(each) for each in module(*module.examples())]
        with contextlib.redirect_stderr(None), contextlib.redirect_stdout(None):
            exported = torch.export.export(module, module.examples())
    except Exception:  # PyTorch's errors have no narrower base.
        return "not exported"
    with tempfile.TemporaryDirectory() as folder, Progress(quiet=True) as progress:
        try:
            source = program.read(exported, os.fsencode(f"{folder}/m.pt2"), Reading(), Building(), progress)[1]
            declared = zip(module.examples(), source.inputs(0), strict=True)
            got = source.interpret(
                0, tuple(to_bits(each, dtype, name) for each, (name, dtype) in declared), Building(), progress
            )
        except ingot.Error as error:
            cause = " ".join(str(error).rpartition(": at ")[2].replace(folder, "").split())
            return f"{'WRONG' if 'bug in Ingot' in str(error) else 'refused'}: {cause[:150]}"
    is_right = all(agrees(mine, theirs) for (_, mine), theirs in zip(got, wanted, strict=True))
    return "passed" if is_right else "WRONG"


def save_seed(name: str, module: Samples) -> None:
    SEEDS.mkdir(parents=True, exist_ok=True)
    torch.export.save(torch.export.export(module, module.examples()), SEEDS / f"{name}.pt2")


def check(name: str) -> tuple[bool, str]:
    info = catalogue()[name]
    lines = []
    for dtype in torch.float32, torch.int64, torch.bool, torch.complex64:
        if dtype not in info.supported_dtypes("cpu") or (name in ORDERING and not dtype.is_floating_point):
            continue
        samples = [each for each in info.sample_inputs("cpu", dtype) if not each.kwargs.get("dropout_p")]
        samples = samples[:: -(-len(samples) // (MOST_SAMPLES if dtype.is_floating_point else MOST_SAMPLES // 4)) or 1]
        if (together := outcome(Samples(info.op, samples))) == "passed":
            if samples and dtype == torch.float32:
                save_seed(name, Samples(info.op, samples[-1:]))
            continue
        # One sample may have hidden the others.
        alone = (
            []
            if "cannot read" in together
            else [(outcome(Samples(info.op, [copy.copy(each)])), each) for each in samples]
        )
        wrong = [f"{result} on {each.summary()}" for result, each in alone if result.startswith("WRONG")]
        lines.append(f"{dtype}: {wrong[0] if wrong else together}")
        if "cannot read" in together or together == "not exported":
            break
    return not any("WRONG" in line for line in lines), "; ".join(lines)
