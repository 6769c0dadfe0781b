"""What the command line chose, and the form of a section's results."""

import importlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# One row of a table, as it is stored in JSON. A row with the key "failure" has no figures.
Row = dict[str, Any]

# A section builds what it needs when it is called, and measures only as its rows are drawn.
Rows = Iterator[Row]


class BenchmarkError(Exception):
    """A wrong result, a program that failed, or bad input."""


@dataclass(frozen=True)
class Settings:
    networks: tuple[str, ...]  # Empty for all.
    cases: tuple[Path, ...]
    peers: tuple[str, ...]
    threads: tuple[int, ...]
    rounds: int
    seconds: float
    floors: bool
    cpu: str
    exporter: str
    ingot: Path
    folder: Path

    @property
    def package_folder(self) -> Path:
        return self.ingot.parent.parent / "python"


def package(settings: Settings) -> Any:
    """The Python package that was built with the program."""
    sys.path.insert(0, str(settings.package_folder))
    return importlib.import_module("ingot")
