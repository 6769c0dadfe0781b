"""What a compiled model keeps, so that it can be exported, profiled and compared later."""

from collections.abc import Callable
from dataclasses import dataclass
from tempfile import TemporaryDirectory

from ._arrays import Array
from ._native import Source
from ._options import Building, Reading

# Runs the model in the framework that it came from, on inputs by name, and gives those of the named values that it has.
Reference = Callable[[dict[str, Array], list[str]], dict[str, Array]]


@dataclass(frozen=True)
class Recipe:
    name: str
    path: bytes
    source: Source
    reading: Reading
    building: Building
    threads: int
    scratch: TemporaryDirectory[str]  # Holds the files that were written for the options, or for an exported module.
    reference: Callable[[], tuple[str, Reference]] | None  # Gives the framework's name too.
