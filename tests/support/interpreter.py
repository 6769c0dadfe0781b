"""Runs a model through `ingot run` on the reference interpreter."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

INGOT = os.environ.get("INGOT_EXECUTABLE", str(Path(__file__).parents[2] / "build/bin/ingot"))


def ingot(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([INGOT, *arguments], capture_output=True, text=True, errors="replace", check=False)


def interpret(
    model: Path, inputs: Sequence[NDArray[Any]], *options: str
) -> tuple[subprocess.CompletedProcess[str], list[NDArray[Any]]]:
    """The finished process, and the outputs that it wrote."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = [folder / f"input_{i}.npy" for i in range(len(inputs))]
        for file, array in zip(files, inputs, strict=True):
            np.save(file, array)
        done = ingot("run", "--engine", "interpreter", model, *files, *options, "-o", folder)
        count = len(list(folder.glob("output_*.npy")))
        return done, [np.load(folder / f"output_{i}.npy") for i in range(count)]
