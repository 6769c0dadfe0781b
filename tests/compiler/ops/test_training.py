"""Initialisers, losses, batch norm and dropout, with their gradients, against NumPy."""

import json

import numpy as np
import pytest


def run(ingot, source, *options, name="m.ingot", **inputs):
    for key, value in inputs.items():
        np.save(ingot.folder / f"{key}.npy", value)
    given = [f"--input={key}={key}.npy" for key in inputs]
    for old in ingot.folder.glob("output_*.npy"):
        old.unlink()
    ingot("run", ingot.write(name, source), *given, "-o", ".", *(options or ["--engine=interpreter"]))
    return [np.load(ingot.folder / f"output_{i}.npy") for i in range(len(list(ingot.folder.glob("output_*.npy"))))]


def slope(function, x, step=1e-6):
    units = np.eye(x.size).reshape(-1, *x.shape) * step
    return np.reshape([(function(x + unit) - function(x - unit)) / (2 * step) for unit in units], x.shape)


def test_initialisers_have_the_spread_of_their_fans(ingot):
    variances = {
        "f32[300, 40] = glorot_uniform()": 2 / 340,
        "f64[300, 40] = he_normal()": 2 / 300,
        "f32[8, 100, 5, 3] = kaiming_uniform()": 2 / 1500,
        "f16[8, 100, 5, 3] = xavier_normal(gain=2)": 4 * 2 / 1620,
        "f32[40, 300] = he_uniform(fan_in=300)": 2 / 300,
        "f32[40, 300] = normal(0, 0.02)": 0.02**2,
    }
    names = ", ".join(f"w{i}" for i in range(len(variances)))
    source = "".join(f"param w{i}: {text}\n" for i, text in enumerate(variances)) + f"graph g() -> ({names}) {{}}"
    for weights, (text, variance) in zip(run(ingot, source), variances.items(), strict=True):
        standard = np.float64(weights) / np.sqrt(variance)
        assert abs(standard.mean()) < 0.04 and abs(standard.std() - 1) < 0.03, text
        assert 1.72 < abs(standard).max() < 1.7321 if "uniform" in text else abs(standard).max() > 3, text


def test_seeds_of_declarations(ingot):
    layers = (
        "param a: f32[3, 2] = he_normal()\nparam b: f32[3, 2] = he_normal()\nparam c: f32[3, 2] = he_normal(seed=7)"
    )
    source = layers + "\ngraph g() -> (a, b, c) {}"
    a, b, c = run(ingot, source)
    assert (a != b).all() and (a == run(ingot, source)[0]).all()
    assert (run(ingot, "param first: f32[3] = normal()\n" + source)[2] == c).all()
    reseeded = run(ingot, "var random_state: u64[2] = [5, 0]\n" + source)
    assert (reseeded[0] != a).all() and (reseeded[2] != c).all()
    assert (run(ingot, source + "\nvar random_state: u64[2] = [5, 0]")[0] != a).all()
    drawn = {
        "name": "c",
        "dtype": "f32",
        "shape": [3, 2],
        "initializer": {"op": "he_normal", "attributes": {"seed": 7}},
    }
    model = {"ingot": 1, "variables": [drawn], "graphs": [{"name": "g", "outputs": ["c"]}]}
    assert (run(ingot, json.dumps(model), name="m.json")[0] == c).all()


def test_losses(ingot):
    source = """
      graph g(x: f32[n, 2], t: f32[n, 2]) -> (mse, mse_sum, mse_slope, each, bce_slope, weighted) {
        mse = mse_loss(x, t)
        mse_sum = mse_loss(x, t, reduction="sum")
        mse_slope = grad(mse, x)
        each = binary_cross_entropy(x, t, reduction="none")
        bce_slope = grad(binary_cross_entropy(x, t), x)
        weighted = binary_cross_entropy(x, t > 0.5, weight=[2, 3], pos_weight=4)
      }
    """
    x, t = np.array([[0, 0], [30, -30], [200, -200], [0.5, -1]]), np.array([[0, 1], [1, 0], [0, 1], [0.25, 0.75]])
    missed, false = np.logaddexp(0, -x), np.logaddexp(0, x)
    expected = [
        np.mean((x - t) ** 2),
        np.sum((x - t) ** 2),
        (x - t) / 4,
        t * missed + (1 - t) * false,
        ((1 - t) * np.exp(-missed) - t * np.exp(-false)) / 8,
        np.mean(np.where(t > 0.5, 4 * missed, false) * [2, 3]),
    ]
    for got, wanted in zip(
        run(ingot, source, "--engine=compiled", x=np.float32(x), t=np.float32(t)), expected, strict=True
    ):
        np.testing.assert_allclose(got, wanted, rtol=1e-5)


