"""The operator cases that ship in the onnx package: each must pass or be refused, and most must pass."""

import re
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.defs
import onnx.numpy_helper
import onnxruntime
import pytest

from tests.support.node_cases import as_tensor, node_cases

# Raise it as operators are added, so that none can be lost unnoticed.
LEAST_PASSES = 2177
# These store one draw of NumPy's generator, which the specification does not ask for.
RANDOM = re.compile(r"test_bernoulli.*|test_training_dropout(_default)?(_mask)?")
NARROW_CAST = re.compile(r"test_cast(like)?_FLOAT(16)?_to_U?INT[24](_expanded)?")
# The stored half-precision results were rounded after every step.
RELATIVE_TOLERANCES = {"float16": 2.0**-8, "bfloat16": 2.0**-6}


@pytest.fixture(scope="module")
def cases():
    return [case for case in node_cases() if not RANDOM.fullmatch(case.name)]


def agree(got, wanted):
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        return False
    if wanted.dtype.kind in "iubO":
        return np.array_equal(got, wanted)
    tolerance = RELATIVE_TOLERANCES.get(wanted.dtype.name, 1e-3)
    return np.allclose(got.astype(np.float64), wanted.astype(np.float64), tolerance, 1e-7, equal_nan=True)


def expected_outputs(case):
    """The stored ones, except where docs/reference/onnx.md shows that they are at fault."""
    inputs, outputs = ([onnx.numpy_helper.to_array(as_tensor(x)) for x in side] for side in case.data_sets[0])
    if case.name == "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True":
        model = onnx.ModelProto.FromString(case.model.SerializeToString())
        model.ir_version = 10
        return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": inputs[0]})
    if case.name.startswith("test_dft_inverse"):
        y = np.fft.ifft(np.float64(inputs[0]) @ [1, 1j], axis=1)
        return [np.float32(np.stack([y.real, y.imag], -1))]
    if NARROW_CAST.fullmatch(case.name):
        return [inputs[0].astype(np.int8).astype(outputs[0].dtype)]
    return outputs


def count_passes(ingot, cases, engine):
    passes, faults = 0, []
    for case in cases:
        folder = Path(tempfile.mkdtemp(dir=ingot.folder))
        onnx.save(case.model, folder / "model.onnx")
        files = [folder / f"input_{i}.pb" for i in range(len(case.data_sets[0][0]))]
        for file, value in zip(files, case.data_sets[0][0], strict=True):
            onnx.save_tensor(as_tensor(value), file)
        options = ["-o", folder, "--output-format", "pb", "--engine", engine, "--no-cache"]
        done = ingot("run", folder / "model.onnx", *files, *options, status=None)
        if done.returncode == 1:
            continue
        count = len(list(folder.glob("output_*.pb")))
        written = [onnx.numpy_helper.to_array(onnx.load_tensor(folder / f"output_{i}.pb")) for i in range(count)]
        stored = expected_outputs(case)
        if done.returncode == 0 and len(written) == len(stored) and all(map(agree, written, stored)):
            passes += 1
        else:
            faults.append(case.name)
    assert faults == []
    return passes


def test_no_case_is_wrong_in_the_interpreter(ingot, cases):
    assert count_passes(ingot, cases, "interpreter") >= LEAST_PASSES


@pytest.mark.parametrize("part", range(4))
def test_generated_code_passes_what_the_interpreter_does(ingot, cases, part, pytestconfig):
    some = cases[:: 1 if pytestconfig.getoption("--whole-suite") else 37][part::4]
    assert count_passes(ingot, some, "compiled") == count_passes(ingot, some, "interpreter") > 0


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
