"""Open sizes cost time and source in proportion to the model, and stay sizes through other types."""

import numpy as np
import onnxruntime
import pytest

from tests.frontend.onnx.models import parse, run_model

STAGES = {
    "unpadded": "x = conv(x, k)",
    "halved": "x = max_pool(conv(x, k, pads=[1, 1, 1, 1]), [2, 2], strides=[2, 2], ceil_mode=true)",
    "cropped": "y = conv(x, k, dilations=[2, 2]); x = x[:, :, -y.shape[2]:, -y.shape[3]:] + y",
    "exchanged": "x = resize(conv(x, k, strides=[2, 2]), [x.shape[2] * 3 // 4 + 3, x.shape[3] * 3 // 4 + 3])",
}


def chain(stage, count):
    body = "\n".join([STAGES[stage]] * count)
    return f"const k = full([1, 1, 3, 3], 0.11)\ngraph g(x: f32[1, 1, h, w]) -> (out) {{\n{body}\nout = x\n}}"


@pytest.mark.parametrize("stage", STAGES)
def test_the_source_grows_linearly(ingot, stage):
    def source_bytes(count):
        ingot("compile", ingot.write("m.ingot", chain(stage, count)), "-o", "out", "--emit", "source")
        return (ingot.folder / "out/m.cpp").stat().st_size

    assert source_bytes(150) <= 12 * source_bytes(15)


@pytest.mark.parametrize("suffix", ["ingot", "json"])
def test_long_sizes_are_written_and_read_back(ingot, suffix):
    body = "x = concatenate([x[1:], x[::2]]); x = x[: len(x) * 3 // 4]\n" * 25
    ingot("convert", ingot.write("m.ingot", f"graph g(x: f32[n]) -> (y) {{\n{body} y = x }}"), f"copy.{suffix}")
    assert (ingot.folder / f"copy.{suffix}").stat().st_size < 200_000
    want = x = np.arange(23, dtype=np.float32)
    for _ in range(25):
        want = np.concatenate([want[1:], want[::2]])
        want = want[: len(want) * 3 // 4]
    for engine in ("interpreter", "compiled"):
        np.testing.assert_array_equal(run_model(ingot, f"copy.{suffix}", [x], "--engine", engine)[0], want)


N = "s = Shape(x) zero = Constant<value_int=0>() one = Constant<value_int=1>() n = Gather(s, zero) f = Cast<to=1>(n)"
FILL = "a = Constant<value_ints=[0]>() u = Unsqueeze(m, a) y = ConstantOfShape(u)"
ROUTES = {
    "i32": f"i = Cast<to=6>(n) j = Mul(i, i) m = Cast<to=7>(j) {FILL}",
    "reals": f"k = Constant<value_float=7.0>() q = Div(f, k) c = Ceil(q) p = Mul(c, k) m = Cast<to=7>(p) {FILL}",
    "Where": f"k = Constant<value_int=5>() c = Greater(n, k) m = Where(c, k, n) {FILL}",
    "real Range": "a = Constant<value_float=0.0>() d = Constant<value_float=0.5>() y = Range(a, f, d)",
    "falling Range": "d = Constant<value_int=-2>() y = Range(n, zero, d)",
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_size_stays_a_size(ingot, route):
    model = parse("float[n] x", f"{N} {ROUTES[route]}")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for size in (1, 5, 6, 14, 15):
        x = np.zeros(size, np.float32)
        np.testing.assert_array_equal(run_model(ingot, model, [x])[0], session.run(None, {"x": x})[0], strict=True)
    assert "bind_size" not in ingot("show", "m.onnx", "--format", "text").stdout
