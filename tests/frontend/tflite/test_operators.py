"""Each operator on real numbers and plain integers, against LiteRT's reference kernels."""

import numpy as np
import pytest

from tests.frontend.tflite.models import RELU, RELU6, RELU_N1_TO_1, SAME, VALID, Model, check, optimized

RANDOM = np.random.default_rng(0)


class Given:
    """An array that the caller gives. Any other is a constant."""

    def __init__(self, array, **quantization):
        self.array, self.quantization = np.asarray(array), quantization


def weights(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def real(*shape):
    return Given(weights(*shape))


def positive(*shape):
    return Given(np.abs(weights(*shape)) + np.float32(0.1))


def whole(*shape, low=-9, high=9, dtype=np.int32):
    return Given(RANDOM.integers(low, high, shape).astype(dtype))


def truths(*shape):
    return whole(*shape, low=0, high=2, dtype=bool)


BYTES = {"scale": 0.25, "zero_point": -7}


def quantized(*shape):
    return Given(RANDOM.integers(-128, 128, shape).astype(np.int8), **BYTES)


def case(name, inputs, options=None, /, *, gives=None, **fields):
    """`gives` lists the outputs' types. By default there is one, like the first input that is given."""
    return pytest.param((name, inputs, options, gives, fields), id=name)


def add_case(m, name, inputs, options, gives, fields):
    """Returns the arrays for the inputs that it has added, and the outputs."""
    given = [x for x in inputs if isinstance(x, Given)]
    tensors = [
        m.input(x.array.shape, x.array.dtype, **x.quantization) if isinstance(x, Given) else m.constant(x)
        for x in inputs
    ]
    dtypes = gives or [given[0].array.dtype]
    outputs = [
        m.tensor([], dtype, **(given[0].quantization if dtype == given[0].array.dtype else {})) for dtype in dtypes
    ]
    m.op(name, tensors, outputs, options, **fields)
    return [x.array for x in given], outputs


def strides(height, width, padding, **more):
    return {"strideH": height, "strideW": width, "padding": padding, **more}


ACTIVATIONS = "ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LOGISTIC LOG_SOFTMAX NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1"
ELEMENTWISE = [
    *(case(name, [Given(4 * weights(3, 5))]) for name in f"{ACTIVATIONS} SIGN SIN SQUARE TANH ZEROS_LIKE".split()),
    *(case(name, [positive(7)]) for name in ["LOG", "RSQRT", "SQRT"]),
    *(case(name, [real(2, 1, 4), real(3, 1)]) for name in ["FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM"]),
    *(case(name, [whole(9), [2, -2, 3, -3, 4, -4, 1, -1, 5]]) for name in ["DIV", "FLOOR_DIV", "FLOOR_MOD"]),
    *(
        case(name, [whole(4, 3, low=0, high=3), whole(3, low=0, high=3)], gives=["bool"])
        for name in ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]
    ),
    case("ROUND", [Given(np.float32([-2.5, -1.5, -0.4, 0.5, 1.5, 2.6]))]),
    case("FLOOR_DIV", [Given(np.float32([1, 3])), [0.1, 0.3]]),
    case("ADD", [real(2, 3), real(3)], "Add", fusedActivationFunction=RELU),
    case("ADD", [whole(2, 3), whole(3)], "Add", fusedActivationFunction=RELU6),
    case("SUB", [real(2, 1), real(3)], "Sub", fusedActivationFunction=RELU_N1_TO_1),
    case("MUL", [real(2, 3), 9.0], "Mul", fusedActivationFunction=RELU6),
    case("DIV", [real(2, 3), positive(3)], "Div", fusedActivationFunction=RELU),
    case("ADD_N", [real(4), real(4), real(4)]),
    case("ATAN2", [real(9), real(9)]),
    case("POW", [positive(2, 3), real(3)]),
    case("POW", [whole(5), [3]]),
    case("SQUARED_DIFFERENCE", [real(2, 3), real(3)]),
    case("LOGICAL_AND", [truths(3, 4), truths(4)]),
    case("LOGICAL_OR", [truths(3, 4), truths(4)]),
    case("LOGICAL_NOT", [truths(5)]),
    case("BITWISE_XOR", [whole(6, dtype=np.int8), whole(6, dtype=np.int8)]),
    case("RIGHT_SHIFT", [whole(6, low=-999, high=999), whole(6, low=0)]),
    case("GELU", [real(9)], "Gelu", approximate=True),
    case("LEAKY_RELU", [real(9)], "LeakyRelu", alpha=1.5),
    case("PRELU", [real(1, 2, 2, 3), weights(1, 1, 3)]),
    case("SELECT", [truths(3), real(3, 3), real(3, 3)], gives=["float32"]),
    case("SELECT_V2", [truths(3), real(3, 3), real(1)], gives=["float32"]),
    case("CAST", [Given(5 * weights(9))], gives=["int32"]),
    case("CAST", [whole(9, dtype=np.int8)], gives=["float32"]),
    case("CAST", [whole(9, low=-1, high=2)], gives=["bool"]),
    case("BITCAST", [real(3)], gives=["int32"]),
    case("BITCAST", [whole(3, low=-99999, high=99999)], gives=["int8"]),
    case("BITCAST", [whole(3, 2, dtype=np.int16)], gives=["uint32"]),
    case("FAKE_QUANT", [real(20)], "FakeQuant", min=-0.9, max=1.3, numBits=5),
    case("BUCKETIZE", [whole(20)], "Bucketize", boundaries=[-3.0, 0.5, 4.0]),
    case("DEQUANTIZE", [quantized(9)], gives=["float32"]),
    case("DEQUANTIZE", [Given(weights(9).astype(np.float16))], gives=["float32"]),
]

