"""What is refused, and in what words."""

import numpy as np
import pytest

from tests.frontend.tflite.models import TANH, Model, attempt
from tests.frontend.tflite.test_models import X, dense
from tests.frontend.tflite.test_weights import sparse_weights


def refusal(content, inputs=(X,)):
    done, _ = attempt(content, inputs)
    assert done.returncode == 1, done.stderr
    return done.stderr


def test_missing_operators_are_listed_at_once():
    m = Model()
    inner = m.subgraph()
    inner.returns(inner.op("SKIP_GRAM", [inner.input()], inner.tensor(name="grams")))
    x = m.op("FlexErf", [m.input(X.shape)], m.tensor(name="erf"), custom=b"")
    x = m.op("ADD", [x, x], m.tensor(name="mine"), custom=b"")
    x = m.op("IF", [[True], x], m.tensor(), "If", thenSubgraphIndex=inner.index, elseSubgraphIndex=inner.index)
    text = refusal(m.finish(x))
    for part in [
        "3 operators",
        "SKIP_GRAM (at 'grams')",
        "custom operator FlexErf",
        "custom operator ADD",
        "TFLITE_BUILTINS",
    ]:
        assert part in text


def test_an_error_names_the_tensor():
    m = Model()
    y = m.op("ADD", [m.input(X.shape), [1.0, 2.0]], m.tensor(name="head/add"), "Add")
    assert "'head/add': ADD: cannot broadcast" in refusal(m.finish(y))


def test_an_activation_that_litert_would_ignore_is_refused():
    m = Model()
    y = m.op("ADD", [m.input(X.shape), 1.0], m.tensor(), "Add", fusedActivationFunction=TANH)
    assert "not a clamp" in refusal(m.finish(y))


def test_a_file_that_is_cut_short():
    m, hidden = dense()
    content = m.finish(hidden)
    for length in range(8, len(content) - 24, 23):
        assert "cut short or damaged" in refusal(content[:length])
    assert "not a TensorFlow Lite model" in refusal(b"some other bytes")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda m: setattr(m.table.tensors[1], "shape", [1 << 20, 1 << 19]), "has only 48 bytes"),
        (lambda m: setattr(m.table.tensors[1], "buffer", 9), "refers to buffer 9"),
        (lambda m: setattr(m.table.tensors[1], "buffer", 0), "nothing defines 'dense/kernel'"),
        (lambda m: setattr(m.table.tensors[3], "type", 2), "says that 'dense/BiasAdd' is i32"),
        (lambda m: setattr(m.table.tensors[0], "type", 14), "is a variant"),
        (lambda m: setattr(m.table.operators[0], "inputs", [0, 77]), "refers to tensor 77"),
        (lambda m: setattr(m.table.operators[0], "inputs", [0]), "input 1 is missing"),
        (lambda m: setattr(m.table.operators[0], "opcodeIndex", 1), "refers to operator code 1"),
        (lambda m: m.variable([1 << 20, 1 << 19]), "too large"),
        (lambda m: m.constant(np.int8([1, 2, 3]), scale=[1, 2]), "has 2 scales"),
        (lambda m: m.op("IF", [[True], 0], 3, "If"), "nested too deeply"),
        (lambda m: m.op("DENSIFY", [sparse_weights(m, (0, 3, 1))], 3), "do not fit it"),
        (lambda m: m.op("TFLite_Detection_PostProcess", [0], 3, custom=b"\xff" * 9), "not a FlexBuffers map"),
    ],
)
def test_damage(damage, words):
    m, hidden = dense()
    damage(m)
    assert words in refusal(m.finish(hidden))
