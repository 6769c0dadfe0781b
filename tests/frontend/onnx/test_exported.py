"""What real exporters write, cut down and compiled once with open sizes."""

import math

import numpy as np
import onnx
import onnxruntime

from tests.frontend.onnx.models import parse
from tests.support.interpreter import interpret

# VITS turns absolute positions into relative ones and back by padding and reshaping, with sizes up to n squared.
RELATIVE = """
graph f(x: f32[batch, 2, n, n]) -> (y) {
  a = reshape(pad(x, [[0, 0], [0, 0], [0, 0], [0, n - 1]]), [batch, 2, n * n + n * (n - 1)])
  relative = reshape(pad(a, [[0, 0], [0, 0], [n, 0]]), [batch, 2, n, 2 * n])[:, :, :, 1:]
  b = reshape(pad(relative, [[0, 0], [0, 0], [0, 0], [0, 1]]), [batch, 2, n * 2 * n])
  y = reshape(pad(b, [[0, 0], [0, 0], [0, n - 1]]), [batch, 2, n + 1, 2 * n - 1])[:, :, :n, n - 1:]
}
"""
# PyTorch's group norm.
GROUPS = """
sizes = Shape(x) mixed = Conv(x, filter) form = Constant<value_ints = [0, 2, -1]>() grouped = Reshape(mixed, form)
scale = Constant<value_floats = [1.0, 3.0]>() bias = Constant<value_floats = [0.5, 0.0]>()
normal = InstanceNormalization(grouped, scale, bias) back = Reshape(normal, sizes) groups = Conv(back, filter)
"""
# sum(x[x > 0] * exp(x)[x > 0]), for which the mask is searched twice.
MASKS = """
nought = Constant<value_float = 0.0>() mask = Greater(x, nought) again = Greater(x, nought) raised = Exp(x)
found = NonZero(mask) places = Transpose(found) a = GatherND(x, places)
refound = NonZero(again) replaces = Transpose(refound) b = GatherND(raised, replaces)
both = Mul(a, b) masked = ReduceSum(both)
"""
# torchvision's detectors pad images to a multiple of a stride, working in floats.
PADDING = """
sides = Shape<start = 2>(x) reals = Cast<to = 1>(sides) longest = ReduceMax(reals)
stride = Constant<value_float = 8.0>()
steps = Div(longest, stride) whole = Ceil(steps) rounded = Mul(whole, stride) side = Cast<to = 7>(rounded)
lack = Sub(side, sides) none = Constant<value_ints = [0, 0, 0, 0, 0, 0]>() pads = Concat<axis = 0>(none, lack)
square = Pad(x, pads)
"""


def save(ingot, body, outputs):
    model = parse("float[batch, 4, n, m] x", body, outputs.split())
    weights = np.random.default_rng(0).standard_normal((4, 4, 1, 1), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "filter"))
    onnx.save(model, ingot.folder / "m.onnx")
    return model


def test_agrees_with_onnx_runtime(ingot):
    model = save(ingot, GROUPS + MASKS + PADDING, "groups masked square")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for shape in [(3, 4, 61, 53), (1, 4, 1, 3)]:
        x = np.random.default_rng(1).standard_normal(shape, np.float32)
        np.save(ingot.folder / "x.npy", x)
        assert ingot("run", "m.onnx", "x.npy", "--threads", "3", "-o", "r").stderr == ""
        for i, wanted in enumerate(session.run(None, {"x": x})):
            result = np.load(ingot.folder / f"r/output_{i}.npy")
            np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-5, strict=True)


def test_a_group_norm_stays_channels_last(ingot):
    save(ingot, GROUPS, "groups")
    text = ingot("show", "m.onnx", "--format", "text", "--after", "fuse").stdout
    assert (text.count("transpose("), text.count('stage="row"')) == (2, 1)


def test_a_mask_is_searched_once(ingot):
    save(ingot, MASKS, "masked")
    assert ingot("show", "m.onnx", "--format", "text", "--after", "prune").stdout.count("bind_size(") == 1


def test_relative_positions_come_back(ingot):
    x = np.random.default_rng(0).standard_normal((3, 2, 5, 5), np.float32)
    np.save(ingot.folder / "x.npy", x)
    ingot("run", ingot.write("m.ingot", RELATIVE), "x.npy", "-o", "r")
    np.testing.assert_array_equal(np.load(ingot.folder / "r/output_0.npy"), x)


def test_erfc_from_tf2onnx(ingot):
    onnx.save(parse("float[n] x", "y = Erfc(x)"), ingot.folder / "m.onnx")
    x = np.float32([-3, -0.5, 0, 0.7, 2])
    _, (y,) = interpret(ingot.folder / "m.onnx", [x])
    np.testing.assert_allclose(y, [math.erfc(each) for each in x], atol=1e-6)
