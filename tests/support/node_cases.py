"""The onnx package's operator cases, which it holds as generators."""

import warnings
from typing import Any

import numpy as np
import onnx
import onnx.numpy_helper
from onnx.backend.test.loader import load_model_tests


def node_cases() -> list[Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return sorted(load_model_tests(kind="node"), key=lambda case: case.name)


def as_tensor(value: Any) -> onnx.TensorProto:
    """A sequence or an optional value becomes an empty message, since a model that takes one is refused."""
    if isinstance(value, onnx.TensorProto):
        return value
    if value is None or isinstance(value, list | dict):
        return onnx.TensorProto()
    return onnx.numpy_helper.from_array(np.asarray(value))
