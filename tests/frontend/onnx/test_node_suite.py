"""The operator cases that ship in the onnx package: each must pass or be refused, and most must pass."""

import re
from pathlib import Path

import numpy as np
import onnx
import onnx.defs
import onnx.numpy_helper
import pytest

SUITE = Path(onnx.__file__).parent / "backend/test/data/node"
# Raise it as operators are added, so that none can be lost unnoticed.
LEAST_PASSES = 1681
# These store one draw of NumPy's generator, which the specification does not ask for.
RANDOM = re.compile(r"test_bernoulli.*|test_training_dropout(_default)?(_mask)?")
CASES = [case for case in sorted(SUITE.iterdir()) if not RANDOM.fullmatch(case.name)]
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


def exact_inverse_dft(data: Path, folder: Path) -> Path:
    """The stored result was computed in f32, and has 1.9e-7 where the answer is 0, which is outside the tolerance."""
    x = onnx.numpy_helper.to_array(onnx.load_tensor(data / "input_0.pb"))
    y = np.fft.ifft(np.float64(x) @ [1, 1j], axis=1)
    onnx.save_tensor(onnx.numpy_helper.from_array(np.float32(np.stack([y.real, y.imag], -1))), folder / "exact.pb")
    return folder / "exact.pb"


def count_passes(ingot, cases, engine):
    passes, faults = 0, []
    for case in cases:
        data, out = case / "test_data_set_0", ingot.folder / case.name
        options = ["-o", out, "--output-format", "pb", "--engine", engine, "--no-cache"]
        done = ingot("run", case / "model.onnx", *numbered(data, "input"), *options, status=None)
        if done.returncode == 1:
            continue
        written, stored = numbered(out, "output"), numbered(data, "output")
        if case.name.startswith("test_dft_inverse"):
            stored = [exact_inverse_dft(data, ingot.folder)]
        if done.returncode == 0 and len(written) == len(stored) and all(map(agree, written, stored)):
            passes += 1
        else:
            faults.append(case.name)
    assert faults == []
    return passes


def test_no_case_is_wrong_in_the_interpreter(ingot):
    assert count_passes(ingot, CASES, "interpreter") >= LEAST_PASSES


@pytest.mark.parametrize("part", range(4))
def test_generated_code_passes_what_the_interpreter_does(ingot, part, pytestconfig):
    cases = CASES[:: 1 if pytestconfig.getoption("--whole-suite") else 37][part::4]
    assert count_passes(ingot, cases, "compiled") == count_passes(ingot, cases, "interpreter") > 0


def test_the_manual_lists_every_operator_as_read_or_missing(ingot):
    read, missing = ingot("ops", "--markdown").stdout.split("## ONNX operators")[1].split("| Missing |")
    read = set(re.findall(r"(?<![\w.])[A-Z]\w+(?=[,.])", read))
    missing = {
        name
        for row in missing.splitlines()[2:]
        if row.startswith("|")
        for name in re.findall(r"\w+", row.split("|")[1])
    }
    assert not read & missing
    assert {schema.name for schema in onnx.defs.get_all_schemas() if schema.domain == ""} <= read | missing
