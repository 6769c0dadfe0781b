"""TensorFlow's operators on tensors, a family to a case."""

from typing import Any

import numpy as np
import tensorflow as tf

from .archive import f32, fractions, i32, i64, others, reals
from .tensorflow_recorder import saved

raw = tf.raw_ops


def each(names: str, **arguments: Any) -> list[Any]:
    return [getattr(raw, name)(**arguments) for name in names.split()]


def with_gradients(function: Any, *inputs: Any) -> list[Any]:
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        y = function(*inputs)
        loss = tf.reduce_sum(tf.sin(y))
    return [y, *map(tf.convert_to_tensor, tape.gradient(loss, inputs))]


@saved(3 * reals(3, 4), fractions(3, 4), open_batch=True)
def functions_of_one(x: Any, p: Any) -> Any:
    return (
        each("Abs Asinh Atan Ceil Cos Cosh Erf Erfc Exp Expm1 Floor Inv Neg Reciprocal Rint Round Sigmoid Sign", x=x),
        each("Sin Sinh Square Tan Tanh ZerosLike OnesLike", x=x),
        each("Acos Asin Atanh Log Log1p Rsqrt Sqrt", x=p),
        each("IsFinite IsInf IsNan", x=tf.math.log(tf.round(x))),
        each("Elu Relu Relu6 Selu Softplus Softsign LeakyRelu", features=2 * x),
        each("Identity Snapshot StopGradient PreventGradient", input=x),
        [tf.acosh(1 + p), tf.nn.leaky_relu(x, 0.3), raw.DeepCopy(x=x), tf.identity_n([x, p])],
    )


@saved(3 * reals(3, 4), f32([1.5, -2, 0, 0.25]))
def functions_of_two(x: Any, y: Any) -> Any:
    divisor = y + 3 * tf.cast(y == 0, y.dtype)
    return (
        each("Add AddV2 Sub Mul Maximum Minimum SquaredDifference DivNoNan Atan2", x=x, y=y),
        each("Div RealDiv FloorDiv FloorMod Mod TruncateMod TruncateDiv", x=x, y=divisor),
        each("Equal NotEqual Less LessEqual Greater GreaterEqual", x=tf.round(x), y=y),
        each("Xdivy Xlogy Xlog1py", x=y, y=abs(x) * tf.cast(y != 0, y.dtype)),
        each("LogicalAnd LogicalOr", x=x > 0, y=y > 0),
        [raw.MulNoNan(x=x / y, y=y), abs(x) ** y, ~(x > 0), tf.add_n([x, x * x, x]), tf.where(x > 0, x, y)],
        [raw.Select(condition=x[:, 0] > 0, x=x, y=-x), raw.ClipByValue(t=x, clip_value_min=-1.0, clip_value_max=2.0)],
        [raw.ApproximateEqual(x=x, y=tf.round(x), tolerance=0.2), tf.cast(x, tf.int64), tf.bitcast(x, tf.int32)],
    )


@saved(i32([-7, 7, 12, -9]), i32([2, -2, 5, -4]))
def integers(x: Any, y: Any) -> Any:
    return (
        each("Div FloorDiv FloorMod Mod TruncateDiv TruncateMod BitwiseAnd BitwiseOr BitwiseXor", x=x, y=y),
        each("LeftShift RightShift Pow", x=x, y=abs(y)),
        [raw.Invert(x=x), tf.nn.relu(x), tf.reduce_mean(x * 3 - 5), tf.reduce_sum(x), tf.cast(x, tf.uint8), x / y],
    )


@saved(4 * reals(3, 4))
def activation_gradients(x: Any) -> Any:
    nn = tf.nn
    functions = [tf.sigmoid, tf.tanh, nn.relu, nn.relu6, nn.elu, nn.selu, nn.softplus, nn.softsign, nn.leaky_relu]
    positive = [tf.sqrt, tf.math.rsqrt, tf.math.reciprocal]
    return (
        [with_gradients(function, x) for function in functions],
        [with_gradients(function, abs(x) + 1) for function in positive],
        each("InvGrad", y=x, dy=x + 1) + each("SoftplusGrad", gradients=x + 1, features=x),
    )