LAYERS = """
var means: f64[3] = [1, 2, 3]
var variances: f64[3] = [4, 5, 6]
graph g(x: f64[n, 3, 2], scale: f64[3], c: f64[n, 3, 2], mode: bool) -> (y, dx, dscale, m, v, dropped, ddropped) {
  y = batch_norm(x, scale, scale * 2, means, variances, training=mode, momentum=0.25)
  m = means
  v = variances
  dx, dscale = grad(sum(y * c) + sum(m + v), x, scale)
  dropped = dropout(x, 0.25, training=mode)
  ddropped = grad(sum(dropped * c), x)
}
"""


@pytest.mark.parametrize(
    ("training", "flag", "engine"),
    [
        (True, "--bind", "compiled"),
        (False, "--bind", "interpreter"),
        (True, "--input", "cuda-emulator"),
        (False, "--input", "interpreter"),
    ],
)
def test_batch_norm_and_dropout_in_both_modes(ingot, training, flag, engine):
    random = np.random.default_rng(0)
    x, scale, c = random.normal(3, 2, (5, 3, 2)), random.normal(size=3), random.normal(size=(5, 3, 2))
    mean, variance = np.array([1.0, 2, 3]), np.array([4.0, 5, 6])

    def normalised(x, scale):
        centre, spread = (x.mean((0, 2)), x.var((0, 2))) if training else (mean, variance)
        return ((x - centre[:, None]) / np.sqrt(spread[:, None] + 1e-5) + 2) * scale[:, None]

    options = [f"{flag}=mode={str(training).lower()}", f"--engine={engine}", "--repeat=2"]
    y, dx, dscale, m, v, dropped, ddropped = run(ingot, LAYERS, *options, x=x, scale=scale, c=c)
    np.testing.assert_allclose(y, normalised(x, scale), rtol=1e-10)
    np.testing.assert_allclose(dx, slope(lambda x: np.sum(normalised(x, scale) * c), x), atol=1e-7)
    np.testing.assert_allclose(dscale, slope(lambda scale: np.sum(normalised(x, scale) * c), scale), atol=1e-7)
    kept = 0.75**2 if training else 1
    np.testing.assert_allclose(m, kept * mean + (1 - kept) * x.mean((0, 2)))
    np.testing.assert_allclose(v, kept * variance + (1 - kept) * x.var((0, 2), ddof=1))
    factor = (dropped != 0) / 0.75 if training else np.ones_like(x)
    assert factor.any() and factor.all() != training
    np.testing.assert_allclose([dropped, ddropped], [x * factor, c * factor])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = mse_loss(x, x[:, 0])", "does not have the shape"),
        ("y = mse_loss(x, x[:, :1])", "does not have the shape"),
        ('y = mse_loss(x, x, reduction="max")', "none, sum and mean"),
        ("y = batch_norm(x, p, p, p, v, training=true)", "its mean, so that must be a `var`"),
        ("y = batch_norm(x, p, p, v, v * 2, training=true)", "its variance, so that must be a `var`"),
        ("y = batch_norm(x[:1], p, p, v, v, training=true)", "more than one value"),
        ("y = he_normal()", "needs a size"),
        ("y = all_reduce(x > 0)", "cannot add bool"),
    ],
)
def test_refusals(ingot, body, message):
    source = f"param p: f32[2] = 1\nvar v: f32[2] = 1\ngraph g(x: f32[2, 2]) -> (y) {{ {body} }}"
    assert message in ingot("show", ingot.write("m.ingot", source), status=1).stderr
