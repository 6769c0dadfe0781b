"""Quantised operators give the bits of TensorFlow Lite Micro, or of LiteRT's reference kernels for what that lacks."""

import re

import numpy as np
import pytest

from tests.frontend.tflite import integer_cases as cases
from tests.frontend.tflite.integer_cases import CASES
from tests.frontend.tflite.integer_net import Net
from tests.frontend.tflite.models import assert_same, attempt, check, litert, micro, run


def reference_of(in_micro):
    return micro if in_micro else litert


def model_of(dtype, in_micro, pattern=""):
    """One of each case of that type."""
    net = Net(dtype, seed=1)
    chosen = [
        add
        for (name, own), (add, has) in CASES.items()
        if (own, has) == (dtype, in_micro) and re.search(pattern, name) and not re.search("_ties|_tensor|_bias", name)
    ]
    return net.finish(*[add(net) for add in chosen]), net.arrays


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_operator(name, dtype):
    add, in_micro = CASES[name, dtype]
    net = Net(dtype)
    check(net.finish(*[add(net) for _ in range(12)]), net.arrays, reference=reference_of(in_micro), tolerance=0)


@pytest.mark.parametrize(("dtype", "in_micro"), sorted({(dtype, has) for (_, dtype), (_, has) in CASES.items()}))
def test_generated_code(dtype, in_micro):
    check(*model_of(dtype, in_micro), reference=reference_of(in_micro), engine=None, tolerance=0)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_no_float_remains(ingot, dtype):
    content, _ = model_of(dtype, in_micro=True, pattern="^(?!(DE)?QUANTIZE$)")
    (ingot.folder / "m.tflite").write_bytes(content)
    assert not re.search(r"\bf(16|32|64)\b", ingot("show", "m.tflite", "--format", "text").stdout)


@pytest.mark.parametrize("name", ["LSTM", "SVDF", "SVDF_wide_state"])
def test_state_lasts_between_calls(name):
    net = Net("int8")
    content = net.finish(*[CASES[name, "int8"][0](net) for _ in range(4)])
    assert_same(run(content, net.arrays, "--repeat", "6"), micro(content, *[net.arrays] * 6)[-1])


def image_network(net, shape):
    units, middle, size = net.units(), net.units(), [*shape[:3], 8]
    weights, scales = net.weights([8, 3, 3, 3], 0, "")
    inputs = [net.input(shape, net.dtype, **units), weights, net.bias(8, scales * units["scale"], "")]
    x = net.op("CONV_2D", inputs, net.result(size, middle), "Conv2D", strideH=1, strideW=1)
    window = {"strideH": 1, "strideW": 1, "filterHeight": 3, "filterWidth": 2}
    x = net.op("AVERAGE_POOL_2D", [x], net.result(size, middle), "Pool2D", **window)
    large = net.op("RESIZE_BILINEAR", [x, [9, 4]], net.result([shape[0], 9, 4, 8], middle), "ResizeBilinear")
    mean = net.op("MEAN", [x, [1, 2]], net.result([shape[0], 8], net.units(3)), "Reducer")
    shares = net.op("SOFTMAX", [mean], net.result([shape[0], 8], cases.fixed_units(net, 0, 1)), "Softmax", beta=1.0)
    return net.finish(large, mean, shares)


@pytest.mark.parametrize("engine", ["interpreter", None])
def test_open_sizes(engine):
    content = image_network(Net("int8"), [-1, -1, -1, 3])
    for shape in [3, 7, 5, 3], [1, 1, 16, 3]:
        x = Net("int8").codes(shape)
        assert_same(run(content, [x], engine=engine), micro(image_network(Net("int8"), shape), [x])[0])


def test_quantising_after_a_float_layer_keeps_its_rounding():
    """The layer's sums are exact, and many are ties. Moving the division into the weights would round them anew."""
    net = Net("int8")
    x = net.given(np.float32(net.random.integers(-8, 9, [50, 16])), {})
    sums = net.op("FULLY_CONNECTED", [x, np.float32(net.random.integers(-8, 9, [40, 16])), -1], net.tensor([50, 40]))
    y = net.op("QUANTIZE", [sums], net.result([50, 40], {"scale": 14.0, "zero_point": 3}))
    check(net.finish(y), net.arrays, reference=micro, engine=None)


def test_scales_for_each_channel_of_an_activation():
    net = Net("int8")
    units = {"scale": [0.1, 0.02, 0.3], "zero_point": [-5, 0, 90], "axis": 1}
    x = net.given(np.float32(net.random.normal(0, 4, [9, 3, 7])), {})
    codes = net.op("QUANTIZE", [x], net.result([9, 3, 7], units))
    check(net.finish(codes, net.op("DEQUANTIZE", [codes], net.tensor([9, 3, 7]))), net.arrays, tolerance=0)


def test_what_the_kernels_leave_undefined():
    net = Net("int8")
    a, b = (net.given(np.int8(codes), {"scale": 0.03}) for codes in ([0, -1, 1, 5, -5, 0], [100, 100, 100, 0, 0, 0]))
    quotient = net.op("DIV", [a, b], net.result([6], {"scale": 0.05}), "Div")
    wide = net.given(np.zeros([1, 9000], np.int8), {"scale": 0.1})
    shares = net.op("SOFTMAX", [wide], net.result([1, 9000], cases.fixed_units(net, 0, 1)), "Softmax", beta=1.0)
    expected = [np.int8([0, 0, 0, 127, -128, 0]), np.full([1, 9000], -128, np.int8)]
    assert_same(run(net.finish(quotient, shares), net.arrays), expected)


@pytest.mark.parametrize("scale", [0.1, 0.02])
def test_a_kernel_that_ignores_a_scale_gives_a_warning(scale):
    net = Net("int8")
    content = net.finish(net.op("RELU6", [net.drawn([9], {"scale": 0.1})], net.result([9], {"scale": scale})))
    assert ("which RELU6 ignores" in attempt(content, net.arrays)[0].stderr) == (scale != 0.1)


@pytest.mark.parametrize(
    ("name", "dtype", "given", "result", "message"),
    [
        ("SIN", "int8", {"scale": 0.1}, {"scale": 0.1}, "SIN"),
        ("ELU", "int16", {"scale": 0.1}, {"scale": 0.1}, "ELU with quantised i16"),
        ("RELU", "int8", {"scale": 0.1}, {}, "beside plain i8"),
        ("RELU", "int8", {"scale": [0.1] * 4}, {"scale": 0.1}, "a scale for each channel"),
        ("RELU", "int8", {"scale": 0.0}, {"scale": 0.1}, "scale"),
        ("RELU", "int8", {"scale": 0.1, "zero_point": 300}, {"scale": 0.1}, "zero point"),
        ("RELU", "int8", {"scale": 1e20}, {"scale": 0.1}, "too large"),
        ("LOGISTIC", "int8", {"scale": 0.1}, {"scale": 0.1}, "are not 0.00390625 and -128"),
        ("NEG", "int8", {"scale": 0.1, "zero_point": 3}, {"scale": 0.1, "zero_point": 3}, "does not mirror"),
    ],
)
def test_refusals(name, dtype, given, result, message):
    net = Net(dtype)
    done, _ = attempt(net.finish(net.op(name, [net.drawn([4], given)], net.result([4], result))), net.arrays)
    assert done.returncode == 1
    assert message in done.stderr
