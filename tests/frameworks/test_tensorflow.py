"""ingot.compile on a tf.function and on a Keras model."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import ingot

X = np.random.default_rng(0).standard_normal((5, 3), np.float32)


def assert_alike(got, wanted):
    tf.nest.map_structure(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-6), got, wanted)


def test_a_function_keeps_its_arguments_and_results():
    @tf.function
    def mix(z, parts, scale=2, *, bias):
        return {"sum": z + parts["b"] * scale, "others": [parts["a"] - bias * i for i in range(11)]}

    parts = {"b": X[0], "a": X[1]}
    model = ingot.compile(mix, (X, parts), {"bias": X[2]}, dynamic_shapes={"z": {0: "rows"}})
    assert_alike(model(tf.constant(X[:2]), bias=X[3], parts=parts), mix(X[:2], parts, bias=X[3]))
    with pytest.raises(ingot.Error, match="compiled for scale=2"):
        model(X, parts, 3, bias=X[3])
    with pytest.raises(ingot.Error, match="'bias' is missing"):
        model(X, parts)


def test_a_function_with_a_signature_and_state():
    total = tf.Variable(tf.ones(3), name="total")

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def add_up(rows):
        for row in rows:
            total.assign_add(row)
        return total + 0

    model = ingot.compile(add_up)
    for rows in (X, X[:1]):
        assert_alike(model(rows), add_up(rows))
    assert_alike(model.variables["total"], total.numpy())
    assert_alike(ingot.compile(add_up.get_concrete_function())(X), add_up(X))


def test_a_function_needs_its_inputs():
    with pytest.raises(ingot.Error, match="example arguments"):
        ingot.compile(tf.function(lambda x: x))


def test_a_sequential_model_runs_as_in_inference(tmp_path):
    net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(4), keras.layers.Dropout(0.5)], name="net")
    model = ingot.compile(net)
    assert_alike(model(X), net(X))
    assert model.export(tmp_path, emit="source").exists()
    assert (tmp_path / "net.h").exists()


def test_a_model_with_several_inputs():
    second, first = keras.Input((None, 3), name="z"), keras.Input((3,), name="a")
    net = keras.Model([second, first], {"y": keras.layers.GRU(3)(second) * first})
    assert_alike(ingot.compile(net)([X[None], X[:1]]), net([X[None], X[:1]]))


def test_a_subclass_takes_an_example():
    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = keras.layers.Dense(2)

        def call(self, x):
            return self.dense(x)

    net = Net()
    assert_alike(ingot.compile(net, X, dynamic_shapes=[{0: "batch"}])(X[:2]), net(X[:2]))
