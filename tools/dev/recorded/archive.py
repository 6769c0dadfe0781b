"""Writes case folders, as `ingot check` reads them, and packs them for the tests."""

import json
import tarfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
TESTS = Path(__file__).resolve().parents[3] / "tests/frontend"


def reals(*shape: int) -> Array:
    return np.random.default_rng([len(shape), *shape]).standard_normal(shape).astype(np.float32)


def others(*shape: int) -> Array:
    return np.random.default_rng([99, *shape]).standard_normal(shape).astype(np.float32)


def fractions(*shape: int) -> Array:
    return np.random.default_rng([7, *shape]).uniform(0.05, 0.95, shape).astype(np.float32)


def i32(numbers: Any) -> Array:
    return np.array(numbers, np.int32)


def i64(numbers: Any) -> Array:
    return np.array(numbers, np.int64)


def f32(numbers: Any) -> Array:
    return np.array(numbers, np.float32)


def texts(strings: Any) -> Array:
    return np.char.encode(strings).astype(object)


def shape_of(array: Array, is_open: bool) -> list[int | None]:
    return [None if is_open and axis == 0 else size for axis, size in enumerate(array.shape)]


def write_case(
    folder: Path, inputs: Sequence[Array], outputs: Sequence[Array], operators: Iterable[str], **settings: Any
) -> None:
    data = folder / "test_data_set_0"
    data.mkdir(parents=True)
    for kind, arrays in (("input", inputs), ("output", outputs)):
        for index, array in enumerate(map(np.asarray, arrays)):
            if array.dtype.kind in "OS":
                array = np.char.decode(array.astype(bytes))
            np.save(
                data / f"{kind}_{index}.npy",
                np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array,
            )
    settings = {"rtol": 1e-4, "atol": 1e-5, "operators": sorted(set(operators)), **settings}
    (folder / "data.json").write_text(json.dumps(settings))


def pack(path: Path, cases: Mapping[str, Callable[[Path], None]]) -> None:
    def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = member.mtime = 0
        member.uname = member.gname = ""
        return member

    with TemporaryDirectory() as scratch:
        for name, record in cases.items():
            print("recording", name, flush=True)
            record(Path(scratch, name))
        path.parent.mkdir(exist_ok=True)
        with tarfile.open(path, "w:xz") as archive:
            for name in cases:
                archive.add(Path(scratch, name), name, filter=without_owner)
