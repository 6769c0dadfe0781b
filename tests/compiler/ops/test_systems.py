"""solve, inv and cholesky against NumPy, and the straight-line code of tiny graphs."""

import json

import numpy as np
import onnx
import pytest

ENGINES = ["compiled", "interpreter", "cuda-emulator"]
RANDOM = np.random.default_rng(0)


def run(ingot, graph, inputs, *flags, name="m.ingot", status=0):
    files = [f"{i}.npy" for i in range(len(inputs))]
    for file, array in zip(files, inputs, strict=True):
        np.save(ingot.folder / file, array)
    done = ingot("run", ingot.write(name, graph), *files, "-o", "out", *flags, status=status)
    return done.stderr if status else [np.load(path) for path in sorted(ingot.folder.glob("out/*.npy"))]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("dtype", "n", "tolerance"), [("f64", 37, 1e-9), ("f32", 5, 1e-3)])
def test_stacks_of_matrices_match_numpy(ingot, engine, dtype, n, tolerance):
    graph = f"""graph f(a: {dtype}[count, n, n], b: {dtype}[n, 11]) -> (x, v, inverse, lower) {{
      x = solve(a, b); v = solve(a, b[:, 0]); inverse = inv(a); lower = cholesky(a @ swapaxes(a, 1, 2) + triu(a, 1))
    }}"""
    a, b = (RANDOM.standard_normal(shape).astype(f"float{dtype[1:]}") for shape in [(3, n, n), (n, 11)])
    a[:, 0, 0] = 0  # Only pivoting gets past this.
    wanted = [np.linalg.solve(a, b), np.linalg.solve(a, b[:, 0]), np.linalg.inv(a), np.linalg.cholesky(a @ a.mT)]
    for got, expected in zip(run(ingot, graph, [a, b], "--engine", engine), wanted, strict=True):
        assert got.shape == expected.shape
        assert np.linalg.norm(got - expected) <= tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_matrix_with_no_answer_fails_the_call(ingot, engine):
    def call(function, matrix, status):
        graph = f"graph f(a: f64[2, 3, 3]) -> (y) {{ y = {function}(a) }}"
        return run(ingot, graph, [np.array([np.eye(3), matrix])], "--engine", engine, status=status)

    # The first is singular only within rounding.
    for singular in (np.arange(1, 10).reshape(3, 3), np.zeros((3, 3))):
        assert "the matrix is singular" in call("inv", singular, 1)
    assert "not positive definite" in call("cholesky", np.diag([1, -1, 1]), 1)
    assert np.array_equal(call("inv", np.diag([1, 2.0**-200, 4]), 0)[0][1], np.diag([1, 2.0**200, 0.25]))
    assert np.isnan(call("inv", np.diag([1, np.nan, 1]), 0)[0][1, 1, 1])


def test_a_failed_solve_is_a_status_and_keeps_the_state(ingot):
    graph = "var x: f64[2] = [2, 4]\ngraph f(a: f64[2, 2]) -> (y) { x = solve(a, x); y = x }"
    body = """m_model* m; double y[2], bad[] = {1, 2, 2, 4}, good[] = {0, 2, 2, 0};
      CHECK(m_create(NULL, &m) == 0 && m_f(m, bad, y) == m_assertion_failed && strstr(m_error(m), "singular"));
      CHECK(m_f(m, good, y) == 0 && y[0] == 2 && y[1] == 1);
      m_destroy(m);"""
    assert ingot.run_c(graph, body) == ""


def test_vmap_in_json_takes_a_graph_by_name(ingot):
    row = {"name": "row", "private": True, "inputs": ["v"], "outputs": ["j"]}
    row["nodes"] = [
        {"op": "cumprod", "inputs": ["v"], "outputs": ["y"]},
        {"op": "jacobian", "inputs": ["y", "v"], "outputs": ["j"]},
    ]
    whole = {"name": "all", "inputs": [{"name": "x", "dtype": "f64", "shape": ["n", 2]}], "outputs": ["y"]}
    whole["nodes"] = [{"op": "vmap", "inputs": ["row", "x"], "outputs": ["y"]}]
    graph = json.dumps({"ingot": 1, "graphs": [row, whole]})
    (got,) = run(ingot, graph, [np.array([[2.0, 3], [0, 5]])], name="m.json")
    assert got.tolist() == [[[1, 0], [3, 2]], [[1, 0], [5, 0]]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("y = vmap(3, x)", "needs the name of a graph"),
        ("y = vmap(nothing, x)", "unknown operator 'nothing'"),
        ("y = vmap(add, x, x[:2])", "same number of rows"),
        ("y = vmap(sin, x[0, 0])", "has none"),
        ("y = vmap(positive, x)", "may differ from row to row"),
        ("y = solve(x, x)", "square matrices"),
        ("y = jvp(x, i32(1), x)", "cannot mix|tangent"),
    ],
)
def test_misuse_is_named(ingot, line, message):
    graph = f"private graph positive(v) -> (w) {{ w = v[v > 0] }}\ngraph f(x: f32[3, 2]) -> (y) {{ {line} }}"
    said = ingot("show", ingot.write("m.ingot", graph), status=1).stderr
    assert any(part in said for part in message.split("|")), said


