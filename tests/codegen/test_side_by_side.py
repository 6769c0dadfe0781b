"""Independent loops and towers run on a thread each, with the same bits, errors and order of effects."""

import numpy as np
import pytest

from tests.frontend.onnx.models import run_model

RANDOM = np.random.default_rng(0)
WEIGHTS = np.float32(RANDOM.normal(0, 0.12, (2, 64, 64)))
X = np.float32(RANDOM.normal(size=(300, 64)))
LOOPS = """const both: f32[2, 64, 64] = load("w.npy")
graph g(x: f32[300, 64], up: i64, down: i64) -> (a, b) {
  a = x[0]
  for i in range(0, 300) { a = tanh(a @ both[0] + x[i + up]) }
  BETWEEN
  b = x[1]
  for i in range(0, 300) { b = tanh(b @ both[1] + x[299 - i + down]) }
}"""


def write(ingot, between=""):
    np.save(ingot.folder / "w.npy", WEIGHTS)
    np.save(ingot.folder / "x.npy", X)
    return ingot.write("m.ingot", LOOPS.replace("BETWEEN", between))


def has_strands(ingot, model, *options):
    ingot("compile", model, "-o", "source", "--emit=source", *options)
    return "side_by_side(" in ingot.source("source/m.cpp")


def test_two_loops_give_the_same_bits_on_any_threads(ingot):
    model = write(ingot)
    assert has_strands(ingot, model) and not has_strands(ingot, model, "-Os")
    a, b = X[0], X[1]
    for i in range(300):
        a, b = np.tanh(a @ WEIGHTS[0] + X[i]), np.tanh(b @ WEIGHTS[1] + X[299 - i])
    inputs = [X, np.array(0), np.array(0)]
    alone = run_model(ingot, model, inputs)
    np.testing.assert_allclose(alone, [a, b], atol=1e-5)
    for threads in (2, 3):
        np.testing.assert_array_equal(run_model(ingot, model, inputs, "--threads", threads, "--repeat=50"), alone)


@pytest.mark.parametrize(("up", "down", "line"), [(1, 0, 4), (0, 1, 7), (1, 1, 4)])
def test_the_first_fault_in_the_graphs_order_is_reported(ingot, up, down, line):
    inputs = ["x.npy", f"--input=up={up}", f"--input=down={down}"]
    for threads in (1, 2):
        assert f"m.ingot:{line}" in ingot("run", write(ingot), *inputs, "--threads", threads, status=1).stderr


def test_nothing_moves_past_an_effect(ingot):
    assert not has_strands(ingot, write(ingot, 'print("between")'))


def test_towers_are_free_of_races_and_may_overwrite_their_input(ingot):
    lines = ["a, b = 2 * x, 3 * x"]
    for _ in range(24):
        lines += ["a = tanh(a @ both[0] + x)", "b = tanh(b @ both[1] + x)"]
    np.save(ingot.folder / "w.npy", WEIGHTS)
    graph = (
        'const both: f32[2, 64, 64] = load("w.npy")\ngraph g(x: f32[4, 64]) -> (a, b) {\n' + "\n".join(lines) + "\n}"
    )
    ingot("compile", ingot.write("m.ingot", graph), "-o", "out", "--cpu=native", "--cxxflags=-fsanitize=thread -O1")
    assert "side_by_side(" in ingot.source("out/m.cpp")
    body = """
    static float x[256], a[256], b[256], shared[256], other[256];
    for (int i = 0; i < 256; ++i) x[i] = (float)(i % 7) / 9;
    m_options options = {0};
    m_model *one, *two;
    CHECK(m_create(&options, &one) == m_ok && m_g(one, x, a, b) == m_ok);
    options.threads = 2;
    CHECK(m_create(&options, &two) == m_ok);
    for (int call = 0; call < 40; ++call) {
      memcpy(shared, x, sizeof x);
      CHECK(m_g(call % 4 < 2 ? two : one, shared, call % 2 ? shared : other, call % 2 ? other : shared) == m_ok);
      CHECK(!memcmp(call % 2 ? shared : other, a, sizeof a) && !memcmp(call % 2 ? other : shared, b, sizeof b));
    }
    m_destroy(one), m_destroy(two);
    """
    ingot.link_c(body, "-fsanitize=thread")
    ingot.shell("setarch", "--addr-no-randomize", "./a.out")
