"""Products of two computed operands, on whole numbers, against NumPy."""

import platform

import numpy as np
import pytest

SANITIZE = "--cxxflags=-fsanitize=undefined -fno-sanitize-recover=all"


@pytest.mark.parametrize("flags", [SANITIZE, *(["--cpu=x86-64"] if platform.machine() == "x86_64" else [])])
def test_long_sums_and_transposed_operands(ingot, flags):
    model = ingot.write(
        "m.ingot",
        """graph g(a: f32[m, k], b: f32[k, n], c: f32[k, m], d: f32[n, k], steps: f32[t, 3, 20], w: f32[20, 20])
            -> (plain, turned, backwards, looped) {
          plain = a @ b + 1
          turned = c.T @ d.T
          backwards = a[:, ::-2] @ b[::2]
          looped = w[:3]
          for i in range(t) { looped = (looped @ w.T + steps[i] + looped[:1] @ w) % 7 }
        }""",
    )
    random = np.random.default_rng(0)
    for m, k, n, t in [(5, 3, 7, 0), (400, 1025, 270, 2), (9, 5000, 33, 3), (1, 1024, 700, 1), (4, 0, 20, 1)]:
        shapes = [(m, k), (k, n), (k, m), (n, k), (t, 3, 20), (20, 20)]
        a, b, c, d, steps, w = inputs = [random.integers(-3, 4, shape).astype(np.float32) for shape in shapes]
        looped = w[:3]
        for step in steps:
            looped = (looped @ w.T + step + looped[:1] @ w) % 7
        for i, array in enumerate(inputs):
            np.save(ingot.folder / f"{i}.npy", array)
        for threads in (1, 3):
            ingot("run", model, *(f"{i}.npy" for i in range(6)), "-o", "out", flags, "--threads", threads)
            for i, want in enumerate([a @ b + 1, c.T @ d.T, a[:, ::-2] @ b[::2], looped]):
                assert np.array_equal(np.load(ingot.folder / f"out/output_{i}.npy"), want), (m, k, n, i)
