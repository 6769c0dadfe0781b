"""Weights that are narrow, sparse or quantised, under real data."""

import numpy as np
import pytest

from tests.frontend.tflite.models import RELU, SAME, Model, check, filled, optimized, schema

RANDOM = np.random.default_rng(1)


def reals(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def rows(*shape):
    """They differ in range and in sign, and the last is zeros."""
    x = reals(*shape)
    x[0], x[-1] = 3 * np.abs(x[0]), 0
    return x


def int8(m, *shape, axis=None):
    scale = 0.01 if axis is None else RANDOM.uniform(0.005, 0.02, shape[axis])
    return m.constant(RANDOM.integers(-127, 128, shape).astype(np.int8), scale=scale, axis=axis or 0)


def int4(m, *shape, **keywords):
    codes = RANDOM.integers(0, 256, (np.prod(shape) + 1) // 2).astype(np.uint8)
    return m.tensor(shape, "int4", data=codes.tobytes(), **keywords)


def check_hybrid(m, y, x, **keywords):
    check(m.finish(y), [x], tolerance=1e-4, **keywords)


@pytest.mark.parametrize("asymmetric", [False, True])
@pytest.mark.parametrize("axis", [None, 0])
def test_hybrid_fully_connected(asymmetric, axis):
    m = Model()
    inputs = [m.input([3, 20]), int8(m, 5, 20, axis=axis), reals(5)]
    y = m.op("FULLY_CONNECTED", inputs, m.tensor(), "FullyConnected", asymmetricQuantizeInputs=asymmetric)
    check_hybrid(m, y, rows(3, 20))


@pytest.mark.parametrize("asymmetric", [False, True])
@pytest.mark.parametrize("shape", [(3, 10), (8, 64), (8, 16), (2, 64)])
def test_hybrid_fully_connected_of_four_bits(asymmetric, shape):
    m = Model()
    inputs = [m.input([3, shape[1]]), int4(m, *shape, scale=RANDOM.uniform(0.1, 0.2, shape[0])), reals(shape[0])]
    y = m.op("FULLY_CONNECTED", inputs, m.tensor(), "FullyConnected", asymmetricQuantizeInputs=asymmetric)
    check_hybrid(m, y, rows(3, shape[1]))


def test_hybrid_rounding_of_ties():
    m, x = Model(), RANDOM.integers(-127, 128, (4000, 32)).astype(np.float32) * np.float32(0.0393)
    inputs = [m.input(x.shape), m.constant(np.eye(32, dtype=np.int8), scale=1.0)]
    y = m.op("FULLY_CONNECTED", inputs, m.tensor(), "FullyConnected", asymmetricQuantizeInputs=True)
    check_hybrid(m, y, x, engine=None)


def in_blocks(m, *shape):
    weights = int4(m, *shape)
    scales = m.constant(RANDOM.uniform(0.1, 0.2, (shape[0], shape[1] // 32)).astype(np.float16))
    details = filled(schema.BlockwiseQuantizationT(), scales=scales, zeroPoints=-1, blockSize=32)
    m.table.tensors[weights].quantization = filled(schema.QuantizationParametersT(), detailsType=2, details=details)
    return weights


@pytest.mark.parametrize("asymmetric", [False, True])
def test_fully_connected_in_blocks(asymmetric):
    m = Model()
    inputs = [m.input([3, 64]), in_blocks(m, 4, 64), reals(4)]
    y = m.op("FULLY_CONNECTED", inputs, m.tensor(), "FullyConnected", asymmetricQuantizeInputs=asymmetric)
    check_hybrid(m, y, rows(3, 64), reference=optimized)


@pytest.mark.parametrize("asymmetric", [False, True])
def test_hybrid_batch_matmul(asymmetric):
    m = Model()
    inputs = [m.input([3, 2, 16]), int8(m, 1, 16, 4)]
    y = m.op("BATCH_MATMUL", inputs, m.tensor(), "BatchMatMul", asymmetricQuantizeInputs=asymmetric)
    check_hybrid(m, y, rows(3, 2, 16))


@pytest.mark.parametrize(
    ("name", "options", "shape", "axis", "engine"),
    [
        ("CONV_2D", "Conv2D", (6, 3, 3, 4), None, "interpreter"),
        ("CONV_2D", "Conv2D", (6, 3, 3, 4), 0, None),
        ("CONV_2D", "Conv2D", (6, 3, 3, 2), 0, "interpreter"),
        ("DEPTHWISE_CONV_2D", "DepthwiseConv2D", (1, 3, 3, 4), 3, "interpreter"),
    ],
)
def test_hybrid_convolution(name, options, shape, axis, engine):
    m = Model()
    inputs = [m.input([3, 5, 6, 4]), int8(m, *shape, axis=axis), reals(shape[axis or 0])]
    y = m.op(name, inputs, m.tensor(), options, padding=SAME, strideH=2, strideW=1, fusedActivationFunction=RELU)
    check_hybrid(m, y, rows(3, 5, 6, 4), engine=engine)


def test_hybrid_transposed_convolution():
    m = Model()
    inputs = [[3, 6, 8, 5], int8(m, 5, 3, 3, 2, axis=0), m.input([3, 3, 4, 2]), reals(5)]
    y = m.op("TRANSPOSE_CONV", inputs, m.tensor(), "TransposeConv", padding=SAME, strideH=2, strideW=2)
    check_hybrid(m, y, rows(3, 3, 4, 2))


@pytest.mark.parametrize(
    "table",
    [
        lambda m: int8(m, 5, 4),
        lambda m: int8(m, 5, 4, axis=0),
        lambda m: int4(m, 5, 4, scale=0.5),
        lambda m: in_blocks(m, 5, 64),
    ],
)
def test_a_quantised_embedding(table):
    m = Model()
    check_hybrid(m, m.op("EMBEDDING_LOOKUP", [m.input([3], "int32"), table(m)], m.tensor()), np.int32([4, 0, 2]))


@pytest.mark.parametrize(
    "weights",
    [
        lambda m: m.constant(reals(3, 5).astype(np.float16)),
        lambda m: int8(m, 3, 5, axis=1),
        lambda m: int4(m, 3, 5, scale=0.5),
    ],
)
def test_weights_that_are_dequantised(weights):
    m = Model()
    w = m.op("DEQUANTIZE", [weights(m)], m.tensor([3, 5]))
    check(m.finish(m.op("FULLY_CONNECTED", [m.input([2, 5]), w], m.tensor(), "FullyConnected")), [reals(2, 5)])


def sparse_weights(m, indices=(0, 2, 1)):
    """Three blocks of 2 by 2 in a matrix of 4 by 6."""

    def dense(size):
        return filled(schema.DimensionMetadataT(), denseSize=size)

    columns = filled(
        schema.DimensionMetadataT(),
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=schema.SparseIndexVector.Int32Vector,
        arraySegments=filled(schema.Int32VectorT(), values=[0, 2, 3]),
        arrayIndicesType=schema.SparseIndexVector.Uint8Vector,
        arrayIndices=filled(schema.Uint8VectorT(), values=list(indices)),
    )
    levels = [dense(2), columns, dense(2), dense(2)]
    sparsity = filled(schema.SparsityParametersT(), traversalOrder=[0, 1, 2, 3], blockMap=[0, 1], dimMetadata=levels)
    return m.tensor([4, 6], data=reals(12).tobytes(), sparsity=sparsity)


def test_sparse_weights():
    m = Model()
    w = m.op("DENSIFY", [sparse_weights(m)], m.tensor([4, 6]))
    check(m.finish(m.op("ADD", [m.input([4, 6]), w], m.tensor(), "Add")), [reals(4, 6)])
