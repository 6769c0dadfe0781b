"""Layers that keep state in variable tensors. Each is called three times."""

import numpy as np
import pytest

from tests.frontend.tflite.models import LEFT_OUT, RELU, TANH, Model, assert_same, litert, run

RANDOM = np.random.default_rng(2)
BATCH, LENGTH, FEATURES, CELLS = 2, 3, 5, 4
KINDS = pytest.mark.parametrize("kind", ["real", "symmetric", "asymmetric"])


def reals(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def weights(m, kind, *shape):
    if kind == "real":
        return m.constant(reals(*shape) / 2)
    return m.constant(RANDOM.integers(-127, 128, shape).astype(np.int8), scale=RANDOM.uniform(0.004, 0.008))


def check_calls(m, outputs, engine="interpreter"):
    content = m.finish(*outputs)
    inputs = [reals(*m.table.tensors[index].shape) for index in m.table.inputs]
    assert_same(run(content, inputs, "--repeat=3", engine=engine), litert(content, *[inputs] * 3)[-1], 1e-4)


def lstm_weights(m, kind, coupled=False, peepholes=False, outputs=None):
    def gates(make, count=4):
        return [LEFT_OUT if coupled and gate == 0 else make() for gate in range(count)]

    return [
        *gates(lambda: weights(m, kind, CELLS, FEATURES)),
        *gates(lambda: weights(m, kind, CELLS, outputs or CELLS)),
        *(gates(lambda: weights(m, kind, CELLS), 3) if peepholes else [LEFT_OUT] * 3),
        *gates(lambda: reals(CELLS)),
        *([weights(m, kind, outputs, CELLS), reals(outputs)] if outputs else [LEFT_OUT] * 2),
    ]


def lstm_state(m, outputs=None):
    return [m.variable([BATCH, outputs or CELLS]), m.variable([BATCH, CELLS])]


def settings(kind, activation=TANH, **more):
    return {"fusedActivationFunction": activation, "asymmetricQuantizeInputs": kind == "asymmetric", **more}


@KINDS
@pytest.mark.parametrize("elaborate", [False, True])
def test_sequence_lstm(kind, elaborate):
    m = Model()
    x = m.input([LENGTH, BATCH, FEATURES] if elaborate else [BATCH, LENGTH, FEATURES])
    inputs = [x, *lstm_weights(m, kind), *lstm_state(m)]
    if elaborate:
        inputs = [x, *lstm_weights(m, kind, True, True, 3), *lstm_state(m, 3), LEFT_OUT, *reals(3, CELLS)]
    options = settings(kind, timeMajor=elaborate, cellClip=0.8 * elaborate, projClip=0.9 * elaborate)
    y = m.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, m.tensor(), "UnidirectionalSequenceLSTM", **options)
    check_calls(m, [y], None if kind == "asymmetric" and elaborate else "interpreter")


@KINDS
def test_one_step_of_an_lstm(kind):
    m = Model()
    inputs = [m.input([BATCH, FEATURES]), *lstm_weights(m, kind, peepholes=True), *lstm_state(m), *reals(4, CELLS)]
    check_calls(m, [m.op("LSTM", inputs, m.tensor(), "LSTM", **settings(kind, RELU))])


@pytest.mark.parametrize("extra", ["none", "weighted", "for the way back"])
def test_bidirectional_lstm(extra):
    m, shape, merges = Model(), [LENGTH, BATCH, FEATURES], extra == "none"
    inputs = [m.input(shape), *lstm_weights(m, "real"), *lstm_weights(m, "real"), *lstm_state(m), *lstm_state(m)]
    inputs.append(LEFT_OUT if extra == "none" else m.input(shape))
    inputs += [*reals(8, CELLS, FEATURES)] if extra == "weighted" else [LEFT_OUT] * 8
    outputs = [m.tensor() for _ in range(1 if merges else 2)]
    options = settings("real", mergeOutputs=merges)
    check_calls(m, m.op("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, outputs, "BidirectionalSequenceLSTM", **options))


def rnn_inputs(m, kind):
    return [weights(m, kind, CELLS, FEATURES), weights(m, kind, CELLS, CELLS), reals(CELLS), m.variable([BATCH, CELLS])]


@KINDS
def test_rnns(kind):
    m = Model()
    step, x = m.input([BATCH, FEATURES]), m.input([BATCH, LENGTH, FEATURES])
    both = [x, *rnn_inputs(m, kind), *rnn_inputs(m, kind), *[LEFT_OUT] * 3]
    outputs = [
        m.op("RNN", [step, *rnn_inputs(m, kind)], m.tensor(), "RNN", **settings(kind)),
        m.op("UNIDIRECTIONAL_SEQUENCE_RNN", [x, *rnn_inputs(m, kind)], m.tensor(), "SequenceRNN", **settings(kind)),
        *m.op(
            "BIDIRECTIONAL_SEQUENCE_RNN", both, [m.tensor(), m.tensor()], "BidirectionalSequenceRNN", **settings(kind)
        ),
    ]
    check_calls(m, outputs)


@KINDS
def test_svdf(kind):
    m = Model()
    inputs = [m.input([BATCH, FEATURES]), weights(m, kind, 6, FEATURES), weights(m, kind, 6, 4), reals(3)]
    y = m.op("SVDF", [*inputs, m.variable([BATCH, 24])], m.tensor(), "SVDF", **settings(kind, RELU, rank=2))
    check_calls(m, [y])
