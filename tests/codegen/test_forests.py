"""The kernel for tree ensembles, on random trees of every shape, against a plain walk down each."""

import platform

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tests.frontend.onnx.models import run_model

TESTS = {
    "BRANCH_LEQ": np.less_equal,
    "BRANCH_LT": np.less,
    "BRANCH_GTE": np.greater_equal,
    "BRANCH_GT": np.greater,
    "BRANCH_EQ": np.equal,
    "BRANCH_NEQ": np.not_equal,
}


def grow(random, splits):
    """Each node's first child, or 0."""
    children, leaves = [0], [0]
    for _ in range(splits):
        children[leaves.pop(random.integers(len(leaves)))] = len(children)
        leaves += [len(children), len(children) + 1]
        children += [0, 0]
    return np.array(children)


def ensemble(random, x, name, sizes, targets, modes, join):
    """A node that reads x, and its result. Every threshold is some row's own number."""
    lists, votes = {}, []
    for tree, splits in enumerate(sizes):
        first = grow(random, splits)
        count, rows = len(first), np.arange(len(x))
        features, tests = random.integers(0, x.shape[1], count), random.integers(0, modes, count)
        values, gaps = np.nan_to_num(x[random.integers(0, len(x), count), features]), random.integers(0, 2, count)
        weights, leaves = random.integers(-99, 99, (count, targets)).astype(x.dtype), np.flatnonzero(first == 0)
        at = np.zeros(len(x), int)
        while first[at].any():
            numbers = x[rows, features[at]]
            holds = np.choose(tests[at], [test(numbers, values[at]) for test in TESTS.values()])
            at = np.where(first[at] > 0, first[at] + ~(holds | (np.isnan(numbers) & (gaps[at] > 0))), at)
        votes.append(weights[at])
        for key, items in {
            "nodes_treeids": [tree] * count,
            "nodes_nodeids": range(count),
            "nodes_modes": np.where(first > 0, np.array(list(TESTS))[tests], "LEAF"),
            "nodes_truenodeids": first,
            "nodes_falsenodeids": np.where(first > 0, first + 1, 0),
            "nodes_featureids": features,
            "nodes_missing_value_tracks_true": gaps,
            "nodes_values_as_tensor": values,
            "target_treeids": [tree] * len(leaves) * targets,
            "target_nodeids": leaves.repeat(targets),
            "target_ids": np.tile(range(targets), len(leaves)),
            "target_weights_as_tensor": weights[leaves].ravel(),
        }.items():
            lists.setdefault(key, []).extend(np.array(items).tolist())
    lists |= {key: numpy_helper.from_array(np.array(lists[key], x.dtype)) for key in lists if key.endswith("tensor")}
    settings = {"domain": "ai.onnx.ml", "n_targets": targets, "aggregate_function": join}
    node = helper.make_node("TreeEnsembleRegressor", ["x"], [name], **settings, **lists)
    return node, np.float32(getattr(np, join.lower())(votes, 0))


@pytest.mark.parametrize(
    ("dtype", "flags"),
    [
        (np.float32, ["--threads", "2"]),
        (np.float64, []),
        *((np.float32, ["--cpu", level]) for level in ("x86-64", "x86-64-v3") if platform.machine() == "x86_64"),
        (np.float32, ["--engine", "cuda-emulator"]),
    ],
)
def test_random_forests(ingot, dtype, flags):
    random = np.random.default_rng(0)
    x = random.standard_normal((700, 5)).astype(dtype)
    x[:, 0] = x[:, 0].round()
    x[random.random(x.shape) < 0.1] = np.nan
    x[3], x[4] = np.inf, -np.inf
    kinds = [
        ([30] * 70, 1, 1, "SUM"),
        ([*range(40), 200], 3, 6, "SUM"),
        ([*range(64)], 2, 6, "SUM"),
        ([900] * 9, 1, 1, "SUM"),
        ([5, 400, 0], 2, 6, "MAX"),
    ]
    nodes, wanted = zip(*(ensemble(random, x, f"y{i}", *kind) for i, kind in enumerate(kinds)), strict=True)
    declared = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), ["n", 5])
    graph = helper.make_graph(nodes, "g", [declared], [onnx.ValueInfoProto(name=node.output[0]) for node in nodes])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("ai.onnx.ml", 3)], ir_version=9)
    for rows in (700, 67, 5, 1, 0):
        np.testing.assert_equal(run_model(ingot, model, [x[:rows]], *flags), [each[:rows] for each in wanted])
