"""Quantised operators against NumPy's integers and ONNX Runtime, and whole models as its quantiser writes them."""

import re

import ml_dtypes
import numpy as np
import onnx
import onnx.numpy_helper
import onnx.shape_inference
import onnxruntime
import pytest
from onnx import helper
from onnxruntime import quantization

from tests.frontend.onnx.models import parse, run_model

ENGINES = ["interpreter", "compiled"]


def build(body, inputs, weights, outputs=("y",), opset=21, shapes=None):
    """`shapes` declares the open sizes of some inputs."""
    model = parse("", body, outputs, opset)
    model.ir_version = 10
    model.opset_import[1].domain = "com.microsoft"
    for name, array in inputs.items():
        shape = (shapes or {}).get(name, array.shape)
        model.graph.input.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)
        )
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(v), k) for k, v in weights.items())
    return model


def runtime_outputs(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Without this, its products of u8 and i8 saturate on some x86 processors.
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def convolve(x, w, groups):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0)] * 2 + [(1, 1)] * 2), w.shape[2:], (2, 3))
    parts = zip(np.split(windows, groups, 1), np.split(w, groups), strict=True)
    return np.concatenate([np.einsum("nchwij,ocij->nohw", a, b) for a, b in parts], 1)


@pytest.mark.parametrize("engine", ENGINES)
def test_integer_products_are_exact(ingot, engine):
    """The operands are near the ends of their types, so most of these sums are far past what f32 holds."""
    random = np.random.default_rng(0)

    def high(*shape):
        return random.integers(240, 256, shape, np.uint8)

    def signed(*shape):
        return random.integers(-128, 128, shape, np.int8)

    inputs = {"a": high(2, 3, 700), "b": high(700, 5), "p": high(2, 3, 701), "q": high(701, 5)}
    inputs |= {"rows": np.uint8([0, 3, 255]), "x": high(1, 64, 12, 12), "f": high(4, 32, 3, 3), "v": high(700)}
    weights = {"w": high(700, 18), "mixed": signed(700, 18), "columns": signed(18), "zero": np.uint8(2)}
    weights |= {"k": signed(64, 64, 3, 3), "heavy": high(6, 64, 3, 3), "zeros": np.uint8([0, 1, 2, 3])}
    body = """y0 = MatMulInteger(a, b, rows) y1 = MatMulInteger(p, q, zero, zero) y2 = MatMulInteger(a, w)
              y3 = MatMulInteger(a, mixed, rows, columns) y4 = MatMulInteger(v, v)
              y5 = ConvInteger<pads = [1, 1, 1, 1]>(x, k, zero) y6 = ConvInteger<auto_pad = "SAME_UPPER">(x, heavy)
              y7 = ConvInteger<pads = [1, 1, 1, 1], group = 2>(x, f, zero, zeros)"""
    model = build(body, inputs, weights, [f"y{i}" for i in range(8)], shapes={"p": (2, 3, "n"), "q": ("n", 5)})
    for depth in 701, 7, 0:
        inputs |= {"p": inputs["p"][..., :depth], "q": inputs["q"][:depth]}
        v = {name: np.int64(array) for name, array in (inputs | weights).items()}
        shifted = v["a"] - v["rows"][:, None]
        expected = [shifted @ v["b"], (v["p"] - 2) @ (v["q"] - 2), v["a"] @ v["w"]]
        expected += [shifted @ (v["mixed"] - v["columns"]), v["v"] @ v["v"], convolve(v["x"] - 2, v["k"], 1)]
        expected += [convolve(v["x"], v["heavy"], 1), convolve(v["x"] - 2, v["f"] - v["zeros"].reshape(4, 1, 1, 1), 2)]
        for got, wanted in zip(run_model(ingot, model, inputs.values(), "--engine", engine), expected, strict=True):
            np.testing.assert_array_equal(got, np.int32(wanted), strict=True)


