"""The operator cases that ship in the onnx package: each must pass or be refused, and most must pass."""

from pathlib import Path

import numpy as np
import onnx
import onnx.numpy_helper

from tests.support.interpreter import ingot

SUITE = Path(onnx.__file__).parent / "backend/test/data/node"
# Raise it as operators are added, so that none can be lost unnoticed.
LEAST_PASSES = 1170
# The stored half-precision results were rounded after every step.
RELATIVE_TOLERANCES = {"float16": 2.0**-8, "bfloat16": 2.0**-6}


def numbered(folder: Path, stem: str) -> list[Path]:
    return sorted(folder.glob(f"{stem}_*.pb"), key=lambda path: int(path.stem.rsplit("_", 1)[1]))


def agree(written: Path, stored: Path) -> bool:
    got, wanted = (onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in (written, stored))
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        return False
    if wanted.dtype.kind in "iub":
        return np.array_equal(got, wanted)
    tolerance = RELATIVE_TOLERANCES.get(wanted.dtype.name, 1e-3)
    return np.allclose(got.astype(np.float64), wanted.astype(np.float64), tolerance, 1e-7, equal_nan=True)


def test_no_case_is_wrong(tmp_path: Path) -> None:
    passes = 0
    faults = []
    for case in sorted(SUITE.iterdir()):
        data = case / "test_data_set_0"
        out = tmp_path / case.name
        out.mkdir()
        options = ["-o", str(out), "--output-format", "pb"]
        done = ingot("run", "--engine", "interpreter", case / "model.onnx", *numbered(data, "input"), *options)
        if done.returncode == 1:
            continue
        written, stored = numbered(out, "output"), numbered(data, "output")
        if done.returncode == 0 and len(written) == len(stored) and all(map(agree, written, stored)):
            passes += 1
        else:
            faults.append(case.name)
    assert faults == []
    assert passes >= LEAST_PASSES
