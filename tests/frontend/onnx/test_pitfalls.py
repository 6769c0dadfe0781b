"""Mistakes that a compiler is tempted to make, in generated code: each model holds many of one kind."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.frontend.onnx.models import parse

RANDOM = np.random.default_rng(0)
ODD = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.5, -2.0, 3e38, -3e38, 1e-30]


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def run(ingot, feed, *flags, status=0):
    for key, array in feed.items():
        np.save(ingot.folder / f"{key}.npy", array)
    done = ingot("run", "m.onnx", *(f"{key}.npy" for key in feed), *flags, "-o", "r", status=status)
    count = len(list(ingot.folder.glob("r/*.npy")))
    return done, [np.load(ingot.folder / f"r/output_{i}.npy") for i in range(count)]


def save(ingot, inputs, body, opset=19, outputs=()):
    """The outputs are the values whose names start with y."""
    model = parse(inputs, body, [*dict.fromkeys(re.findall(r"\by\w*", body)), *outputs], opset)
    onnx.save(model, ingot.folder / "m.onnx")
    return model


def agree(ingot, model, feed, *flags):
    done, results = run(ingot, feed, *flags)
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)
    for output, result, wanted in zip(model.graph.output, results, expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-6, strict=True, err_msg=output.name)
    return done


def test_nan_and_infinity_survive_every_identity(ingot):
    body = """zero = Constant<value_float = 0.0>() one = Constant<value_float = 1.0>()
    y0 = Mul(x, zero) y1 = Sub(x, x) y2 = Div(x, x) y3 = Add(x, zero) y4 = Div(zero, x) y5 = Equal(x, x)
    less = Less(x, zero) y6 = Not(less) y7 = Relu(x) y8 = Max(zero, x) y9 = Min(x, one) y10 = Clip(x, zero, one)
    y11 = Sigmoid(x) y12 = Tanh(x) y13 = Pow(x, zero) y14 = Where(less, zero, x) y15 = Cast<to = 9>(x)
    axes = Constant<value_ints = [1]>() column = Unsqueeze(x, axes) zeros = Constant<value = float[1, 2] {0, 0}>()
    y16 = MatMul(column, zeros) y17 = ReduceMax(column, axes) y18 = Sub(zero, x) y19 = Abs(x)"""
    save(ingot, "float[n] x", body)
    x = np.float32(ODD * 3)
    with np.errstate(all="ignore"):
        expected = [x * 0, x - x, x / x, x + 0, 0 / x, x == x, ~(x < 0), np.maximum(x, 0), np.maximum(0, x)]
        expected += [np.minimum(x, 1), np.clip(x, 0, 1), 1 / (1 + np.exp(-x)), np.tanh(x), x**0, np.where(x < 0, 0, x)]
        expected += [x != 0, np.stack([x * 0] * 2, 1), x[:, None], 0 - x, abs(x)]
    results = run(ingot, {"x": x})[1]
    for i, (result, wanted) in enumerate(zip(results, expected, strict=True)):
        np.testing.assert_allclose(result, wanted, rtol=1e-6, strict=True, err_msg=f"y{i}")
    for i in (0, 3, 18):
        assert (np.signbit(results[i]) == np.signbit(expected[i]))[~np.isnan(expected[i])].all()


def test_masked_rows_of_a_scaled_softmax(ingot):
    # Fusing the multiplication into the subtraction of the maximum would leave its rounding error, which is huge here.
    body = """s = Constant<value_float = 0.3>() t = Mul(x, s) y0 = Softmax(t) y1 = Softmax<axis = 0>(t)
    w = Mul(x, s) y2 = LogSoftmax(w) a = Mul(z, s) b = Add(a, x) y3 = Softmax(b)
    last = Constant<value_ints = [1]>() y4 = ReduceLogSumExp(t, last)"""
    save(ingot, "float[7, n] x, float[7, n] z", body)
    x, z = normal(7, 37), normal(7, 37)
    x[1:5] = np.float32([np.finfo(np.float32).min, -1e30, -1e9, -np.inf])[:, None]
    x[5, 3:], x[6, :20] = -np.inf, -1e9

    def log_softmax(scores, axis=1):
        shifted = np.float64(scores - scores.max(axis, keepdims=True))
        return np.float32(shifted - np.log(np.exp(shifted).sum(axis, keepdims=True)))

    t = x * np.float32(0.3)
    with np.errstate(all="ignore"):
        expected = [np.exp(log_softmax(t)), np.exp(log_softmax(t, 0)), log_softmax(t)]
        expected += [np.exp(log_softmax(z * np.float32(0.3) + x)), np.logaddexp.reduce(t, 1, keepdims=True)]
    for result, wanted in zip(run(ingot, {"x": x, "z": z})[1], expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-5, atol=1e-7, strict=True)


def test_outputs_that_nothing_computes(ingot):
    body = """y0 = Identity(x) y1 = Identity(x) s = Constant<value_ints = [-1]>() y2 = Reshape(x, s) y3 = Shape(x)
    y4 = Constant<value = float[2] {1, 2}>() y5 = Identity(y4) y6 = Constant<value = bool {1}>()
    y7 = ConstantOfShape<value = int32[1] {3}>(y3) y8 = Neg(x) y9 = Identity(y8) y10 = Cast<to = 1>(x)
    y11 = Constant<value = float[0] {}>() y12 = Dropout(x)"""
    model = save(ingot, "float[n, 2] x, float unused", body, outputs=["x", "y8"])
    for rows in (3, 0):
        agree(ingot, model, {"x": normal(rows, 2), "unused": normal()})


def test_empty_tensors_and_shapes_made_from_shapes(ingot):
    body = """pads = Constant<value_ints = [1, 0, 0, 2, 1, 0]>() seven = Constant<value_float = 7.0>()
    y0 = Pad(x, pads, seven) y1 = Concat<axis = 0>(x, x, x) first = Constant<value_ints = [0]>()
    y2 = ReduceSum(x, first) y3 = Softmax<axis = 0>(x) n = Shape<end = 1>(x)
    twelve = Constant<value_ints = [12]>() flat = Concat<axis = 0>(n, twelve) y4 = Reshape(x, flat)
    turned = Transpose(y4) y5 = MatMul(turned, y4) y6 = ReduceProd(x, first) rest = Constant<value_ints = [-1]>()
    size = Size(x) total = Unsqueeze(size, first) y7 = Reshape<allowzero = 1>(x, total) y8 = CumSum(x, first)
    narrow = Cast<to = 6>(flat) wide = Cast<to = 7>(narrow) y9 = Reshape(y4, wide)
    open = Concat<axis = 0>(rest, twelve) y10 = Reshape(x, open) y11 = Hardmax<axis = 0>(x)
    sizes = Shape(y0) backwards = Slice(sizes, rest, far, first, rest) far = Constant<value_ints = [-9]>()
    y12 = Reshape(y0, backwards) y13 = MaxPool<kernel_shape = [2], strides = [3], ceil_mode = 1>(y0)"""
    model = save(ingot, "float[n, 3, 4] x", body)
    for rows in (0, 1, 5):
        assert agree(ingot, model, {"x": normal(rows, 3, 4)}).stderr == ""


def test_windows_at_every_open_size(ingot):
    body = """y0 = AveragePool<kernel_shape = [3, 2], strides = [2, 3], ceil_mode = 1>(x)
    y1 = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 0, 0, 2], ceil_mode = 1,
                     count_include_pad = 1>(x)
    y2 = MaxPool<kernel_shape = [2, 3], strides = [3, 2], pads = [1, 2, 0, 1], ceil_mode = 1>(x)
    y3 = Conv<pads = [2, 0, 0, 3], strides = [1, 2], group = 2>(x, k)
    y4 = Conv<auto_pad = "SAME_LOWER", strides = [2, 2], group = 2>(x, k)
    y5 = Conv<pads = [0, 2, 1, 0], group = 16>(x, depthwise) y6 = Conv<pads = [0, 4, 2, 1]>(x, square, bias)"""
    model = save(ingot, "float[1, 16, h, w] x", body)
    # All terms are positive, so that no result is small beside the rounding of its neighbours.
    for name, shape in {"k": (6, 8, 3, 2), "depthwise": (16, 1, 3, 3), "square": (32, 16, 3, 3), "bias": [32]}.items():
        array = np.abs(normal(*shape)) + (9 if name == "bias" else 0)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.save(model, ingot.folder / "m.onnx")
    for height, width in [(3, 3), (4, 8), (9, 7), (14, 19)]:
        agree(ingot, model, {"x": np.abs(normal(1, 16, height, width)) + 1})


def squeezed(result, source, condition):
    return f"""{result} = If({condition}) <then_branch = t () => (float[] r) {{ r = Squeeze({source}, last) }},
    else_branch = e () => (float[] r) {{ r = Identity({source}) }}>\n"""


LAST = """last = Constant<value_ints = [-1]>() one = Constant<value_ints = [1]>()
m = Shape<start = -1>(x) c = Equal(m, one)
"""


def test_branches_of_different_ranks_where_only_one_fits_what_follows(ingot):
    # So many that trying each combination would never end.
    body = LAST + "v0 = Identity(x)\n"
    for i in range(40):
        body += (
            squeezed(f"s{i}", f"v{i}", "c")
            + f"g{i} = Gemm(s{i}, w) u{i} = Unsqueeze(g{i}, last) v{i + 1} = Add(u{i}, x)\n"
        )
    model = save(ingot, "float[2, 3, m] x, float[3, 3] w", body + "y = Identity(v40)")
    feed = {"x": normal(2, 3, 1), "w": normal(3, 3) / 4}
    assert "a call that takes it will fail" in agree(ingot, model, feed, "--engine", "interpreter").stderr
    ingot("show", "m.onnx")
    done, _ = run(ingot, feed | {"x": normal(2, 3, 2)}, "--engine", "interpreter", status=1)
    assert "assertion failed: the else branch of If cannot run" in done.stderr


def test_branches_of_different_ranks_that_meet_again(ingot):
    body = "last = Constant<value_ints = [-1]>() top = ReduceMax(x) zero = Constant<value_float = 0.0>()\n"
    body += "c = Less(top, zero)\n"
    body += squeezed("s", "x", "c") + "p = Softmax(s) y = Flatten(p) sizes = Shape(s) y1 = Size(sizes)"
    model = save(ingot, "float[n, 3, 1] x", body)
    for sign in (1, -1):
        assert agree(ingot, model, {"x": sign * np.abs(normal(2, 3, 1))}).stderr == ""


@pytest.mark.parametrize("width", [1, 2])
def test_an_output_whose_rank_depends_on_a_size(ingot, width):
    model = save(ingot, "float[3, m] x", LAST + squeezed("y", "x", "c"))
    assert "--shape x=3,N" in ingot("show", "m.onnx", status=1).stderr
    agree(ingot, model, {"x": normal(3, width)}, "--engine", "interpreter")
