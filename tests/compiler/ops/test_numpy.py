"""Operators in text graphs against NumPy, each with fixed and with open sizes. EXPRESSIONS are valid in both."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

from tests.support.interpreter import interpret

RANDOM = np.random.default_rng(0)
INPUTS: dict[str, NDArray[Any]] = {
    "x": RANDOM.standard_normal((3, 4, 5), np.float32),
    "v": np.array([2, -1, 2, 0, 7], np.float32),
    "i": np.array([2, 0, -2]),
    "j": np.array([[1], [-1]]),
    "k": np.array(2),
}
SIGNATURES = [
    "x: f32[3, 4, 5], v: f32[5], i: i64[3], j: i64[2, 1], k: i64",
    "x: f32[a, b, c], v: f32[d], i: i64[e], j: i64[f, 1], k: i64",
]

SUBSCRIPTS = [
    "1", "-1, 2", "k", "k, :, -k", "..., 0", "None, 1:, None, ::-2", "k:, :k", "1:k + 1, k:k + 2", "k:k + 3, ::k, ::-k",
    "x.shape[0] - 1", "i", ":, i", "i, i", ":, j, i", "i, :, i", "j, 1:3, i", "0, :, i", "k, :, j", ":, 1, i",
    "i, None, i", ":, i, ..., i", "::-1, j, 1::2", "x > 0", "x[:, :, 0] > 0", "..., v > 0", "1, :, v > 0", "i > 0, 1:",
]  # fmt: skip

EXPRESSIONS = [
    *(f"x[{subscript}]" for subscript in SUBSCRIPTS),
    *(f"{name}(x{rest})" for name in ["sum", "prod", "mean", "max", "min", "var", "std"] for rest in ["", ", axis=1"]),
    *(f"{name}(x{rest})" for name in ["argmax", "argmin", "cumsum", "cumprod"] for rest in ["", ", axis=1"]),
    *(f'pad(x, [[0, 1], [9, 0], [2, 11]], mode="{m}")' for m in ["constant", "edge", "reflect", "symmetric", "wrap"]),
    "var(x, axis=0, ddof=1)", "any(x > 1, axis=0)", "all(x < 1, axis=2)", "sum(x > 0)", "count_nonzero(v)",
    "argmax(v[:4])", "sort(x, axis=1)", "argsort(x, axis=0)", "where(x > 0, v, 0)", "clip(x, -0.5, v)",
    "x + v", "x[:, :1] * x",
    "x @ v", "v @ swapaxes(x, 1, 2)", "x[None] @ transpose(x[0])", "outer(v, v)", 'einsum("abc,c,abd->da", x, v, x)',
    "reshape(x, [-1, x.shape[2]])", "ravel(x)", "transpose(x)", "moveaxis(x, 0, -1)", "expand_dims(x, [0, -1])",
    "squeeze(x[:1], 0)", "concatenate([x, x[:, :2]], axis=1)", "stack([v, x[0, 0]], axis=-1)", "tile(v, [2, 3])",
    "repeat(x, 2, axis=1)", "repeat(x, [2, 0, 1, 0], axis=1)", "repeat(x, [2])",
    "flip(x)", "flip(x, 1)", "roll(x, k, axis=2)", "roll(x, -7)",
    "pad(v, 2, constant_values=7)",
    "pad(x, [1, 2])", "broadcast_to(v, [2, 5])", "take(x, j)", "take(x, i, axis=1)", "argwhere(x > 1)",
    "take_along_axis(x, argsort(x[:1], axis=1), axis=1)", "tril(x)", "triu(x, k)", "arange(x.shape[1])",
    "arange(9, x.shape[0], -2)", "zeros_like(x)", "full_like(i, 3)", "full([2, x.shape[0]], k)", "isfinite(v / v)",
    "log2(abs(x))", "log10(abs(x))", "exp2(x)", "square(x)", "reciprocal(x)",
    "~i", "v * pi", "x.transpose(2, 0, 1)", "x.flatten()", "x.copy()", "array([k, 3])", "flatnonzero(x > 1)",
    "meshgrid(v, i)[1]", 'meshgrid(i, v, j, indexing="ij")[0]', "hstack([x, x[:, :1]])", "hstack([k, i])",
    "vstack([v, x[0]])", "column_stack([v, x[0].T])", "append(x, v)", "append(x, x[:1], axis=0)", "diff(x, 2, 1)",
    "unique(v)", "unique(floor(x / 9), axis=2)",
    "diff(i, 4)", "diff(v > 0)", "dot(x, v)", "dot(i, k)", "hypot(x, v)",
]  # fmt: skip

# Operators that NumPy lacks or spells otherwise: statements that set y, and its definition.
DEFINITIONS = [
    ("a0, y, a2 = split(x, [1, -1], axis=2)", "x[..., 1:-1]"),
    ("a0, y = split(x, 2, axis=1)", "x[:, 2:]"),
    ("y, places = top_k(x, k)", "sort(x)[..., :-3:-1]"),
    ("values, y = top_k(v, 3)", "array([4, 0, 2])"),
    ("y = linspace(-1.0, 2.0, 7)", "linspace(-1, 2, 7, dtype=float32)"),
    ("y = eye(3, x.shape[1], 1)", "eye(3, 4, 1, float32)"),
    ("y = one_hot(i, 3, axis=0)", "float32(arange(3)[:, None] == i)"),
    ('y = put_along_axis(v, i, 1, 0, function="add")', "v + float32([1, 0, 1, 1, 0])"),
    ("y = softmax(x, axis=1)", "exp(x) / exp(x).sum(1, keepdims=True)"),
    ("y = logsumexp(x, axis=1)", "log(exp(x).sum(1))"),
    ("y = zeros([i64(ceil(f32(len(v)) / 4)) * 4])", "zeros(8, float32)"),
    (
        "y = v\nfor a, s in [(x, 2), (y, 3), (i, 1)] { y = append(y, f32(a[::s])) }",
        "float32([*v, *x[::2].flat, *v[::3], *i])",
    ),
    ("y = 0\nfor n in range(k) { for s in (1, n) { for t in [2, 3] { y = y * t + s } } }", "array(892)"),
    ("y = norm(x)", "linalg.norm(x)"),
    *((f"y = norm(x, {order}, 1)", f"linalg.norm(x, {order}, 1)") for order in ["0", "1", "3", "inf"]),
    ("y = silu(x)", "x / (1 + exp(-x))"),
    ("y = hard_sigmoid(x * 3)", "clip(x * 3 + 3, 0, 6) / 6"),
    ("y = layer_norm(x, v, v, epsilon=0)", "(x - x.mean(2)[..., None]) / x.std(2)[..., None] * v + v"),
    ("y = rms_norm(x, v, epsilon=0)", "x / sqrt((x * x).mean(2, keepdims=True)) * v"),
    ("y = group_norm(x, 1, epsilon=0)", "(x - x.mean((1, 2), keepdims=True)) / x.std((1, 2), keepdims=True)"),
    ("y = max_pool(x, 2)", "maximum(x[..., 0:4:2], x[..., 1:4:2])"),
    ("y = average_pool(x, 2, strides=1)", "(x[..., 1:] + x[..., :-1]) / 2"),
    ("y = conv(v[None, None], x[:1, :1, :3], pads=[2, 0])[0, 0]", "correlate(pad(v, [2, 0]), x[0, 0, :3])"),
    ("y = conv_transpose(v[None, None], x[:1, :1, :3])[0, 0]", "convolve(v, x[0, 0, :3])"),
    ("y = resize(x, [2 * x.shape[2]])", "repeat(x, 2, 2)"),
    (
        'y = resize(v, [1], "linear", antialias=true, exclude_outside=true)',
        "float32([average(v, weights=[3, 4, 5, 4, 3])])",
    ),
    ("y = grid_sample(x[None], affine_grid([[[-1.0, 0, 0], [0, 1, 0]]], [1, 3, 4, 5]))[0]", "x[..., ::-1]"),
    ("y = deform_conv(x[None], ones([1, 2, 4, 5]), ones([1, 3, 1, 1]))[0, 0]", "pad(x.sum(0)[1:, 1:], (0, 1))"),
    ("y = roi_align(x[None], [[1.0, 0, 5, 3]], [0], [3, 4], aligned=true)[0]", "x[:, :3, 1:]"),
    ("y = roi_pool(x[None], [[1.0, 0, 4, 2]], [0], 1)[0, :, 0, 0]", "x[:, :3, 1:].max((1, 2))"),
    ("y = fold(x[:, :2], [6], 2)[:, 0]", "pad(x[:, 0], [(0, 0), (0, 1)]) + pad(x[:, 1], [(0, 0), (1, 0)])"),
    (
        "y = attention(x, x, x, causal=true)",
        "(w := tril(exp(x @ x.swapaxes(1, 2) / 5**0.5))) / w.sum(2)[..., None] @ x",
    ),
    ("y = attention(x, x[:1], x[:1], x[:1, :, :4] > 9)", "zeros_like(x)"),
    ("y = rotary_embedding(v, v[:2], v[2:4])", "float32([0, 1, 8, 0, 7])"),
    ("y = rotary_embedding(v, v[:2], v[2:4], interleaved=true)", "float32([6, 2, -2, 0, 7])"),
    ("y = nll_loss(x[:, :, 0], i, ignore_index=-2)", "-(x[0, 2, 0] + x[1, 0, 0]) / 2"),
    ('y = cross_entropy(v[None], [4], v, reduction="none")', "7 * (log(exp(v[None]).sum(1)) - 7)"),
    ("y = det(x[:, :, :4])", "linalg.det(x[:, :, :4])"),
    ("distinct, y = unique(x > 0, return_inverse=true)", "int64(x > 0)"),
    ("distinct, y = unique(v, return_counts=true, sorted=false)", "array([2, 1, 1, 1])"),
    ("all, y = rnn(x[:2], x[0], x[1, :, :4])", "tanh(x[1] @ x[0].T + tanh(x[0] @ x[0].T) @ x[1, :, :4].T)"),
]


def check(body: str, expected: NDArray[Any], folder: Path) -> None:
    for signature in SIGNATURES:
        (folder / "model.ingot").write_text(f"graph test({signature}) -> (y) {{\n{body}\n}}\n")
        done, outputs = interpret(folder / "model.ingot", list(INPUTS.values()))
        assert (done.returncode, done.stderr) == (0, "")
        np.testing.assert_allclose(outputs[0], expected, rtol=1e-5, atol=1e-6, strict=True)


def evaluate(expression: str) -> Any:
    with np.errstate(invalid="ignore"):
        return eval(expression, {**vars(np), **INPUTS})


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_expression(expression: str, tmp_path: Path) -> None:
    check(f"y = {expression}", np.asarray(evaluate(expression)), tmp_path)


@pytest.mark.parametrize(("statements", "definition"), DEFINITIONS)
def test_definition(statements: str, definition: str, tmp_path: Path) -> None:
    check(statements, evaluate(definition), tmp_path)


@pytest.mark.parametrize("subscript", SUBSCRIPTS)
@pytest.mark.parametrize("update", ["9", "x[{}] * 2"])
def test_assignment(subscript: str, update: str, tmp_path: Path) -> None:
    expected = INPUTS["x"].copy()
    expected[evaluate(f"s_[{subscript}]")] = evaluate(update.format(subscript))
    check(f"y = x\ny[{subscript}] = {update.format(subscript)}", expected, tmp_path)
