"""SVMClassifier and SVMRegressor, made from scikit-learn's fits, and ZipMap, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from sklearn import svm

from tests.frontend.onnx.models import run_model

RANDOM = np.random.default_rng(0)
X = np.float32(RANDOM.standard_normal((60, 3)))
KERNELS = ["linear", "poly", "rbf", "sigmoid"]


def floats(values):
    return np.float32(values).ravel().tolist()


def settings(fit):
    return {
        "kernel_type": fit.kernel.upper(),
        "kernel_params": [fit.gamma, fit.coef0, float(fit.degree)],
        "support_vectors": floats(fit.support_vectors_),
        "coefficients": floats(fit.dual_coef_),
        "rho": floats(fit.intercept_),
    }


def compare(ingot, nodes, outputs):
    declared = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["n", 3])]
    graph = helper.make_graph(nodes, "g", declared, [onnx.ValueInfoProto(name=name) for name in outputs])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("ai.onnx.ml", 1)], ir_version=9)
    wanted = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": X})
    for got, want in zip(run_model(ingot, model, [X], "--engine", "interpreter"), wanted, strict=True):
        table = np.float32([list(row.values()) for row in want]) if isinstance(want, list) else want
        np.testing.assert_allclose(got, table, rtol=1e-4, atol=2e-5, strict=True)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("probabilities", [False, True])
def test_classifier(ingot, kernel, classes, probabilities):
    labels = np.digitize(X[:, 0] + X[:, 1] ** 2, [0.5, 1.5, 2.5][: classes - 1]) * 3 + 1
    fit = svm.SVC(kernel=kernel, gamma=0.3, coef0=0.5).fit(X, labels)
    attributes = settings(fit) | {
        "classlabels_ints": fit.classes_.tolist(),
        "vectors_per_class": fit.n_support_.tolist(),
    }
    if probabilities:
        pairs = len(fit.intercept_)
        attributes |= {"prob_a": floats(-RANDOM.uniform(1, 2, pairs)), "prob_b": floats(RANDOM.normal(0, 0.2, pairs))}
    nodes = [helper.make_node("SVMClassifier", ["x"], ["label", "scores"], domain="ai.onnx.ml", **attributes)]
    if probabilities:
        names = {"classlabels_int64s": fit.classes_.tolist()}
        nodes.append(helper.make_node("ZipMap", ["scores"], ["table"], domain="ai.onnx.ml", **names))
    compare(ingot, nodes, ["label", "table" if probabilities else "scores"])


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("one_class", [0, 1])
def test_regressor(ingot, kernel, one_class):
    fit = svm.SVR(kernel=kernel, gamma=0.3, coef0=0.5).fit(X, X[:, 0] * X[:, 1])
    attributes = settings(fit) | {"n_supports": len(fit.support_), "one_class": one_class}
    compare(ingot, [helper.make_node("SVMRegressor", ["x"], ["y"], domain="ai.onnx.ml", **attributes)], ["y"])
