"""`--precision bf16` and `f16`, and models that are stored in those types, against NumPy."""

import json

import ml_dtypes
import numpy as np
import pytest

from tests.frontend.onnx.models import run_model
from tests.frontend.onnx.test_quantized import convolve
from tests.tools.test_precision import IMAGES, NETWORK, ROWS, WEIGHTS, error, network, products, write

TYPES = {"bf16": ml_dtypes.bfloat16, "f16": np.float16}
ENGINES = ["interpreter", "compiled", "cuda-emulator"]
RANDOM = np.random.default_rng(1)


def rounded(array, dtype):
    return array.astype(TYPES[dtype]).astype(np.float64)


def weight_bytes(ingot, *options):
    ingot("compile", "m.ingot", "--emit=source", "--weights=external", "-o", "out", *options)
    return (ingot.folder / "out/m.weights").stat().st_size


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("dtype", TYPES)
def test_operands_are_rounded_and_sums_are_not(ingot, dtype, engine):
    model = write(ingot, "graph f(x: f32[n, 16]) -> (y) { y = x @ dense }")
    (got,) = run_model(ingot, model, [ROWS], "--precision", dtype, "--engine", engine)
    assert got.dtype == np.float32
    for row, wanted in zip(got, rounded(ROWS, dtype) @ rounded(WEIGHTS["dense"], dtype), strict=True):
        assert error(row, wanted) < 1e-6


@pytest.mark.parametrize(("dtype", "bits"), [("bf16", 8), ("f16", 11)])
def test_a_network_stays_close_and_convert_saves_it(ingot, dtype, bits):
    model = write(ingot, NETWORK)
    assert products(ingot, "--precision", dtype) == {dtype: 3, "f32": 2}
    assert products(ingot, "--precision", dtype, "--keep=last") == {dtype: 2, "f32": 3}
    (got,) = run_model(ingot, model, [IMAGES], "--precision", dtype, "--threads=2")
    assert 1e-5 < error(got, network(IMAGES)) < 2 * 2.0**-bits
    ingot("check", model, "--precision", dtype)
    ingot("convert", model, "saved.ingot", "--precision", dtype)
    assert f"3 of {dtype}" in ingot("show", "saved.ingot").stdout
    np.testing.assert_array_equal(run_model(ingot, "saved.ingot", [IMAGES])[0], got)


def test_a_weight_that_f16_cannot_hold_is_refused(ingot):
    model = write(ingot, "graph f(x: f32[n, 16]) -> (y) { y = x @ dense }", {"dense": WEIGHTS["dense"] * 1e6})
    assert "--keep" in ingot("show", model, "--precision=f16", status=1).stderr


@pytest.mark.parametrize("engine", ENGINES[1:])
@pytest.mark.parametrize("level", ["-O2", "-Os"])
def test_weights_behind_a_cast_stay_narrow(ingot, engine, level):
    shapes = {"table": (300, 32), "filter": (48, 32, 3, 3), "dense": (200, 48)}
    weights = {name: np.float16(RANDOM.normal(0, 0.2, shape)) for name, shape in shapes.items()}
    for name, array in weights.items():
        np.save(ingot.folder / f"{name}.npy", array)
    declared = "".join(f'const {name}: f16{list(shape)} = load("{name}.npy")\n' for name, shape in shapes.items())
    graph = """graph f(at: i64[2, 9, 9]) -> (y) {
      image = transpose(f32(table)[at], axes=[0, 3, 1, 2])
      a = conv(image, f32(filter), pads=[1, 1, 1, 1]) * 0.7 + 0.1
      y = transpose(a, axes=[0, 2, 3, 1]) @ transpose(f32(dense))
    }"""
    model, at = ingot.write("m.ingot", declared + graph), RANDOM.integers(0, 300, (2, 9, 9))
    table, kernel, dense = (np.float64(each) for each in weights.values())
    wanted = (convolve(table[at].transpose(0, 3, 1, 2), kernel, 1) * 0.7 + 0.1).transpose(0, 2, 3, 1) @ dense.T
    assert error(run_model(ingot, model, [at], level, "--engine", engine)[0], wanted) < 1e-6
    stored = sum(each.nbytes for each in weights.values())
    assert products(ingot, level) == {"f32 by f16": 2}
    assert weight_bytes(ingot, level) < 1.05 * stored
    assert weight_bytes(ingot, "--precision=f32") > 1.9 * stored


@pytest.mark.parametrize("dtype", TYPES)
def test_a_model_in_a_narrow_type_keeps_it_and_can_be_given_another(ingot, dtype):
    weights = {"dense": np.float32(RANDOM.normal(size=(128, 64)))}
    write(ingot, f"graph f(x: {dtype}[n, 128]) -> (y) {{ y = x @ {dtype}(dense) }}", weights)
    assert products(ingot) == {dtype: 1}
    assert weight_bytes(ingot) < 0.52 * weights["dense"].nbytes
    assert products(ingot, "--precision=f32") == {"f32": 1}
    assert products(ingot, "--precision=int8") == {"u8 by i8": 1}


def test_a_profile_names_each_precision_and_tile(ingot):
    model = write(ingot, NETWORK)
    options = ["--precision=f16", "--profile", "--json", "--runs=1", "--size=n=3"]
    kernels = json.loads(ingot("bench", model, *options).stdout)["kernels"]
    tiles = {(each["precision"], each["tile"].split(",")[0]) for each in kernels if each["precision"]}
    assert tiles == {("f16", "contract_narrow (WideningTile"), ("f32", "thin (FmaTile"), ("f32", "depthwise")}
