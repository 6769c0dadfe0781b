"""What --output leaves of a model, and the inputs that `run` fixes by itself."""

import numpy as np
import onnx
import pytest

from tests.frontend.onnx.models import parse


def save(ingot, inputs, body, outputs=("y",)):
    onnx.save(parse(inputs, body, outputs), ingot.folder / "m.onnx")


def run(ingot, model, *words, status=0):
    return ingot("run", model, "--engine", "interpreter", *words, status=status)


def test_output_cuts_off_what_cannot_be_read(ingot):
    inputs = "string[1] label, float[2] unused, float[n] sized, float[2] x"
    save(ingot, inputs, "a = Neg(x) s = Shape(sized) b = ImageDecoder(unused) y = local.Decode(a, b, label)")
    assert "--output" in ingot("show", "m.onnx", status=1).stderr
    summary = ingot("show", "m.onnx", "--output", "a", "--output", "s").stdout
    assert [line.split()[1] for line in summary.splitlines() if line.split()[:1] == ["input"]] == ["sized:", "x:"]
    np.save(ingot.folder / "x.npy", np.float32([1, 2]))
    np.save(ingot.folder / "other.npy", np.float32([7, 7]))
    for given in (["x.npy"], ["other.npy"] * 3 + ["x.npy"], ["x.npy", "--input", "unused=0"]):
        assert run(ingot, "m.onnx", *given, "--output", "a").stdout == "a: f32[2] = [-1, -2]\n"
    assert "ImageDecoder" in ingot("show", "m.onnx", "--output", "b", status=1).stderr
    assert "did you mean 'sized'" in ingot("show", "m.onnx", "--output", "sizes", status=1).stderr


ZERO_ONE = "zero = Constant<value_int = 0>() one = Constant<value_int = 1>()"
STACKING = """y = Loop(k, "") <body = step (int64 i, bool c) => (bool more, int64 out) {
    more = Identity(c) out = Mul(i, i) }>"""

# The inputs' types, the body, the value of k, the flag that `compile` asks for, and the result where x is [5, 0, 7].
CASES = [
    ("int64 k", f"{ZERO_ONE} y = Range(zero, k, one)", "3", "--bind k=", "i64[3] = [0, 1, 2]"),
    ("int64[1] k", "y = ConstantOfShape(k)", "[2]", "--bind k=", "f32[2] = [0, 0]"),
    ("int64[1] k", "y = Expand(x, k)", "[1]", "--bind k=", "f32[3] = [5, 0, 7]"),
    ("int64[1] k", "y = Tile(x, k)", "[2]", "--bind k=", "f32[6] = [5, 0, 7, 5, 0, 7]"),
    ("int64[1] k", "y = ReduceSum<keepdims = 0>(x, k)", "[0]", "--bind k=", "f32 = 12"),
    ("int64 k", STACKING, "3", "--bind k=", "i64[3] = [0, 1, 4]"),
    ("int64[m] k", "y = Squeeze(k)", "[4]", "--shape k=", "i64 = 4"),
    ("int64[1] k", "y, i = TopK(x, k)", "[2]", None, "f32[2] = [7, 5]"),
    ("int64[2] k", "z, y = Split(x, k)", "[1, 2]", None, "f32[2] = [0, 7]"),
    ("int64[3] k", "y = NonZero(k)", "[0, 0, 1]", None, "i64[1, 1] = [[2]]"),
]


@pytest.mark.parametrize("model", ["m.onnx", "m.ingot"])
@pytest.mark.parametrize(("inputs", "body", "k", "flag", "result"), CASES, ids=map(str, range(len(CASES))))
def test_run_fixes_the_input_that_compile_names(ingot, model, inputs, body, k, flag, result):
    save(ingot, f"float[n] x, {inputs}", body)
    declared = inputs.removesuffix(" k").replace("int64", "i64")
    ingot.write("m.ingot", f'import "m.onnx" as net\ngraph g(x: f32[n], k: {declared}) -> (y) {{ y = net(x, k) }}')
    compiled = ingot("compile", model, "-o", "out", "--emit", "source", status=1 if flag else 0)
    assert (flag or "wrote") in compiled.stderr
    done = run(ingot, model, "--input", "x=[5, 0, 7]", "--input", f"k={k}")
    assert done.stdout == f"y: {result}\n"
    assert (done.stderr.count("note: input"), done.stderr.count("input 'k' is fixed")) == (bool(flag), bool(flag))


@pytest.mark.parametrize(
    "body",
    [
        "y = arange(k)",
        "y = zeros([k], dtype=i64) + [0, 1]",
        "y = [0]\nfor i in range(1, k) { y = concatenate(y, [i]) }",
    ],
)
def test_a_text_graphs_own_sizes(ingot, body):
    ingot.write("m.ingot", f"graph g(k: i64) -> (y) {{\n{body}\n}}")
    assert "--bind k=" in ingot("show", "m.ingot", status=1).stderr
    done = run(ingot, "m.ingot", "--input", "k=2")
    assert (done.stdout, "input 'k' is fixed" in done.stderr) == ("y: i64[2] = [0, 1]\n", True)


def test_a_declared_bound_serves_an_imported_model(ingot):
    save(ingot, "int64 k", f"{ZERO_ONE} y = Range(zero, k, one)")
    ingot.write("m.ingot", 'import "m.onnx" as net\ngraph g(k: i64) -> (y: i64[count <= 4]) { y = net(k) }')
    done = run(ingot, "m.ingot", "--input", "k=2")
    assert (done.stdout, done.stderr) == ("y: i64[2] = [0, 1]\n", "")


def test_data_is_never_fixed(ingot):
    save(ingot, "float[n] x", f"{ZERO_ONE} s = ReduceSum<keepdims = 0>(x) k = Cast<to = 7>(s) y = Range(zero, k, one)")
    refused = run(ingot, "m.onnx", "--input", "x=[1, 1]", status=1).stderr
    assert ("--dim y=" in refused, "--bind" in refused) == (True, False)
    assert run(ingot, "m.onnx", "--input", "x=[1, 1]", "--dim", "y=0..4").stdout == "y: i64[2] = [0, 1]\n"


def test_only_the_graph_that_runs_is_fixed(ingot):
    graphs = [
        "first(k: i64, n: i64) -> (y) { y = arange(n) + k }",
        "second(n: i64, k: i64) -> (y) { y = arange(k) * n }",
    ]
    ingot.write("m.ingot", "\n".join("graph " + graph for graph in graphs))
    for value in (2, 3):
        np.save(ingot.folder / f"{value}.npy", np.int64(value))
    for options, fixed, result in [([], "n", "[2, 3, 4]"), (["--graph", "second"], "k", "[0, 2, 4]")]:
        done = run(ingot, "m.ingot", "2.npy", "3.npy", *options)
        assert done.stdout == f"y: i64[3] = {result}\n"
        assert done.stderr == f"note: input '{fixed}' is fixed to the given value, as by --bind\n"
