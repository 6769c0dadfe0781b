"""Kernels read a stream's history, and other views, where they lie. Expected values are sums written out in NumPy."""

import re

import numpy as np
import pytest

import ingot as package
from tests.support.convolution import convolve

# Several laps of every ring, in blocks that turn at ever different places.
BLOCKS = [1, 2, 7, 0, 16, 3, 61, 1, 300, 5] * 4
TYPES = {"f32": np.float32, "f16": np.float16, "u8": np.uint8}


def build(ingot, graph, *flags):
    """The model, and its source."""
    ingot("compile", ingot.write("m.ingot", graph), "-o", "source", "--emit", "source", *flags)
    options = {flag[2:]: value for flag, value in zip(flags[::2], flags[1::2], strict=True)}
    return package.compile(ingot.folder / "m.ingot", cache=False, threads=2, **options), ingot.source("source/m.cpp")


def in_blocks(model, signal, axis):
    return np.concatenate([model(block) for block in np.split(signal, np.cumsum(BLOCKS)[:-1], axis)], axis)


def assert_history_stays(source, reach):
    """No kernel's result is as long as the history, and no ring is copied whole."""
    assert not re.search(rf"-> \w+\[[^\]]*piece \+ {reach}\b", source)
    assert not re.search(r"copy_bytes\(at<uint8_t>\(arena, [^;]*self\.variables", source)