@saved(3 * reals(5, 3))
def fake_quantisation(x: Any) -> Any:
    return (
        raw.FakeQuantWithMinMaxArgs(inputs=x),
        raw.FakeQuantWithMinMaxVars(inputs=x, min=-1.3, max=2.0, num_bits=4, narrow_range=True),
        raw.FakeQuantWithMinMaxVarsPerChannel(inputs=x, min=[-1.0, 0.5, -4], max=[2.0, 3, -1]),
    )


@saved(reals(3, 4, 2), open_batch=True)
def sizes(x: Any) -> Any:
    n = tf.shape(x)[0]
    return (
        [tf.shape(x, tf.int64), raw.ShapeN(input=[x, x[0]]), raw.Size(input=x), raw.Rank(input=x)],
        [
            tf.fill([n, 2], 1.5),
            tf.range(1, 2 * n, 2),
            tf.range(0.5, 2.0, 0.4),
            raw.LinSpace(start=1.0, stop=2.0, num=n),
        ],
        [raw.Empty(shape=[n], dtype=tf.float32, init=True), tf.one_hot([0, -1, 2], n, 5.0, -1.0, axis=0)],
        [tf.broadcast_dynamic_shape(tf.shape(x), [1, 2]), tf.ensure_shape(x, [None, 4, 2]), tf.zeros([70, 70])[n]],
        [tf.constant(2.5, tf.float16, [2]), tf.constant(7, tf.int64, [80, 80])[n], tf.constant([[True], [False]])],
        [raw.PlaceholderWithDefault(input=x, shape=x.shape), tf.debugging.check_numerics(x, "x")],
    )


@saved(reals(3, 4, 2), open_batch=True)
def movement(x: Any) -> Any:
    amounts = [[0, 1], [2, 1], [0, 0]]
    return (
        [tf.reshape(x, [-1, 8]), tf.transpose(x, [2, 0, 1]), tf.expand_dims(x, -2), tf.squeeze(x[:, :1], 1)],
        [tf.squeeze(x[:, :1]), tf.reverse(x, [0, 2]), tf.roll(x, [1, -1], [0, 1]), tf.tile(x, [2, 1, 2])],
        [tf.broadcast_to(x[:, :1], tf.shape(x)), tf.concat([x, -x], 1), raw.Concat(concat_dim=0, values=[x, -x])],
        [tf.stack([x, -x], 1), tf.unstack(x, axis=2), tf.split(x, 2, 1), tf.split(x, [1, -1], 1)],
        [tf.pad(x, amounts), tf.pad(x, amounts, constant_values=2), tf.pad(x, amounts, "REFLECT")],
        [tf.pad(x, amounts, "SYMMETRIC"), tf.math.invert_permutation([2, 0, 1])],
    )


@saved(reals(4, 4, 6, 4))
def blocks(x: Any) -> Any:
    return (
        [tf.nn.space_to_depth(x, 2), tf.nn.depth_to_space(x, 2), tf.space_to_batch(x, [3], [[1, 1]])],
        [tf.space_to_batch(x, [2, 4], [[0, 0], [1, 1]]), tf.batch_to_space(x, [2, 2], [[1, 0], [0, 2]])],
        tf.image.extract_patches(x, [1, 2, 3, 1], [1, 2, 1, 1], [1, 1, 2, 1], "SAME"),
    )


