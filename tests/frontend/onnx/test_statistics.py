"""The statistics in an imported model: running ones follow the data, and fixed ones stay."""

import numpy as np
import onnx
import pytest
from onnx.numpy_helper import from_array
from safetensors.numpy import load_file, save_file

from tests.frontend.onnx.models import parse, run_model

X = np.float32(np.random.default_rng(0).normal([3, -2], [2, 0.5], (16, 2)))
STORED = {
    "m": [1, 2],
    "s": [2, 4],
    "w": [[1, 0.5], [-0.5, 1]],
    "gain": [1, 2],
    "bias": [0.5, 0],
    "rm": [0, 0.1],
    "rv": [1, 1.5],
}
BODY = """c = Sub(x, m) n = Div(c, s) h = MatMul(n, w)
          y, next_mean, next_variance = BatchNormalization<training_mode=1, momentum=0.75>(h, gain, bias, rm, rv)"""
GRAPH = """import "net.onnx" as net trainable
graph predict(x: f32[batch, 2]) -> (y) { y = net(x) }
graph step(x: f32[batch, 2]) -> (loss) {
  loss = mean((net(x) - 1) ** 2)
  minimize(loss, sgd(rate=0.1))
}"""
TRAIN = ["train", "m.ingot", "x.npy", "-o", "run.safetensors", "--batch", 16]


@pytest.fixture
def model(ingot):
    network = parse("float[batch, 2] x", BODY)
    network.graph.initializer.extend(from_array(np.float32(value), name) for name, value in STORED.items())
    onnx.save(network, ingot.folder / "net.onnx")
    np.save(ingot.folder / "x", X)
    return ingot.write("m.ingot", GRAPH)


def hidden(w):
    return (X - STORED["m"]) / STORED["s"] @ w


@pytest.mark.parametrize("engine", ["interpreter", "compiled"])
def test_the_frozen_model_uses_what_training_saw(ingot, model, engine):
    ingot(*TRAIN, "--engine", engine)
    saved = {name.removeprefix("net."): value for name, value in load_file(ingot.folder / "run.safetensors").items()}
    assert not {"m", "s"} & set(saved)
    h = hidden(STORED["w"])
    np.testing.assert_allclose(saved["rm"], 0.75 * np.array(STORED["rm"]) + 0.25 * h.mean(0), rtol=1e-5)
    np.testing.assert_allclose(saved["rv"], 0.75 * np.array(STORED["rv"]) + 0.25 * h.var(0), rtol=1e-5)
    want = (hidden(saved["w"]) - saved["rm"]) / np.sqrt(saved["rv"] + 1e-5) * saved["gain"] + saved["bias"]
    for choice in ([], ["--graph", "predict"]):
        [y] = run_model(ingot, model, [X[:1]], "--freeze", "run.safetensors", "--engine", engine, *choice)
        np.testing.assert_allclose(y, want[:1], rtol=1e-4, atol=1e-6)


def test_a_checkpoint_with_a_trained_mean_and_no_running_statistics_keeps_its_value(ingot, model):
    """Release 0.1.0 wrote such files."""
    trained = STORED | {"m": [0.5, 1], "s": [3, 2]}
    tensors = {f"net.{name}": np.float32(value) for name, value in trained.items() if name not in ("rm", "rv")}
    save_file(tensors, ingot.folder / "old.safetensors")
    h = (X - trained["m"]) / trained["s"] @ trained["w"]
    want = (h - h.mean(0)) / np.sqrt(h.var(0) + 1e-5) * STORED["gain"] + STORED["bias"]
    for option in ("--freeze", "--checkpoint"):
        [y] = run_model(ingot, model, [X], option, "old.safetensors", "--engine", "interpreter")
        np.testing.assert_allclose(y, want, rtol=1e-4, atol=1e-6)


def test_a_run_that_trained_the_mean_resumes(ingot, model):
    with_adam = GRAPH.replace("sgd(rate=0.1)", "adam()")
    ingot.write(model, with_adam.replace("trainable", 'trainable ["*", "m"]'))
    ingot(*TRAIN, "--engine", "interpreter")
    before = load_file(ingot.folder / "run.safetensors")
    ingot.write(model, with_adam)
    ingot(*TRAIN, "--engine", "interpreter", "--resume", "--epochs", 2)
    after = load_file(ingot.folder / "run.safetensors")
    assert after["net.m"].tolist() == before["net.m"].tolist() != STORED["m"]
    assert (after["net.w"] != before["net.w"]).all()
