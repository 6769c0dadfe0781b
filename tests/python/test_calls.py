"""Calling a model, against NumPy."""

import pickle
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file

import ingot

ADD = """
var total: f32[2] = [1, 2]
graph add(x: f32[n <= 4, 2], `a:0`: i16[2 * n], name: bool) -> (y, found) {
  total += sum(x, axis=0)
  y = f16(x + total)
  found = `a:0`[`a:0` > 0]
  assert(name, "refused")
}
graph read() -> (y) { y = total * 2 }
"""
DOUBLE = "graph f(x: f32[n, 3]) -> (y) { y = x * 2 }"


def test_inputs_outputs_and_variables(compiled):
    model, x = compiled(ADD), np.float32([[1, 3], [2, 4]]).T
    assert [each.name for each in model.inputs + model.outputs] == ["x", "a:0", "name", "y", "found"]
    assert model.outputs[0] == ingot.Tensor("y", "f16", ("n", 2))
    y, found = model(x, name=True, **{"a:0": [5, 0, -1, 7]})
    np.testing.assert_array_equal(y, np.float16([[6, 10], [8, 12]]), strict=True)
    np.testing.assert_array_equal(found, np.int16([5, 7]), strict=True)
    assert model.variables["total"].tolist() == [5, 8]
    assert model.graphs["read"]().tolist() == [10, 16]
    assert model(x[:0], [], True)[0].shape == (0, 2)

    model.variables["total"] = [0, 0.5]
    model.save("state.safetensors")
    assert load_file("state.safetensors")["total"].tolist() == [0, 0.5]
    model.reset()
    assert model.variables["total"].tolist() == [1, 2]
    model.restore("state.safetensors")
    assert model.variables["total"].tolist() == [0, 0.5]
    with pytest.raises(ingot.Error, match=r"has the shape \[2\], not \[3\]"):
        model.variables["total"] = [1, 2, 3]
    with pytest.raises(TypeError, match="export it"):
        pickle.dumps(model)


def test_bad_arguments(compiled):
    model, good = compiled(ADD), {"x": np.ones((2, 2)), "a:0": [5, 0, -1, 7], "name": True}
    for change, text in [
        ({"a:0": [1.5, 0, 0, 0]}, "is i16, and cannot take float64"),
        ({"a:0": [40000, 0, 0, 0]}, "cannot hold the int64 value 40000"),
        ({"x": np.full((2, 2), 1e300)}, "cannot hold the float64 value 1e"),
        ({"x": "text"}, "cannot take"),
        ({"x": [[1, 2], [3]]}, "is not an array"),
        ({"other": 1}, "it has no 'other'"),
        ({"x": np.ones((2, 1))}, r"must have the shape \[n=2, 2\], not \[2, 1\]"),
        ({"a:0": [1, 2]}, r"'a:0' must have the shape"),
        ({"x": np.zeros((5, 2))}, "n is 5"),
        ({"name": False}, "refused"),
    ]:
        with pytest.raises(ingot.Error, match=text):
            model(**good | change)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_any_layout_gives_the_same(compiled):
    model, x = compiled(DOUBLE), np.arange(12, dtype=np.float32).reshape(4, 3)
    unaligned = np.frombuffer(b"." + x.tobytes(), np.float32, offset=1).reshape(4, 3)
    layouts = [np.asfortranarray(x), np.repeat(x, 2, 1)[:, ::2], x[::-1].copy()[::-1], unaligned]
    types = [x.astype(each) for each in (np.float64, ">f4", np.float16, np.int64, ml_dtypes.bfloat16)]
    for given in [x, memoryview(x), OnlyDlpack(x), x.tolist(), *layouts, *types]:
        np.testing.assert_array_equal(model(given), 2 * x, strict=True)


def test_a_dense_array_is_not_copied(compiled):
    model, x = compiled("graph f(x: f32[n]) -> (y) { y = max(x) }"), np.ones(1 << 22, np.float32)
    tracemalloc.start()
    assert model(x) == model(x=x) == model(OnlyDlpack(x)) == 1
    assert tracemalloc.get_traced_memory()[1] < x.nbytes / 8
    tracemalloc.stop()


def test_bf16_is_f32_in_numpy(compiled):
    x = np.float32([1.00390625, 1.01171875, -3.3, np.nan, np.inf])
    wanted = x.astype(ml_dtypes.bfloat16).astype(np.float32)
    np.testing.assert_array_equal(compiled("graph f(x: bf16[5]) -> (y) { y = -x }")(x), -wanted, strict=True)


def test_what_a_graph_prints_goes_to_pythons_stdout(compiled, capsys):
    compiled('graph f(x: i32) -> (y) {\nprint("x is {}", x)\ny = x\n}')(7)
    assert capsys.readouterr().out == "x is 7\n"


@pytest.mark.parametrize("threads", [1, 2])
def test_calls_from_several_threads(compiled, threads):
    model = compiled("graph f(x: f32[n, 64]) -> (y) { y = tanh(x @ transpose(x)) @ x }", threads=threads)
    xs = [np.random.default_rng(rows).normal(size=(rows, 64)) for rows in range(1, 200)]
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(xs, pool.map(model, xs), strict=True):
            np.testing.assert_allclose(y, np.tanh(x @ x.T) @ x, atol=1e-3)


def test_threads_take_turns_on_variables(compiled):
    model = compiled("var n: i64[4096] = 0\ngraph f() -> (y) {\nn += 1\ny = min(n)\n}")
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: int(model()), range(2000))) == list(range(1, 2001))


def test_a_call_releases_the_gil(compiled):
    """With no switch on a timer, the other thread can run only where this one lets go."""
    model, x = compiled("graph f(x: f32[n]) -> (y) { y = max(x) }"), np.zeros(1 << 22, np.float32)
    gate, seen, interval = threading.Lock(), [], sys.getswitchinterval()
    gate.acquire()
    threading.Thread(target=lambda: seen.append(gate.acquire())).start()
    sys.setswitchinterval(1000)
    try:
        gate.release()
        assert any(model(x) == 0 and seen for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