@saved(reals(5, 4, 3), i32([[1, 0], [3, 2], [1, 0], [0, 1], [2, 2]]), i32(2))
def indexing(x: Any, places: Any, i: Any) -> Any:
    rows = x[:, 0]
    scatters = "TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin"
    return (
        [x[1:4, ::-2], x[..., None, 1], x[i], x[i:, -1], x[:i], tf.slice(x, [1, 0, 1], [2, -1, 1])],
        [tf.slice(x, [i, 1, 0], [2, 2, 3]), tf.slice(x, [i, 0, 0], [-1, 1, 1]), tf.gather(x, places, axis=1)],
        [tf.gather(x, places, axis=1, batch_dims=1), raw.Gather(params=x, indices=i), tf.gather_nd(x, places)],
        [tf.scatter_nd(places, rows, x.shape), tf.tensor_scatter_nd_update(x, places[:2], rows[:2])],
        each(scatters, tensor=x, indices=places, updates=rows),
        [raw.TensorStridedSliceUpdate(input=x, begin=[1], end=[3], strides=[1], value=-x[:2]), tf.where(x > 1)],
        [
            raw.SparseToDense(
                sparse_indices=places[:2], output_shape=[4, 3], sparse_values=rows[0, :2], default_value=9.0
            )
        ],
        [tf.boolean_mask(x, x[:, 0, 0] > 0), tf.reverse_sequence(x, places[:, 0], 1), tf.repeat(x, 2, 1)],
        [tf.dynamic_partition(x, places[:, 1], 3), tf.dynamic_stitch([[2, 0], [1]], [x[:2], x[4:]])],
        [
            raw.ParallelDynamicStitch(indices=[places[0], places[1]], data=[x[:2], x[3:]]),
            raw.ListDiff(x=[0, 1, 2], y=[1]),
        ],
        [tf.searchsorted([[-1.0, 0, 0, 1]], [tf.round(rows[:, 0])], side) for side in ("left", "right")],
        raw.Bucketize(input=tf.round(x), boundaries=[-1, 0, 2]),
    )


@saved(reals(3, 4, 2), others(1, 4, 1), open_batch=True)
def movement_gradients(x: Any, y: Any) -> Any:
    functions = [
        lambda x: x[1:, ::2, 0],
        lambda x: tf.concat([x, x * x], 0),
        lambda x: tf.reduce_mean(x, [0, 2]),
        lambda x: tf.reduce_max(x, 1),
        lambda x: tf.reduce_prod(x, 2),
        lambda x: tf.gather(x, [1, 1, 0]),
        lambda x: tf.tile(tf.transpose(x), [1, 2, 1]),
    ]
    return [with_gradients(function, x) for function in functions], with_gradients(tf.multiply, x, y)


@saved(reals(5, 4), i32([0, 0, 2, 2, 3]))
def reductions(x: Any, numbers: Any) -> Any:
    unsorted = "UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin"
    return (
        each("Sum Mean Prod Max Min EuclideanNorm", input=x, axis=[0]),
        each("All Any", input=x > -1, axis=-1, keep_dims=True),
        [tf.argmax(x, 1), tf.argmin(x, 0, tf.int32), tf.cumsum(x, 1, True, True), tf.math.cumprod(x), tf.nn.l2_loss(x)],
        [list(tf.math.top_k(x, 2)), tf.sort(x, 0), tf.math.in_top_k(numbers, x, 2), list(tf.unique(3 - numbers))],
        [list(tf.unique_with_counts(numbers)), raw.Bincount(arr=numbers, size=3, weights=x[:, 0])],
        raw.DenseBincount(input=numbers, size=5, weights=tf.zeros([0], tf.int32), binary_output=True),
        each(unsorted, data=x, segment_ids=2 - numbers, num_segments=4),
        each("SegmentSum SegmentMean SegmentProd SegmentMax SegmentMin", data=x, segment_ids=numbers),
    )


@saved(reals(2, 3, 3), others(2, 3, 4))
def matrices(a: Any, b: Any) -> Any:
    linalg, positive = tf.linalg, tf.matmul(a, a, transpose_b=True) + tf.eye(3)
    parts = {"input": b, "k": 1, "padding_value": 0.0}
    shape = {"diagonal": a, "k": -1, "num_rows": -1, "num_cols": -1, "padding_value": 2.0}
    return (
        [tf.matmul(a[0], b[0], transpose_a=True), a @ b[0], raw.BatchMatMul(x=b, y=b, adj_y=True)],
        [raw.BatchMatMulV3(x=a, y=b, Tout=tf.float32), tf.einsum("bij,bik->kj", a, b), linalg.det(a)],
        [linalg.solve(a, b, adjoint=True), linalg.triangular_solve(positive, b, lower=False), linalg.inv(positive)],
        [linalg.cholesky(positive), linalg.band_part(b, 1, 0), linalg.band_part(b, -1, 1), linalg.trace(a)],
        [raw.MatrixDiag(diagonal=a), raw.Diag(diagonal=a[0, 0]), raw.DiagPart(input=a[0]), raw.MatrixDiagPart(input=b)],
        each("MatrixDiagV2 MatrixDiagV3", **shape) + each("MatrixDiagPartV2 MatrixDiagPartV3", **parts),
        each("MatrixSetDiagV2 MatrixSetDiagV3", input=b, diagonal=a[:, 0], k=1),
        raw.MatrixSetDiag(input=b, diagonal=a[:, 0]),
    )


