"""The keywords of `compile` and `export`, checked and put in the form that the native module reads."""

import operator
import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._arrays import is_torch, to_numpy
from ._native import Error

StrPath = str | os.PathLike[str]
Names = str | Iterable[str]

LARGEST_SIZE = 1 << 40
MOST_THREADS = 1024


@dataclass(frozen=True)
class Reading:
    shape: dict[str, list[int | str]] = field(default_factory=dict)
    dim: dict[str, tuple[int, int]] = field(default_factory=dict)
    bind: dict[str, bytes] = field(default_factory=dict)
    output: list[str] = field(default_factory=list)
    state: dict[str, str] = field(default_factory=dict)
    trainable: list[str] = field(default_factory=list)
    swappable: bool = False
    stream: str = ""
    grad: list[str] = field(default_factory=list)
    graph: str = ""
    checkpoint: bytes = b""
    freeze: bool = False
    precision: str = ""
    calibrate: list[bytes] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Building:
    optimize: str = "2"
    strict: bool = False
    cpu: str = "native"
    cxx: bytes = b""
    cxxflags: list[str] = field(default_factory=list)
    triple: str = ""
    engine: str = "compiled"
    weights: str = ""
    nvcc: bytes = b""
    cuda_arch: list[int] = field(default_factory=lambda: [80, 90])
    device: int = 0
    cache: bool = True


def choice(keyword: str, value: object, choices: Sequence[str]) -> str:
    if str(value) not in choices:
        raise Error(f"{keyword}={value!r} is not one of {', '.join(choices)}")
    return str(value)


def cpu_level(value: str) -> str:
    return choice("cpu", value, _native.cpu_names)


def number(what: str, value: Any, low: int = 0, high: int = LARGEST_SIZE) -> int:
    if not hasattr(value, "__index__") or not low <= operator.index(value) <= high:
        raise Error(f"{what} must be an integer from {low} to {high}, not {value!r}")
    return operator.index(value)


def names(keyword: str, value: Names) -> list[str]:
    listed = [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
    if not all(isinstance(name, str) for name in listed):
        raise Error(f"{keyword}= takes a name or a list of names, not {value!r}")
    return listed


def flags(value: Names) -> list[str]:
    if not isinstance(value, str):
        return names("cxxflags", value)
    return shlex.split(value.replace("\\", "\\\\") if os.name == "nt" else value)


def path(value: StrPath | None) -> bytes:
    encoded = os.fsencode(value or "")
    if b"\0" in encoded:
        raise Error(f"the path {value!r} holds a null character")
    return encoded


def by_name(keyword: str, value: Mapping[str, Any] | None) -> dict[str, Any]:
    if value is not None and not (isinstance(value, Mapping) and all(isinstance(name, str) for name in value)):
        raise Error(f"{keyword}= takes a dict with names as its keys, not {value!r}")
    return dict(value or {})


def shapes(value: Mapping[str, Sequence[int | str | None]] | None) -> dict[str, list[int | str]]:
    """None leaves an axis as the model declares it."""

    def axes(name: str, given: Any) -> list[int | str]:
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise Error(f"shape[{name!r}] must be a list of sizes and names, not {given!r}")
        return [
            axis or "?" if axis is None or isinstance(axis, str) else number(f"a size in shape[{name!r}]", axis)
            for axis in given
        ]

    return {name: axes(name, given) for name, given in by_name("shape", value).items()}


def ranges(value: Mapping[str, int | tuple[int, int]] | None) -> dict[str, tuple[int, int]]:
    def ends(name: str, given: Any) -> tuple[int, int]:
        low, high = given if isinstance(given, tuple | list) and len(given) == 2 else (given, given)
        return number(f"dim[{name!r}]", low), number(f"dim[{name!r}]", high, low)

    return {name: ends(name, given) for name, given in by_name("dim", value).items()}


def gradients(value: Names | Mapping[str, Names]) -> list[str]:
    if not isinstance(value, Mapping):
        return names("grad", value)
    return [f"{output}:{name}" for output, inputs in value.items() for name in names("grad", inputs)]


def array_file(value: Any, file: Path) -> bytes:
    """The value's own file if it is a path, and otherwise `file`, which it is saved to."""
    if isinstance(value, str | os.PathLike):
        return path(value)
    array = to_numpy(value)
    if array.dtype.kind not in "fiub":
        raise Error(f"expected an array or the path of one, not {value!r}")
    np.save(file, array)
    return path(file)


def bindings(value: Mapping[str, Any] | None, folder: Path) -> dict[str, bytes]:
    """A plain number becomes a literal, which fills an input of any type and shape. So does the word "positions"."""
    return {
        name: str(each).lower().encode()
        if type(each) in (bool, int, float) or (type(each) is str and each == "positions")
        else array_file(each, folder / f"bound-{i}.npy")
        for i, (name, each) in enumerate(by_name("bind", value).items())
    }


def calibration(value: Any, input_count: int | None, folder: Path) -> list[bytes]:
    """One array or path, or a tuple with one for each input. Anything else is taken to give batches of those."""

    def is_whole(each: Any) -> bool:
        return isinstance(each, str | os.PathLike) or is_torch(each) or hasattr(each, "__array__")

    if value is None:
        return []
    if is_whole(value):
        value = (value,)
    elif isinstance(value, Mapping):
        np.savez(folder / "calibration.npz", **{name: to_numpy(each) for name, each in value.items()})  # type: ignore[arg-type]
        return [path(folder / "calibration.npz")] if len(value) > 1 else calibration(tuple(value.values()), 1, folder)
    elif not isinstance(value, Iterable):
        raise Error(f"calibrate= takes arrays, their files or batches of them, not {value!r}")
    elif not isinstance(value, tuple):
        # A loader's batches may end in labels, which the model does not take.
        batches = [(each,) if is_whole(each) else tuple(each)[:input_count] for each in value]
        if batches and all(isinstance(batch[0], str | os.PathLike) for batch in batches):
            return [path(batch[0]) for batch in batches]
        try:
            value = [np.concatenate([to_numpy(each) for each in column]) for column in zip(*batches, strict=True)]
        except ValueError as error:
            raise Error(f"the batches of calibrate= do not fit together: {error}") from None
    if not value:
        raise Error("calibrate= has no data")
    return [array_file(each, folder / f"calibration-{i}.npy") for i, each in enumerate(value)]
