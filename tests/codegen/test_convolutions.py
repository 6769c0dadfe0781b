"""Convolutions large enough for the tuned paths, against sums written out in NumPy."""

import platform

import numpy as np
import pytest

from tests.support.convolution import convolve

SANITIZE = "-fsanitize=undefined -fno-sanitize-recover=all"


def write_case(ingot, shape, w, pads, groups=1):
    np.save(ingot.folder / "w.npy", w)
    return ingot.write(
        "m.ingot",
        f"""const w: f32{list(w.shape)} = load("w.npy")
        graph g(x: f32[{shape}]) -> (y) {{
          y = relu(conv(x, w, pads={list(pads)}, groups={groups}) + 1)
        }}""",
    )


def run(ingot, model, x, *options, flags=SANITIZE):
    np.save(ingot.folder / "x.npy", x)
    ingot("run", model, "x.npy", "-o", "out", f"--cxxflags={flags}", *options)
    return np.load(ingot.folder / "out/output_0.npy")


@pytest.mark.parametrize(
    ("declared", "shapes", "outputs", "pads", "routine"),
    [
        ("2, 67, 31, 22", [(2, 67, 31, 22)], 45, (1, 0, 2, 1), "winograd<4>"),
        ("1, 80, 9, 7", [(1, 80, 9, 7)], 270, (1, 1, 1, 1), "winograd<2>"),
        ("n, 48, h, v", [(3, 48, 17, 38), (1, 48, 1, 1), (0, 48, 5, 5)], 64, (1, 1, 1, 1), "winograd<4>"),
    ],
)
def test_winograd(ingot, declared, shapes, outputs, pads, routine):
    random = np.random.default_rng(0)
    w = random.standard_normal((outputs, shapes[0][1], 3, 3), np.float32) / 20
    model = write_case(ingot, declared, w, pads)
    for flags, expected in [((), True), (("--strict",), False), (("-Os",), False)]:
        ingot("compile", model, "-o", "source", "--emit", "source", *flags)
        assert (routine in ingot.source("source/m.cpp")) == expected
    for shape in shapes:
        x = random.standard_normal(shape, np.float32)
        got, want = run(ingot, model, x), np.maximum(convolve(x, w, pads) + 1, 0)
        assert got.shape == want.shape
        assert np.linalg.norm(got - want) <= 5e-6 * np.linalg.norm(want)
        assert np.array_equal(got, run(ingot, model, x, "--threads", 3))
    x = random.standard_normal(shapes[0], np.float32)
    got, want = run(ingot, model, x, flags="-DINGOT_WIDEST_VECTORS"), np.maximum(convolve(x, w, pads) + 1, 0)
    assert np.linalg.norm(got - want) <= 5e-6 * np.linalg.norm(want)


def test_strict_keeps_an_infinity_to_its_own_windows(ingot):
    w = np.full((64, 64, 3, 3), 0.5, np.float32)
    x = np.ones((1, 64, 16, 16), np.float32)
    x[0, 0, 5, 5] = np.inf
    got = run(ingot, write_case(ingot, "1, 64, 16, 16", w, (1, 1, 1, 1)), x, "--strict")
    assert np.array_equal(got, convolve(x, w, (1, 1, 1, 1)) + 1)


def test_an_infinite_weight_meets_the_padding(ingot):
    w, x = np.ones((16, 16, 3, 3), np.float32), np.ones((1, 16, 3, 8), np.float32)
    w[0, 0, 0, 0] = np.inf
    got = run(ingot, write_case(ingot, "1, 16, 3, 8", w, (1, 1, 1, 1)), x, "--strict")
    np.testing.assert_array_equal(got, convolve(x, w, (1, 1, 1, 1)) + 1)


@pytest.mark.parametrize(("window", "pads"), [((3, 3), (1, 1, 1, 1)), ((5, 7), (6, 0, 2, 9))])
def test_depthwise(ingot, window, pads):
    random = np.random.default_rng(0)
    # Small whole numbers, whose sums are exact in any order.
    w = random.integers(-4, 5, (267, 1, *window)).astype(np.float32)
    model = write_case(ingot, "n, 267, h, v", w, pads, groups=267)
    for shape in [(2, 267, 9, 21), (1, 267, 1, 1)]:
        x = random.integers(-4, 5, shape).astype(np.float32)
        assert np.array_equal(run(ingot, model, x, "--threads", 3), np.maximum(convolve(x, w, pads, 267) + 1, 0))


