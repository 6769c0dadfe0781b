"""Train the digit classifier, and write digits.onnx and held_out.txt beside this file.

Needs numpy, onnx and scikit-learn.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

FOLDER = Path(__file__).parent
DARKEST = 16  # Pixels run from 0 to 16.


def to_onnx(classifier: Any) -> onnx.ModelProto:
    weights = {
        "darkest": DARKEST,
        "hidden_weights": classifier.coefs_[0],
        "hidden_bias": classifier.intercepts_[0],
        "output_weights": classifier.coefs_[1],
        "output_bias": classifier.intercepts_[1],
    }
    steps = [
        ("Flatten", ["image"], "pixels"),
        ("Div", ["pixels", "darkest"], "scaled"),
        ("Gemm", ["scaled", "hidden_weights", "hidden_bias"], "hidden"),
        ("Relu", ["hidden"], "active"),
        ("Gemm", ["active", "output_weights", "output_bias"], "scores"),
        ("Softmax", ["scores"], "probabilities"),
    ]
    graph = helper.make_graph(
        [helper.make_node(operator, inputs, [output], name=output) for operator, inputs, output in steps],
        "digits",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 8, 8])],
        [helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, [1, 10])],
        [numpy_helper.from_array(np.asarray(value, np.float32), name) for name, value in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.checker.check_model(model, full_check=True)
    return model


def main() -> None:
    pixels, labels = load_digits(return_X_y=True)
    train_pixels, test_pixels, train_labels, test_labels = train_test_split(
        pixels, labels, test_size=0.2, stratify=labels, random_state=0
    )
    classifier = MLPClassifier([48], max_iter=1000, random_state=0).fit(train_pixels / DARKEST, train_labels)
    print(f"accuracy on {len(test_labels)} held-out digits: {classifier.score(test_pixels / DARKEST, test_labels):.1%}")

    onnx.save(to_onnx(classifier), FOLDER / "digits.onnx")
    first_of_each = [list(test_labels).index(digit) for digit in range(10)]
    np.savetxt(FOLDER / "held_out.txt", np.column_stack([test_labels, test_pixels])[first_of_each], fmt="%d")


if __name__ == "__main__":
    main()
