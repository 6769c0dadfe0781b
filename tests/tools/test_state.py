"""--state: compiled libraries, called from C and step by step against ONNX Runtime with the state fed back by hand."""

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.frontend.onnx.models import parse

CACHE = """
graph step(x: f32[n, 2], past: f32[length, 2], mask: f32[length + n], total: f32[2], pick: i64) -> (y, present, sums) {
  sums = total + sum(x, axis=0)
  present = concatenate(past, x, axis=0)
  y = mask @ present + x[pick]
}
"""
GROWING = ["--state", "past=present", "--state", "total=sums"]

# Attention over a cache that grows, a window that slides, and a recurrent layer.
DECODER = """
two = Constant<value_ints = [2]>() back = Constant<value_ints = [-5]>() far = Constant<value_ints = [99]>()
new = Tanh(x) keys2 = Concat<axis = 2>(keys, new) values2 = Concat<axis = -2>(values, x)
turned = Transpose<perm = [0, 1, 3, 2]>(keys2) scores = MatMul(x, turned) weights = Softmax(scores)
y = MatMul(weights, values2)
longer = Concat<axis = 2>(window, y) window2 = Slice(longer, back, far, two) y1 = ReduceSum(window2, two)
rows = Constant<value_ints = [-1, 1, 4]>() steps = Reshape(x, rows) y2, h2 = GRU<hidden_size = 3>(steps, w, r, , , h)
"""
DECODER_INPUTS = """float[batch, 2, n, 4] x, float[1, 9, 4] w, float[1, 9, 3] r, float[batch, 2, past, 4] keys,
    float[batch, 2, past, 4] values, float[batch, 2, seen, 4] window, float[1, batch, 3] h"""


def test_a_decoder_agrees_with_feeding_its_state_back(ingot):
    states = {"keys": (1, 2, 0, 4), "values": (1, 2, 0, 4), "window": (1, 2, 0, 4), "h": (1, 1, 3)}
    model = parse(DECODER_INPUTS, DECODER, ["y", "y1", "y2", *(name + "2" for name in states)])
    onnx.save(model, ingot.folder / "m.onnx")
    random = np.random.default_rng(0)
    shapes = {"x": (1, 2, 2, 4), "w": (1, 9, 4), "r": (1, 9, 3)}
    feed = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    for name, array in feed.items():
        np.save(ingot.folder / f"{name}.npy", array)
    feed |= {name: np.zeros(shape, np.float32) for name, shape in states.items()}
    session = onnxruntime.InferenceSession(model.SerializeToString())
    options = [f"--state={name}={name}2" for name in states] + ["--dim=batch=1", "--dim=past=0..8", "--dim=seen=0..5"]
    for calls in range(1, 5):
        expected = session.run(None, feed)
        feed |= zip(states, expected[3:], strict=True)
        for engine in ("compiled", "interpreter"):
            ingot(
                "run", "m.onnx", "x.npy", "w.npy", "r.npy", *options, "--repeat", calls, "--engine", engine, "-o", "r"
            )
            results = [np.load(path) for path in sorted(ingot.folder.glob("r/*"))]
            for result, wanted in zip(results, expected[:3], strict=True):
                np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-5, strict=True)
    assert "0 to 8" in ingot("run", "m.onnx", "x.npy", "w.npy", "r.npy", *options, "--repeat", 5, status=1).stderr
    assert "median" in ingot("bench", "m.onnx", "x.npy", *options, "--runs", 9, "--seconds", 0).stdout

    ingot("compile", "m.onnx", "-o", "out", "--emit", "source", *options)
    copies = [line for line in (ingot.folder / "out/m.cpp").read_text().splitlines() if "copy_bytes(" in line]
    assert not [line for line in copies if line.endswith(", 256);")], "a whole cache is copied"


