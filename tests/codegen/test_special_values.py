"""Random convolutions and attention on NaN, infinities, huge and tiny values, and regions of zeros.

Each output is held to what its own window or row allows, against NumPy in f64.
"""

import os

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

FIRST = int(os.environ.get("INGOT_TEST_SEED", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("INGOT_TEST_COUNT", 2)))
FILLS = [np.nan, np.inf, -np.inf, 1e36, -1e30, 1e12, 0.0, 0.0, 1e-12, 1e-25]
ENGINES = ["compiled", "cuda-emulator"]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def spoilt(random, shape, fill):
    """Ordinary values, with the fill in one element and in a rectangle of the last two axes."""
    x = random.standard_normal(shape)
    x[tuple(random.integers(size) for size in shape)] = fill
    top, left = (random.integers(size) for size in shape[-2:])
    size = 1 if abs(fill) > 1e30 else random.integers(3, 8)
    x[..., top : top + size, left : left + size] = fill
    return np.float32(x)


def convolve(x, w, pad, stride, groups):
    padded = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    windows = sliding_window_view(padded, w.shape[2:], axis=(2, 3))[:, :, ::stride, ::stride]
    parts = zip(np.split(windows, groups, axis=1), np.split(w, groups), strict=True)
    return np.concatenate([np.einsum("nchwij,ocij->nohw", part, filters) for part, filters in parts], axis=1)


def scatter(x, w, pad, stride, _groups):
    (height, width), side = ((size - 1) * stride + 1 for size in x.shape[2:]), w.shape[2]
    y = np.zeros((len(x), w.shape[1], height + side - 1, width + side - 1))
    for i, j in np.ndindex(side, side):
        y[:, :, i : i + height : stride, j : j + width : stride] += np.einsum("nchw,co->nohw", x, w[:, :, i, j])
    return y[:, :, pad : y.shape[2] - pad, pad : y.shape[3] - pad]


def assert_within(got, want, room):
    finite = np.isfinite(np.float32(want))
    np.testing.assert_array_equal(got[~finite], np.float32(want)[~finite])
    assert (np.abs(got - want) <= room)[finite].all()


def run(ingot, graph, inputs, engine):
    for name, value in inputs.items():
        np.save(ingot.folder / name, value)
    files = [f"{name}.npy" for name in inputs]
    ingot("run", ingot.write("m.ingot", graph), *files, "-o", "out", "--engine", engine, "--threads", 2)
    return np.load(ingot.folder / "out/output_0.npy")


def draw_convolution(random, kind):
    """The input's channels and side, the filter's shape, the padding, the stride and the groups."""
    wide, pad = int(random.integers(48, 72)), int(random.integers(2))
    if kind == "transposed":
        side = int(random.integers(3, 6))
        return 8, 7, (8, 16, side, side), pad, int(random.integers(2, 4)), 1
    return {
        "winograd<4>": (wide, int(random.integers(22, 28)), (64, wide, 3, 3), pad, 1, 1),
        "winograd<2>": (wide + 32, 8, (256, wide + 32, 3, 3), 1, 1, 1),
        "depthwise": (wide, 13, (wide, 1, 3, 3), pad, 1, wide),
        "thin<": (3, 21, (16, 3, 3, 3), 0, 2, 1),
        "contract": (wide, 11, (24, wide, 3, 3), pad, 2, 1),
    }[kind]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("kind", "engine"),
    [(kind, "compiled") for kind in ["winograd<4>", "winograd<2>", "depthwise", "thin<", "contract", "transposed"]]
    + [(kind, "cuda-emulator") for kind in ["depthwise", "contract", "transposed"]],
)
def test_an_output_depends_on_its_window_alone(ingot, kind, engine, seed):
    random = np.random.default_rng(seed)
    channels, side, filters, pad, stride, groups = draw_convolution(random, kind)
    w = np.float32(random.standard_normal(filters) / 20)
    np.save(ingot.folder / "w", w)
    operator, reference = ("conv_transpose", scatter) if kind == "transposed" else ("conv", convolve)
    graph = f"""graph g(x: f32[1, {channels}, {side}, {side}]) -> (y) {{
      y = {operator}(x, load("w.npy"), pads={[pad] * 4}, strides={[stride] * 2}, groups={groups})
    }}"""
    for fill in FILLS:
        x = spoilt(random, (1, channels, side, side), fill)
        want = reference(np.float64(x), np.float64(w), pad, stride, groups)
        magnitudes = reference(np.abs(np.float64(x)), np.abs(np.float64(w)), pad, stride, groups)
        assert_within(run(ingot, graph, {"x": x}, engine), want, 1e-4 * magnitudes)
    if engine == "compiled" and kind != "transposed":
        ingot("compile", "m.ingot", "-o", "source", "--emit", "source")
        assert kind in ingot.source("source/m.cpp")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("engine", ENGINES)
def test_attention_is_its_softmax_and_products(ingot, engine, seed):
    random = np.random.default_rng(seed)
    queries, keys, width = int(random.integers(9, 70)), int(random.integers(65, 150)), int(random.choice([16, 32]))
    graph = f"""graph g(q: f32[2, {queries}, {width}], k: f32[2, {keys}, {width}], v: f32[2, {keys}, {width}],
                        mask: f32[2, {queries}, {keys}]) -> (y) {{
      y = softmax(q @ transpose(k, [0, 2, 1]) * 0.25 + mask) @ v
    }}"""
    shapes = {"q": (2, queries, width), "k": (2, keys, width), "v": (2, keys, width), "mask": (2, queries, keys)}
    spoilers = [("v", fill) for fill in FILLS] + [("mask", fill) for fill in (np.nan, np.inf, -np.inf, -1e30, 1e36)]
    spoilers += [(name, fill) for name in "qk" for fill in (np.nan, np.inf, 0.0, 1e-25)] + [("all of v", 1e38)]
    for spoiler, fill in spoilers:
        inputs = {
            name: spoilt(random, shape, fill) if name == spoiler else np.float32(random.standard_normal(shape))
            for name, shape in shapes.items()
        }
        if spoiler == "all of v":
            inputs["v"][:], inputs["q"][:], inputs["mask"][:] = fill, 0, 0
        q, k, v, mask = map(np.float64, inputs.values())
        scores = np.float64(np.float32(np.einsum("bqd,bkd->bqk", q, k) * 0.25 + mask))
        terms = np.exp(scores - scores.max(-1, keepdims=True))
        weights = terms / terms.sum(-1, keepdims=True)
        want, magnitudes = (np.einsum("bqk,bkd->bqd", weights, values) for values in (v, np.abs(v)))
        assert_within(run(ingot, graph, inputs, engine), want, 1e-4 * magnitudes)
