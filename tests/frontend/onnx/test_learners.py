"""The operators of ai.onnx.ml against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

from tests.support.interpreter import interpret

RANDOM = np.random.default_rng(0)
# Whole numbers often equal a threshold.
X = RANDOM.integers(-2, 3, (40, 3)).astype(np.float32)
WITH_NAN = np.where(RANDOM.random(X.shape) < 0.1, np.float32("nan"), X)
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]


def forest(prefix, targets, weights=RANDOM.standard_normal):
    """Trees of depths 0 to 4, in which node i leads to 2i + 1 and 2i + 2."""
    nodes = [(tree, i, i >= 2**tree - 1) for tree in range(5) for i in range(2 ** (tree + 1) - 1)]
    votes = [(tree, i, target) for tree, i, leaf in nodes if leaf for target in range(targets)]
    return {
        "nodes_treeids": [tree for tree, _, _ in nodes],
        "nodes_nodeids": [i for _, i, _ in nodes],
        "nodes_modes": ["LEAF" if leaf else MODES[(tree + i) % 6] for tree, i, leaf in nodes],
        "nodes_truenodeids": [0 if leaf else 2 * i + 1 for _, i, leaf in nodes],
        "nodes_falsenodeids": [0 if leaf else 2 * i + 2 for _, i, leaf in nodes],
        "nodes_featureids": RANDOM.integers(0, 3, len(nodes)).tolist(),
        "nodes_values": RANDOM.integers(-1, 2, len(nodes)).astype(float).tolist(),
        "nodes_missing_value_tracks_true": RANDOM.integers(0, 2, len(nodes)).tolist(),
        f"{prefix}_treeids": [tree for tree, _, _ in votes],
        f"{prefix}_nodeids": [i for _, i, _ in votes],
        f"{prefix}_ids": [target for _, _, target in votes],
        f"{prefix}_weights": weights(len(votes)).tolist(),
    }


LINEAR = {"coefficients": RANDOM.standard_normal(9).tolist(), "intercepts": [0.5, -1.0, 0.25]}
TWO = {"classlabels_int64s": [4, 9]}
CASES = [
    ("Scaler", {"offset": [1.0, 2.0, 3.0], "scale": [0.5, 2.0, -1.0]}),
    ("Imputer", {"imputed_value_floats": [1.5, 2.5, 3.5], "replaced_value_float": np.nan}),
    *[("Normalizer", {"norm": norm}) for norm in ("MAX", "L1", "L2")],
    ("Binarizer", {"threshold": 1.0}),
    ("LinearRegressor", LINEAR | {"targets": 3}),
    ("LinearClassifier", LINEAR | {"classlabels_ints": [7, 3, 5], "post_transform": "SOFTMAX"}),
    *[
        (
            "TreeEnsembleRegressor",
            forest("target", 2) | {"n_targets": 2, "aggregate_function": join, "base_values": [1.0, 2.0]},
        )
        for join in ("SUM", "AVERAGE", "MIN", "MAX")
    ],
    ("TreeEnsembleClassifier", forest("class", 3) | {"classlabels_int64s": [7, 3, 5], "post_transform": "SOFTMAX"}),
    ("TreeEnsembleClassifier", forest("class", 1) | TWO | {"base_values": [0.5], "post_transform": "LOGISTIC"}),
    ("TreeEnsembleClassifier", forest("class", 1) | TWO),
    ("TreeEnsembleClassifier", forest("class", 1, lambda count: RANDOM.random(count) / 5) | TWO),
    ("TreeEnsembleClassifier", forest("class", 3) | {"classlabels_strings": ["a", "é", ""]}),
    ("LinearClassifier", LINEAR | {"classlabels_strings": ["a", "é", ""], "post_transform": "SOFTMAX_ZERO"}),
    ("LinearRegressor", {"coefficients": [0.1, 0.0, 0.11], "intercepts": [0.53], "post_transform": "PROBIT"}),
]


def save(name, attributes, folder):
    outputs = ["label", "scores"] if name.endswith("Classifier") else ["y"]
    graph = helper.make_graph(
        [helper.make_node(name, ["x"], outputs, domain="ai.onnx.ml", **attributes)],
        "test",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["n", 3])],
        [onnx.ValueInfoProto(name=output) for output in outputs],
    )
    opsets = [helper.make_opsetid("ai.onnx.ml", 3)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), folder / "model.onnx")
    return folder / "model.onnx"


@pytest.mark.parametrize(("name", "attributes"), CASES)
def test_agrees_with_onnx_runtime(name, attributes, tmp_path):
    path = save(name, attributes, tmp_path)
    x = WITH_NAN if name.startswith(("Tree", "Imputer")) else X
    done, results = interpret(path, [x])
    assert (done.returncode, done.stderr) == (0, "")
    for result, wanted in zip(results, onnxruntime.InferenceSession(path).run(None, {"x": x}), strict=True):
        if wanted.dtype == object:
            assert result.tolist() == wanted.tolist()
        else:
            np.testing.assert_allclose(result, wanted, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [
        ("nodes_truenodeids", 0, "a cycle"),
        ("nodes_falsenodeids", 99, "tree 1 has no node 99"),
        ("nodes_featureids", 3, "reads feature 3"),
        ("target_ids", 1, "target 1 of 1"),
    ],
)
def test_a_broken_tree_is_refused(attribute, value, message, tmp_path):
    attributes = forest("target", 1) | {"n_targets": 1}
    attributes[attribute][1] = value
    done, _ = interpret(save("TreeEnsembleRegressor", attributes, tmp_path), [X])
    assert done.returncode == 1
    assert message in done.stderr
