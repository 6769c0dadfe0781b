"""Operators that ONNX Runtime lacks, or gets wrong, against results worked out from their specification."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator

from tests.frontend.onnx.models import parse
from tests.support.interpreter import interpret

RANDOM = np.random.default_rng(0)
LARGEST = np.finfo(np.float32).max


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def model_of(inputs, body, opset):
    return parse(inputs, body, list(dict.fromkeys(re.findall(r"\by\d*\b", body))), opset)


def check(folder, opset, inputs, body, arrays, expected):
    onnx.save(model_of(inputs, body, opset), folder / "m.onnx")
    done, results = interpret(folder / "m.onnx", arrays)
    assert (done.returncode, done.stderr) == (0, "")
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-5, strict=True)


def attend(query, key, value, seen):
    """Each head of the keys serves a run of the queries' heads, and a query that sees nothing gives zeros."""
    key, value = (np.repeat(x, query.shape[1] // x.shape[1], 1) for x in (key, value))
    weights = np.exp(query @ key.swapaxes(2, 3) / query.shape[3] ** 0.5) * seen
    return weights / np.maximum(weights.sum(3, keepdims=True), 1e-30) @ value


def test_attention_hides_keys(tmp_path):
    query, key, value, lengths = normal(2, 4, 3, 5), normal(2, 2, 6, 5), normal(2, 2, 6, 2), np.int64([5, 2])
    short = np.array([[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 1, 1]], bool)
    inputs = "float[b, 4, n, 5] q, float[b, 2, m, 5] k, float[b, 2, m, 2] v, bool[n, s] mask, int64[b] lengths"
    body = """y = Attention(q, k, v, mask) y1 = Attention<is_causal = 1>(q, k, v, , , , lengths)
    y2 = Attention<is_causal = 1, softmax_precision = 11>(q, k, v)"""
    i, j, ends = np.arange(3)[:, None], np.arange(6), lengths[:, None, None, None]
    seen = [np.pad(short, [[0, 0], [0, 2]]), j <= i + ends - 3, j <= i]
    expected = [attend(query, key, value, each) for each in seen]
    check(tmp_path, 24, inputs, body, [query, key, value, short, lengths], expected)


def test_attention_keeps_its_cache_as_state(ingot):
    inputs = "float[1, n, 16] q, float[1, n, 8] k, float[1, n, 8] v, float[1, 2, past, 4] pk, float[1, 2, past, 4] pv"
    body = "y, y1, y2 = Attention<is_causal = 1, q_num_heads = 4, kv_num_heads = 2>(q, k, v, , pk, pv)"
    onnx.save(model_of(inputs, body, 23), ingot.folder / "m.onnx")
    arrays = {"q": normal(1, 3, 16), "k": normal(1, 3, 8), "v": normal(1, 3, 8)}
    for name, array in arrays.items():
        np.save(ingot.folder / f"{name}.npy", array)
    flags = ["--state", "pk=y1", "--state", "pv=y2", "--dim", "past=0..9"]
    ingot("run", "m.onnx", "q.npy", "k.npy", "v.npy", *flags, "--repeat", 3, "-o", "r")
    query, key, value = (x.reshape(1, 3, -1, 4).swapaxes(1, 2) for x in arrays.values())
    seen = np.arange(9) <= np.arange(6, 9)[:, None]
    wanted = attend(query, np.tile(key, [3, 1]), np.tile(value, [3, 1]), seen).swapaxes(1, 2).reshape(1, 3, 16)
    np.testing.assert_allclose(np.load(ingot.folder / "r/output_0.npy"), wanted, rtol=1e-4, atol=1e-5, strict=True)
    # The cache is appended to where it lies, and its heads are not repeated.
    fused = ingot("show", "m.onnx", *flags, "--format", "text", "--after", "fuse").stdout
    assert "concatenate" not in fused
    assert not re.search(r"broadcast_to.*past", fused)


def test_recurrences_with_open_sizes(ingot):
    inputs = """float[b, t, 12] q, float[b, t, 6] k, float[b, t, 10] v, float[b, 2, 3, 5] s, float[b, t, 2] g,
    float[b, t, 1] beta, float[b, 6, t] x, float[6, 1, 4] w, float[6] bias, float[b, 6, 3] past"""
    body = """y, y1 = LinearAttention<q_num_heads = 4, kv_num_heads = 2>(q, k, v, s, g, beta)
    y2, y3 = LinearAttention<q_num_heads = 4, kv_num_heads = 2, update_rule = "gated", scale = 0.5>(q, k, v, , k)
    y4, y5 = CausalConvWithState<activation = "silu">(x, w, bias, past) y6, y7 = CausalConvWithState(x, w)"""
    model = model_of(inputs, body, 27)
    onnx.save(model, ingot.folder / "m.onnx")
    for sizes in ({"b": 2, "t": 5}, {"b": 1, "t": 1}):
        feed = {}
        for given in model.graph.input:
            shape = [sizes.get(axis.dim_param, axis.dim_value) for axis in given.type.tensor_type.shape.dim]
            feed[given.name] = normal(*shape) / 2
            np.save(ingot.folder / f"{given.name}.npy", feed[given.name])
        ingot("run", "m.onnx", *(f"{name}.npy" for name in feed), "-o", "r")
        for i, wanted in enumerate(ReferenceEvaluator(model).run(None, feed)):
            result = np.load(ingot.folder / f"r/output_{i}.npy")
            np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-5, strict=True)


def test_recurrent_layers_with_the_batch_first(tmp_path):
    arrays = [normal(3, 4, 2), normal(2, 20, 2), normal(2, 20, 5), normal(3, 2, 5)]
    inputs = "float[n, t, 2] x, float[2, 20, 2] w, float[2, 20, 5] r, float[n, 2, 5] h"
    layer = 'LSTM<hidden_size = 5, direction = "bidirectional"'
    turned = f"""a = Transpose<perm = [1, 0, 2]>(x) s = Transpose<perm = [1, 0, 2]>(h)
    o, p, c = {layer}>(a, w, r, , , s, s)
    y = Transpose<perm = [2, 0, 1, 3]>(o) y1 = Transpose<perm = [1, 0, 2]>(p) y2 = Transpose<perm = [1, 0, 2]>(c)"""
    session = onnxruntime.InferenceSession(model_of(inputs, turned, 14).SerializeToString())
    expected = session.run(None, dict(zip("xwrh", arrays, strict=True)))
    check(tmp_path, 14, inputs, f"y, y1, y2 = {layer}, layout = 1>(x, w, r, , , h, h)", arrays, expected)


SCAN_BODY = (
    "body = step (float[] v, float[] e) => (float[] next, float[] out) { next = Add(v, e) out = Identity(next) }"
)
# The opset, the inputs, the body, the inputs' values and the outputs'.
CASES = {
    "scan of opset 8": (
        8,
        "int64[b] lengths, float[b] start, float[b, t] x",
        f"""y, y1 = Scan(lengths, start, x) <num_scan_inputs = 1, directions = [1], {SCAN_BODY}>
        y2, y3 = Scan("", start, x) <num_scan_inputs = 1, {SCAN_BODY}>""",
        [np.int64([2, 0]), np.float32([10, 20]), np.float32([[1, 2, 3], [4, 5, 6]])],
        [*map(np.float32, [[13, 20], [[12, 13, 0], [0, 0, 0]], [16, 35], [[11, 13, 16], [24, 29, 35]]])],
    ),
    "training before opset 14": (
        9,
        "float[n, 1] x, float[1] one",
        "y, y1, y2, y3, y4 = BatchNormalization<epsilon = 0.0, momentum = 0.75>(x, one, one, one, one)",
        [np.float32([[3], [7]]), np.float32([1])],
        [*map(np.float32, [[[0], [2]], [2], [1.75], [5], [4]])],
    ),
    "clip's default bounds": (
        10,
        "float[3] x",
        "y = Clip<min = 0.0>(x)",
        [np.float32([np.inf, -1, np.nan])],
        [np.float32([LARGEST, 0, np.nan])],
    ),
    "erf of integers": (9, "int32[3] x", "y = Erf(x)", [np.int32([1, 9, -9])], [np.int32([0, 1, -1])]),
    "nonzero of a scalar": (13, "float x", "y = NonZero(x)", [np.float32(2)], [np.zeros((0, 1), np.int64)]),
    "reductions of nothing": (
        20,
        "float[n] x",
        "y = ReduceMax(x) y1 = ReduceMin(x) y2 = ReduceProd(x) y3 = ReduceLogSumExp(x) y4 = ReduceL2(x)",
        [np.float32([])],
        [np.float32([value]) for value in (-np.inf, np.inf, 1, -np.inf, 0)],
    ),
    "unique with NaN": (
        11,
        "float[n] x",
        "y, y1, y2, y3 = Unique(x)",
        [np.float32([np.nan, 0, np.nan, -0.0, -1])],
        [np.float32([-1, 0, np.nan]), *map(np.int64, [[4, 1, 0], [2, 1, 2, 1, 0], [1, 2, 2]])],
    ),
    "unique of nothing": (11, "float[n, 2] x", "y = Unique<axis = 0>(x)", [normal(0, 2)], [normal(0, 2)]),
    "determinant of nothing": (11, "float[2, n, n] x", "y = Det(x)", [normal(2, 0, 0)], [np.float32([1, 1])]),
    "weights in the order of the pool": (
        9,
        "int64[n] x",
        """y = TfIdfVectorizer<mode = "TFIDF", min_gram_length = 1, max_gram_length = 1, max_skip_count = 0,
        ngram_counts = [0], pool_int64s = [7, 8], ngram_indexes = [1, 0], weights = [10.0, 100.0]>(x)""",
        [np.int64([7, 8, 7, 9])],
        [np.float32([100, 20])],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_worked_example(name, tmp_path):
    check(tmp_path, *CASES[name])
