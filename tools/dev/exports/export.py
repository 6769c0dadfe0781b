"""What a recipe makes, and how it is kept between runs."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Sample:
    """Inputs, and the source framework's outputs for them, each in the model's order."""

    inputs: list[Array]
    outputs: list[Array]


@dataclass(frozen=True)
class Export:
    model: Path
    samples: list[Sample]


def noise(*shape: int) -> Array:
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


def store(export: Export, folder: Path) -> None:
    """Makes `folder` a case, as `ingot check` and `tools/bench --cases` read them."""
    if export.model.parent != folder or export.model.stem != "model":
        shutil.copyfile(export.model, folder / "model.onnx")
    for number, sample in enumerate(export.samples):
        data = folder / f"test_data_set_{number}"
        data.mkdir()
        for kind, arrays in (("input", sample.inputs), ("output", sample.outputs)):
            for index, array in enumerate(arrays):
                np.save(data / f"{kind}_{index}.npy", array)


def numbered(folder: Path, stem: str) -> list[Path]:
    return sorted(folder.glob(f"{stem}_*"), key=lambda path: (len(path.name), path.name))
