"""What is said of a file that is no model, or that asks for too much. Each gets exit status 1 and its cause."""

import io
import pickle
import subprocess
import zipfile

import numpy as np
import onnx
import pytest
import safetensors.numpy
from onnx import helper

from tests.frontend.onnx.models import parse


def archive(*names):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as members:
        for name in names:
            members.writestr(name, "")
    return stream.getvalue()


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


GRAPH_DEF = field(1, field(1, b"x") + field(2, b"Placeholder"))
SAVED_MODEL = b"\x08\x01" + field(2, field(1, field(4, b"serve")) + field(2, GRAPH_DEF))
PADDLE = field(1, b"\x08\x00\x10" + b"\xff" * 9 + b"\x01" + field(3, field(1, b"feed")))
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0123\nsize 20\n"
RELU = parse("float[3] x", "y = Relu(x)").SerializeToString()

FOREIGN = {
    "net.pt": (archive("net/data.pkl", "net/data/0", "net/version"), "torch.export.save("),
    "script.pt": (archive("net/data.pkl", "net/code/__torch__.py", "net/constants.pkl"), "TorchScript"),
    "net.pth": (pickle.dumps(0x1950A86A20F9469CFC6C, 2) + pickle.dumps(1001, 2), "torch.export.save("),
    "net.safetensors": (safetensors.numpy.save({"w": np.ones(2)}), "torch.export.save("),
    "saved_model.bin": (SAVED_MODEL, "a file that ends in .pb"),
    "frozen.graph": (GRAPH_DEF, "a file that ends in .pb"),
    "net.ckpt.index": (bytes(40) + bytes.fromhex("57fb808b247547db"), "tf.saved_model.save"),
    "net.keras": (archive("metadata.json", "config.json", "model.weights.h5"), '.export("model")'),
    "net.h5": (b"\x89HDF\r\n\x1a\n" + bytes(16), '.export("model")'),
    "net.lite": (b"\x1c\0\0\0TFL3" + bytes(16), "a file that ends in .tflite"),
    "__model__": (PADDLE, "a file that ends in .pdmodel"),
    "net.zip": (archive("net.onnx"), "unpack it"),
    "page.html": (b"\n\n<!DOCTYPE html>\n<html>", "download the raw file"),
    "pointer.bin": (POINTER, "git lfs pull"),
    "empty.bin": (b"", "empty"),
}