LAYERS = [
    case("CONV_2D", [real(2, 7, 6, 3), weights(4, 3, 2, 3), weights(4)], "Conv2D", **strides(2, 1, SAME)),
    case(
        "CONV_2D",
        [real(1, 9, 8, 4), weights(6, 2, 3, 2), weights(6)],
        "Conv2D",
        **strides(1, 2, VALID, dilationHFactor=3, fusedActivationFunction=RELU6),
    ),
    case(
        "DEPTHWISE_CONV_2D",
        [real(1, 6, 7, 3), weights(1, 3, 2, 6), weights(6)],
        "DepthwiseConv2D",
        **strides(2, 1, SAME, depthMultiplier=2, dilationWFactor=2, fusedActivationFunction=RELU),
    ),
    *(
        case(
            "TRANSPOSE_CONV",
            [[2, *size, 4], weights(4, *window, 3), real(2, 3, 4, 3), weights(4)],
            "TransposeConv",
            **moves,
        )
        for size, window, moves in [
            ((6, 12), (3, 4), strides(2, 3, SAME, fusedActivationFunction=RELU)),
            ((5, 10), (1, 2), strides(2, 3, SAME)),
            ((8, 6), (3, 3), strides(2, 1, VALID)),
        ]
    ),
    case(
        "CONV_3D",
        [real(1, 4, 5, 6, 2), weights(2, 3, 2, 2, 3), weights(3)],
        "Conv3D",
        **strides(2, 3, SAME, strideD=1, dilationDFactor=2),
    ),
    case(
        "CONV_3D_TRANSPOSE",
        [[1, 4, 3, 9, 3], weights(3, 2, 4, 3, 2), real(1, 2, 3, 3, 2), weights(3)],
        "Conv3D",
        **strides(1, 3, SAME, strideD=2, dilationHFactor=2),
    ),
    case("FULLY_CONNECTED", [real(2, 3, 4), weights(5, 6), weights(5)], "FullyConnected", fusedActivationFunction=RELU),
    case("FULLY_CONNECTED", [real(2, 3, 4), real(5, 4)], "FullyConnected", keepNumDims=True),
    case("BATCH_MATMUL", [real(2, 1, 4, 3), real(3, 5, 4)], "BatchMatMul", adjX=True, adjY=True),
    *(
        case(name, [real(2, 5, 7, 3)], "Pool2D", **strides(2, 3, padding, filterHeight=3, filterWidth=2))
        for name in ["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"]
        for padding in [SAME, VALID]
    ),
    case("L2_NORMALIZATION", [Given(np.float32([[1, 2, 3], [0, 0, 0], [1e-7, 0, 0]]))], "L2Norm"),
    case("SOFTMAX", [real(2, 3, 5)], "Softmax", beta=0.5),
    *(
        case(f"RESIZE_{kind}", [real(2, 5, 6, 2), size], options, **mode)
        for kind, options in [("BILINEAR", "ResizeBilinear"), ("NEAREST_NEIGHBOR", "ResizeNearestNeighbor")]
        for mode in [{}, {"alignCorners": True}, {"halfPixelCenters": True}]
        for size in [[10, 4], [1, 41]]
    ),
]

