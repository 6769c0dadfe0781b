"""How an ONNX file is read: its structure, its weights, and what is said when it cannot be."""

from pathlib import Path

import numpy as np
import onnx
import onnx.numpy_helper
import pytest

from tests.frontend.onnx.models import parse
from tests.support.interpreter import ingot, interpret

X = np.array([[1, -2, 3]], np.float32)


def save(model: onnx.ModelProto, folder: Path) -> Path:
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path


def branches(then_body: str, else_body: str) -> str:
    return f"<then_branch = t () => (float[] r) {{ {then_body} }}, else_branch = e () => (float[] r) {{ {else_body} }}>"


@pytest.mark.parametrize(
    ("inputs", "body", "message"),
    [
        ("float[3] x", "a = Odd(x) b = local.Mine(a) y = Odd(b)", "operators: Odd (2 nodes), local.Mine"),
        ("float[3] x", "y = Relu<slope = 2>(x)", "the attribute 'slope'"),
        ("float[3] x", "y = Softmax(x, x)", "an input at position 1"),
        ("float[3] x", "y = Softmax<axis = 1.5>(x)", "'axis' is of the wrong type"),
        ("float[3] x", "y = Cast<to = 14>(x)", "complex64"),
        ("float[1, 1, 3] x", 'y = MaxPool<kernel_shape = [2], auto_pad = "SAME">(x)', "auto_pad='SAME'"),
        ("float[1, 1, 3] x", "y = MaxPool<kernel_shape = [2], strides = [0]>(x)", "at least 1"),
        ("float[3] x", "a, y = Relu(x)", "output 1 of Relu"),
        ("float[3] x", "a = Neg(y) y = Neg(a)", "depends on itself"),
        ("float[3] x", "y = Neg(x) y = Abs(x)", "'y' is defined twice"),
        ("float[3] x", "y = Neg(z)", "nothing defines the value 'z'"),
        ("seq(float[3]) x", "y = Identity(x)", "sequence"),
        ("float[2, 3] x", "y = MatMul(x, x)", "at 'y': MatMul: cannot multiply f32[2, 3] by f32[2, 3]"),
        ("float[3] x, int64[1] axes", "y = Unsqueeze(x, axes)", "--bind axes="),
        ("float[3] x, int64[2] shape", "y = Expand(x, shape)", "--bind shape="),
        ("float[n, 3] x", "y = Squeeze(x)", "--shape x="),
        ("int64[9, 9] x", "s = ReduceSum<keepdims = 0>(x) y = Range(s, s, s)", "--dim y="),
    ],
)
def test_refusal_names_its_cause(inputs: str, body: str, message: str, tmp_path: Path) -> None:
    done = ingot("show", save(parse(inputs, body), tmp_path))
    assert done.returncode == 1
    assert message in done.stderr


def test_nodes_may_come_in_any_order_and_names_may_be_anything(tmp_path: Path) -> None:
    model = parse(
        "float[1, 3] x", f"y = If(c) {branches('r = Mul(a, w)', 'r = Neg(a)')} c = Cast<to = 9>(w) a = Abs(x)"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(2, np.float32), "w"))
    model.graph.input.insert(0, onnx.helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, []))
    model.graph.input[1].name = model.graph.node[2].input[0] = 'in "x"\n*/'
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [7, 7, 7]))
    _, outputs = interpret(save(model, tmp_path), [X])
    assert outputs[0].tolist() == [[2, 4, 6]]


def test_functions_are_inlined_with_their_attributes(tmp_path: Path) -> None:
    function = """<domain: "local", opset_import: ["" : 17]>
        Leak <slope> (v) => (r) { r = LeakyRelu<alpha: float = @slope>(v) }"""
    model = parse("float[1, 3] x", "y = local.Leak<slope = 0.5>(x) z = local.Leak(x)", ["y", "z"], functions=function)
    _, outputs = interpret(save(model, tmp_path), [X])
    np.testing.assert_allclose(outputs, [[[1, -1, 3]], [[1, -0.02, 3]]], rtol=1e-6)


def test_a_branch_that_cannot_be_typed_fails_only_when_taken(tmp_path: Path) -> None:
    path = save(parse("float[1, 3] x, bool c", f"y = If(c) {branches('r = Neg(x)', 'r = MatMul(x, x)')}"), tmp_path)
    done, outputs = interpret(path, [X, np.array(True)])
    assert "warning" in done.stderr
    assert outputs[0].tolist() == [[-1, 2, -3]]
    done, outputs = interpret(path, [X, np.array(False)])
    assert (done.returncode, outputs) == (1, [])


def test_subgraphs_and_functions_may_be_unsorted_and_reuse_names(tmp_path: Path) -> None:
    function = f"""<domain: "local", opset_import: ["" : 17]>
        F (v, c) => (y) {{ y = If(c) {branches("r = Add(t, t) t = Neg(a)", "r = Neg(a)")} a = Abs(v) }}"""
    inner = "r = local.F(t, c) t = Add(a, x)"
    model = parse(
        "float[1, 3] x, bool c", f"y = If(c) {branches(inner, 'r = Neg(x)')} a = Mul(x, x)", functions=function
    )
    _, outputs = interpret(save(model, tmp_path), [X, np.array(True)])
    assert outputs[0].tolist() == [[-4, -4, -24]]


def test_optional_inputs_and_outputs_may_be_skipped(tmp_path: Path) -> None:
    function = """<domain: "local", opset_import: ["" : 17]>
        F (v, low, high) => (n, r) { r = Clip(v, low, high) n = Neg(v) }"""
    body = """k = Constant<value_float = 2.0>() two = Constant<value_ints = [2]>() zero = Constant<value_ints = [0]>()
        a = Clip(x, "", k) b = Clip(x, k, "") "", c = local.F(x, "", k) "", d = local.F(x, k)
        e, "" = Dropout(x, "", "") "", f = TopK(x, two) g = Slice(x, zero, two, "", two) h = ReduceSum(x, "")"""
    done, outputs = interpret(save(parse("float[3] x", body, list("abcdefgh"), functions=function), tmp_path), [X[0]])
    expected = [[1, -2, 2], [2, 2, 3], [1, -2, 2], [2, 2, 3], [1, -2, 3], [2, 0], [1], [2]]
    assert [output.tolist() for output in outputs] == expected, done.stderr


def test_a_damaged_file_never_crashes(tmp_path: Path) -> None:
    body = f"""k = Constant<value = float[1, 1, 2] {{1, 2}}>() a = Conv<strides = [2], pads = [1, 1]>(x, k)
        y = If(c) {branches("r = Softmax<axis = 1>(a)", "r = Transpose<perm = [1, 0, 2]>(a)")}"""
    whole = parse("float[n, 1, 5] x, bool c", body).SerializeToString()
    random = np.random.default_rng(0)
    for trial in range(200):
        damaged = bytearray(whole)
        place = random.integers(len(whole))
        damaged[place] = int(random.integers(256))
        (tmp_path / "model.onnx").write_bytes(damaged[:place] if trial % 5 == 0 else damaged)
        assert ingot("show", tmp_path / "model.onnx").returncode in (0, 1), trial
