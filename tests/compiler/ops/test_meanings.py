"""Results that a narrow type, a rounding or a size could silently change, against NumPy."""

import numpy as np
import pytest

from tests.frontend.onnx.models import parse, run_model

each_engine = pytest.mark.parametrize("engine", ["interpreter", "compiled"])
RANDOM = np.random.default_rng(0)


def run(ingot, graph, inputs, *options):
    return run_model(ingot, ingot.write("m.ingot", graph), inputs, *options)


def refusal(ingot, graph, *options):
    return ingot("run", ingot.write("m.ingot", graph), "--engine", "interpreter", *options, status=1).stderr


@each_engine
@pytest.mark.parametrize("name", ["u8", "i8", "i16", "u16", "i32", "u32"])
def test_sums_and_products_of_narrow_integers_widen(ingot, engine, name):
    dtype = np.dtype(f"{name[0]}{int(name[1:]) // 8}")
    x = np.array([np.iinfo(dtype).max, 100, 2], dtype)
    graph = f"graph g(x: {name}[3]) -> (a, b, c, d) {{ a = sum(x); b = cumsum(x, 0); c = prod(x); d = cumprod(x, 0) }}"
    for got, function in zip(
        run(ingot, graph, [x], "--engine", engine), [np.sum, np.cumsum, np.prod, np.cumprod], strict=True
    ):
        np.testing.assert_array_equal(got, function(x), strict=True)


def test_a_sum_keeps_a_type_that_is_asked_for_and_so_does_onnx(ingot):
    [kept] = run(ingot, "graph g(x: u8[3]) -> (y) { y = sum(x, dtype=u8) }", [np.uint8([200, 100, 2])])
    np.testing.assert_array_equal(kept, np.uint8(46), strict=True)
    [total] = run_model(ingot, parse("int32[2] x", "y = ReduceSum<keepdims=0>(x)"), [np.int32([3, 4])])
    np.testing.assert_array_equal(total, np.int32(7), strict=True)


@each_engine
def test_a_confident_prediction_keeps_its_loss(ingot, engine):
    x = np.float32([[18, 0, 0], [0, 0, 25]])
    graph = """graph g(x: f32[2, 3], c: i64[2]) -> (a, b) {
      a = log_softmax(x)
      b = cross_entropy(x, c, reduction="none")
    }"""
    logs, losses = run(ingot, graph, [x, np.int64([0, 2])], "--engine", engine)
    want = np.log1p(2 * np.exp([-18.0, -25.0]))
    np.testing.assert_allclose(logs[[0, 1], [0, 2]], -want, rtol=1e-5)
    np.testing.assert_allclose(losses, want, rtol=1e-5)