REDUCTIONS = [
    *(case(name, [real(2, 3, 4), [-1, 0, 2]], "Reducer") for name in ["SUM", "MEAN", "REDUCE_PROD", "REDUCE_MIN"]),
    *(case(name, [truths(9, 2), [1]], "Reducer", keepDims=True) for name in ["REDUCE_ANY", "REDUCE_ALL"]),
    case("MEAN", [whole(6, 3), [1]], "Reducer"),
    case("REDUCE_MAX", [quantized(3, 4), np.int32(1)], "Reducer", keepDims=True),
    case("ARG_MAX", [quantized(3, 9), [1]], "ArgMax", gives=["int32"], outputType=2),
    case("ARG_MIN", [whole(9, 3, low=0, high=3), [0]], "ArgMin", gives=["int64"], outputType=4),
    case("CUMSUM", [real(3, 4), np.int32(-2)], "Cumsum", exclusive=True, reverse=True),
    case("TOPK_V2", [whole(3, 9, low=0, high=4), np.int32(4)], gives=["int32", "int32"]),
    case("UNIQUE", [whole(12, low=0, high=5)], "Unique", gives=["int32", "int32"]),
    case("SEGMENT_SUM", [real(5, 2), Given(np.int32([0, 0, 1, 2, 2]))]),
    *(
        case(f"UNSORTED_SEGMENT_{name}", [real(4, 2), [2, -1, 0, 2], np.int32(4)])
        for name in ["SUM", "PROD", "MAX", "MIN"]
    ),
]

MOVEMENT = [
    case("RESHAPE", [quantized(2, 6), [3, -1]]),
    case("RESHAPE", [real(2, 6)], "Reshape", newShape=[4, 3]),
    case("SQUEEZE", [real(1, 2, 1)], "Squeeze", squeezeDims=[-1]),
    case("SQUEEZE", [real(1, 2, 1)], "Squeeze"),
    case("EXPAND_DIMS", [real(2, 3), [-2]]),
    case("TRANSPOSE", [quantized(2, 3, 4), [2, 0, 1]]),
    case("REVERSE_V2", [real(2, 3, 4), [1, 2]]),
    case("TILE", [real(2, 3), [2, 3]]),
    case("CONCATENATION", [quantized(2, 3), quantized(2, 1)], "Concatenation", axis=-1),
    case("PACK", [real(2, 3), real(2, 3)], "Pack", axis=1, valuesCount=2),
    case("UNPACK", [real(3, 2)], "Unpack", gives=["float32"] * 2, axis=1, num=2),
    case("SPLIT", [np.int32(1), real(2, 6)], "Split", gives=["float32"] * 3, numSplits=3),
    case("SPLIT_V", [real(2, 6), [1, -1, 2], np.int32(-1)], "SplitV", gives=["float32"] * 3, numSplits=3),
    case("PAD", [quantized(2, 3), [[1, 0], [2, 1]]]),
    case("PAD", [whole(2, 3, dtype=np.int8), [[1, 0], [2, 1]]]),
    case("PADV2", [real(2, 3), [[1, 0], [2, 1]], 4.5]),
    *(case("MIRROR_PAD", [real(3, 4), [[1, 2], [2, 0]]], "MirrorPad", mode=mode) for mode in [0, 1]),
    case("SPACE_TO_DEPTH", [real(2, 4, 6, 3)], "SpaceToDepth", blockSize=2),
    case("DEPTH_TO_SPACE", [real(2, 2, 3, 8)], "DepthToSpace", blockSize=2),
    case("SPACE_TO_BATCH_ND", [quantized(2, 3, 4, 2), [2, 3], [[1, 0], [0, 2]]]),
    case("SPACE_TO_BATCH_ND", [real(1, 5, 2), [3], [[1, 0]]]),
    case("BATCH_TO_SPACE_ND", [real(12, 2, 3, 2), [2, 3], [[1, 0], [1, 2]]]),
    case("DILATE", [real(3, 2), [2, 3], 7.0]),
    case("SHAPE", [real(3, 2)], "Shape", gives=["int32"], outType=2),
    case("RANK", [real(3, 2)], gives=["int32"]),
    case("BROADCAST_TO", [real(3, 1), [2, 3, 4]], version=2),
    case("FILL", [[2, 3], real()]),
    case("ONE_HOT", [whole(2, 3, low=-1, high=5), np.int32(4), 2.0, -1.0], "OneHot", gives=["float32"], axis=1),
]