@saved(reals(2, 7, 6, 4), others(3, 2, 4, 2), open_batch=True)
def convolutions(x: Any, w: Any) -> Any:
    nn, w = tf.nn, tf.ensure_shape(w, [3, 2, 4, 2])
    functions = [
        lambda x, w: nn.conv2d(x, w, 2, "SAME"),
        lambda x, w: nn.conv2d(x, w, 1, [[0, 0], [2, 0], [1, 3], [0, 0]]),
        lambda x, w: nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME"),
        lambda x, w: nn.conv3d(x[:, None], w[None], [1, 1, 2, 1, 1], "VALID"),
    ]
    shape = [tf.shape(x)[0], 14, 11, 2]
    return (
        [with_gradients(function, x, w) for function in functions],
        [
            nn.conv2d(x, w, 1, "SAME", dilations=2),
            nn.conv2d_transpose(x, tf.transpose(w, [0, 1, 3, 2]), shape, 2, "SAME"),
        ],
        [nn.convolution(x, w, 1, "SAME", dilations=2), nn.convolution(x[:, :, 0], w[:, 0], 1, "VALID", dilations=3)],
        [nn.depthwise_conv2d(x, w, [1, 1, 1, 1], "SAME", dilations=[2, 2]), nn.conv2d(x, w[:, :, :2], 1, "VALID")],
        nn.conv2d(tf.transpose(x, [0, 3, 1, 2]), w, [1, 1, 2, 1], "SAME", "NCHW"),
    )


@saved(reals(2, 7, 6, 3), open_batch=True)
def pools(x: Any) -> Any:
    nn = tf.nn
    functions = [
        lambda x: nn.max_pool2d(x, 3, 2, "SAME"),
        lambda x: nn.avg_pool2d(x, 3, 2, "SAME"),
        lambda x: nn.avg_pool2d(x, 2, 2, "VALID"),
        lambda x: raw.MaxPoolV2(input=x, ksize=[1, 2, 3, 1], strides=[1, 1, 2, 1], padding="VALID"),
        lambda x: nn.max_pool3d(x[..., None], 2, 2, "SAME"),
        lambda x: nn.avg_pool3d(x[..., None], 2, 1, "SAME"),
    ]
    return [with_gradients(function, x) for function in functions]


@saved(reals(3, 4, 2, 5), fractions(4, 5))
def norms(x: Any, numbers: Any) -> Any:
    scale, offset, mean, variance = tf.unstack(numbers)
    results = []
    for version in ("", "V2", "V3"):
        for trains in (False, True):

            def normalised(x: Any, scale: Any, offset: Any, name: str = version, trains: bool = trains) -> Any:
                return getattr(raw, "FusedBatchNorm" + name)(
                    x=x,
                    scale=scale,
                    offset=offset,
                    mean=mean,
                    variance=variance,
                    is_training=trains,
                    exponential_avg_factor=0.25,
                )

            results += with_gradients(lambda *inputs, layer=normalised: layer(*inputs)[0], x, scale, offset)
            results += normalised(x, scale, offset)[1:3] if trains else []
    return (
        [results, with_gradients(tf.nn.bias_add, x, offset), tf.nn.bias_add(x, numbers[:, 0], "NCHW")],
        [tf.nn.local_response_normalization(x, 1, 2.0, 0.3, 0.75), tf.nn.softmax(x), tf.nn.log_softmax(x, 1)],
    )


