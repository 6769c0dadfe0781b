"""grad and minimize as users meet them: compiled, in both formats, and their refusals."""

import json

import numpy as np
import pytest

ENGINES = ["compiled", "cuda-emulator"]


def outputs(ingot, text, *options):
    ingot("run", ingot.write("m.ingot", text), "-o", "out", *options)
    return [np.load(path) for path in sorted((ingot.folder / "out").glob("*.npy"))]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_compiled_backward_pass_equals_the_interpreters(ingot, engine):
    model = ingot.write(
        "m.ingot",
        """param f = normal(0, 0.2, [8, 3, 3, 3])
        param d = normal(0, 0.3, [8, 1, 3, 3])
        param w = normal(0, 0.2, [40, 8])
        param r = normal(0, 0.2, [40, 10])
        graph step(x: f32[n, 3, 11, 9]) -> (loss, dx, df, dd, dw, dr) {
          h = max_pool(tanh(conv(x, f, strides=[2, 1], pads=1)), [3, 3], strides=2, pads=1)
          h = reshape(conv(h, d, pads=1, groups=8), [n, 8, 15])
          h, last, cell = lstm(transpose(layer_norm(h), [2, 0, 1]), w, r)
          h = attention(h, h, h, causal=true)
          k = 0
          while k < 9 and max(abs(last)) > 0.01 {
            if k % 2 == 0 { last = last * 0.3 } else { last = sin(last) }
            k += 1
          }
          loss = cross_entropy(h[-1] + last, arange(n) % 10)
          dx, df, dd, dw, dr = grad(loss, x, f, d, w, r)
          minimize(loss, adamw(0.01), clip=0.5)
        }""",
    )
    ingot("check", model, "--size", "n=6", "--engine", engine)


def reference(kind, rate, momentum=0.0, weight_decay=0.0, nesterov=False, clip=None):
    """Five steps on sum((w - target) ** 4), as the papers give them."""
    w, target = np.array([1.0, -2.0, 0.5]), np.array([0.25, 1.0, -1.0])
    first, second = np.zeros(3), np.zeros(3)
    for step in range(1, 6):
        g = 4 * (w - target) ** 3
        g = g * min(1, clip / (np.linalg.norm(g) + 1e-6)) if clip else g
        w, g = (w * (1 - rate * weight_decay), g) if kind == "adamw" else (w, g + weight_decay * w)
        if kind == "sgd":
            first = momentum * first + g
            w = w - rate * (g + momentum * first if nesterov else first)
        else:
            first, second = 0.9 * first + 0.1 * g, 0.999 * second + 0.001 * g * g
            w = w - rate * first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
    return w


@pytest.mark.parametrize(
    ("arguments", "want"),
    [
        ("sgd(rate)", reference("sgd", 0.01)),
        ("momentum(rate, weight_decay=0.1), clip=2", reference("sgd", 0.01, 0.9, 0.1, clip=2)),
        ("sgd(rate=0.002, momentum=0.5, nesterov=true), w", reference("sgd", 0.002, 0.5, nesterov=True)),
        ("adam(rate * 10, weight_decay=0.3)", reference("adam", 0.1, weight_decay=0.3)),
        ("adamw()", reference("adamw", 0.001, weight_decay=0.01)),
    ],
)
def test_optimisers(ingot, arguments, want):
    text = f"""param w: f64[3] = [1, -2, 0.5]
      param unused: f64 = 3
      graph step(rate: f64) -> (after, same) {{
        minimize(sum((w - [0.25, 1, -1]) ** 4), {arguments})
        after, same = w, unused
      }}"""
    after, same = outputs(ingot, text, "--input", "rate=0.01", "--repeat", 5, "--engine", "interpreter")
    np.testing.assert_allclose(after, want, rtol=1e-12)
    assert same == 3


def test_what_a_gradient_is_taken_by(ingot):
    text = """const c: f32[2] = [3, 4]
      var v: f32 = 2
      private graph twice() -> (y) { y = sum(c * c) }
      graph g(x: f32) -> (by_constant, by_middle, by_old, by_new, held, unrelated) {
        by_constant = grad(twice() + sum(c), c)
        middle = x * x
        by_middle, through = grad(middle * middle + x, middle, x)
        by_middle = by_middle + 100 * through
        y = v * v * v
        v = 5
        by_old = grad(y, v)
        by_new = grad(v * v + y, v)
        held = grad(stop_gradient(x) * x + floor(x), x)
        unrelated = grad(y, x)
      }"""
    got = outputs(ingot, text, "--input", "x=3", "--engine", "interpreter")
    assert [each.tolist() for each in got] == [[7, 9], 18 + 100 * 109, 12, 10, 3, 0]


def test_json(ingot):
    nodes = [
        {"op": "multiply", "inputs": ["w", "x"], "outputs": ["y"]},
        {"op": "grad", "inputs": ["y", "x"], "outputs": ["slope"]},
        {"op": "sgd", "attributes": {"rate": 0.5}, "outputs": ["optimiser"]},
        {"op": "minimize", "inputs": ["y", "optimiser"]},
    ]
    graph = {"name": "g", "inputs": [{"name": "x", "dtype": "f32", "shape": []}], "nodes": nodes, "outputs": ["slope"]}
    variable = {"name": "w", "dtype": "f32", "shape": [], "value": 4, "trainable": True}
    ingot.write("m.json", json.dumps({"ingot": 1, "variables": [variable], "graphs": [graph]}))
    ingot("convert", "m.json", "again.ingot")
    for model in ("m.json", "again.ingot"):
        ingot("run", model, "--input", "x=3", "--repeat", 3, "-o", "out", "--engine", "interpreter")
        assert np.load(ingot.folder / "out/output_0.npy") == 4 - 2 * 1.5


def test_a_bound_on_the_passes(ingot):
    model = ingot.write("m.ingot", "graph g(x: f32) -> (d) { y = x\n while y < 100 { y = y * 2 }\n d = grad(y, x) }")
    assert "m.ingot:2:" in (said := ingot("show", model, status=1).stderr) and "--dim passes=" in said
    assert "64" in ingot("run", model, "--input", "x=3", "--dim", "passes=0..6").stdout
    assert "more than the 6 passes" in ingot("run", model, "--input", "x=1", "--dim", "passes=0..6", status=1).stderr


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("y = f32(i32(x * 3))\n d = grad(sum(y), x)", ":2:5: error: the result depends on 'x' only through this cast"),
        ("y = f32(argmax(x))\n d = grad(y, x)", "only through this cast from i64"),
        ("y = x * bitcast(bitcast(x, i32) + 1, f32)\n d = grad(sum(y), x)", "passes through bitcast"),
        ("d = grad(x, x)", "grad needs a float scalar, not f32[3]"),
        ("k = argmax(x)\n d = grad(x[k], k)", "'k' is i64"),
        ("c = 2.0\n d = grad(sum(x * c), c)", "bare literal"),
        ("d = sum(x)\n minimize(d, sgd(0.1))", "depends on no parameter"),
        ("d = sum(x * w)\n minimize(d, 0.1)", "needs an optimiser"),
        ("d = sum(x * w)\n minimize(d, sgd(0.1), x)", "only variables"),
        ("d = f32(argmax(x * w))\n minimize(d, sgd(0.1))", "depends on 'w' only through"),
    ],
)
def test_refusals(ingot, body, said):
    model = ingot.write("m.ingot", f"param w: f32 = 1; graph g(x: f32[3]) -> (d) {{\n{body}\n}}")
    assert said in ingot("show", model, status=1).stderr