@pytest.mark.parametrize(("width", "cpu"), [(2, "native"), (4, "native"), (8, "native"), (8, "x86-64")])
def test_narrow_groups(ingot, width, cpu):
    if cpu != "native" and platform.machine() != "x86_64":
        pytest.skip("it is for x86-64")
    random = np.random.default_rng(0)
    w = random.integers(-4, 5, (35 * width, width, 3, 3)).astype(np.float32)
    x = random.integers(-4, 5, (2, 35 * width, 6, 11)).astype(np.float32)
    model = write_case(ingot, f"n, {35 * width}, 6, 11", w, (1, 2, 0, 1), groups=35)
    assert "(depthwise)" in ingot("show", model).stdout
    assert np.array_equal(run(ingot, model, x, "--cpu", cpu), np.maximum(convolve(x, w, (1, 2, 0, 1), 35) + 1, 0))


@pytest.mark.parametrize(
    ("declared", "shape", "filters", "strides", "dilations"),
    [
        ("2, 1, 15, 23", (2, 1, 15, 23), (8, 1, 5, 5), (1, 1), (1, 1)),
        ("n, 3, h, 61", (3, 3, 40, 61), (41, 3, 3, 3), (2, 2), (2, 1)),
        ("2, 2, 4000", (2, 2, 4000), (64, 2, 9), (3,), (1,)),
    ],
)
def test_few_input_channels(ingot, declared, shape, filters, strides, dilations):
    random = np.random.default_rng(0)
    w, x = (random.integers(-4, 5, size).astype(np.float32) for size in (filters, shape))
    np.save(ingot.folder / "w.npy", w)
    model = ingot.write(
        "m.ingot",
        f"""const w: f32{list(filters)} = load("w.npy")
        graph g(x: f32[{declared}]) -> (y) {{
          y = relu(conv(x, w, strides={list(strides)}, dilations={list(dilations)}) + 1)
        }}""",
    )
    ingot("compile", model, "-o", "source", "--emit", "source")
    assert "thin<" in ingot.source("source/m.cpp")

    lines = (slice(None), slice(None)) + ((None,) if x.ndim == 3 else ())
    spread = np.zeros(filters[:2] + tuple((n - 1) * d + 1 for n, d in zip(filters[2:], dilations, strict=True)))
    spread[(..., *(slice(None, None, d) for d in dilations))] = w
    want = convolve(x[lines], spread[lines], (0, 0, 0, 0))[(..., *(slice(None, None, s) for s in strides))]
    want = np.maximum(want + 1, 0)
    for flags, threads in [(SANITIZE, 1), (SANITIZE, 3), ("-DINGOT_WIDEST_VECTORS", 1)]:
        assert np.array_equal(run(ingot, model, x, "--threads", threads, flags=flags)[lines], want)


def test_taps_that_miss_the_image(ingot):
    random = np.random.default_rng(0)
    w = random.integers(-4, 5, (24, 16, 3, 3)).astype(np.float32)
    np.save(ingot.folder / "w.npy", w)
    model = ingot.write(
        "m.ingot",
        """const w: f32[24, 16, 3, 3] = load("w.npy")
        graph g(x: f32[n, 16, h, v]) -> (y) { y = conv(x, w, dilations=[8, 8], pads=[8, 20, 8, 20]) }""",
    )
    spread = np.zeros((24, 16, 17, 17))
    spread[..., ::8, ::8] = w
    for shape in [(2, 16, 11, 13), (1, 16, 1, 1)]:
        x = random.integers(-4, 5, shape).astype(np.float32)
        assert np.array_equal(run(ingot, model, x), convolve(x, spread, (8, 20, 8, 20)))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it builds for SSE2")
@pytest.mark.parametrize(("window", "side", "channels"), [(3, 32, 16), (1, 32, 16), (1, 16, 32)])
def test_gcc_keeps_the_sums_of_strided_bytes(ingot, window, side, channels):
    """For these, GCC 12 forms addresses from a null base, and then takes the stores there for unreachable."""
    random = np.random.default_rng(0)
    w = random.integers(-128, 128, (window, window, channels, 2 * channels), np.int8)
    x = random.integers(0, 256, (1, side, side, channels), np.uint8)
    np.save(ingot.folder / "w.npy", w)
    after = window // 2
    model = f"""const w: i8{list(w.shape)} = load("w.npy")
    graph g(x: u8{list(x.shape)}) -> (y) {{
      y = integer_conv_channels_last(x, w, strides=[2, 2], dilations=[1, 1], input_dilations=[1, 1], before=[0, 0],
                                     after=[{after}, {after}], groups=1, fill=0)
    }}"""
    want = convolve(x.transpose(0, 3, 1, 2), w.transpose(3, 2, 0, 1), (0, 0, after, after))[:, :, ::2, ::2]
    got = run(ingot, ingot.write("m.ingot", model), x, "--cpu", "x86-64", flags="-O2")
    np.testing.assert_array_equal(got, want.transpose(0, 2, 3, 1))