@pytest.mark.parametrize(
    ("declared", "shape", "filters", "strides", "pads"),
    [
        (("n", 3, "h", "v"), (2, 3, 21, 250), (8, 3, 3, 3), (2, 2), (0, 0, 1, 1)),
        (("n", 16, 9, 7), (3, 16, 9, 7), (27, 16, 3, 3), (1, 1), (1, 2, 4, 9)),
        (("n", 8, 33, 35), (2, 8, 33, 35), (19, 8, 1, 1), (1, 1), (0, 0, 0, 0)),
        ((1, 9, 16, 16), (1, 9, 16, 16), (250, 9, 1, 1), (2, 2), (0, 0, 0, 0)),
        ((2, 5, 900), (2, 5, 900), (12, 5, 7), (3,), (3, 3)),
    ],
)
def test_convolutions_with_few_weights(ingot, declared, shape, filters, strides, pads):
    random, axes = np.random.default_rng(0), len(strides)
    x, w = random.integers(0, 256, shape, np.uint8), random.integers(-128, 128, filters, np.int8)
    body = f"y = ConvInteger<strides = {list(strides)}, pads = {list(pads)}>(x, w, zero)"
    model = build(body, {"x": x}, {"w": w, "zero": np.uint8(131)}, shapes={"x": declared})

    padded = np.pad(np.int64(x) - 131, [(0, 0), (0, 0), *zip(pads[:axes], pads[axes:], strict=True)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, filters[1:], range(1, axes + 2))
    windows = windows[(slice(None), 0, *(slice(None, None, step) for step in strides))]
    want = np.moveaxis(np.tensordot(windows, np.int64(w), [range(-axes - 1, 0)] * 2), -1, 1)
    for threads in 1, 3:
        (got,) = run_model(ingot, model, [x], "--threads", threads)
        np.testing.assert_array_equal(got, np.int32(want), strict=True)
    ingot("compile", "m.onnx", "-o", "source", "--emit", "source")
    assert "staged<" in ingot.source("source/m.cpp")


def test_typical_weights_need_one_tuned_product(ingot):
    w = np.random.default_rng(0).normal(0, 30, (2048, 32)).astype(np.int8)
    model = build("y = MatMulInteger(a, w, zero)", {"a": np.zeros((8, 2048), np.uint8), "zero": np.uint8(0)}, {"w": w})
    onnx.save(model, ingot.folder / "m.onnx")
    ingot("compile", "m.onnx", "-o", "source", "--emit", "source")
    assert (ingot.folder / "source/m.cpp").read_text().count("contract_narrow<") == 1


@pytest.mark.parametrize("engine", ENGINES)
def test_linear_quantisation(ingot, engine):
    random = np.random.default_rng(0)
    x = np.float32(random.normal(0, 20, (3, 10, 8)))
    inputs = {"x": x, "half": np.float16(x * 9), "blank": np.zeros(4, np.float32)}
    weights = {"line": np.float32(random.uniform(0.01, 2, 8)), "line_zero": random.integers(-9, 9, 8, np.int16)}
    weights |= {
        "part": np.float32(random.uniform(1, 4, (3, 3, 8))),
        "whole": np.float32(random.uniform(1, 4, (3, 10, 2))),
    }
    weights |= {"part_zero": random.integers(-2, 3, (3, 3, 8)).astype(ml_dtypes.int4), "step": np.float16(0.7)}
    body = """a = QuantizeLinear<axis = -1>(x, line, line_zero) y0 = DequantizeLinear<axis = 2>(a, line, line_zero)
              b = QuantizeLinear<block_size = 4>(x, part, part_zero)
              y1 = DequantizeLinear<block_size = 4>(b, part, part_zero)
              c = QuantizeLinear<axis = 2, block_size = 4, output_dtype = 19>(x, whole)
              y2 = DequantizeLinear<axis = 2, block_size = 4, output_dtype = 10>(c, whole)
              y3 = QuantizeLinear<output_dtype = 5>(half, step)
              y4 = QuantizeLinear<output_dtype = 5, precision = 1>(half, step)
              y5, y6, y7 = DynamicQuantizeLinear(x) y8, y9, y10 = DynamicQuantizeLinear(blank)"""
    outputs = [f"y{i}" for i in range(11)]
    model = build(body, inputs, weights, outputs, 23, {"x": ("n", "m", 8)})

    def quantize(values, scale, zero, dtype):
        limits = ml_dtypes.iinfo(dtype)
        return np.clip(np.rint(values / scale) + np.float32(zero), limits.min, limits.max)

    def round_trip(scale, zero):
        return (quantize(x, scale, zero, zero.dtype) - np.float32(zero)) * scale

    part, part_zero = (np.repeat(weights[name], 4, 1)[:, :10] for name in ("part", "part_zero"))
    whole = np.repeat(weights["whole"], 4, 2)
    expected = [round_trip(weights["line"], weights["line_zero"]), round_trip(part, part_zero)]
    expected.append(np.float16(np.float32((x / whole).astype(ml_dtypes.float8_e5m2)) * whole))
    for precision in np.float16, np.float32:
        expected.append(np.int16(quantize(precision(inputs["half"]), precision(weights["step"]), 0, np.int16)))
    for values in x, inputs["blank"]:
        alone = build("y, scale, zero = DynamicQuantizeLinear(x)", {"x": values}, {}, ["y", "scale", "zero"])
        expected += runtime_outputs(alone, {"x": values})
    assert not np.array_equal(expected[3], expected[4])
    for got, wanted in zip(run_model(ingot, model, inputs.values(), "--engine", engine), expected, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


def test_parameters_that_do_not_fit_are_refused(ingot):
    inputs = {"x": np.zeros((2, 6), np.float32)}
    for attributes, shape in [("axis = 0", 6), ("block_size = 2", (2, 2)), ("axis = 1", (2, 6))]:
        model = build(f"y = QuantizeLinear<{attributes}>(x, s)", inputs, {"s": np.ones(shape, np.float32)})
        onnx.save(model, ingot.folder / "m.onnx")
        assert "does not fit axis" in ingot("show", "m.onnx", status=1).stderr


NETWORK = """
c = Conv<pads = [1, 1, 1, 1]>(x, w, bias) r = Relu(c) d = Conv<group = 8, pads = [1, 1, 1, 1]>(r, depthwise)
leaky = LeakyRelu<alpha = 0.2>(d) gate = Sigmoid(d) gated = Mul(leaky, gate) both = Add(gated, r)
high = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(both)
mean = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], count_include_pad = 1>(both)
joined = Concat<axis = 1>(high, mean) mixed = MatMul(joined, square) chosen = Where(mask, mixed, joined)
pooled = GlobalAveragePool(chosen) flat = Flatten(pooled) z = Gemm<transB = 1>(flat, dense, shift) y = Softmax(z)
"""


class Samples(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.left = [inputs]

    def get_next(self):
        return self.left.pop() if self.left else None


def quantised(folder, model, inputs, form, **options):
    model = onnx.shape_inference.infer_shapes(model)
    onnx.save(model, folder / "float.onnx")
    if form == "dynamic":
        quantization.quantize_dynamic(folder / "float.onnx", folder / "quantised.onnx", **options)
    else:
        layout = quantization.QuantFormat[form]
        options["extra_options"] = {"ForceQuantizeNoInputCheck": True}  # Or it leaves Where without its inputs.
        quantization.quantize_static(
            folder / "float.onnx", folder / "quantised.onnx", Samples(inputs), layout, **options
        )
    return onnx.load(folder / "quantised.onnx")


@pytest.mark.parametrize(
    ("form", "engine", "options", "operators"),
    [
        ("QDQ", "compiled", {"per_channel": True}, "QuantizeLinear DequantizeLinear"),
        ("dynamic", "interpreter", {"weight_type": quantization.QuantType.QUInt8}, "ConvInteger MatMulInteger"),
        ("QOperator", "interpreter", {}, "QLinearConv"),
        (
            "QOperator",
            "compiled",
            {"per_channel": True, "activation_type": quantization.QuantType.QUInt8, "reduce_range": True},
            "QLinearConv QLinearLeakyRelu QLinearSigmoid QLinearMul QLinearAdd QLinearAveragePool QLinearConcat "
            "QLinearMatMul QLinearWhere QLinearGlobalAveragePool QGemm QLinearSoftmax",
        ),
    ],
)
def test_a_quantised_network(ingot, form, engine, options, operators):
    random = np.random.default_rng(0)
    shapes = {"w": (8, 3, 3, 3), "bias": 8, "depthwise": (8, 1, 3, 3), "square": (4, 4), "dense": (5, 16), "shift": 5}
    weights = {name: np.float32(random.normal(0, 0.3, shape)) for name, shape in shapes.items()}
    weights["mask"] = np.eye(4, dtype=bool)
    inputs = {"x": np.float32(random.normal(size=(64, 3, 8, 8)))}
    model = build(NETWORK, inputs, weights, ["y", "z", "both", "chosen"], 17, {"x": ("n", 3, 8, 8)})
    model = quantised(ingot.folder, model, inputs, form, **options)
    assert set(operators.split()) <= {node.op_type for node in model.graph.node}
    outputs = run_model(ingot, model, inputs.values(), "--engine", engine)
    for got, wanted in zip(outputs, runtime_outputs(model, inputs), strict=True):
        # A value on a tie may round the other way, and so move by a step: 1/255 of its tensor's range.
        step = np.ptp(np.append(wanted, 0)) / 255
        assert np.mean(np.abs(got - wanted) > step / 10) < 0.05


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_quantised_lstm(ingot, per_channel):
    random = np.random.default_rng(0)
    shapes = {"w": (2, 24, 5), "r": (2, 24, 6), "b": (2, 48)}
    weights = {name: np.float32(random.normal(0, 0.5, shape)) for name, shape in shapes.items()}
    inputs = {"x": np.float32(random.normal(size=(4, 3, 5)))}
    model = build('y, h = LSTM<hidden_size = 6, direction = "bidirectional">(x, w, r, b)', inputs, weights, opset=17)
    model = quantised(ingot.folder, model, inputs, "dynamic", per_channel=per_channel, reduce_range=True)
    assert [node.op_type for node in model.graph.node] == ["DynamicQuantizeLSTM"]
    (got,) = run_model(ingot, model, inputs.values(), "--engine", "interpreter")
    np.testing.assert_allclose(got, runtime_outputs(model, inputs)[0], atol=1e-5)
    onnx.save(model, ingot.folder / "m.onnx")
    assert set(re.findall(r"products +\d+ of (.*) \(", ingot("show", "m.onnx").stdout)) == {"u8 by i8"}


def test_products_with_real_results(ingot):
    random = np.random.default_rng(0)
    inputs = {"x": np.float32(random.normal(size=(2, 3, 40))), "a": random.integers(0, 256, (3, 40), np.uint8)}
    weights = {"scales": np.float32(random.uniform(0.1, 1, (5, 3))), "bias": np.float32(random.normal(size=5))}
    for name, shape in {"four": (5, 3, 8), "eight": (5, 3, 16), "zeros": (5, 2), "w": (40, 5), "columns": 5}.items():
        weights[name] = random.integers(0, 256, shape, np.uint8)
    weights |= {"line": weights["scales"][:, 0], "scale": np.float32(0.1), "zero": np.uint8(7)}
    sizes = "K = 40, N = 5, block_size = 16"
    body = f"""y0 = com.microsoft.MatMulNBits<{sizes}, bits = 4>(x, four, scales, zeros, "", bias)
               y1 = com.microsoft.MatMulNBits<{sizes}, bits = 8>(x, eight, scales)
               y2 = com.microsoft.DynamicQuantizeMatMul(x, w, line, columns, bias)
               y3 = com.microsoft.MatMulIntegerToFloat(a, w, scale, line, zero, columns, bias)
               y4 = com.microsoft.QGemm<alpha = 0.5>(a, scale, zero, w, line, columns)"""
    model = build(body, inputs, weights, [f"y{i}" for i in range(5)])
    outputs = run_model(ingot, model, inputs.values(), "--engine", "interpreter")
    for got, wanted in zip(outputs, runtime_outputs(model, inputs), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-5 * np.abs(wanted).max(), strict=True)


def test_text_graphs_quantise(ingot):
    model = ingot.write(
        "m.ingot",
        """graph g(x: f32[2, 2]) -> (q, y, sums) {
          q = quantize(x, 0.5, 10, dtype=u8)
          y = dequantize(q, [1.0, 2.0], axis=0)
          sums = integer_matmul(q, i8([1, -1]), u8(10))
        }""",
    )
    q, y, sums = run_model(ingot, model, [np.float32([[1.25, -9], [0.75, 200]])], "--engine", "interpreter")
    assert (q.tolist(), y.tolist(), sums.tolist()) == ([[12, 0], [12, 255]], [[12, 0], [24, 510]], [12, -243])
