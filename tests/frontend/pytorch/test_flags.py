"""The flags, and text graphs, on an exported program: tanh(conv(cat(history, x))), which keeps four columns."""

import numpy as np
import pytest

from tests.frontend.pytorch.archives import members, write

X = np.arange(6, dtype=np.float32).reshape(1, 2, 3) / 4


@pytest.fixture
def files(ingot):
    np.save(ingot.folder / "x.npy", X)
    write(ingot.folder / "m.pt2", members())
    return members()


def convolved(files, *blocks):
    weight, bias, history = (np.frombuffer(files[f"data/weights/weight_{i}"], np.float32) for i in range(3))
    signal = np.concatenate([history.reshape(1, 2, 4), *blocks], 2)[0, :, -7:]
    return sum(weight.reshape(3, 2, 3)[..., k] @ signal[:, 2 * k : 2 * k + 3] for k in range(3))[None] + bias[:, None]


def output(ingot, *words):
    ingot("run", *words, "x.npy", "--engine=interpreter", "-o", "out")
    return np.load(next((ingot.folder / "out").iterdir()))


def test_output_takes_a_modules_name(ingot, files):
    np.testing.assert_allclose(output(ingot, "--output=conv", "m.pt2"), convolved(files, X), atol=1e-6)


def test_an_imported_model_keeps_its_buffer_from_call_to_call(ingot, files):
    ingot.write(
        "t.ingot", 'import "m.pt2" as echo\ngraph f(x: f32[1, 2, 3]) -> (y) {\nfirst = echo(x)\ny = echo(-x)\n}'
    )
    np.testing.assert_allclose(output(ingot, "t.ingot"), np.tanh(convolved(files, X, -X)), atol=1e-6)


def test_find_nan_names_the_module(ingot, files):
    ingot("run", "m.pt2", "x.npy", "--find-nan")
    write(ingot.folder / "m.pt2", files | {"data/weights/weight_1": np.float32([0, np.inf, 0]).tobytes()})
    assert "'conv'" in ingot("run", "m.pt2", "x.npy", "--find-nan", status=1).stderr
