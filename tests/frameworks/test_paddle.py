"""ingot.compile on a Paddle layer."""

import numpy as np
import paddle
import pytest

import ingot

X = np.random.default_rng(0).standard_normal((5, 3), np.float32)


class Net(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.dense, self.dropout = paddle.nn.Linear(3, 2), paddle.nn.Dropout()

    def forward(self, x, gate):
        y = self.dropout(self.dense(x))
        if gate.sum() > 0:
            y = -y
        return y, gate + 1


@pytest.mark.parametrize("example", [X, paddle.to_tensor(X), paddle.static.InputSpec([None, 3])])
def test_a_layer_runs_as_in_inference_and_stays_as_it_was(example):
    net = Net()
    model = ingot.compile(net, (example, X[0]), dynamic_shapes=[{0: "batch"}])
    assert net.training
    assert net.dropout.training
    net.eval()
    for gate in (X[1], -X[1]):
        for got, wanted in zip(model(X[:2], gate=gate), net(*map(paddle.to_tensor, (X[:2], gate))), strict=True):
            np.testing.assert_allclose(got, wanted.numpy(), rtol=1e-4)


def test_a_layer_that_paddle_saves_wrongly_is_refused():
    class Aliased(paddle.nn.Layer):
        def forward(self, x):
            y = x * 2
            y.add_(x)
            return y

    with pytest.raises(ingot.Error, match="other results"):
        ingot.compile(Aliased(), X)


def test_a_layer_needs_examples():
    with pytest.raises(ingot.Error, match="needs an example"):
        ingot.compile(Net())
