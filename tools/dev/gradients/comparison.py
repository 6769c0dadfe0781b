"""Runs a graph, and judges its results by PyTorch's in both precisions."""

import subprocess
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from benchmark.networks import Arrays

PRECISIONS = (torch.float32, torch.float64)


class IngotError(Exception):
    """Ingot refused a graph, or crashed."""


@dataclass(frozen=True)
class Settings:
    ingot: Path
    engine: str
    small: bool
    exporter: str
    folder: Path


@dataclass(frozen=True)
class Measure:
    distance: Callable[[NDArray[Any], NDArray[Any]], Any]
    limit: float


RELATIVE_L2 = Measure(lambda got, wanted: np.linalg.norm(got - wanted) / np.linalg.norm(wanted), 1e-4)
LARGEST_DIFFERENCE = Measure(lambda got, wanted: np.max(np.abs(got - wanted)), 1e-3)


@dataclass(frozen=True)
class Finding:
    """Each distance is that of the array that agrees least."""

    what: str
    limit: float
    from_f32: float
    from_f64: float
    f32_from_f64: float
    worst: str

    @property
    def passed(self) -> bool:
        # Rounding can put f32 PyTorch on the other side of a ReLU or a pool's tie. Then f64 says who is right.
        return self.from_f32 <= self.limit or self.from_f64 <= self.limit


def compare(what: str, measure: Measure, got: Arrays, in_f32: Arrays, in_f64: Arrays) -> Finding:
    def distances(arrays: Arrays, wanted: Arrays) -> NDArray[Any]:
        return np.array([measure.distance(arrays[name].astype(np.float64), wanted[name]) for name in got])

    for name, array in got.items():
        if array.shape != in_f32[name].shape:
            raise IngotError(f"{name} has the shape {array.shape}, not {in_f32[name].shape}")
    # NumPy's max keeps a NaN, which then fails the comparison.
    rows = [distances(got, in_f32), distances(got, in_f64), distances(in_f32, in_f64)]
    from_f32, from_f64, f32_from_f64 = (float(row.max()) for row in rows)
    worst = list(got)[rows[0].argmax()] if len(got) > 1 else ""
    return Finding(what, measure.limit, from_f32, from_f64, f32_from_f64, worst)


def tensors(arrays: Arrays, precision: Any) -> list[Any]:
    return [torch.tensor(each, dtype=precision if each.dtype.kind == "f" else None) for each in arrays.values()]


def declare(arrays: Arrays, open_axes: tuple[str, ...] = ()) -> str:
    """The arrays as a graph's inputs, with names in place of the leading sizes."""
    return ", ".join(
        f"{name}: {each.dtype.kind}{8 * each.itemsize}[{', '.join(map(str, open_axes + each.shape[len(open_axes) :]))}]"
        for name, each in arrays.items()
    )


def run(path: Path, inputs: Arrays, outputs: Iterable[str], settings: Settings, calls: int = 1) -> Arrays:
    """The outputs of the last call. The inputs stay beside the graph, so that a failure can be repeated."""
    files = [path.with_name(f"{path.stem}-{name}.npy") for name in inputs]
    for file, array in zip(files, inputs.values(), strict=True):
        np.save(file, array)
    command = [*map(str, [settings.ingot, "run", path, *files, "--engine", settings.engine, "--repeat", calls])]
    with tempfile.TemporaryDirectory() as results:
        if status := subprocess.run([*command, "-o", results], check=False).returncode:
            raise IngotError(f"`{' '.join(command)}` exited with status {status}")
        return {name: np.load(Path(results) / f"output_{index}.npy") for index, name in enumerate(outputs)}