def test_a_tiny_graph_is_scalar_code_with_no_work_for_zeros(ingot):
    graph = """graph f(x: f64[3]) -> (j) {
      y = stack(sin(x[0]) * x[1], cos(x[0]) * x[1], x[2] * sin(x[0]))
      j = jacobian(y, x)
    }"""
    x = np.array([0.3, 2, np.nan])
    sin, cos = np.sin(0.3), np.cos(0.3)
    wanted = [[2 * cos, sin, 0], [-2 * sin, cos, 0], [np.nan, 0, sin]]
    np.testing.assert_allclose(run(ingot, graph, [x])[0], wanted, rtol=1e-15)
    ingot("compile", "m.ingot", "-o", "lib", "--cpu", "native")
    source = ingot.source("lib/m.cpp")
    assert "for (" not in source and "for_lanes" not in source
    assert [source.count(f"= {name}(") for name in ("inline_sin", "inline_cos", "multiply")] == [1, 1, 3]


def test_inline_sines_and_cosines_are_within_two_ulp(ingot):
    graph = """graph f(x: f64[n]) -> (y) {
      y = zeros([n, 2], f64)
      for i in range(n) { y[i] = stack(sin(x[i]), cos(x[i])) }
    }"""
    edges = [0, -0.0, 1e-310, 99999.9, 1e5, -1e22, *(np.arange(-3000, 3000) * 21 * np.pi / 2)]
    x = np.concatenate([edges, RANDOM.standard_normal(50000) * 10.0 ** RANDOM.integers(-3, 6, 50000)])
    ingot("compile", ingot.write("m.ingot", graph), "-o", "lib", "--emit", "source")
    assert "inline_sin(" in ingot.source("lib/m.cpp")
    (got,) = run(ingot, graph, [x])
    wanted = np.stack([np.sin(x.astype(np.longdouble)), np.cos(x.astype(np.longdouble))], 1)
    assert np.all(abs(got - wanted) <= 2 * abs(np.spacing(wanted.astype(np.float64))))
    assert np.signbit(got[1, 0])


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_small_products_and_systems_of_fixed_sizes(ingot, dtype):
    sizes = [(1, 1, 2), (7, 3, 3), (6, 12, 12), (8, 16, 13), (13, 5, 16), (3, 40, 37)]
    inputs = [RANDOM.standard_normal(shape) for m, k, n in sizes for shape in [(k, m), (9, k, n)]]
    inputs = [array.astype(f"float{dtype[1:]}") for array in inputs]
    declared = ", ".join(f"x{i}: {dtype}{list(array.shape)}" for i, array in enumerate(inputs))
    names = [f"y{i}" for i in range(len(sizes))]
    lines = [
        f"y{i} = solve(x{2 * i}.T @ x{2 * i} + 4 * eye({m}, dtype={dtype})[::-1], x{2 * i}.T @ x{2 * i + 1} + 1)"
        for i, (m, _, _) in enumerate(sizes)
    ]
    graph = f"graph f({declared}) -> ({', '.join(names)}) {{ {'; '.join(lines)} }}"
    for got, a, b in zip(run(ingot, graph, inputs), inputs[::2], inputs[1::2], strict=True):
        wanted = np.linalg.solve(a.T @ a + 4 * np.eye(len(a.T))[::-1], a.T @ b + 1)
        assert np.linalg.norm(got - wanted) <= 1000 * np.finfo(got.dtype).eps * np.linalg.norm(wanted)


def test_other_zeros_still_give_nan(ingot):
    graph = """graph f(x: f64[2]) -> (y) {
      a = stack(x[1] * x[0], x[0]); b = a * [0, 1]; y = stack(b[1], b[0]) @ stack(b, a)
    }"""
    assert np.isnan(run(ingot, graph, [np.array([1, np.inf])])[0][0])


def test_onnx_runtimes_inverse(ingot):
    x = np.random.default_rng(0).normal(size=(2, 3, 3))
    ends = [[onnx.helper.make_tensor_value_info(name, onnx.TensorProto.DOUBLE, x.shape)] for name in "xy"]
    graph = onnx.helper.make_graph([onnx.helper.make_node("Inverse", ["x"], ["y"], domain="com.microsoft")], "g", *ends)
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)]), ingot.folder / "m.onnx")
    np.save(ingot.folder / "x.npy", x)
    ingot("run", "m.onnx", "x.npy", "-o", "out", "--engine", "interpreter")
    np.testing.assert_allclose(np.load(ingot.folder / "out/output_0.npy"), np.linalg.inv(x))