def convolution(ingot, dtype, sizes, size, channels, dilations, view="x"):
    """A graph on images whose channels are last, which is causal along "time", and the same in NumPy."""
    inputs, outputs, groups = channels
    w = np.random.default_rng(0).integers(-2, 3, (*size, inputs // groups, outputs))
    before = [(n - 1) * apart * (each == "time") for n, apart, each in zip(size, dilations, sizes[1:3], strict=True)]
    np.save(ingot.folder / "w.npy", w.astype(np.int8 if dtype == "u8" else TYPES[dtype]))
    name, weights, fill = ("integer_conv", "i8", ", fill=0") if dtype == "u8" else ("conv", dtype, "")
    graph = f"""const w: {weights}{list(w.shape)} = load("w.npy")
    graph g(x: {dtype}[{", ".join(map(str, sizes))}]) -> (y) {{
      y = {name}_channels_last({view}, w, strides=[1, 1], dilations={list(dilations)}, input_dilations=[1, 1],
                               before={before}, after=[0, 0], groups={groups}{fill})
    }}"""
    spread = np.zeros((outputs, inputs // groups, *((n - 1) * d + 1 for n, d in zip(size, dilations, strict=True))))
    spread[..., :: dilations[0], :: dilations[1]] = w.transpose(3, 2, 0, 1)

    def expected(x):
        return convolve(x.transpose(0, 3, 1, 2), spread, (*before, 0, 0), groups).transpose(0, 2, 3, 1)

    return graph, expected, max(before)


@pytest.mark.parametrize(
    ("routine", "dtype", "sizes", "size", "channels", "dilations", "flags"),
    [
        ("depthwise<", "f32", (2, 1, "time", 20), (1, 31), (20, 20, 20), (1, 1), ()),
        ("depthwise<", "f32", (2, 3, "time", 16), (2, 3), (16, 16, 4), (1, 5), ()),
        ("depthwise<", "f32", (1, "time", 9, 3), (7, 3), (3, 3, 3), (2, 1), ()),
        ("depthwise<", "f16", (1, 1, "time", 16), (1, 9), (16, 16, 16), (1, 1), ()),
        ("depthwise<", "u8", (2, 1, "time", 24), (1, 9), (24, 24, 24), (1, 2), ()),
        ("thin<", "f32", (2, "time", 20, 2), (4, 3), (2, 8, 1), (3, 1), ()),
        ("staged<", "u8", (2, "time", 20, 4), (3, 3), (4, 8, 1), (4, 1), ()),
        ("staged<", "u8", (2, 2, "time", 4), (2, 9), (4, 8, 1), (1, 1), ()),
        ("contract<", "f32", (2, 1, "time", 16), (1, 7), (16, 24, 1), (1, 1), ()),
        ("contract<", "f32", (1, "time", 6, 2), (8, 6), (2, 24, 1), (1, 1), ()),
        ("contract<", "f32", (1, 1, "time", 16), (1, 3), (16, 24, 1), (1, 40), ()),
        ("contract_narrow<", "f32", (1, 1, "time", 16), (1, 3), (16, 24, 1), (1, 40), ("--precision", "bf16")),
        ("for_lanes<", "f32", (1, 1, "time", 1), (1, 300), (1, 1, 1), (1, 1), ()),
    ],
)
def test_convolutions_read_history_in_place(ingot, routine, dtype, sizes, size, channels, dilations, flags):
    graph, expected, reach = convolution(ingot, dtype, sizes, size, channels, dilations)
    model, source = build(ingot, graph, "--stream", "time", *flags)
    assert routine in source and "scratch" not in source
    assert_history_stays(source, reach)
    shape = [sum(BLOCKS) if each == "time" else each for each in sizes]
    signal = np.random.default_rng(1).integers(0, 5, shape).astype(TYPES[dtype])
    np.testing.assert_array_equal(in_blocks(model, signal, sizes.index("time")), expected(signal))


@pytest.mark.parametrize(
    ("routine", "dtype", "size", "channels", "view", "is_copied"),
    [
        ("depthwise<", "f32", (3, 3), (8, 8, 8), "x[::-1, 1:, ::2, 4:]", False),
        ("thin<", "f32", (2, 2), (12, 8, 1), "x[1:, ::2, 3:]", False),
        ("thin<", "f32", (3, 3), (4, 8, 1), "x[..., 8:]", True),
        ("staged<", "u8", (1, 1), (12, 8, 1), "x[:, 1:-1]", False),
        ("staged<", "u8", (1, 1), (12, 8, 1), "x[1:]", False),
    ],
)
def test_convolutions_read_a_part_of_a_tensor(ingot, routine, dtype, size, channels, view, is_copied):
    graph, expected, _ = convolution(ingot, dtype, (3, 11, 24, 12), size, channels, (1, 1), view)
    model, source = build(ingot, graph)
    assert routine in source and ("scratch" in source) == is_copied
    x = np.random.default_rng(1).integers(0, 5, (3, 11, 24, 12)).astype(TYPES[dtype])
    np.testing.assert_array_equal(model(x), expected(eval(view, {"x": x})))


@pytest.mark.parametrize(("past", "key_heads"), [(9, 4), (333, 2)])
def test_attention_reads_history_in_place(ingot, past, key_heads):
    graph = f"""graph g(x: f32[2, 4, time, 24]) -> (y) {{
      distance = arange(time)[:, None] - arange(time)
      keys = x[:, :{key_heads}]
      y = attention(x, sin(keys), keys[..., 4:], (distance >= 0) & (distance <= {past}))
    }}"""
    model, source = build(ingot, graph, "--stream", "time")
    assert "attend<" in source and not re.search(rf"-> f32\[[^\]]*piece \+ {past}\b", source)
    x = np.random.default_rng(1).standard_normal((2, 4, sum(BLOCKS), 24), np.float32)
    keys = np.repeat(np.float64(x[:, :key_heads]), 4 // key_heads, 1)
    distance = np.arange(sum(BLOCKS))[:, None] - np.arange(sum(BLOCKS))
    terms = np.exp(x @ np.sin(keys).swapaxes(2, 3) / np.sqrt(24)) * ((distance >= 0) & (distance <= past))
    np.testing.assert_allclose(in_blocks(model, x, 2), terms / terms.sum(-1, keepdims=True) @ keys[..., 4:], atol=2e-5)
