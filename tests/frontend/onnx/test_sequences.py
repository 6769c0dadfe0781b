"""Sequences, optional values and a model's own functions, against ONNX Runtime, with sizes fixed and open."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.frontend.onnx.models import parse
from tests.support.interpreter import interpret

INPUTS = "float[n=5, m=3] x, int64 k, bool flag"
PRELUDE = """
zero = Constant<value_int = 0>() one = Constant<value_int = 1>() two = Constant<value_int = 2>()
back = Constant<value_int = -1>() first = Constant<value_ints = [0]>() nought = Constant<value_float = 0.0>()
go = Constant<value = bool {1}>() sizes = Shape(x) n = Gather(sizes, zero) minus = Neg(x) turned = Transpose(x)
twice = Concat<axis = 0>(x, minus) row = Gather(x, zero) empty = SequenceEmpty()
rows = SplitToSequence<keepdims = 0>(x) pairs = SplitToSequence(x, two)
"""


def loop(trips: str, initial: str, body: str, kind: str = "seq(float[])") -> str:
    """A loop that makes `t` from `s`."""
    signature = f"(int64 i, bool c, {kind} s) => (bool more, {kind} t)"
    return f"Loop({trips}, go, {initial}) <body = step {signature} {{ more = Identity(c) {body} }}>"


def choose(condition: str, then: str, otherwise: str, kind: str = "seq(float[])") -> str:
    """A branch whose two sides make `r`."""
    sides = f"then_branch = a () => ({kind} r) {{ {then} }}, else_branch = b () => ({kind} r) {{ {otherwise} }}"
    return f"If({condition}) <{sides}>"


SIGN = "v = Gather(x, i) total = ReduceSum<keepdims = 0>(v) positive = Greater(total, nought)"
POSITIVES = "v = Gather(x, i) above = Greater(v, nought) kept = Compress(v, above)"
MAYBE = "optional(float[])"
NONE = "Optional<type = float[]>()"

# Each makes a sequence `q` of at least two tensors, which can be concatenated along the first axis.
SEQUENCES = {
    "alike": "q = SequenceConstruct(x, minus, x)",
    "ragged": "q = SequenceConstruct(x, twice, minus)",
    "unbound": "q = Identity(rows)",
    "unbound as by pytorch": "q = SplitToSequence<axis = 1, keepdims = 0>(x, one)",
    "slices": "q = SplitToSequence<axis = -1>(x)",
    "chunks": "q = Identity(pairs)",
    "lengths": "l = Unsqueeze(k, first) h = Unsqueeze(n, first) r = Sub(h, l) e = Sub(l, l) "
    "p = Concat<axis = 0>(e, r, l) q = SplitToSequence(x, p)",
    "ones": "h = Unsqueeze(n, first) p = ConstantOfShape<value = int64[1] {1}>(h) q = SplitToSequence(x, p)",
    "many lengths": "p = Range(zero, n, one) l = Min(p, one) e = Slice(x, once, far) "
    "once = Constant<value_ints = [1]>() far = Constant<value_ints = [9223372036854775807]>() "
    "q = SplitToSequence(e, l)",
    "edited list": "a = SequenceConstruct(x, twice) b = SequenceInsert(a, minus, back) q = SequenceErase(b, zero)",
    "edited stack": "a = SequenceErase(rows, k) b = SequenceInsert(a, row, k) q = SequenceErase(b)",
    "edited chunks": "a = SequenceInsert(pairs, twice, k) b = SequenceErase(a, zero) q = SequenceInsert(b, x)",
    "stack made ragged": "a = SplitToSequence(x) q = SequenceInsert(a, twice, one)",
    "branches": "a = SequenceConstruct(x, x) q = " + choose("flag", "r = SequenceInsert(a, twice)", "r = Identity(a)"),
    "branches alike": "q = " + choose("flag", "r = SequenceConstruct(x, twice)", "r = SequenceConstruct(twice, x)"),
    "collected": "q = " + loop("n", "empty", "v = Gather(x, i) t = SequenceInsert(s, v)"),
    "collected in front": "q = "
    + loop("n", "rows", "v = SequenceAt(s, back) w = Add(v, row) t = SequenceInsert(s, w, i)"),
    "filtered": "a = SequenceConstruct(row, row) q = "
    + loop("n", "a", f"{SIGN} t = " + choose("positive", "r = SequenceInsert(s, v)", "r = Identity(s)")),
    "collected ragged": "q = " + loop("n", "empty", f"{POSITIVES} t = SequenceInsert(s, kept)"),
    "assigned": "q = "
    + loop("n", "rows", "v = SequenceAt(s, i) w = Mul(v, row) u = SequenceErase(s, i) t = SequenceInsert(u, w, i)"),
    "popped": "q = " + loop("k", "rows", "t = SequenceErase(s)"),
    "running": "q = "
    + loop(
        "n",
        "empty",
        "v = Gather(x, i) later = Greater(i, zero) w = "
        + choose("later", "l = SequenceAt(s, back) r = Add(l, v)", "r = Identity(v)", "float[]")
        + " t = SequenceInsert(s, w)",
    ),
    "nested": "q = "
    + loop(
        "n",
        "empty",
        "t = Loop(two, c, s) <body = inner (int64 j, bool d, seq(float[]) u) => (bool e, seq(float[]) w) "
        "{ e = Identity(d) l = Max(i, j) v = Gather(x, l) w = SequenceInsert(u, v) }>",
    ),
    "unrolled": "a = SequenceConstruct(x, turned, row) l = SequenceLength(a) q = "
    + loop(
        "l",
        "empty",
        "v = SequenceAt(a, i) flat = Constant<value_ints = [-1]>() w = Reshape(v, flat) t = SequenceInsert(s, w)",
    ),
    "mapped": "q = SequenceMap(pairs, pairs, row) <body = f (float[] a, float[] b, float[] d) => (float[] r) "
    "{ p = Mul(a, b) r = Add(p, d) }>",
    "mapped list": "a = SequenceConstruct(x, turned) q = SequenceMap(a) <body = f (float[] v) => (float[] r) "
    "{ r = ReduceSum<keepdims = 0>(v, first) }>",
    "optional": "o = Optional(rows) p = Identity(o) q = OptionalGetElement(p)",
    "function": "q = local.Append(rows, row)",
}
USES = """ y = ConcatFromSequence<axis = 0>(q) y1 = SequenceLength(q) y2 = SequenceAt(q, k) y3 = SequenceAt(q, back)"""

OTHERS = {
    "joined": "y = ConcatFromSequence<axis = -1, new_axis = 1>(rows) a = SequenceConstruct(x, minus) "
    "y1 = ConcatFromSequence<axis = 1, new_axis = 1>(a) b = SplitToSequence(twice, n) "
    "y2 = ConcatFromSequence<axis = 1>(b)",
    "ragged but alike": "q = "
    + loop("n", "empty", "l = Unsqueeze(i, first) h = Add(l, two) v = Slice(twice, l, h) t = SequenceInsert(s, v)")
    + " y = ConcatFromSequence<axis = 1, new_axis = 1>(q) y1 = ConcatFromSequence<axis = 1>(q)",
    "maybe": f"o = {choose('flag', 'r = Optional(x)', f'r = {NONE}', MAYBE)} y = OptionalHasElement(o) y1 = "
    + choose("y", "r = OptionalGetElement(o)", "r = Identity(twice)", "float[]"),
    "maybe carried": f"o = {NONE} p = "
    + loop(
        "n",
        "o",
        "has = OptionalHasElement(s) v = Gather(x, i) w = "
        + choose("has", "l = OptionalGetElement(s) r = Add(l, v)", "r = Identity(v)", "float[]")
        + " t = Optional(w)",
        MAYBE,
    )
    + " y = OptionalGetElement(p)",
    "plain": "y = OptionalHasElement(x) y1 = OptionalGetElement(x) y2 = OptionalHasElement()",
    "attributes": "y = local.Twice(x) y1 = local.Twice<slope = 0.5>(x) y2 = local.Leak(x)",
    "skipped": "y, y3 = local.Bound(x, , nought) y1, y2 = local.Bound(x, nought)",
    "own opset": "a = Unsqueeze(x, first) y = local.Old(a)",
    "in a branch": "y = " + choose("flag", "r = local.Branchy<slope = 0.25>(x, flag)", "r = local.Leak(x)", "float[]"),
}
FUNCTIONS = """
<domain: "local", opset_import: ["" : 18]> Append (s, v) => (t) { t = SequenceInsert(s, v) }
<domain: "local", opset_import: ["" : 18]> Leak <alpha: float = 0.1> (v) => (r) {
    r = LeakyRelu<alpha: float = @alpha>(v) }
