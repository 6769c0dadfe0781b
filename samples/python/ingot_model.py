"""Calls any model that `ingot compile --emit shared` has built, on NumPy arrays. Copy this file into your project.

with Model("out/libnet.so") as net:
    outputs = net.run("run", image=image)
"""

from __future__ import annotations

import ctypes
import os
import threading
import weakref
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# NumPy has neither bf16 nor the storage types, so those are passed as their bits.
AS_BITS: dict[str, np.dtype[Any]] = {
    "bf16": np.dtype("uint16"),
    **dict.fromkeys(("f8e4m3fn", "f8e4m3fnuz", "f8e5m2", "f8e5m2fnuz", "f8e8m0", "f4e2m1"), np.dtype("uint8")),
    **dict.fromkeys(("i4", "u4", "i2", "u2"), np.dtype("uint8")),
}
DTYPES = {
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    "bool": np.dtype("bool"),
    **AS_BITS,
}


# The structures of the model's header.
class _Options(ctypes.Structure):
    _fields_ = (
        ("threads", c_int),
        ("memory", c_void_p),
        ("memory_bytes", c_size_t),
        ("parallel_for", c_void_p),
        ("print", c_void_p),
        ("user", c_void_p),
        ("flush_denormals", c_int),
        ("weights_path", c_char_p),
        ("weights", c_void_p),
        ("weights_bytes", c_size_t),
        ("device", c_int),
        ("all_reduce", c_void_p),
        ("reserved", c_void_p * 6),
    )


class _TensorInfo(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("dtype", c_char_p), ("rank", c_int), ("shape", POINTER(c_int64)))


class _GraphInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("input_count", c_int),
        ("inputs", POINTER(_TensorInfo)),
        ("output_count", c_int),
        ("outputs", POINTER(_TensorInfo)),
        ("dim_count", c_int),
        ("input_dim_count", c_int),
        ("dim_names", POINTER(c_char_p)),
    )


class _ModelInfo(ctypes.Structure):
    _fields_ = (
        ("layout_version", c_int),
        ("name", c_char_p),
        ("graph_count", c_int),
        ("graphs", POINTER(_GraphInfo)),
        ("variable_count", c_int),
        ("variables", POINTER(_TensorInfo)),
        ("weight_bytes", c_size_t),
    )


# Each function's result, and then its parameters.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "info": (POINTER(_ModelInfo),),
    "create": (c_int, POINTER(_Options), POINTER(c_void_p)),
    "destroy": (None, c_void_p),
    "sizes": (c_int, c_int, POINTER(c_int64)),
    "call": (c_int, c_void_p, c_int, POINTER(c_int64), POINTER(c_void_p), POINTER(c_void_p)),
    "reset": (c_int, c_void_p),
    "get": (c_int, c_void_p, c_char_p, c_void_p, c_size_t),
    "set": (c_int, c_void_p, c_char_p, c_void_p, c_size_t),
    "save": (c_int, c_void_p, c_char_p),
    "load": (c_int, c_void_p, c_char_p),
    "status_text": (c_char_p, c_int),
    "error": (c_char_p, c_void_p),
}


class ModelError(RuntimeError):
    """The library returned a status other than success."""


@dataclass(frozen=True)
class Tensor:
    """An input, output or variable. An axis is a size, or the name of an open one."""

    name: str
    dtype: str
    shape: tuple[int | str, ...]

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype}[{', '.join(map(str, self.shape))}]"

    def shape_at(self, sizes: dict[str, int]) -> tuple[int, ...]:
        return tuple(sizes[size] if isinstance(size, str) else size for size in self.shape)

    def accept(self, value: ArrayLike, sizes: dict[str, int]) -> NDArray[Any]:
        """Gives `value` as a dense array, and adds the open sizes that it sets to `sizes`.

        An array must have the right element type. Python's numbers and lists are converted.
        """
        dtype, array = DTYPES[self.dtype], np.asarray(value)
        if isinstance(value, np.ndarray | np.generic):
            fits = np.can_cast(array.dtype, dtype, "equiv")
        else:
            kinds = {"f": "fiu", "b": "b"}.get(dtype.kind, "iu")
            fits = self.dtype not in AS_BITS and (array.size == 0 or array.dtype.kind in kinds)
        if not fits:
            raise TypeError(f"{self} needs {dtype}, not {array.dtype}")
        for size, given in zip(self.shape, array.shape, strict=False):
            if isinstance(size, str):
                sizes.setdefault(size, given)
        if array.ndim != len(self.shape) or array.shape != self.shape_at(sizes):
            raise ValueError(f"{self} cannot have the shape {array.shape}" + (f", with {sizes}" if sizes else ""))
        return np.require(np.asarray(value, dtype), requirements=["C_CONTIGUOUS", "ALIGNED"])


@dataclass(frozen=True)
class Graph:
    index: int
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    dims: tuple[str, ...]


