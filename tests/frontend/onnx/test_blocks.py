"""Weights that are quantised in blocks, against ONNX Runtime."""

import re

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper

from tests.frontend.onnx.fused_nodes import (
    Given,
    assert_agrees,
    integers,
    model_of,
    node_model,
    normal,
    seeded,  # noqa: F401
    session_of,
)
from tests.frontend.onnx.models import run_model


def codes(*shape):
    return integers(0, 256, shape, np.uint8)


def product(x, columns, bits, block, zeros=None, **attributes):
    depth = x.shape[-1]
    blocks = -(-depth // block)
    points = {None: None, "packed": codes(columns, -(-blocks * bits // 8)), "real": normal(columns, blocks) + 7}[zeros]
    inputs = [Given(x, "_ n"), codes(columns, blocks, block * bits // 8), normal(columns, blocks), points, None]
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return node_model("MatMulNBits", [*inputs, normal(columns)], **sizes, **attributes)


def compiled_bytes(ingot):
    size, unit = re.search(r"\(([\d.]+) (\w+) compiled", ingot("show", "m.onnx").stdout).groups()
    return float(size) * {"B": 1, "KiB": 1024}[unit]


@pytest.mark.parametrize(
    ("bits", "block", "zeros", "rows", "engine"),
    [
        (4, 32, None, 1, "compiled"),
        (4, 16, "packed", 9, "compiled"),
        (4, 64, "real", 3, "interpreter"),
        (2, 32, None, 2, "compiled"),
        (8, 128, "packed", 7, "compiled"),
        (4, 32, "packed", 7, "cuda-emulator"),
    ],
)
def test_products(ingot, bits, block, zeros, rows, engine):
    assert_agrees(ingot, product(normal(2, rows, 200), 45, bits, block, zeros), engine=engine)
    assert f"f32 by u{bits} in blocks" in ingot("show", "m.onnx").stdout


@pytest.mark.parametrize("engine", ["interpreter", "compiled"])
def test_accuracy_level_4_rounds_each_block_to_bytes(ingot, engine):
    # No value is near a tie, and the blocks differ in size by orders of magnitude.
    steps = integers(-126, 127, (1, 5, 4, 32), np.int8) + np.clip(normal(1, 5, 4, 32), -2, 2) / 5
    steps[..., 0] = 127
    x = (steps * np.float32([1e-3, 0, 30, 1])[:, None]).reshape(1, 5, 128)
    assert_agrees(ingot, product(x, 40, 4, 32, "packed", accuracy_level=4), engine=engine)
    assert "i8 by u4 in blocks" in ingot("show", "m.onnx").stdout


def test_a_row_that_is_not_finite_spoils_only_itself(ingot):
    x = normal(1, 3, 64)
    x[0, 0, 5], x[0, 2, 40] = np.nan, np.inf
    model, feed = product(x, 8, 4, 32, accuracy_level=4)
    [y] = run_model(ingot, model, feed.values())
    assert np.isfinite(y[0]).sum(1).tolist() == [0, 8, 0]


def test_a_tied_embedding_is_stored_once(ingot):
    sizes = {"bits": 4, "block_size": 32, "domain": "com.microsoft"}
    nodes = [
        helper.make_node("Reshape", ["codes", "shape"], ["table"]),
        helper.make_node("GatherBlockQuantized", ["table", "ids", "scales", "zeros"], ["rows"], **sizes),
        helper.make_node("MatMulNBits", ["rows", "codes", "scales", "zeros"], ["y"], K=128, N=512, **sizes),
    ]
    values = {
        "codes": codes(512, 4, 16),
        "shape": np.int64([512, 64]),
        "scales": normal(512, 4),
        "zeros": codes(512, 2),
    }
    ids = Given(np.int64([[3, -1, 511, 512, -513, 17]]), "_ n")
    assert_agrees(ingot, model_of(nodes, values | {"ids": ids}, ["rows", "y"]), engine="compiled")
    assert compiled_bytes(ingot) == 512 * (64 + 4 * 4 + 4)


@pytest.mark.parametrize(("dtype", "gather_axis"), [(ml_dtypes.int4, 0), (ml_dtypes.uint4, 1)])
def test_gathers_of_storage_types(ingot, dtype, gather_axis):
    table, zeros = integers(0, 8, (20, 40), np.int8).astype(dtype), integers(0, 8, (20, 3), np.int8).astype(dtype)
    inputs = [table, Given(np.int32([[2, 19], [-3, 0]])), normal(20, 3), zeros]
    assert_agrees(ingot, node_model("GatherBlockQuantized", inputs, block_size=16, gather_axis=gather_axis))


@pytest.mark.parametrize(("dtype", "axis"), [(ml_dtypes.int4, 0), (ml_dtypes.uint4, 1), (np.int8, 0)])
def test_a_blocked_dequantization_stays_packed(ingot, dtype, axis):
    limits = ml_dtypes.iinfo(dtype)
    shape = (4, 128) if axis == 0 else (128, 4)
    weights, zeros = (integers(limits.min, limits.max + 1, each, int).astype(dtype) for each in ((128, 128), shape))
    nodes = [
        helper.make_node("DequantizeLinear", ["w", "scales", "zeros"], ["reals"], axis=axis, block_size=32),
        helper.make_node("Gemm", ["x", "reals"], ["y"], transB=axis),
    ]
    values = {"w": weights, "scales": normal(*shape), "zeros": zeros, "x": Given(normal(3, 128), "n")}
    assert_agrees(ingot, model_of(nodes, values, ["y"]), engine="compiled")
    assert compiled_bytes(ingot) == 128 * (16 * limits.bits + 4 * 4 + 4)


def test_packed_weights_convert_and_pass_gradients(ingot):
    model, feed = product(normal(1, 2, 32), 6, 4, 16)
    onnx.save(model, ingot.folder / "m.onnx")
    ingot("convert", "m.onnx", "m.json")
    ingot("convert", "m.json", "m.ingot")
    ingot.write("g.ingot", 'import "m.ingot" as net\ngraph g(x: f32[1, 2, 32]) -> (d) { d = grad(sum(net(x)), x) }')
    np.save(ingot.folder / "x.npy", feed["x0"])
    ingot("run", "g.ingot", "x.npy", "-o", "out")
    rows = session_of(model).run(None, {"x0": np.eye(33, 32, dtype=np.float32)[None]})[0][0]
    np.testing.assert_allclose(
        np.load(ingot.folder / "out/output_0.npy")[0, 1], (rows[:32] - rows[32]).sum(1), atol=1e-4
    )


def test_a_gradient_through_rounded_activations_is_refused(ingot):
    onnx.save(product(normal(1, 2, 32), 6, 4, 16, accuracy_level=4)[0], ingot.folder / "m.onnx")
    assert "passes through a quantised layer" in ingot("show", "m.onnx", "--grad=y:x0", status=1).stderr


def test_f16_and_a_short_last_block_reach_the_tile(ingot):
    nodes = [
        helper.make_node("DequantizeLinear", ["w", "scales"], ["reals"], axis=0, block_size=32),
        helper.make_node("MatMul", ["x", "reals"], ["y"]),
    ]
    values = {"w": integers(-8, 8, (70, 24), int).astype(ml_dtypes.int4), "scales": np.float16(normal(3, 24))}
    assert_agrees(ingot, model_of(nodes, values | {"x": Given(np.float16(normal(3, 70)))}, ["y"]), engine="compiled")
    assert "f32 by u4 in blocks" in ingot("show", "m.onnx").stdout