INDEXING = [
    case("SLICE", [quantized(3, 5), [1, 1], [-1, 3]]),
    case("SLICE", [real(3, 5), Given(np.int32([1, 2])), [-1, 3]]),
    case("STRIDED_SLICE", [real(4, 5, 6), [3, 1, -9], [0, 2, 99], [-2, 1, 2]], "StridedSlice", shrinkAxisMask=2),
    case("STRIDED_SLICE", [real(4, 5), [0, 0], [0, 0], [-1, 2]], "StridedSlice", beginMask=3, endMask=3),
    case(
        "STRIDED_SLICE",
        [real(2, 3, 4), [0, 0, -1], [0, 0, 0], [1, 1, 1]],
        "StridedSlice",
        ellipsisMask=1,
        newAxisMask=2,
        shrinkAxisMask=4,
    ),
    case("STRIDED_SLICE", [real(6), [2], [3], [1]], "StridedSlice", offset=True),
    case("STRIDED_SLICE", [real(6, 2), Given(np.int32([2])), Given(np.int32([-1])), [1]], "StridedSlice"),
    case("DYNAMIC_UPDATE_SLICE", [real(2, 5, 4, 3), real(2, 2, 3, 3), Given(np.int32([1, 9, -1, 0]))]),
    case("GATHER", [quantized(3, 4, 2), whole(2, 3, low=0, high=4)], "Gather", axis=1),
    case("GATHER", [real(2, 3, 4, 2), whole(2, 5, low=0, high=4)], "Gather", axis=2, batchDims=1),
    case("GATHER_ND", [real(3, 4, 2), whole(2, 5, 2, low=0, high=3)]),
    case("EMBEDDING_LOOKUP", [whole(4, low=0, high=5), weights(5, 3)], gives=["float32"]),
    case("SCATTER_ND", [whole(6, 1, low=0, high=3), real(6, 2), [4, 2]], gives=["float32"]),
    case("SPARSE_TO_DENSE", [[[0, 1], [2, 0]], [3, 2], real(2), 0.5], "SparseToDense"),
    case("REVERSE_SEQUENCE", [real(5, 3, 2), Given(np.int32([5, 0, 3]))], "ReverseSequence", seqDim=0, batchDim=1),
    case("WHERE", [truths(4, 3)], gives=["int64"]),
    case("MATRIX_DIAG", [real(2, 3)]),
    case("MATRIX_SET_DIAG", [real(2, 3, 4), real(2, 3)]),
]


@pytest.mark.parametrize("operation", ELEMENTWISE + LAYERS + REDUCTIONS + MOVEMENT + INDEXING)
def test_an_operator_matches_litert(operation):
    m = Model()
    arrays, outputs = add_case(m, *operation)
    check(m.finish(*outputs), arrays)


def test_generated_code_matches_litert():
    m, arrays, outputs = Model(), [], []
    for operation in LAYERS[:9] + INDEXING[:9]:
        more = add_case(m, *operation.values[0])
        arrays, outputs = arrays + more[0], outputs + more[1]
    check(m.finish(*outputs), arrays, engine=None)


def test_arithmetic_on_shapes():
    m = Model()
    x, y = m.input([3, 1]), m.input([4])
    shapes = [m.op("SHAPE", [each], m.tensor([], "int32"), "Shape", outType=2) for each in (x, y)]
    shape = m.op("BROADCAST_ARGS", shapes, m.tensor([], "int32"))
    count = m.op("REDUCE_PROD", [shape, [0]], m.tensor([], "int32"), "Reducer")
    steps = m.op("RANGE", [np.int32(1), count, np.int32(5)], m.tensor([], "int32"))
    check(m.finish(m.op("BROADCAST_TO", [x, shape], m.tensor(), version=2), steps), [weights(3, 1), weights(4)])


@pytest.mark.parametrize("lengths", [[1, 8], [4, 4]])
def test_a_spectrum(lengths):
    m = Model()
    shape = [2, 1 if lengths[0] == 1 else 3, 6]
    z = m.op("RFFT2D", [m.input(shape), lengths], m.tensor([], "complex64"))
    z = m.op("RESHAPE", [z, [2, -1]], m.tensor([], "complex64"))
    z = m.op("MUL", [z, np.complex64([1 + 2j])], m.tensor([], "complex64"), "Mul")
    check(m.finish(*(m.op(name, [z], m.tensor()) for name in ["REAL", "IMAG", "COMPLEX_ABS"])), [weights(*shape)])


def test_local_response_normalization():
    """LiteRT's reference kernel leaves out the last channel of each window, unlike its other kernel and TensorFlow."""
    m, options = Model(), {"radius": 2, "bias": 1.5, "alpha": 0.3, "beta": 0.7}
    y = m.op(
        "LOCAL_RESPONSE_NORMALIZATION", [m.input([1, 2, 2, 7])], m.tensor(), "LocalResponseNormalization", **options
    )
    check(m.finish(y), [weights(1, 2, 2, 7)], reference=optimized)