def _tensors(infos: list[_TensorInfo], dims: tuple[str, ...] = ()) -> tuple[Tensor, ...]:
    shapes = [tuple(size if size >= 0 else dims[-1 - size] for size in info.shape[: info.rank]) for info in infos]
    return tuple(Tensor(i.name.decode(), i.dtype.decode(), shape) for i, shape in zip(infos, shapes, strict=True))


def _graph(index: int, info: _GraphInfo) -> Graph:
    dims = tuple(name.decode() for name in info.dim_names[: info.dim_count])
    inputs, outputs = info.inputs[: info.input_count], info.outputs[: info.output_count]
    return Graph(index, _tensors(inputs, dims), _tensors(outputs, dims), dims)


def _addresses(arrays: list[NDArray[Any]]) -> ctypes.Array[c_void_p]:
    return (c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


class Model:
    """One instance of the library at `path`, which is libNAME.so unless `name` is given.

    Calls release the GIL, and those on one instance take turns.
    """

    def __init__(
        self, path: str | Path, name: str | None = None, *, threads: int = 1, weights: str | Path | None = None
    ) -> None:
        library = ctypes.CDLL(os.path.abspath(path))
        name = name or Path(path).stem.removeprefix("lib")
        self._functions = {call: library[f"{name}_{call}"] for call in _SIGNATURES}
        for call, (result, *parameters) in _SIGNATURES.items():
            self._functions[call].restype, self._functions[call].argtypes = result, parameters

        info = self._functions["info"]().contents
        if info.layout_version != 1:
            raise ModelError(f"{path} has layout {info.layout_version}, and this binding reads layout 1")
        self.graphs = {g.name.decode(): _graph(i, g) for i, g in enumerate(info.graphs[: info.graph_count])}
        self.variables = {tensor.name: tensor for tensor in _tensors(info.variables[: info.variable_count])}

        self._lock = threading.Lock()
        self._instance = c_void_p()
        options = _Options(threads=threads, weights_path=os.fsencode(weights) if weights else None)
        if status := self._functions["create"](byref(options), byref(self._instance)):
            raise ModelError(self._functions["status_text"](status).decode())
        self._destroy = weakref.finalize(self, self._functions["destroy"], self._instance)

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._destroy()

    def run(self, name: str, /, **values: ArrayLike) -> dict[str, NDArray[Any]]:
        """Calls a graph, and gives its outputs by name."""
        graph = self.graphs[name]
        if set(values) != {tensor.name for tensor in graph.inputs}:
            raise TypeError(f"{name} takes {[tensor.name for tensor in graph.inputs]}, not {list(values)}")
        given: dict[str, int] = {}
        inputs = [tensor.accept(values[tensor.name], given) for tensor in graph.inputs]
        dims = (c_int64 * len(graph.dims))(*(given.get(size, 0) for size in graph.dims))
        if self._functions["sizes"](graph.index, dims):
            self._call("call", graph.index, dims, None, None)  # This fails in the same way, and says why.

        # Now every size is known, or its capacity. An input's axis may be an expression of the others.
        sizes = dict(zip(graph.dims, dims, strict=True))
        for tensor, array in zip(graph.inputs, inputs, strict=True):
            if array.shape != tensor.shape_at(sizes):
                raise ValueError(f"{tensor} must have the shape {tensor.shape_at(sizes)}, not {array.shape}")
        buffers = [np.empty(tensor.shape_at(sizes), DTYPES[tensor.dtype]) for tensor in graph.outputs]
        self._call("call", graph.index, dims, _addresses(inputs), _addresses(buffers))

        # An output whose size depends on data is dense at the start of its buffer.
        sizes = dict(zip(graph.dims, dims, strict=True))
        return {
            tensor.name: np.ndarray(tensor.shape_at(sizes), buffer.dtype, buffer)
            for tensor, buffer in zip(graph.outputs, buffers, strict=True)
        }

    def reset(self) -> None:
        """Returns every variable to its first value."""
        self._call("reset")

    def get(self, variable: str) -> NDArray[Any]:
        tensor = self.variables[variable]
        array = np.empty(tensor.shape_at({}), DTYPES[tensor.dtype])
        self._call("get", variable.encode(), array.ctypes.data, array.nbytes)
        return array

    def set(self, variable: str, value: ArrayLike) -> None:
        array = self.variables[variable].accept(value, {})
        self._call("set", variable.encode(), array.ctypes.data, array.nbytes)

    def save(self, path: str | Path) -> None:
        """Writes every variable to a .safetensors file."""
        self._call("save", os.fsencode(path))

    def load(self, path: str | Path) -> None:
        """Reads them from one. If it does not fit, none changes."""
        self._call("load", os.fsencode(path))

    def _call(self, function: str, *arguments: object) -> None:
        with self._lock:
            if not self._destroy.alive:
                raise ValueError("the model is closed")
            if self._functions[function](self._instance, *arguments):
                raise ModelError(self._functions["error"](self._instance).decode(errors="replace"))