@pytest.mark.parametrize(("rounding", "offset"), [("round_prefer_ceil", 0), ("round_prefer_floor", -1)])
def test_nearest_resizing_puts_every_tie_on_its_side(ingot, rounding, offset):
    graph = f'graph g(x: f32[w]) -> (y) {{ y = resize(x, [12], rounding="{rounding}") }}'
    for width in range(1, 60):
        [y] = run(ingot, graph, [np.arange(width, dtype=np.float32)], "--engine", "interpreter")
        assert y.tolist() == [max(((2 * i + 1) * width + offset) // 24, 0) for i in range(12)]


@pytest.mark.parametrize("options", [[], ["--dim", "n=2"], ["--shape", "x=3,2"]])
def test_a_size_of_two_leaves_a_transform_real(ingot, options):
    x = np.float32(RANDOM.standard_normal((3, 2)))
    [y] = run(ingot, "graph g(x: f32[3, n]) -> (y) { y = fft(x * 2) }", [x], "--engine", "interpreter", *options)
    np.testing.assert_allclose(y @ [1, 1j], np.fft.fft(x * 2), atol=1e-6)


def test_a_written_two_must_be_explained(ingot):
    assert "complex=true" in refusal(ingot, "graph g(x: f32[3, 2]) -> (y) { y = fft(x) }", "--input", "x=1")
    x = np.float32(RANDOM.standard_normal((3, 2)))
    graph = "graph g(x: f32[3, 2]) -> (a, b) { a = fft(x, complex=true); b = fft(x, complex=false) }"
    a, b = run(ingot, graph, [x], "--engine", "interpreter")
    np.testing.assert_allclose(a @ [1, 1j], np.fft.fft(x @ [1, 1j]), atol=1e-6)
    np.testing.assert_allclose(b @ [1, 1j], np.fft.fft(x), atol=1e-6)


def test_abs_of_a_spectrum_is_its_modulus(ingot):
    x = np.float32(RANDOM.standard_normal((3, 8)))
    graph = "graph g(x: f32[3, n]) -> (a, b) { a = abs(rfft(x)); b = abs(rfft(x)[1:] * 2 - rfft(x)[:2]) }"
    a, b = run(ingot, graph, [x], "--engine", "interpreter")
    z = np.fft.rfft(x)
    np.testing.assert_allclose(a, abs(z), atol=1e-5)
    np.testing.assert_allclose(b, abs(z[1:] * 2 - z[:2]), atol=1e-5)


@pytest.mark.parametrize("function", ["sum", "mean", "cumsum", "flip", "diff"])
def test_a_spectrum_stays_complex_along_its_own_axes(ingot, function):
    x = np.float32(RANDOM.standard_normal((3, 8)))
    [y] = run(
        ingot,
        f"graph g(x: f32[n, 8]) -> (y) {{ y = abs({function}(rfft(x), axis=0)) }}",
        [x],
        "--engine",
        "interpreter",
    )
    np.testing.assert_allclose(y, abs(getattr(np, function)(np.fft.rfft(x), axis=0)), atol=1e-5)


@pytest.mark.parametrize(
    "expression",
    [
        "z * z",
        "z + 1",
        "exp(z)",
        "1 / z",
        "z ** 2",
        "sum(z)",
        "mean(z, axis=-1)",
        "max(z, axis=0)",
        "cumsum(z, -1)",
        "flip(z)",
        "z.T",
    ],
)
def test_what_would_act_on_each_part_is_refused(ingot, expression):
    graph = f"graph g(x: f32[8]) -> (y) {{ z = rfft(x); y = {expression} }}"
    assert "parts(z)" in refusal(ingot, graph, "--input", "x=1")


@each_engine
def test_random_integers_span_their_type_and_no_more(ingot, engine):
    [y] = run(ingot, "graph g() -> (y) { y = integers(0, 256, [9000], dtype=u8) }", [], "--engine", engine)
    assert (y.dtype, len(np.unique(y))) == (np.uint8, 256)
    graph = "graph g(high: i64) -> (y) { y = integers(0, high, [9000], dtype=u8) }"
    assert run(ingot, graph, [np.int64(256)], "--engine", engine)[0].max() == 255
    assert "u8" in ingot("run", "m.ingot", "--input", "high=300", "--engine", engine, status=1).stderr


@pytest.mark.parametrize(
    "layer",
    ["conv(x, ones([1, 1, 3, 3]))", "max_pool(x, [3, 3])", "average_pool(x, [3, 3])"],
    ids=lambda text: text[:4],
)
def test_an_image_smaller_than_its_window_is_a_bad_size(ingot, layer):
    body = """m_model* model;
      float x[16] = {0}, y;
      m_g_dims dims = {2, 4};
      CHECK(m_create(NULL, &model) == m_ok);
      CHECK(m_g(model, &dims, x, &y) == m_bad_size);
      dims.h = 3;
      CHECK(m_g(model, &dims, x, &y) == m_ok && y == 0);"""
    ingot.run_c(f"graph g(x: f32[1, 1, h, w]) -> (y) {{ y = mean({layer}) }}", body)
