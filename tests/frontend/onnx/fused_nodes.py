"""Single nodes of ONNX Runtime's own domain, compared with what ONNX Runtime gives for them."""

import numpy as np
import onnx
import onnx.numpy_helper
import onnxruntime
import pytest
from onnx import helper

from tests.frontend.onnx.models import run_model

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def integers(low, high, shape, dtype):
    return RANDOM.integers(low, high, shape, dtype)


@pytest.fixture(autouse=True)
def seeded():
    """Gives a test the same numbers whichever others run."""
    RANDOM.bit_generator.state = np.random.default_rng(0).bit_generator.state


class Given:
    """An input of the model, where a plain array is a weight. `axes` names its first sizes, with _ for a fixed one."""

    def __init__(self, array, axes=""):
        self.array = array
        names = axes.split()
        self.shape = [size if i >= len(names) or names[i] == "_" else names[i] for i, size in enumerate(array.shape)]

    def declared(self, name):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(self.array.dtype), self.shape)


def model_of(nodes, values, outputs, opset=21):
    """The model and its feed."""
    given = {name: value for name, value in values.items() if isinstance(value, Given)}
    weights = [onnx.numpy_helper.from_array(np.asarray(v), name) for name, v in values.items() if name not in given]
    inputs = [value.declared(name) for name, value in given.items()]
    graph = helper.make_graph(nodes, "test", inputs, [onnx.ValueInfoProto(name=name) for name in outputs], weights)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return model, {name: value.array for name, value in given.items()}


def node_model(operator, inputs, outputs=("y",), domain="com.microsoft", **attributes):
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    node = helper.make_node(operator, names, outputs, domain=domain, **attributes)
    values = {name: value for name, value in zip(names, inputs, strict=True) if name}
    return model_of([node], values, [name for name in outputs if name])


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def assert_close(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        if wanted.dtype.kind != "f":
            np.testing.assert_array_equal(result, wanted, strict=True)
            continue
        # Sums that cancel are only as exact as their largest terms: a few steps of f16, or some tens of f32.
        step = 2e-3 if wanted.dtype == np.float16 else 5e-6
        atol = step * float(np.abs(wanted).max(initial=0))
        np.testing.assert_allclose(result, wanted, rtol=step, atol=atol, strict=True)


def assert_agrees(ingot, case, reference=None, engine="interpreter"):
    """`reference` is a model with the same results, where ONNX Runtime cannot run this one on a CPU."""
    model, feed = case
    other, other_feed = reference or case
    expected = session_of(other).run(None, other_feed)
    assert_close(run_model(ingot, model, feed.values(), "--engine", engine), expected)
    ingot("compile", "m.onnx", "-o", "out", "--emit", "source")


def refusal_of(ingot, case):
    onnx.save(case[0], ingot.folder / "m.onnx")
    return ingot("show", "m.onnx", status=1).stderr
