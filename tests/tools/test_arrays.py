"""Array files, against the libraries that define their formats."""

import ml_dtypes
import numpy as np
import onnx
import pytest
import safetensors.numpy
from onnx import helper, numpy_helper

TYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "bool": np.bool_,
    **{f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}").type for kind in "iu" for bits in (8, 16, 32, 64)},
}


def sample(dtype):
    values = np.arange(24).reshape(2, 3, 4)
    array = (values % 3 if dtype is np.bool_ else values).astype(dtype)
    if np.issubdtype(dtype, np.integer):
        array.flat[:2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    return array


def pass_through(ingot, declared, file, *options, status=0):
    model = ingot.write("same.ingot", f"graph same(x: {declared}) -> (y) {{\n  y = x\n}}\n")
    return ingot("run", model, file, "--engine", "interpreter", "-o", "out", *options, status=status)


@pytest.mark.parametrize("name", TYPES)
def test_every_type_in_every_format(ingot, name):
    array = sample(TYPES[name])
    np.save(ingot.folder / "x.npy", array)
    onnx.save_tensor(numpy_helper.from_array(array), ingot.folder / "raw.pb")
    typed = helper.make_tensor("x", helper.np_dtype_to_tensor_dtype(array.dtype), array.shape, array.flatten())
    onnx.save_tensor(typed, ingot.folder / "typed.pb")
    safetensors.numpy.save_file({"x": array, "other": np.ones(3, np.uint8)}, ingot.folder / "x.safetensors")

    for file in ("x.npy", "raw.pb", "typed.pb", "x.safetensors"):
        pass_through(ingot, f"{name}[2, 3, 4]", file, "--output-format", "pb")
        got = numpy_helper.to_array(onnx.load_tensor(ingot.folder / "out/output_0.pb"))
        assert (got.dtype, got.shape, got.tobytes()) == (array.dtype, array.shape, array.tobytes()), file
    pass_through(ingot, f"{name}[2, 3, 4]", "raw.pb")
    assert (ingot.folder / "out/output_0.npy").read_bytes().split() == (ingot.folder / "x.npy").read_bytes().split()


@pytest.mark.parametrize(
    ("declared", "array"),
    [
        ("f32[2, 3, 4]", np.asfortranarray(sample(np.float32))),
        ("i64[2, 3, 4]", sample(np.int64).astype(">i8")),
        ("f64[2, 3, 4]", np.asfortranarray(sample(np.float64).astype(">f8"))),
        ("f32", np.array(2.5, np.float32)),
        ("u8[n]", np.arange(5, dtype=np.uint8)),
        ("f32[n, 3]", np.zeros((0, 3), np.float32)),
        ("f32[n]", np.arange(100_000, dtype=np.float32)),
    ],
)
@pytest.mark.parametrize("version", [(1, 0), (3, 0)])
def test_npy_layouts(ingot, declared, array, version):
    with open(ingot.folder / "x.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    pass_through(ingot, declared, "x.npy")
    expected = array.astype(array.dtype.newbyteorder("="))
    np.testing.assert_array_equal(np.load(ingot.folder / "out/output_0.npy"), expected, strict=True)


def test_unsupported_element_type_is_named(ingot):
    np.save(ingot.folder / "x.npy", np.ones(2, np.complex64))
    assert "x.npy: error: NumPy's element type '<c8'" in pass_through(ingot, "f32[2]", "x.npy", status=1).stderr


def test_convert_writes_large_weights_beside_the_graph(ingot):
    weights = np.random.default_rng(0).standard_normal((300, 200), np.float32)
    np.save(ingot.folder / "w.npy", weights)
    source = 'const w: f32[300, 200] = load("w.npy")\ngraph f(x: f32[1, 300]) -> (y) {\n  y = x @ w\n}\n'
    ingot("convert", ingot.write("m.ingot", source), "new/m.json")
    (stored,) = safetensors.numpy.load_file(ingot.folder / "new/m.safetensors").values()
    np.testing.assert_array_equal(stored, weights, strict=True)

    # The source's own weights are not written over.
    ingot("convert", "new/m.json", "new/m.ingot")
    assert (ingot.folder / "new/m-2.safetensors").exists()
    ingot("run", "new/m.ingot", "--input", "x=1", "--engine", "interpreter", "-o", "out")
    np.testing.assert_allclose(np.load(ingot.folder / "out/output_0.npy")[0], weights.sum(0), atol=1e-4)
