"""Fourier transforms, windows, non-maximum suppression and random operators, with open sizes, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.frontend.onnx.models import parse

RANDOM = np.random.default_rng(0)
CONSTANTS = "".join(f"n{n} = Constant<value_int = {n}>() " for n in [0, 3, 12, 37, 64, 8000])


def run(ingot, model, inputs, *options):
    onnx.save(model, ingot.folder / "m.onnx")
    for name, array in inputs.items():
        np.save(ingot.folder / f"{name}.npy", array)
    ingot("run", "m.onnx", *(f"{name}.npy" for name in inputs), "-o", "out", *options)
    return [np.load(ingot.folder / f"out/output_{i}.npy") for i in range(len(model.graph.output))]


def model_of(signature, nodes, opset, prelude=""):
    names = [f"y{i}" for i in range(len(nodes))]
    body = " ".join(f"{name} = {node}" for name, node in zip(names, nodes, strict=True))
    return parse(signature, f"{CONSTANTS} {prelude} {body}", names, opset)


def reference(model, inputs):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)


@pytest.mark.parametrize("opset", [17, 20])
def test_transforms_and_windows(ingot, opset):
    nodes = [
        "DFT(x)", "DFT(z)", "DFT<inverse = 1>(z, n37)", "DFT<onesided = 1>(x, n12)", "DFT<inverse = 1>(x)",
        "DFT<axis = -3>(z, n3)" if opset < 20 else "DFT(z, n3, n0)",
        "STFT(x, n3, w)", "STFT<onesided = 0>(z, n12, w, n12)", "STFT(x, n64, , n37)", "STFT(flat, n3, w)",
        "HannWindow<periodic = 0>(n37)", "HammingWindow<output_datatype = 11>(n12)", "BlackmanWindow(n3)",
        "MelWeightMatrix(n12, n64, n8000, low, high)", "MelWeightMatrix(n37, n37, n8000, low, high)",
    ]  # fmt: skip
    prelude = """low = Constant<value_float = 90.0>() high = Constant<value_float = 3800.0>()
        last = Constant<value_ints = [2]>() flat = Squeeze(x, last)"""
    model = model_of("double[b, n, 1] x, double[b, n, 2] z, double[12] w", nodes, opset, prelude)
    shapes = {"x": (2, 43, 1), "z": (2, 43, 2), "w": 12}
    inputs = {name: RANDOM.standard_normal(shape) for name, shape in shapes.items()}
    results = run(ingot, model, inputs, "--engine", "interpreter")
    for node, got, expected in zip(nodes, results, reference(model, inputs), strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-6, strict=True, err_msg=node)


@pytest.mark.parametrize("engine", ["interpreter", "compiled"])
def test_suppression(ingot, engine):
    nodes = [
        "NonMaxSuppression(boxes, scores, most, iou, least)", "NonMaxSuppression(boxes, scores, n8000, iou)",
        "NonMaxSuppression<center_point_box = 1>(boxes, scores, n37, iou, least)",
        "NonMaxSuppression(boxes, scores, n3)", "NonMaxSuppression(boxes, scores)",
    ]  # fmt: skip
    model = model_of("float[b, n, 4] boxes, float[b, c, n] scores, int64[1] most, float[1] iou, float least", nodes, 11)
    for batch, classes, count, most, iou in [(2, 3, 300, 2**63 - 1, 0.5), (1, 2, 21, 4, 0.25), (1, 1, 0, 4, 0)]:
        # Small whole numbers give flipped and empty boxes, equal scores, and overlaps just at the threshold.
        inputs = {
            "boxes": np.float32(RANDOM.integers(-1, 8, (batch, count, 4))),
            "scores": np.float32(RANDOM.integers(-4, 9, (batch, classes, count))),
            "most": np.array([most]),
            "iou": np.float32([iou]),
            "least": np.array(2, np.float32),
        }
        results = run(ingot, model, inputs, "--engine", engine)
        for node, got, expected in zip(nodes, results, reference(model, inputs), strict=True):
            np.testing.assert_array_equal(got, expected, strict=True, err_msg=node)


def test_random_operators(ingot):
    moments = {
        "RandomUniform<shape = [2, 9000], low = 2.0, high = 8.0>()": (np.float32, 5, 3),
        "RandomUniformLike<dtype = 11, seed = 0.5>(x)": (np.float64, 0.5, 1 / 12),
        "RandomNormal<shape = [2, 9000], dtype = 10, mean = 1.0>()": (np.float16, 1, 1),
        "RandomNormalLike<scale = 3.0>(x)": (np.float32, 0, 9),
        "Bernoulli<dtype = 7>(x)": (np.int64, 0.25, 3 / 16),
        "Multinomial<sample_size = 9000>(logits)": (np.int32, 1, 2 / 3),
        "Dropout<seed = 3>(x, , training)": (np.float32, 0.25, 1 / 16),
    }
    model = model_of("float[a, b] x, float[a, c] logits, bool training", list(moments), 17)
    inputs = {
        "x": np.full((2, 9000), 0.25, np.float32),
        "logits": np.float32([[0] * 3, [900] * 3]),
        "training": np.array(True),
    }
    results = run(ingot, model, inputs, "--engine", "interpreter")
    for (node, (dtype, mean, variance)), got in zip(moments.items(), results, strict=True):
        assert (got.dtype, got.shape) == (dtype, (2, 9000)), node
        assert abs(np.float64(got).mean() - mean) < 4 * np.sqrt(variance / got.size), node
        assert abs(np.float64(got).var() / variance - 1) < 0.05, node


@pytest.mark.parametrize(("ratio", "training"), [(0.75, True), (0.75, False), (0, True)])
def test_dropout_decided_at_run_time(ingot, ratio, training):
    model = parse("float[n] x, float ratio, bool training", "y, mask = Dropout(x, ratio, training)", ["y", "mask"])
    x = RANDOM.standard_normal(4000, np.float32)
    inputs = {"x": x, "ratio": np.array(ratio, np.float32), "training": np.array(training)}
    y, mask = run(ingot, model, inputs, "--engine", "interpreter")
    share = 1 - ratio * training
    assert mask.all() if share == 1 else abs(mask.mean() - share) < 0.03
    np.testing.assert_array_equal(y, x * mask / share)
