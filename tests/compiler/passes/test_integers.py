"""The pass `integers`, on drawn QDQ models. ONNX Runtime runs them as they are written, in reals."""

import re

import numpy as np
import onnx
import pytest

from tests.frontend.onnx.models import run_model
from tests.frontend.onnx.test_quantized import build, runtime_outputs


class Model:
    def __init__(self, seed, dtype):
        self.random, self.dtype = np.random.default_rng(seed), dtype
        self.lines, self.weights, self.scales = [], {}, {}

    def constant(self, array):
        self.weights[name := f"c{len(self.weights)}"] = array
        return name

    def node(self, operator, *inputs):
        self.lines.append(f"{(name := f't{len(self.lines)}')} = {operator}({', '.join(inputs)})")
        return name

    def grid(self, scale):
        zero = np.iinfo(self.dtype).min + self.random.choice([0, 90, 128, 141])
        return self.constant(np.float32(scale * self.random.uniform(0.8, 1.2))), self.constant(self.dtype(zero))

    def quantised(self, x, scale=0.03, like=None):
        grid = self.scales[like] if like else self.grid(scale)
        self.bytes = self.node("QuantizeLinear", x, *grid)
        self.scales[name := self.node("DequantizeLinear", self.bytes, *grid)] = grid
        return name

    def layer(self, operator, x, shape, axis=0, dtype=np.int8):
        """With a scale for each output, and for u8 weights a zero point too."""
        outputs, low = shape[axis], np.iinfo(dtype).min
        scales = np.float32(self.random.uniform(0.5, 1.5, outputs) / 74 / np.sqrt(np.prod(shape) / outputs))
        zeros = dtype(self.random.integers(120, 136, outputs) * (low == 0))
        parts = [self.random.integers(low, low + 256, shape, dtype), scales, zeros]
        inputs = [x, self.node(f"DequantizeLinear<axis = {axis}>", *map(self.constant, parts))]
        if operator != "MatMul":
            parts = [self.random.integers(-3000, 3000, outputs, np.int32), scales * self.weights[self.scales[x][0]]]
            inputs.append(self.node("DequantizeLinear<axis = 0>", *map(self.constant, parts)))
        return self.node(operator, *inputs)


def convolution(m, x):
    return m.layer("Conv<pads = [1, 2, 1, 0], strides = [1, 2]>", x, (24, 20, 3, 3))


def unsigned_weights(m, x):
    return m.node("Relu", m.layer("Conv<pads = [1, 1, 1, 1], group = 2>", x, (36, 10, 3, 3), dtype=np.uint8))


def depthwise(m, x):
    limits = m.constant(np.float32(0)), m.constant(np.float32(2))
    return m.node("Clip", m.layer("Conv<pads = [2, 2, 2, 2], group = 20>", x, (20, 1, 5, 5)), *limits)


def transposed(m, x):
    return m.layer("ConvTranspose<strides = [2, 2], pads = [1, 1, 0, 0]>", x, (20, 17, 3, 3), axis=1)


def padded(m, x):
    return m.layer("Conv", m.quantised(m.node("Pad", x, m.constant(np.int64([0, 0, 1, 1] * 2))), like=x), (8, 20, 3, 3))


def residual(m, x):
    return m.node("Relu", m.node("Add", m.quantised(m.layer("Conv", x, (20, 20, 1, 1))), x))


def pools(m, x):
    most = m.quantised(m.node("MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>", x), like=x)
    mean = m.quantised(m.node("AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>", x), 0.017)
    return m.layer("Conv", m.quantised(m.node("Concat<axis = 1>", most, mean), like=x), (16, 40, 1, 1))


def squeeze_and_excitation(m, x):
    gate = m.layer("Conv", m.quantised(m.node("GlobalAveragePool", x), 0.013), (20, 20, 1, 1))
    return m.node("Mul", x, m.quantised(gate, 0.01))