def test_a_cache_from_c(ingot):
    body = """
    m_model* model;
    CHECK(m_create(NULL, &model) == m_ok);
    float x[] = {1, 2, 3, 4}, mask[] = {1, 10, 100, 1000}, y[2], total[2], past[6];
    int64_t first = 0, outside = 7, length;
    m_step_dims dims = {0};
    dims.n = 2, dims.mask_0 = 2;
    CHECK(m_step(model, &dims, x, mask, &first, y) == m_ok && y[0] == 32 && y[1] == 44);
    dims.mask_0 = 4;
    CHECK(m_step(model, &dims, x, mask, &first, y) == m_over_capacity);
    dims.n = 1, dims.mask_0 = 2;
    CHECK(m_step(model, &dims, x, mask, &first, y) == m_bad_size);
    CHECK(m_get(model, "total", total, sizeof total) == m_ok && total[0] == 4 && total[1] == 6);
    CHECK(m_get(model, "past", past, sizeof past) == m_ok && past[3] == 4 && past[4] == 0);
    dims.mask_0 = 3;
    CHECK(m_step(model, &dims, x, mask, &outside, y) == m_index_out_of_range);
    CHECK(m_get(model, "length", &length, sizeof length) == m_ok && length == 2);
    CHECK(m_step(model, &dims, x, mask, &first, y) == m_ok && y[0] == 132 && y[1] == 244);

    length = 1, dims.mask_0 = 2;
    CHECK(m_set(model, "length", &length, sizeof length) == m_ok);
    CHECK(m_step(model, &dims, x + 2, mask, &first, y) == m_ok && y[0] == 34 && y[1] == 46);
    length = -1;
    CHECK(m_set(model, "length", &length, sizeof length) == m_ok);
    CHECK(m_step(model, &dims, x, mask, &first, y) == m_over_capacity);
    m_reset(model);
    dims.mask_0 = 1;
    CHECK(m_step(model, &dims, x, mask, &first, y) == m_ok && y[0] == 2 && y[1] == 4);
    m_destroy(model);
    """
    ingot.run_c(CACHE, body, *GROWING, "--dim", "length=0..3")


@pytest.mark.parametrize(
    ("graph", "options", "printed"),
    [
        (
            "(a: i64, b: i64) -> (y, p, q) { y, p, q = a, b, a + b + 1 }",
            "--state a=p --state b=q --repeat 6",
            "y: i64 = 7\n",
        ),
        ("(a: i64) -> (y) { p = a + 2\n y = a }", "--state a=p --repeat 3", "y: i64 = 4\n"),
        ("(a: i64) -> (y, p) { y, p = a, a + 2 }", "--state a=p --output p --repeat 3", "p: i64 = 6\n"),
        (
            "(x: i64[n], s: i64[k <= 6]) -> (t) { t = concatenate(s, x[x > 0]) }",
            "--state s=t --output t --input x=[4,0,5] --repeat 3",
            "t: i64[6] = [4, 5, 4, 5, 4, 5]\n",
        ),
        (
            "(s: i64[k <= 6]) -> (y, t) { y, t = s, concatenate(expand_dims(k, 0), s) }",
            "--state s=t --repeat 4",
            "y: i64[3] = [2, 1, 0]\n",
        ),
    ],
)
def test_states_of_text_and_json_graphs(ingot, graph, options, printed):
    ingot("convert", ingot.write("m.ingot", "graph g" + graph), "m.json")
    for model in ("m.ingot", "m.json"):
        if model == "m.ingot" or "-> (y) " not in graph:
            assert ingot("run", model, *options.split(), "--engine", "interpreter").stdout == printed


def test_an_input_of_the_states_length_is_checked(ingot):
    ingot.write("m.ingot", "graph g(m: f32[k], s: f32[k]) -> (y, t) { y, t = sum(m + s), concatenate(s, [1.0]) }")
    ingot("convert", "m.ingot", "kept.ingot", "--state", "s=t", "--dim", "k=0..4")
    words = ["run", "kept.ingot", "--engine", "interpreter", "--input", "m=[]"]
    assert ingot(*words).stdout == "y: f32 = 0\n"
    assert "k is not the length that the state has" in ingot(*words, "--repeat", 2, status=1).stderr


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--state past=present", 1, "--dim length=0..4096"),
        ("--state past=present --dim length=1..9", 1, "--dim length=0..9"),
        ("--state past=present --dim length=4", 1, "needs that axis open"),
        ("--state x=x", 1, "--dim n=1"),
        ("--state total=present", 1, "'total' is f32[2], but its next value 'present' is"),
        ("--state totl=sums", 1, "did you mean 'total'"),
        ("--state total=sum", 1, "did you mean 'sums'"),
        ("--state total", 2, "IN=OUT"),
        ("--state total=sums --state total=y", 2, "twice"),
        ("--state total=sums --bind total=0", 2, "both --state and --bind"),
    ],
)
def test_a_refusal_names_the_flag(ingot, options, status, message):
    assert message in ingot("show", ingot.write("m.ingot", CACHE), *options.split(), status=status).stderr
