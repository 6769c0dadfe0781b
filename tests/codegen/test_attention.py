"""The CPU's kernel for attention, against NumPy."""

import numpy as np
import pytest

import ingot as package

GRAPH = """graph g(q: f32[2, 4, n, 24], k: {0}[2, 2, m, 24], v: {0}[2, 2, m, 40], mask: {1}[2, 1, n, m]) -> (y) {{
  y = attention(q, f32(k), f32(v), mask)
}}"""


def compiled(ingot, dtype="f32", mask="bool", **options):
    model = package.compile(ingot.folder / ingot.write("m.ingot", GRAPH.format(dtype, mask)), cache=False, **options)
    assert "(attend)" in model.summary()
    return model


def operands(queries, keys, dtype=np.float32):
    random = np.random.default_rng(keys)
    shapes = (2, 4, queries, 24), (2, 2, keys, 24), (2, 2, keys, 40)
    q, k, v = (random.standard_normal(shape) * 2 for shape in shapes)
    return np.float32(q), k.astype(dtype), v.astype(dtype)


def window(queries, keys, width):
    distance = np.arange(keys - queries, keys)[:, None] - np.arange(keys)
    return np.tile((distance >= 0) & (distance < width), (2, 1, 1, 1))


def expected(q, k, v, added):
    k, v = (np.repeat(np.float64(each), 2, 1) for each in (k, v))
    scores = np.float64(np.float32(q @ k.swapaxes(2, 3) / np.sqrt(24) + added))
    terms = np.exp(scores - np.maximum(scores.max(-1, keepdims=True, initial=-np.inf), -1e300))
    return terms / np.maximum(terms.sum(-1, keepdims=True), 1) @ v


@pytest.mark.parametrize(("name", "dtype"), [("f32", np.float32), ("f16", np.float16), ("i8", np.int8)])
def test_any_sizes_and_windows(ingot, name, dtype):
    model = compiled(ingot, name, threads=2)
    for queries, keys in (1, 1), (1, 700), (4, 130), (5, 5), (150, 600), (0, 9), (3, 0), (9, 0), (300, 280):
        for width in 0, 70, 10000:
            inputs, mask = operands(queries, keys, dtype), window(queries, keys, width)
            np.testing.assert_allclose(model(*inputs, mask), expected(*inputs, np.where(mask, 0, -np.inf)), atol=5e-5)


def test_a_mask_of_the_lowest_float_may_hide_a_whole_row(ingot):
    model = compiled(ingot, mask="f32")
    for queries in 2, 40:
        inputs, added = operands(queries, 300), np.where(window(queries, 300, 100), 0, np.finfo(np.float32).min)
        added[1, 0, 1] = np.finfo(np.float32).min
        np.testing.assert_allclose(model(*inputs, added), expected(*inputs, added), atol=5e-5)


def test_hidden_keys_are_skipped_and_threads_change_nothing(ingot):
    one, three = compiled(ingot), compiled(ingot, threads=3)
    for queries in 1, 200:
        (q, k, v), mask = operands(queries, 900), window(queries, 900, 300)
        wanted = one(q, k, v, mask)
        v[:, :, :300] = np.nan
        np.testing.assert_array_equal(three(q, k, v, mask), wanted)
