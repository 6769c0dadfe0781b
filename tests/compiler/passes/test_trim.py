"""Only the rows that are asked for are computed."""

import re

import numpy as np
import pytest

GRAPH = """const w = load("w.npy")
graph g(x: f32[2, n, 8]) -> (y) {{
  h = x @ w
  scaled = h / sqrt(mean(h * h, axis=-1, keepdims=true))
  scores = reshape(reshape(scaled, [2, n, 2, 4]) * [1.0, 2.0, 3.0, 4.0], [2, n, 8]) @ w
  y = {}
}}"""


@pytest.mark.parametrize(
    ("taken", "rows"),
    [
        ("scores[:, -1]", ["1", "1"]),
        ("scores[:, 1:3]", None),
        ("scores[:, 0] + h[:, -1]", ["n", "1"]),
        ("scores[:, -1] + scores[:, 0]", ["n", "n"]),
        ("scores[:, :, 1]", ["n", "n"]),
    ],
)
def test_rows(ingot, taken, rows):
    random = np.random.default_rng(0)
    x, w = np.float32(random.normal(size=(2, 5, 8))), np.float32(random.normal(size=(8, 8)))
    np.save(ingot.folder / "w.npy", w)
    np.save(ingot.folder / "x.npy", x)
    trimmed = ingot("show", ingot.write("m.ingot", GRAPH.format(taken)), "--after", "trim").stdout
    found = re.findall(r"f32\[2, (.*), 8\] = matmul", trimmed)
    assert found == rows if rows else "n" not in found
    ingot("run", ingot.write("trimmed.ingot", trimmed), "x.npy", "-o", "out", "--engine", "interpreter")
    h = x @ w
    scores = (h / np.sqrt((h * h).mean(-1, keepdims=True)) * np.tile([1, 2, 3, 4], 2)) @ w
    np.testing.assert_allclose(
        np.load(ingot.folder / "out/output_0.npy"), eval(taken, {"h": h, "scores": scores}), atol=1e-4
    )


def test_the_last_of_no_rows_is_still_an_error(ingot):
    np.save(ingot.folder / "w.npy", np.ones((8, 8), np.float32))
    np.save(ingot.folder / "x.npy", np.ones((2, 0, 8), np.float32))
    ingot("run", ingot.write("m.ingot", GRAPH.format("scores[:, -1]")), "x.npy", status=1)