def dense(m, x):
    return m.layer("Gemm<transB = 1>", m.quantised(m.node("Flatten", x), like=x), (33, 20 * 9 * 10))


def products_of_activations(m, x):
    keys = m.quantised(m.layer("MatMul", x, (10, 10), axis=1))
    return m.node("MatMul", x, m.quantised(m.node("Transpose<perm = [0, 1, 3, 2]>", keys), like=keys))


BLOCKS = [convolution, unsigned_weights, depthwise, transposed, padded, residual, pools, squeeze_and_excitation, dense]
BLOCKS.append(products_of_activations)


def drawn(dtype):
    """One model of every block, each between a quantisation of the input and one of its own."""
    m = Model(0, dtype)
    x = m.quantised("x")
    outputs = [m.quantised(block(m, x)) and m.bytes for block in BLOCKS]
    inputs = {"x": np.float32(m.random.normal(size=(3, 20, 9, 10)))}
    return build("\n".join(m.lines), inputs, m.weights, outputs, shapes={"x": ("n", 20, 9, 10)}), inputs


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_every_engine_gives_the_same_bytes_and_they_are_those_of_the_reals(ingot, dtype):
    model, inputs = drawn(dtype)
    reference = run_model(ingot, model, inputs.values(), "--engine=interpreter")
    for block, got, wanted in zip(BLOCKS, reference, runtime_outputs(model, inputs), strict=True):
        steps = np.abs(np.int32(got) - wanted)
        assert steps.max() <= 1 and steps.mean() < 0.002 and len(np.unique(wanted)) > 15, block.__name__
    for engine in ("compiled", "cuda-emulator"):
        for got, wanted in zip(run_model(ingot, model, inputs.values(), "--engine", engine), reference, strict=True):
            np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_products_take_bytes_and_weights_stay_bytes(ingot, dtype):
    onnx.save(drawn(dtype)[0], ingot.folder / "m.onnx")
    fused = ingot("show", "m.onnx", "--after=fuse").stdout
    assert set(re.findall(r": (\w+)\[.*\] = \w*(?:matmul|conv_channels_last)\(", fused)) == {"i32"}
    assert "f32" not in re.findall(r": (\w+)\[n, \d\d?, \d\d?, \d\d?\] = kernel", fused)
    assert "integer_" not in ingot("show", "m.onnx", "--after=fuse", "--strict").stdout


@pytest.mark.parametrize("form", ["text", "json"])
def test_the_integer_graph_can_be_saved(ingot, form):
    model, inputs = drawn(np.int8)
    expected = run_model(ingot, model, inputs.values(), "--engine=interpreter")
    saved = f"saved.{'ingot' if form == 'text' else form}"
    ingot("show", "m.onnx", "--after=layout", "--format", form, "-o", saved)
    for got, wanted in zip(
        run_model(ingot, saved, inputs.values(), "--engine=interpreter", "-O0"), expected, strict=True
    ):
        np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize("engine", ["interpreter", "compiled"])
def test_what_integers_would_get_wrong(ingot, engine):
    graph = """graph g(x: f32[4], deep: u8[1, 70000]) -> (odd, total, by_depth) {
      odd = quantize(x, 0.5, 3, dtype=i8)
      total = dequantize(deep, 1.0) @ dequantize(full([70000, 2], i8(-128)), 1.0)
      by_depth = dequantize(deep[:, :2], [1.0, 0.5]) @ dequantize(i8([[2, 4], [6, 8]]), 1.0)
    }"""
    inputs = [np.float32([np.nan, -np.inf, np.inf, 1.25]), np.full((1, 70000), 255, np.uint8)]
    nan, total, by_depth = run_model(ingot, ingot.write("m.ingot", graph), inputs, "--engine", engine)
    assert nan.tolist() == [0, -128, 127, 5]
    np.testing.assert_allclose(total, [[-128 * 255 * 70000] * 2], rtol=1e-3)
    assert by_depth.tolist() == [[255 * 5, 255 * 8]]
