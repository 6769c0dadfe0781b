"""--trainable, `import ... trainable` and --grad. Gradients are checked by finite differences of ONNX Runtime."""

import json
import re

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.numpy_helper import from_array

from tests.frontend.onnx.models import parse, run_model

RANDOM = np.random.default_rng(0)
SHAPES = {"conv": (2, 2, 1), "gain": (2,), "W": (1, 8, 2), "R": (1, 8, 2), "state": (2, 2), "head.w": (2, 1)}
WEIGHTS = {name: np.float32(RANDOM.uniform(0.2, 0.8, shape)) for name, shape in SHAPES.items()} | {
    "head.b": np.float32([0.5]),
    "shift": np.float32([0.25, 0.25]),
    "inner": np.float32([0.5, -2]),
}
SETTINGS = {
    "variance": np.float32([2, 3]),
    "scales": np.float32([1, 1, 1.5]),
    "low": np.float32(-9),
    "exponent": np.float32([2, 2]),
    "half": np.float32([0.5]),
    "mask": np.float32([0, -np.inf]),
    "cell": np.float32([[[0.1, 0.2]]]),
    "unused": np.float32([1, 2]),
}
BODY = """
  c = Conv(x, conv)
  mean = Identity(shift)
  n = BatchNormalization(c, gain, shift, mean, variance)
  wide_scales = Cast<to=1>(scales)
  r = Resize(n, , wide_scales)
  t = Transpose<perm=[2, 0, 1]>(r)
  first = ReduceMean<axes=[0]>(t)
  h = MatMul(first, state)
  all, last = LSTM<hidden_size=2>(t, W, R, , , h, cell)
  clipped = Clip(last, low)
  squared = Pow(clipped, exponent)
  masked = Add(squared, mask)
  soft = Softmax(masked)
  mixed = Add(squared, soft)
  top = ReduceMax<keepdims=0>(x)
  positive = Greater(top, low)
  chosen = If(positive)<then_branch=a () => (float[1,1,2] p) { p = Mul(mixed, inner) },
                        else_branch=b () => (float[1,1,2] q) { q = Identity(mixed) }>
  halved = Mul(chosen, half)
  product = local.Project(halved, head_w)
  y = Add(product, head_b)
"""
FUNCTION = '<domain: "local", opset_import: ["" : 17]> Project (a, b) => (c) { c = MatMul(a, b) }'
X = np.float32([[[0.5, 1], [1.5, 0.75]]])


def network(**changed):
    model = parse("float[1, 2, 2] x", BODY, functions=FUNCTION)
    for node in model.graph.node:
        node.input[:] = [name.replace("head_", "head.") for name in node.input]
    branch = next(node for node in model.graph.node if node.op_type == "If").attribute[0].g
    for name, value in (WEIGHTS | SETTINGS | changed).items():
        (branch if name == "inner" else model.graph).initializer.append(from_array(value, name))
    return model


def slope(function, x, step=1e-2):
    units = np.eye(x.size, dtype=x.dtype).reshape(-1, *x.shape) * step
    return np.reshape([(function(x + unit) - function(x - unit)) / (2 * step) for unit in units], x.shape)


def reference(x=X, **changed):
    model = network(**changed)
    # The running mean shares its tensor with a weight, but must not follow it.
    next(node for node in model.graph.node if node.output[0] == "mean").input[0] = "own_mean"
    model.graph.initializer.append(from_array(WEIGHTS["shift"], "own_mean"))
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {"x": x})[0].item()


def params(ingot, model, *options):
    return set(re.findall(r"^param `?([^`:]+)", ingot("show", model, "--format=text", *options).stdout, re.MULTILINE))


def test_every_weight_and_no_setting_gets_its_gradient(ingot):
    onnx.save(network(), ingot.folder / "net.onnx")
    assert params(ingot, "net.onnx", "--trainable=all") == set(WEIGHTS)
    options = ["--trainable=all", *(f"--grad=y:{name}" for name in ["x", *WEIGHTS])]
    got = run_model(ingot, "net.onnx", [X, np.float32([[[2]]])], *options)
    expected = [slope(reference, X)]
    expected += [slope(lambda w, name=name: reference(**{name: w}), value) for name, value in WEIGHTS.items()]
    for name, mine, theirs in zip(["x", *WEIGHTS], got, expected, strict=True):
        assert np.linalg.norm(mine - 2 * theirs) < 0.02 * np.linalg.norm(mine), name