@saved(3 * reals(4, 5), fractions(4, 5), i64([1, 4, 0, 1]))
def losses(logits: Any, shares: Any, classes: Any) -> Any:
    return (
        list(raw.SoftmaxCrossEntropyWithLogits(features=logits, labels=shares)),
        list(raw.SparseSoftmaxCrossEntropyWithLogits(features=logits, labels=classes)),
    )


@saved(reals(2, 5, 4, 2), open_batch=True)
def resizing(x: Any) -> Any:
    names = "ResizeBilinear ResizeNearestNeighbor ResizeBicubic"
    settings = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
    boxes = [[0.1, 0.2, 0.9, 0.7], [0.8, -0.2, 0.3, 1.1]]
    return (
        [each(names, images=x, size=size, **setting) for size in ([7, 9], [3, 8]) for setting in settings],
        [with_gradients(lambda x, way=way: tf.image.resize(x, [7, 3], way), x) for way in ("bilinear", "nearest")],
        [tf.image.crop_and_resize(x, boxes, [1, 0], [3, 4], way, 2) for way in ("bilinear", "nearest")],
        tf.image.crop_and_resize(x, boxes, [1, 1], [1, 1]),
    )


@saved(np.concatenate([fractions(12, 2), fractions(12, 2) + 0.6], 1), fractions(12))
def suppression(boxes: Any, scores: Any) -> Any:
    given = {"boxes": boxes, "scores": scores, "max_output_size": 7, "iou_threshold": 0.3}
    return (
        each("NonMaxSuppression NonMaxSuppressionV2", **given)
        + each("NonMaxSuppressionV3", **given, score_threshold=0.5),
        list(raw.NonMaxSuppressionV4(**given, score_threshold=0.5, pad_to_max_output_size=True)),
        list(raw.NonMaxSuppressionV5(**given, score_threshold=0.2, soft_nms_sigma=0.0)),
    )


@saved(reals(3, 40), open_batch=True)
def spectra(x: Any) -> Any:
    signal, z = tf.signal, tf.complex(x[:, :6], x[:, 6:12])
    frames = signal.stft(x, 16, 8)
    return (
        [signal.fft(z), signal.ifft(z), signal.fft2d(z), signal.ifft2d(z), signal.rfft2d(x[:2, :6], [2, 6])],
        [
            signal.irfft2d(z[:2], [2, 10]),
            frames,
            abs(frames),
            signal.inverse_stft(frames, 16, 8),
            signal.dct(x, norm="ortho"),
        ],
        [tf.math.real(z), tf.math.imag(z), tf.math.angle(z), tf.math.conj(z) * z[:1] / (z + 2j), tf.reduce_sum(-z, 1)],
        tf.cast(x, tf.complex64) - 1j,
    )


@saved(i32([7, -3]))
def stateless_random(seed: Any) -> Any:
    random, bounds = tf.random, {"minval": -5, "maxval": 90}
    return (
        [random.stateless_uniform([3, 3], seed), random.stateless_normal([7], seed)],
        [
            random.stateless_uniform([6], seed, dtype=tf.int32, **bounds),
            raw.StatelessRandomUniformInt(shape=[5], seed=seed, **bounds),
        ],
        each("StatelessRandomUniform StatelessRandomNormal", shape=[5], seed=tf.cast(seed, tf.int64)),
    )


@saved(f32([[0, 1, 2]]))
def stateful_random(logits: Any) -> Any:
    """Ingot's numbers are its own, so these are facts about them, which are true but once in a billion runs."""
    count = 40000

    def moments(x: Any) -> Any:
        return tf.cast(tf.round(5 * tf.stack(tf.nn.moments(tf.cast(x, tf.float32), 0))), tf.int32)

    shuffled = tf.random.shuffle(tf.range(50))
    return (
        [moments(tf.random.uniform([count]) * 1.2), moments(tf.random.normal([count], seed=1))],
        [moments(tf.random.uniform([count], 1, 4, tf.int32)), moments(tf.random.categorical(logits, count)[0])],
        [tf.sort(shuffled), tf.reduce_any(shuffled != tf.range(50))],
    )
