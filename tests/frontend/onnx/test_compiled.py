"""Control flow, recurrent layers and sizes that depend on data, compiled once with open sizes, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.frontend.onnx.models import parse

PRELUDE = """
zero = Constant<value_int = 0>() one = Constant<value_int = 1>() first = Constant<value_ints = [0]>()
nought = Constant<value_float = 0.0>() go = Constant<value = bool {1}>()
sizes = Shape(x) rows = Gather(sizes, zero) sums = ReduceSum<keepdims = 0>(x, first)
"""
STEP = "body = step (int64 i, bool c, float[] v) => (bool more, float[] next"

LOOPS = f"""
counted, stacked = Loop(rows, go, sums) <{STEP}, float[] out) {{
    out = Gather(x, i) next = Add(v, out) more = Identity(c) }}>
doubled, history = Loop("", go, x) <{STEP}, float[] out) {{
    next = Add(v, v) out = ReduceL1<keepdims = 0>(next) limit = Constant<value_float = 99.0>()
    small = Less(out, limit) some = Greater(out, nought) more = And(small, some) }}>
none = Slice(x, first, first)
kept = Loop(rows, go, none) <{STEP}) {{
    row = Gather(x, i) total = ReduceSum<keepdims = 0>(row) positive = Greater(total, nought) more = Identity(c)
    next = If(positive) <then_branch = t () => (float[] r) {{ u = Unsqueeze(row, first) r = Concat<axis = 0>(v, u) }},
                         else_branch = e () => (float[] r) {{ r = Identity(v) }}> }}>
nested = Loop(rows, go, sums) <{STEP}) {{
    more = Identity(c)
    next = Loop(i, c, v) <body = inner (int64 j, bool d, float[] w) => (bool again, float[] after) {{
        again = Identity(d) part = Gather(x, j) bent = Tanh(w) after = Sub(bent, part) }}> }}>
"""
# As TorchScript writes `for i in range(rows)` with a `break` and a list, and `while len(v) < 9`.
SCRIPTED = f"""
endless = Constant<value_int = 9223372036854775807>() empty = SequenceEmpty()
count, list, grown = Loop(endless, go, zero, empty, x) <body = step
    (int64 i, bool c, int64 k, seq(float[]) s, float[] v)
    => (bool more, int64 later, seq(float[]) longer, float[] next) {{
    row = Gather(x, k) scaled = Mul(x, row) longer = SequenceInsert(s, scaled) later = Add(k, one)
    u = Unsqueeze(row, first) next = Concat<axis = 0>(v, u)
    least = ReduceMin<keepdims = 0>(row) mixed = Less(least, nought)
    below = Less(later, rows) more = And(below, mixed) }}>
piled = ConcatFromSequence<axis = -1, new_axis = 1>(list) joined = ConcatFromSequence<axis = 1>(list)
filled = Loop(endless, go, sums) <{STEP}) {{
    top = ReduceMax(v) next = Concat<axis = 0>(v, top, top) length = Size(next) nine = Constant<value_int = 9>()
    more = Less(length, nine) }}>
"""
SCANS = """
last, all = Scan(sums, x) <num_scan_inputs = 1, scan_input_directions = [1], scan_output_axes = [1],
    body = step (float[] v, float[] e) => (float[] next, float[] out) { next = Add(v, e) out = Mul(v, e) }>
"""
SELECTIONS = """
top, places = TopK<axis = 0>(x, k) bent = Relu(x) found = NonZero(bent) listed = Transpose(found)
picked = GatherND(x, listed) scores = Softmax(picked) tail = Slice(x, k, far) total = ReduceSum(tail)
far = Constant<value_ints = [99]>() turned = Transpose(top) product = MatMul(turned, top)
"""
RECURRENCES = """
a, ah, ac = LSTM<hidden_size = 5, direction = "bidirectional">(x, w4, r4, b4, lengths, h, h)
b, bh = GRU<hidden_size = 5, direction = "bidirectional", linear_before_reset = 1>(x, w3, r3, , lengths)
c, ch = RNN<hidden_size = 5, direction = "reverse">(x, w1, r1, , lengths)
"""
WEIGHTS = {"w4": (2, 20, 3), "r4": (2, 20, 5), "b4": (2, 40), "w3": (2, 15, 3), "r3": (2, 15, 5)}
WEIGHTS |= {"w1": (1, 5, 3), "r1": (1, 5, 5)}

# The inputs, the body, its outputs, the flags, and for each call the inputs: a shape to fill, or an array.
CASES = {
    "loops": (
        "float[n, 3] x",
        PRELUDE + LOOPS,
        "counted stacked doubled history kept nested",
        "--dim doubled=0..20",
        [{"x": (rows, 3)} for rows in (7, 1, 0)],
    ),
    "scripted": (
        "float[n, m] x",
        PRELUDE + SCRIPTED,
        "count grown piled joined filled",
        "",
        [{"x": (7, 2)}, {"x": (1, 3)}, {"x": (3, 12)}, {"x": -np.ones((4, 1), np.float32)}],
    ),
    "scans": ("float[n, m] x", PRELUDE + SCANS, "last all", "", [{"x": (4, 19)}, {"x": (1, 1)}]),
    "selections": (
        "float[n, m] x, int64[1] k",
        SELECTIONS,
        "top places found scores total product",
        "",
        [{"x": shape, "k": np.int64([k])} for shape, k in [((5, 3), 2), ((4, 17), 4), ((2, 2), 0), ((3, 0), 1)]],
    ),
    "recurrences": (
        "float[t, n, 3] x, int32[n] lengths, float[2, n, 5] h",
        RECURRENCES,
        "a ah ac b bh c ch",
        "",
        [
            {"x": (steps, len(lengths), 3), "lengths": np.int32(lengths), "h": (2, len(lengths), 5)}
            for steps, lengths in [(4, [4, 1, 3]), (1, [1]), (9, [2, 9, 9, 5, 7, 1, 8])]
        ],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(ingot, name):
    inputs, body, outputs, flags, calls = CASES[name]
    random = np.random.default_rng(0)
    model = parse(inputs, body, outputs.split())
    for weight, shape in WEIGHTS.items() if name == "recurrences" else ():
        model.graph.initializer.append(onnx.numpy_helper.from_array(random.standard_normal(shape, np.float32), weight))
    onnx.save(model, ingot.folder / "m.onnx")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for call in calls:
        feed = {key: random.standard_normal(x, np.float32) if isinstance(x, tuple) else x for key, x in call.items()}
        for key, array in feed.items():
            np.save(ingot.folder / f"{key}.npy", array)
        assert ingot("run", "m.onnx", *(f"{key}.npy" for key in feed), *flags.split(), "-o", "r").stderr == ""
        for i, wanted in enumerate(session.run(None, feed)):
            result = np.load(ingot.folder / f"r/output_{i}.npy")
            if wanted.size == 0:  # ONNX Runtime does not know the other sizes of what no trip has stacked.
                assert (result.size, result.dtype) == (0, wanted.dtype)
            else:
                np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-5, strict=True)