def test_imports_choose_by_name_share_their_params_and_survive_convert(ingot):
    onnx.save(network(), ingot.folder / "net.onnx")
    source = """import "net.onnx" as net trainable ["head.*", "low"]
      graph step(x: f32[1, 2, 2]) -> (b) {
        minimize(sum(net(x) + 2 * net(x * 2)), sgd(rate=1))
        b = `net.head.b`
      }"""
    chosen = {"net.head.w", "net.head.b", "net.low"}
    ingot("convert", ingot.write("m.ingot", source), "m.json")
    assert params(ingot, "m.ingot") == params(ingot, "m.json") == chosen
    assert params(ingot, "m.ingot", "--trainable=net.*n*r") == chosen | {"net.inner"}
    assert run_model(ingot, "m.json", [X], "--engine=interpreter", "--repeat=2")[0] == 0.5 - 2 * 3
    imports = [{"name": "net", "file": "net.onnx", "trainable": True}]
    ingot.write("all.json", json.dumps({"ingot": 1, "imports": imports, "graphs": [{"name": "g", "outputs": []}]}))
    assert params(ingot, "all.json") == {f"net.{name}" for name in WEIGHTS}

    for name, message in [("head.x", "did you mean 'head."), ("var*", "'variance' is taken for a setting")]:
        assert message in ingot("show", "net.onnx", "--trainable", name, status=1).stderr
        bad = ingot.write("bad.ingot", source.replace("low", name))
        assert re.search(f"bad.ingot:1:.*{message}", ingot("show", bad, status=1).stderr, re.DOTALL)
    assert "did you mean 'net.gain'" in ingot("show", "m.ingot", "--trainable=net.gains", status=1).stderr


def test_batch_norm_and_dropout_in_training_mode(ingot):
    body = """
      y, m, v = BatchNormalization<training_mode=1>(x, w, w, w, w)
      z, kept = Dropout(x, ratio, mode)
    """
    model = parse("double[4, 2] x, double ratio, bool mode", body, ["y", "z"])
    model.graph.initializer.append(from_array(np.array([2.0, 3.0]), "w"))
    x, dy, dz = RANDOM.normal(size=(3, 4, 2))
    inputs = [x, np.array(0.5), np.array(True)]
    kept = run_model(ingot, model, inputs, "--engine=interpreter")[1] != 0

    def loss(x, w=(2, 3)):
        return np.sum(((x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5) + 1) * w * dy + x * kept * 2 * dz)

    options = ["--engine=interpreter", "--trainable=all", "--grad=y:x", "--grad=z:w", "--repeat=2"]
    dx, dw = run_model(ingot, model, [*inputs, dy, dz], *options)
    assert kept.any() and not kept.all()
    np.testing.assert_allclose(dx, slope(loss, x, 1e-6), atol=1e-6)
    np.testing.assert_allclose(dw, slope(lambda w: loss(x, w), np.array([2.0, 3.0]), 1e-6), atol=1e-6)


STATEFUL = """
var gain: f32 = 2
graph other(z: f32) -> (z) {}
graph run(`x:0`: f32[n], k: i64) -> (`y:0`, count) {
  for i in range(3) {
    if i != 1 { gain = gain * `x:0`[0] }
    print("{}", gain)
  }
  count = k
  while random() < 0.5 and count < 0 { count += 1 }
  `y:0` = (`x:0` * gain)[`x:0` > 0]
}
"""


def test_the_entry_follows_variables_but_leaves_them_and_prints_nothing(ingot):
    """y = x * gain * x[0] ** 2, where x is positive."""
    body = """
      float x[3] = {3, -1, 5}, cotangent[2] = {1, 10}, dx[3], dgain, gain, y[3];
      int64_t k = -9, count, draws[2];
      m_run_vjp_dims dims = {3, 2};
      m_run_dims own = {0};
      m_model* model;
      CHECK(m_create(NULL, &model) == m_ok && m_run_vjp(model, &dims, x, &k, cotangent, dx, &dgain) == m_ok);
      CHECK(dx[0] == 3 * 2 * 9 + 10 * 5 * 2 * 6 && dx[1] == 0 && dx[2] == 10 * 2 * 9 && dgain == 27 + 10 * 45);
      x[1] = 1;
      CHECK(m_run_vjp(model, &dims, x, &k, cotangent, dx, &dgain) == m_bad_size);
      CHECK(m_get(model, "gain", &gain, sizeof gain) == m_ok && gain == 2);
      CHECK(m_get(model, "random_state", draws, sizeof draws) == m_ok && draws[1] == 0);
      own.n = 3;
      CHECK(m_run(model, &own, x, &k, y, &count) == m_ok && y[0] == 54);
      m_destroy(model);
    """
    assert ingot.run_c(STATEFUL, body, "--grad=y:0:x:0", "--grad=y:0:gain") == "6\n6\n18\n"
    given = ["--input=x:0=[2]", "--input=k=0", "--input=y:0_cotangent=[1]", "--engine=interpreter", "--grad=y:0:x:0"]
    assert ingot("run", "m.ingot", *given).stdout == "x:0_grad: f32[1] = [24]\n"
    assert ingot("run", "m.ingot", *given, "--graph=run_vjp").stdout == "x:0_grad: f32[1] = [24]\n"


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [("y", 2, "OUTPUT:INPUT"), ("y:0:k", 1, "only floats"), ("y:0:gains", 1, "did you mean 'gain'")],
)
def test_bad_requests(ingot, text, status, message):
    assert message in ingot("show", ingot.write("m.ingot", STATEFUL), "--grad", text, status=status).stderr
