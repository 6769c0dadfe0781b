"""Calls a shared library that Ingot has compiled, whose sizes are all fixed."""

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmark.settings import BenchmarkError

NAME = "net"


class Options(ctypes.Structure):
    """As in runtime/core/api.h."""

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


class Instance:
    def __init__(self, code: ctypes.CDLL) -> None:
        self.code = code
        self.handle = c_void_p()

    def check(self, status: int) -> None:
        if status != 0:
            error = self.code[f"{NAME}_error"]
            error.restype = c_char_p
            raise BenchmarkError(f"Ingot's library gives the status {status}: {error(self.handle).decode()}")

    def prepare(self, addresses: list[int], stream: int | None = None) -> Callable[[], None]:
        """A call on the inputs and outputs at these addresses. With a stream, they are on the device."""
        function = self.code[f"{NAME}_run" if stream is None else f"{NAME}_run_async"]
        arguments = [self.handle, *map(c_void_p, addresses if stream is None else [*addresses, stream])]
        return lambda: self.check(function(*arguments))

    def call_on_host(self, inputs: list[NDArray[Any]], like: list[NDArray[Any]]) -> list[NDArray[Any]]:
        dense = [np.ascontiguousarray(array) for array in inputs]
        outputs = [np.zeros(array.shape, array.dtype) for array in like]
        self.prepare([array.ctypes.data for array in dense + outputs])()
        return outputs

    def synchronize(self) -> None:
        self.check(self.code[f"{NAME}_synchronize"](self.handle))


class Library:
    def __init__(self, folder: Path) -> None:
        self.code = ctypes.CDLL(str(folder / f"lib{NAME}.so"))

    @contextlib.contextmanager
    def instance(self, device: int) -> Iterator[Instance]:
        made = Instance(self.code)
        made.check(self.code[f"{NAME}_create"](ctypes.byref(Options(device=device)), ctypes.byref(made.handle)))
        try:
            yield made
        finally:
            self.code[f"{NAME}_destroy"](made.handle)