<domain: "local", opset_import: ["" : 18, "local" : 1]> Twice <slope: float = 0.3> (v) => (r) {
    a = local.Leak<alpha: float = @slope>(v) r = local.Leak(a) }
<domain: "local", opset_import: ["" : 18]> Bound (v, low, high) => (r, x) { r = Clip(v, low, high) x = Neg(r) }
<domain: "local", opset_import: ["" : 17]> Old (v) => (r) { r = ReduceMean<axes = [1]>(v) }
<domain: "local", opset_import: ["" : 18, "local" : 1]> Branchy <slope> (v, c) => (w) { w = If(c) <
    then_branch = a () => (float[] r) { r = local.Leak<alpha: float = @slope>(v) },
    else_branch = b () => (float[] r) { r = Neg(v) }> }
"""
CASES = {name: body + USES for name, body in SEQUENCES.items()} | OTHERS
X = np.random.default_rng(0).standard_normal((5, 3), np.float32)
FEEDS = [{"x": X, "k": np.array(k), "flag": np.array(k == 1)} for k in (0, 1)]


def model_of(inputs, body, functions=FUNCTIONS):
    outputs = sorted(set(re.findall(r"\by\d?\b", body)))
    return parse(inputs, PRELUDE + body, outputs, 18, functions)


def run(inputs, body, folder, feed=FEEDS[0], functions=""):
    onnx.save(model_of(inputs, body, functions), folder / "model.onnx")
    return interpret(folder / "model.onnx", list(feed.values()))


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(name, tmp_path):
    fixed, opened = re.sub(r"\w+=", "", INPUTS), re.sub(r"=\d+", "", INPUTS)
    if name == "own opset":  # ONNX Runtime reads a function in the model's opset.
        session = None
    else:
        functions = re.sub(r"<domain.*Old.*", "", FUNCTIONS)
        session = onnxruntime.InferenceSession(model_of(opened, CASES[name], functions).SerializeToString())
    for feed in FEEDS:
        expected = session.run(None, feed) if session else [X.mean(0).reshape(1, 1, 3)]
        for inputs in (fixed, opened):
            done, results = run(inputs, CASES[name], tmp_path, feed, FUNCTIONS)
            assert (done.returncode, done.stderr) == (0, "")
            for result, wanted in zip(results, expected, strict=True):
                np.testing.assert_allclose(result, wanted, rtol=1e-5, atol=1e-6, strict=True)


def test_compiled_code_agrees_with_onnx_runtime(ingot):
    names = ["edited chunks", "branches", "filtered", "collected ragged", "assigned", "mapped", "maybe carried"]
    own = r"\b(y\d?|[abopq])\b"
    body = "\n".join(re.sub(own, rf"\1_{i}", CASES[name]) for i, name in enumerate(names))
    model = parse(re.sub(r"=\d+", "", INPUTS), PRELUDE + body, re.findall(r"\by\d?_\d\b", body), 18)
    onnx.save(model, ingot.folder / "m.onnx")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for feed in (FEEDS[0], FEEDS[1] | {"x": np.tile(X, (2, 7))}):
        for key, array in feed.items():
            np.save(ingot.folder / f"{key}.npy", array)
        assert ingot("run", "m.onnx", *(f"{key}.npy" for key in feed), "-o", "r").stderr == ""
        for i, wanted in enumerate(session.run(None, feed)):
            np.testing.assert_allclose(np.load(ingot.folder / f"r/output_{i}.npy"), wanted, 1e-5, 1e-6, strict=True)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Identity(rows)", "the output 'y' is a sequence"),
        ("y = Optional(x)", "the output 'y' is an optional value"),
        ("y = Neg(rows)", "input 0 is a sequence, not a tensor"),
        ("y = SequenceLength(x)", "input 0 is a tensor, not a sequence"),
        ("y = SequenceAt(rows, n)", "out of range"),
        ("p = Add(k, n) y = SequenceAt(pairs, p)", "out of range"),
        ("y = ConcatFromSequence<axis = 0, new_axis = 1>(pairs)", "differ in shape"),
        ("q = SequenceConstruct(x, row) y = SequenceAt(q, k)", "may differ along only one axis"),
        ("q = SequenceInsert(rows, k) y = SequenceLength(q)", "cannot put i64 in a sequence of f32"),
        ("p = Range(zero, n, one) q = SplitToSequence(x, p) y = SequenceLength(q)", "do not add up"),
        (f"o = {choose('flag', 'r = Optional(x)', f'r = {NONE}', MAYBE)} y = OptionalGetElement(o)", "is empty"),
        ("y = local.Again(x)", "calls itself"),
    ],
)
def test_fault_is_named(body, message, tmp_path):
    again = '<domain: "local", opset_import: ["" : 18, "local" : 1]> Again (v) => (r) { r = local.Again(v) }'
    done, _ = run(re.sub(r"=\d+", "", INPUTS), body, tmp_path, functions=again)
    assert done.returncode == 1
    assert message in done.stderr


def test_a_size_inside_a_loop_takes_the_bound_that_its_error_names(tmp_path):
    """As PyTorch writes repeat_interleave, and the sizes of its Expand."""
    step = """v = SequenceAt(rows, i) l = Unsqueeze(i, first) m = Shape(v) p = Concat<axis = 0>(l, m)
        kept = Equal(p, back) shape = Where(kept, one, p) copies = Expand(v, shape) t = SequenceInsert(s, copies)"""
    body = f"q = {loop('n', 'empty', step)} y = ConcatFromSequence<axis = 0>(q)"
    done, _ = run(re.sub(r"=\d+", "", INPUTS), body, tmp_path)
    assert "--dim copies=" in done.stderr
    _, results = interpret(tmp_path / "model.onnx", list(FEEDS[0].values()), "--dim", "copies=0..4")
    np.testing.assert_array_equal(results, [X.repeat(range(5), axis=0)])


def test_overloads_are_told_apart(tmp_path):
    functions = """<domain: "local", overload: "a", opset_import: ["" : 18]> F (v) => (r) { r = Neg(v) }
        <domain: "local", overload: "b", opset_import: ["" : 18]> F (v) => (r) { r = Abs(v) }"""
    _, results = run(re.sub(r"\w+=", "", INPUTS), "y = local.F:a(x) y1 = local.F:b(x)", tmp_path, functions=functions)
    np.testing.assert_array_equal(results, [-X, abs(X)])


def test_a_graph_given_to_a_function_uses_its_callers_names(tmp_path):
    function = """<domain: "local", opset_import: ["" : 18]> Either <g> (x, c) => (r) {
        r = If(c) <then_branch: graph = @g, else_branch: graph = @g> }"""
    body = "y = local.Either<g = a () => (float[] r) { r = Identity(x) }>(minus, flag)"
    _, results = run(re.sub(r"\w+=", "", INPUTS), body, tmp_path, functions=function)
    np.testing.assert_array_equal(results, [X])
