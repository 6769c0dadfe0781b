"""Recurrent cells as one kernel with several results, against their equations in NumPy."""

import numpy as np
import pytest

HIDDEN = 40


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm(x, h, c, r):
    i, o, f, g = np.split(x + h @ r.T, 4, axis=-1)
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(c), c


def gru(x, h, c, r, resets_first):
    (xz, xr, xh), (rz, rr, rh) = np.split(x, 3, axis=-1), np.split(r, 3)
    update, reset = sigmoid(xz + h @ rz.T), sigmoid(xr + h @ rr.T)
    candidate = np.tanh(xh + ((reset * h) @ rh.T if resets_first else reset * (h @ rh.T)))
    return (1 - update) * candidate + update * h, c


CELLS = {
    "lstm": (4, "y, _, _ = lstm(x, w, r)", lstm),
    "gru": (3, "y, _ = gru(x, w, r)", lambda *state: gru(*state, True)),
    "cudnn_gru": (3, "y, _ = gru(x, w, r, linear_before_reset=true)", lambda *state: gru(*state, False)),
}


def save_weights(ingot, gates):
    random = np.random.default_rng(0)
    w, r = (random.standard_normal((gates * HIDDEN, depth), np.float32) / 4 for depth in (3, HIDDEN))
    np.save(ingot.folder / "w.npy", w)
    np.save(ingot.folder / "r.npy", r)
    return w, r


@pytest.mark.parametrize(
    ("cell", "kind", "batch"), [("lstm", "const", "1"), ("gru", "var", "n"), ("cudnn_gru", "const", "n")]
)
def test_a_step_is_one_kernel_that_updates_its_states_in_place(ingot, cell, kind, batch):
    gates, line, step = CELLS[cell]
    w, r = save_weights(ingot, gates)
    model = ingot.write(
        "m.ingot",
        f"""{kind} w: f32{list(w.shape)} = load("w.npy")
        {kind} r: f32{list(r.shape)} = load("r.npy")
        graph g(x: f32[time, {batch}, 3]) -> (y) {{
          {line}
        }}""",
    )
    ingot("compile", model, "-o", "source", "--emit", "source")
    loop = ingot.source("source/m.cpp").split("int graph_g_run(")[1].split("  for (")[1].split("\n  }")[0]
    assert loop.count("cell_") == 1 and "contraction_" not in loop and "copy_bytes(at" not in loop
    x = np.random.default_rng(1).standard_normal((9, 1 if batch == "1" else 7, 3), np.float32)
    np.save(ingot.folder / "x.npy", x)
    ingot("run", model, "x.npy", "-o", "out")
    h = c = np.zeros((x.shape[1], HIDDEN))
    for each, got in zip(x, np.load(ingot.folder / "out/output_0.npy"), strict=True):
        h, c = step(each @ w.T, h, c, r)
        np.testing.assert_allclose(got, h, atol=2e-6)


def test_a_caller_may_pass_one_buffer_for_any_old_state_and_any_new_one(ingot):
    w, r = save_weights(ingot, 4)
    graph = f"""const w: f32{list(w.shape)} = load("w.npy")
    const r: f32{list(r.shape)} = load("r.npy")
    graph g(x: f32[1, 1, 3], h: f32[1, {HIDDEN}], c: f32[1, {HIDDEN}]) -> (next_h, next_c) {{
      _, next_h, next_c = lstm(x, w, r, hidden=h, cell=c)
    }}"""
    body = f"""float x[3] = {{1, -2, 3}}, a[{HIDDEN}] = {{0}}, b[{HIDDEN}] = {{0}};
      m_model* m = NULL;
      CHECK(m_create(NULL, &m) == 0);
      CHECK(m_g(m, x, a, b, a, b) == 0 && m_g(m, x, a, b, b, a) == 0 && m_g(m, x, b, a, b, a) == 0);
      FILE* file = fopen("states", "wb");
      CHECK(fwrite(b, sizeof b, 1, file) == 1 && fwrite(a, sizeof a, 1, file) == 1 && fclose(file) == 0);"""
    ingot.run_c(graph, body)
    assert "void cell_" in ingot.source("out/m.cpp")
    states = np.zeros(HIDDEN), np.zeros(HIDDEN)
    for _ in range(3):
        states = lstm(w @ [1, -2, 3], *states, r)
    np.testing.assert_allclose(np.fromfile(ingot.folder / "states", np.float32), np.concatenate(states), atol=2e-6)