def refusal(ingot, name, content, *options):
    (ingot.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return ingot("show", name, *options, status=1).stderr


@pytest.mark.parametrize("name", FOREIGN)
def test_another_format_gets_its_cure_whatever_its_extension(ingot, name):
    content, cure = FOREIGN[name]
    for file in (name, "m.onnx", "m.json", "m.ingot", "m", *["m.pt2"] * (name != "net.zip")):
        assert cure in refusal(ingot, file, content)
    assert cure in refusal(ingot, "outer.ingot", f'import "{name}" as net\ngraph f() {{}}')
    assert cure in ingot("check", name, status=1).stderr


@pytest.mark.parametrize(
    ("files", "cure"),
    [
        (["saved_model.pbtxt"], "as_text=False"),
        (["checkpoint", "net.index", "net.data-00000-of-00001"], "tf.saved_model.save"),
        (["a.pdiparams"], "put the .json or .pdmodel file that was saved with it beside it"),
        (["config.json", "model.safetensors"], "optimum-cli export onnx --model 'my net'"),
    ],
)
def test_a_folder_gets_its_cure(ingot, files, cure):
    (ingot.folder / "my net").mkdir()
    for name in files:
        ingot.write(f"my net/{name}", "")
    for command in ("run", "check"):
        assert cure in ingot(command, "my net", status=1).stderr


def test_an_onnx_model_under_another_name(ingot):
    assert "ends in .onnx" in refusal(ingot, "net.pb", RELU)


def test_a_pointer_in_place_of_an_array(ingot):
    (ingot.folder / "x.npy").write_bytes(POINTER)
    model = ingot.write("m.ingot", "graph f(x: f32) {}")
    assert "x.npy: error: this is a Git LFS pointer" in ingot("run", model, "x.npy", status=1).stderr


def test_a_model_cut_anywhere(ingot):
    for length in range(1, len(RELU) - len(field(8, field(1, b"local") + b"\x10\x01"))):
        assert "cut short" in refusal(ingot, "m.onnx", RELU[:length]), length


def test_a_newer_version(ingot):
    model = parse("float[3] x", "y = Relu(x)", opset=99)
    assert "opset 99, and this Ingot reads up to" in refusal(ingot, "m.onnx", model.SerializeToString())
    model = parse("float[3] x", "y = Relu(x)")
    model.ir_version = 98
    onnx.save(model, ingot.folder / "known.onnx")
    ingot("show", "known.onnx")
    field_99 = bytes([0x98, 0x06, 1])
    assert "version 98, and its model has a field 99" in refusal(ingot, "m.onnx", model.SerializeToString() + field_99)
    assert "format version 2" in refusal(ingot, "m.ingot", "ingot 2\ngraph f() {}")
    assert "format version 2" in refusal(ingot, "m.json", '{"ingot": 2, "novelty": 1}')


def test_unsupported_operators_are_listed_with_their_nodes(ingot):
    function = '<domain: "local", opset_import: ["" : 17]> F (v) => (r) { inner = local.Mine(v) r = Neg(inner) }'
    branches = (
        "then_branch = t () => (float[] p) { p = Sofmax(b) }, else_branch = e () => (float[] q) { q = local.F(b) }"
    )
    model = parse("float[3] x, bool c", f"a = local.Mine(x) b = relu(a) y = If(c) <{branches}>", functions=function)
    model.graph.node[0].name = "/head/Mine"
    lines = [line.strip() for line in refusal(ingot, "m.onnx", model.SerializeToString()).splitlines()]
    assert lines[:4] == [
        "m.onnx: error: unsupported ONNX operators: Sofmax, local.Mine (2 nodes), relu",
        "Sofmax at 'p': did you mean 'Softmax'?",
        "local.Mine at '/head/Mine', 'inner'",
        "relu at 'b': did you mean 'Relu'?",
    ]


def function_chain(length, calls):
    header = '<domain: "local", opset_import: ["" : 17, "local" : 1]>'
    functions = [f"{header} F0 (v0) => (r) {{ r = Neg(v0) }}"]
    for i in range(1, length):
        body = " ".join(f"v{k + 1} = local.F{i - 1}(v{k})" for k in range(calls))
        functions.append(f"{header} F{i} (v0) => (v{calls}) {{ {body} }}")
    return parse("float[3] x", f"y = local.F{length - 1}(x)", functions="\n".join(functions))


def nested_loops(depth):
    model = parse("float[3] x, int64 n", "y = Neg(x)")
    for _ in range(depth):
        inputs = [onnx.ValueInfoProto(name=name) for name in ("i", "c", "x")]
        body = helper.make_graph(model.graph.node, "body", inputs, [onnx.ValueInfoProto(name=name) for name in "cy"])
        model.graph.node[0].CopyFrom(helper.make_node("Loop", ["n", "", "x"], ["y"], body=body))
    return model


def integers(name, values):
    return f"{name} = Constant<value_ints = {values}>()"


RECURSIVE = '<domain: "local", opset_import: ["" : 17, "local" : 1]> F (v) => (r) { r = local.F(v) }'


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (parse("float[3] x", "a = Neg(b) b = Add(x, a) y = Neg(b)"), "has a cycle"),
        (parse(f"float[{2**40}, {2**40}] x", "y = Neg(x)"), "too many elements"),
        (parse("float[4] x", integers("r", [2**62]) + " y = Tile(x, r)"), "overflows"),
        (parse(f"float{[1] * 33} x", "y = Neg(x)"), "33 axes, and the limit is 32"),
        (parse("float[3] x", "y = local.F(x)", functions=RECURSIVE), "F calls itself"),
        (function_chain(100, 1), "nested more than 64 deep"),
        (function_chain(30, 4), "more than 1000000 nodes"),
        (nested_loops(25), "more than 1000000 nodes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_onnx_model_past_a_limit(ingot, model, cause):
    assert cause in refusal(ingot, "m.onnx", model.SerializeToString())


CALLS = "".join(f"private graph g{i + 1}(x) -> (y) {{ y = g{i}(g{i}(x)) }}\n" for i in range(60))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("private graph g0(x) -> (y) { y = -x }\n" + CALLS + "graph f(x: f32) { g60(x) }", "too large"),
        ("graph f(x: f32[n]) { " + "x = (x[:, None] * x).reshape(-1); " * 60 + "}", "more than 10000 terms"),
        ("const c = sum(sin(f32(arange(100000000000))))\ngraph f() {}", "takes too long"),
        ("const c = normal(size=[100000, 100000])\ngraph f() {}", "takes too long"),
        ("const c = ones([100000, 10000])\ngraph f() {}", "more than 1 GiB"),
        ("var v: f32[100000, 10000] = 1\ngraph f() {}", "more than 1 GiB"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_text_graph_past_a_limit(ingot, source, cause):
    assert cause in refusal(ingot, "m.ingot", source)


def test_a_huge_constant_is_left_to_run_time(ingot):
    total = "c = ConstantOfShape(s) e = Exp(c) t = ReduceSum<keepdims = 0>(e) y = Cast<to = 7>(t)"
    onnx.save(parse("", f"{integers('s', [2**20, 2**20])} {total}"), ingot.folder / "m.onnx")
    assert "weights" in ingot("show", "m.onnx").stdout


def test_deep_nesting_needs_no_large_stack(ingot):
    ingot.write("m.ingot", "graph f(x: f32, c: bool) -> (x) { " + "if c { x += 1; " * 150 + "}" * 151)
    command = ["sh", "-c", 'ulimit -s 128 && exec "$0" "$@"', ingot.executable, "run", "m.ingot"]
    options = ["--engine", "interpreter", "--input", "x=0", "--input", "c=true"]
    done = subprocess.run([*command, *options], cwd=ingot.folder, capture_output=True, text=True)
    assert done.stdout == "x: f32 = 150\n", done.stderr


@pytest.mark.parametrize("given", [np.ones((2, 3), bool), np.ones((3, 2), np.float32), np.ones(6, np.float32)])
def test_an_array_that_does_not_fit_is_shown_beside_the_input(ingot, given):
    np.save(ingot.folder / "x.npy", given)
    model = ingot.write("m.ingot", "graph f(x: f32[2, 3]) -> (y) { y = x }")
    shown = given.dtype.name.replace("float", "f") + str(list(given.shape))
    assert f"must be f32[2, 3], but is {shown}" in ingot("run", model, "x.npy", status=1).stderr
    message = ingot("run", model, "--bind", "x=x.npy", status=1).stderr
    assert "f32[2, 3]" in message
    assert str(list(given.shape)) in message
