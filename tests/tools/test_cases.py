"""Every case folder, on both engines and through both written formats. NumPy does the comparing."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

CASES = sorted((Path(__file__).parent.parent / "cases").glob("*/*/"))
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


def model_of(case):
    return next(path for path in case.glob("model.*") if path.suffix not in (".data", ".safetensors"))


def read_tensors(folder, stem):
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in sorted(folder.glob(f"{stem}_*.pb"))]


def assert_gives_stored_outputs(ingot, case, model, engine):
    settings = json.loads((case / "data.json").read_text()) if (case / "data.json").exists() else {}
    data_sets = sorted(case.glob("test_data_set_*"))
    assert data_sets
    for data in data_sets:
        given = [case / word if (case / word).is_file() else word for word in settings.get("args", [])]
        options = ["--engine", engine, "-o", data.name, "--output-format", "pb", *given]
        done = ingot("run", model, *sorted(data.glob("input_*.pb")), *options)
        assert done.stdout == settings.get("stdout", "")
        written = read_tensors(ingot.folder / data.name, "output")
        for got, want in zip(written, read_tensors(data, "output"), strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            if want.dtype.kind == "f":
                np.testing.assert_allclose(got, want, rtol=1e-3, atol=settings.get("atol", 1e-7))
            else:
                np.testing.assert_array_equal(got, want)


@each_case
@pytest.mark.parametrize("engine", ["interpreter", "compiled"])
def test_case(ingot, case, engine):
    assert_gives_stored_outputs(ingot, case, model_of(case), engine)


@pytest.mark.parametrize("case", [case for case in CASES if case.parent.name == "faults"], ids=lambda case: case.name)
def test_case_compiles_with_open_sizes_and_runs_as_cuda(ingot, case):
    ingot("compile", model_of(case), "-o", "out", "--emit", "source")
    assert_gives_stored_outputs(ingot, case, model_of(case), "cuda-emulator")


@each_case
def test_case_survives_conversion(ingot, case):
    ingot("convert", model_of(case), "a.json")
    ingot("convert", "a.json", "b.ingot")
    assert_gives_stored_outputs(ingot, case, "b.ingot", "interpreter")
