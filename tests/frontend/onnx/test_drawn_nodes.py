"""Drawn nodes against ONNX Runtime. INGOT_TEST_SEED and INGOT_TEST_COUNT choose other draws."""

import os

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from tests.frontend.onnx.drawn_nodes import DRAWERS, NEWEST_OPSET, Draw, Fixed

FIRST_SEED = int(os.environ.get("INGOT_TEST_SEED", "0"))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("INGOT_TEST_COUNT", "12")))
# The axes that must be known when compiling: those of lists of sizes, and the number of coordinates in an index.
KNOWN_AXES = {"Slice": (1, 2), "Split": (1,), "GatherND": (1,), "ScatterND": (1,)}


def model_of(nodes, open_sizes=False):
    """One model that holds all the nodes, which share an opset, and its inputs."""
    graph, feed = helper.make_graph([], "drawn", [], []), {}
    for number, node in enumerate(nodes):
        names = ["" if given is None else f"x{number}_{i}" for i, given in enumerate(node.inputs)]
        for i, (name, given) in enumerate(zip(names, node.inputs, strict=True)):
            if isinstance(given, Fixed):
                graph.initializer.append(onnx.numpy_helper.from_array(given.array, name))
            elif given is not None:
                feed[name] = given
                is_open = open_sizes and i not in KNOWN_AXES.get(node.operator, ())
                shape = [None] * given.ndim if is_open else given.shape
                graph.input.append(
                    helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(given.dtype), shape)
                )
        while names[-1] == "":
            names.pop()
        outputs = [f"y{number}_{i}" for i in range(node.outputs)]
        graph.node.append(helper.make_node(node.operator, names, outputs, **node.attributes))
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", nodes[0].opset)]), feed


def solve(operator, seed, opset=None):
    """A node with ONNX Runtime's results, or nothing if that has no kernel for the node's types."""
    node = DRAWERS[operator](Draw(operator, seed, opset))
    model, feed = model_of([node])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        return node, onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)
    except NoKernel:
        return None


def check(ingot, solved, open_sizes, engine):
    model, feed = model_of([node for node, _ in solved], open_sizes)
    onnx.save(model, ingot.folder / "m.onnx")
    for name, array in feed.items():
        np.save(ingot.folder / f"{name}.npy", array)
    done = ingot("run", "m.onnx", *(f"{name}.npy" for name in feed), "--engine", engine, "-o", "r")
    assert done.stderr == ""
    for i, (node, wanted) in enumerate((node, wanted) for node, results in solved for wanted in results):
        result = np.load(ingot.folder / f"r/output_{i}.npy")
        np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=2e-5, strict=True, err_msg=str(node))


def test_interpreter(ingot):
    solved = [found for operator in DRAWERS for seed in SEEDS if (found := solve(operator, seed))]
    assert {node.operator for node, _ in solved} == set(DRAWERS)
    for opset in sorted({node.opset for node, _ in solved}):
        for open_sizes in (False, True):
            check(
                ingot, [(node, results) for node, results in solved if node.opset == opset], open_sizes, "interpreter"
            )


@pytest.mark.parametrize(
    ("operators", "open_sizes"),
    [
        ("Attention RotaryEmbedding TensorScatter SoftmaxCrossEntropyLoss Unique Det TfIdfVectorizer", True),
        ("Conv ConvTranspose AveragePool MaxPool Pad Reshape Hardmax ReverseSequence", False),
    ],
)
def test_compiled(ingot, operators, open_sizes):
    seeds = SEEDS[: len(SEEDS) // 6]
    solved = [found for name in operators.split() for seed in seeds if (found := solve(name, seed, NEWEST_OPSET))]
    check(ingot, solved, open_sizes, "compiled")
