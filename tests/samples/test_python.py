"""The Python sample agrees with ONNX Runtime, and its binding with NumPy."""

import ctypes
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest


def test_sample(ingot, root):
    sample, examples = root / "samples/python", root / "samples/digits/held_out.txt"
    ingot("compile", sample / "digits.ingot", "-o", ".", "--emit", "shared")
    command = [sys.executable, sample / "classify.py", "libdigits.so", examples]
    lines = subprocess.run(command, cwd=ingot.folder, capture_output=True, text=True, check=True).stdout.splitlines()

    session = onnxruntime.InferenceSession(root / "samples/digits/digits.onnx")
    rows = np.loadtxt(examples, np.float32)
    expected = np.vstack([session.run(None, {"image": row[1:].reshape(1, 8, 8)})[0] for row in rows])
    table = np.column_stack([rows[:, 0], expected.argmax(1), expected.max(1)])
    np.testing.assert_allclose(np.loadtxt(lines[2:-1]), table, rtol=0, atol=2e-6)
    unsure = np.flatnonzero(expected.max(1) < 0.99).tolist()
    assert 0 < len(unsure) < len(rows)
    assert lines[-1] == f"rows below 0.99: {unsure}"


MODEL = """
var total: f32[2] = [1, 2]
graph add(x: f32[n <= 4, 2], `a:0`: i16[2 * n], name: bool) -> (y, found) {
  total += sum(x, axis=0)
  y = f16(x + total)
  found = `a:0`[`a:0` > 0]
  assert(name, "refused")
}
"""


def test_binding(ingot, root, monkeypatch):
    monkeypatch.syspath_prepend(root / "samples/python")
    import ingot_model

    ingot("compile", ingot.write("net.ingot", MODEL), "-o", ".", "--emit=shared", "--cpu=native", "--weights=external")
    weights = (ingot.folder / "net.weights").rename(ingot.folder / "moved")
    with pytest.raises(ingot_model.ModelError):
        ingot_model.Model(ingot.folder / "libnet.so")

    # The library reads all of its options, so the binding must not lack a field.
    size = f'#include "net.h"\n_Static_assert(sizeof(net_options) == {ctypes.sizeof(ingot_model._Options)}, "");'
    subprocess.run(["cc", "-fsyntax-only", ingot.write("size.c", size)], cwd=ingot.folder, check=True)

    x = np.float32([[1, 3], [2, 4]]).T
    good = {"x": x, "a:0": [5, 0, -1, 7], "name": True}
    with ingot_model.Model(ingot.folder / "libnet.so", threads=2, weights=weights) as net:
        outputs = net.run("add", **good)
        np.testing.assert_array_equal(outputs["y"], np.float16([[6, 10], [8, 12]]), strict=True)
        np.testing.assert_array_equal(outputs["found"], np.int16([5, 7]), strict=True)
        assert net.get("total").tolist() == [5, 8]
        net.set("total", [0, 0])
        assert net.run("add", **good | {"x": x.astype(">f4")})["y"].tolist() == [[5, 8], [7, 10]]
        assert net.run("add", **good | {"x": x[:0], "a:0": []})["y"].shape == (0, 2)
        net.reset()
        assert net.get("total").tolist() == [1, 2]

        for change, error, text in [
            ({"x": np.float64(x)}, TypeError, "needs float32, not float64"),
            ({"a:0": [1.5, 0, 0, 0]}, TypeError, "needs int16"),
            ({"other": 1}, TypeError, "add takes"),
            ({"x": x[:, :1]}, ValueError, r"cannot have the shape \(2, 1\)"),
            ({"a:0": [1, 2]}, ValueError, r"must have the shape \(4,\)"),
            ({"x": np.zeros((5, 2), "f4")}, ingot_model.ModelError, "n is 5"),
            ({"name": False}, ingot_model.ModelError, "refused"),
        ]:
            with pytest.raises(error, match=text):
                net.run("add", **good | change)
    with pytest.raises(ValueError, match="closed"):
        net.reset()
