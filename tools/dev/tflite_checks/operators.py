"""Small TensorFlow functions, each of which the converter turns into one operator, or a few."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

IMAGE = (2, 9, 8, 4)
ROWS = (5, 24)


@dataclass
class Source:
    """A function of float tensors, which are drawn evenly from a range."""

    function: Callable[..., Any]
    shapes: tuple[tuple[int, ...], ...]
    low: float = -3
    high: float = 4


def of(function: Callable[..., Any], *shapes: tuple[int, ...], low: float = -3, high: float = 4) -> Source:
    return Source(function, shapes or (IMAGE,), low, high)


def weights(*shape: int) -> Any:
    return np.random.default_rng(shape).normal(0, 0.2, shape).astype(np.float32)


def places(x: Any, count: int) -> Any:
    """Indices below `count` that depend on data."""
    return tf.argmax(x[..., :count], -1, tf.int32)


def unary() -> dict[str, Source]:
    math, nn = tf.math, tf.nn
    anywhere = [math.abs, math.ceil, math.cos, math.exp, math.floor, math.negative, math.round, math.sigmoid, math.sign]
    anywhere += [math.sin, math.square, math.tanh, math.softplus, nn.elu, nn.gelu, nn.leaky_relu, nn.log_softmax]
    anywhere += [nn.relu, nn.relu6, nn.selu, nn.silu, nn.softmax, nn.softsign]
    return {
        **{function.__name__: of(function) for function in anywhere},
        **{function.__name__: of(function, low=0.1) for function in (math.log, math.rsqrt, math.sqrt, math.reciprocal)},
        "gelu_approximate": of(lambda x: nn.gelu(x, approximate=True)),
        "hard_swish": of(lambda x: x * nn.relu6(x + 3) * (1 / 6)),
        "relu6_wide": of(nn.relu6, low=-9, high=9),
        "relu_n1_to_1": of(lambda x: tf.maximum(-1.0, tf.minimum(x, 1.0))),
        "relu_0_to_1": of(lambda x: tf.maximum(0.0, tf.minimum(x, 1.0))),
        "clip": of(lambda x: tf.clip_by_value(x, -0.7, 2.2)),
        "prelu": of(lambda x: nn.relu(x) + -weights(1, 1, 4) * nn.relu(-x)),
        "l2_normalization": of(lambda x: math.l2_normalize(x, -1), ROWS),
        "local_response_normalization": of(lambda x: nn.local_response_normalization(x, 2, 1.5, 0.3, 0.6)),
        "cast": of(lambda x: tf.cast(tf.cast(x, tf.int32), tf.float32)),
        "zeros_like": of(lambda x: tf.concat([tf.zeros_like(x), x], 0)),
        "fake_quant": of(lambda x: tf.quantization.fake_quant_with_min_max_args(x, -2, 3)),
    }


def binary() -> dict[str, Source]:
    math = tf.math
    anywhere = [math.add, math.subtract, math.multiply, math.maximum, math.minimum, math.squared_difference]
    anywhere += [math.equal, math.not_equal, math.less, math.less_equal, math.greater, math.greater_equal]
    positive = [math.divide, math.floordiv, math.floormod, math.pow]
    return {
        **{function.__name__: of(function, IMAGE, (8, 4)) for function in anywhere},
        **{function.__name__: of(function, IMAGE, (8, 4), low=1) for function in positive},
        "atan2": of(math.atan2, IMAGE, IMAGE),
        "add_constant_relu": of(lambda x: tf.nn.relu(x + weights(4))),
        "multiply_constant": of(lambda x: x * weights(8, 1)),
        "add_n": of(lambda *terms: tf.add_n(terms), IMAGE, IMAGE, IMAGE),
        "logical": of(lambda x, y: ~(x > 1) & (y > 0) | (x < -2), IMAGE, IMAGE),
        "select": of(lambda x, y: tf.where(x > 0, x, y), IMAGE, IMAGE),
        "select_broadcast": of(lambda x, y: tf.where(y > 0, x, y), IMAGE, (8, 4)),
    }


def layers() -> dict[str, Source]:
    nn, wide = tf.nn, (1, 9, 8, 16)
    return {
        "conv": of(lambda x: nn.relu(nn.conv2d(x, weights(3, 3, 16, 12), 1, "SAME") + weights(12)), wide),
        "conv_strided": of(lambda x: nn.relu6(nn.conv2d(x, weights(3, 2, 16, 12), [2, 3], "VALID")), wide),
        "conv_dilated": of(lambda x: nn.conv2d(x, weights(3, 3, 16, 12), 1, "SAME", dilations=2), wide),
        "conv_groups": of(lambda x: nn.conv2d(x, weights(3, 3, 8, 16), 1, "SAME"), wide),
        "conv_1d": of(lambda x: nn.conv1d(x, weights(5, 16, 16), 2, "SAME"), (2, 19, 16)),
        "conv_3d": of(lambda x: nn.conv3d(x, weights(2, 3, 3, 4, 16), [1, 1, 2, 1, 1], "SAME"), (1, 4, 6, 5, 4)),
        "depthwise": of(lambda x: nn.depthwise_conv2d(x, weights(3, 3, 128, 1), [1, 2, 2, 1], "SAME"), (1, 7, 8, 128)),
        "depthwise_multiplier": of(lambda x: nn.depthwise_conv2d(x, weights(5, 5, 16, 3), [1] * 4, "VALID"), wide),
        "transpose_conv": of(
            lambda x: nn.conv2d_transpose(x, weights(3, 3, 8, 16), [1, 18, 16, 8], 2) + weights(8), wide
        ),
        "transpose_conv_valid": of(
            lambda x: nn.conv2d_transpose(x, weights(4, 3, 8, 16), [1, 20, 17, 8], 2, "VALID"), wide
        ),
        "transpose_conv_3d": of(
            lambda x: nn.conv3d_transpose(x, weights(2, 3, 3, 5, 4), [1, 8, 6, 10, 5], 2), (1, 4, 3, 5, 4)
        ),
        "fully_connected": of(lambda x: nn.relu(x @ weights(24, 50) + weights(50)), ROWS),
        "fully_connected_3d": of(lambda x: x @ weights(24, 50), (2, 5, 24)),
        "batch_matmul": of(tf.matmul, (2, 3, 5, 7), (2, 3, 7, 6)),
        "batch_matmul_turned": of(lambda a, b: tf.matmul(a, b, adjoint_b=True), (2, 5, 7), (1, 6, 7)),
        "batch_matmul_constant": of(lambda x: x @ weights(2, 24, 30), (2, 5, 24)),
        "max_pool": of(lambda x: nn.max_pool2d(x, 3, 2, "SAME")),
        "average_pool": of(lambda x: nn.avg_pool2d(x, [3, 2], 2, "SAME")),
        "embedding": of(lambda x: tf.gather(weights(20, 64), places(x, 20)), ROWS),
        "rfft": of(lambda x: tf.abs(tf.signal.rfft2d(x)), (2, 8, 16)),
    }


def reductions() -> dict[str, Source]:
    functions = [tf.reduce_max, tf.reduce_mean, tf.reduce_min, tf.reduce_sum]
    return {
        **{each.__name__: of(lambda x, each=each: each(x, [1, 2])) for each in functions},
        **{f"{each.__name__}_kept": of(lambda x, each=each: each(x, -1, keepdims=True)) for each in functions},
        "reduce_prod": of(lambda x: tf.reduce_prod(x, -1), low=0.5, high=1.5),
        "reduce_any": of(lambda x: tf.reduce_any(x > 3, -1)),
        "reduce_all": of(lambda x: tf.reduce_all(x > -2, -1)),
        "arg_max": of(lambda x: tf.argmax(x, 1, tf.int32)),
        "arg_min": of(lambda x: tf.argmin(x, -1)),
        "cumsum": of(lambda x: tf.cumsum(x, 1, exclusive=True, reverse=True)),
        "top_k": of(lambda x: tuple(tf.math.top_k(x, 3)), ROWS),
        "segment_sum": of(lambda x: tf.math.segment_sum(x, [0, 0, 1, 2, 2]), ROWS),
        "unsorted_segment_max": of(lambda x: tf.math.unsorted_segment_max(x, [1, 0, 1, 2, 0], 3), ROWS),
    }


def movement() -> dict[str, Source]:
    margins, nn = [[0, 0], [1, 2], [2, 1], [0, 0]], tf.nn
    return {
        "reshape": of(lambda x: tf.reshape(x, [-1, 16])),
        "transpose": of(lambda x: tf.transpose(x, [2, 0, 3, 1])),
        "squeeze": of(lambda x: tf.expand_dims(tf.squeeze(x, 1), 0), (3, 1, 5)),
        "concatenation": of(lambda x, y: tf.concat([x, 3 * y], 2), IMAGE, IMAGE),
        "pack": of(lambda x, y: tf.stack([x, y], 1), ROWS, ROWS),
        "unpack": of(lambda x: tuple(tf.unstack(x, axis=3))),
        "split": of(lambda x: tuple(tf.split(x, 2, 2))),
        "split_v": of(lambda x: tuple(tf.split(x, [2, -1, 3], 1))),
        "slice": of(lambda x: tf.slice(x, [0, 2, 1, 0], [-1, 4, 5, 3])),
        "strided_slice": of(lambda x: x[1, ::-2, 1:7:3]),
        "pad": of(lambda x: tf.pad(x, margins)),
        "pad_v2": of(lambda x: tf.pad(x, margins, constant_values=1.5)),
        "mirror_pad": of(lambda x: tf.pad(tf.pad(x, margins, "REFLECT"), margins, "SYMMETRIC")),
        "reverse": of(lambda x: tf.reverse(x, [1])),
        "reverse_sequence": of(lambda x: tf.reverse_sequence(x, [4, 7], 1, 0)),
        "tile": of(lambda x: tf.tile(x, [2, 3]), ROWS),
        "broadcast_to": of(lambda x: tf.broadcast_to(x, [2, 1, 3, 5, 24]), ROWS),
        "gather": of(lambda x: tf.gather(x, [[3, 0], [7, 7]], axis=2)),
        "gather_by_data": of(lambda x: tf.gather(x, places(x, 9), batch_dims=1), ROWS),
        "gather_nd": of(lambda x: tf.gather_nd(x, [[1, 3], [0, 8]])),
        "scatter_nd": of(lambda x: tf.scatter_nd([[6], [0], [3], [2], [5]], x, [8, 24]), ROWS),
        "one_hot": of(lambda x: tf.one_hot(places(x, 6), 6), ROWS),
        "matrix_diag": of(tf.linalg.diag, (3, 5)),
        "matrix_set_diag": of(tf.linalg.set_diag, (3, 5, 5), (3, 5)),
        "where": of(lambda x: tf.where(x > 1), ROWS),
        "depth_to_space": of(lambda x: nn.depth_to_space(x, 2)),
        "space_to_depth": of(lambda x: nn.space_to_depth(x, 2), (2, 6, 8, 3)),
        "space_to_batch": of(lambda x: tf.space_to_batch(x, [2, 2], [[1, 0], [2, 2]])),
        "batch_to_space": of(lambda x: tf.batch_to_space(x, [2, 1], [[1, 0], [0, 2]])),
        "resize_bilinear": of(lambda x: tf.image.resize(x, [14, 5])),
        "resize_bilinear_corners": of(lambda x: tf.compat.v1.image.resize_bilinear(x, [17, 20], align_corners=True)),
        "resize_nearest": of(lambda x: tf.image.resize(x, [14, 5], "nearest")),
    }


def control() -> dict[str, Source]:
    def loop(x: Any) -> Any:
        return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.tanh(y @ weights(24, 24))), (0, x))[1]

    return {"while": of(loop, ROWS), "if": of(lambda x: tf.cond(x[0, 0] > 0, lambda: x * 2, lambda: x - 1), ROWS)}


def catalogue() -> dict[str, Source]:
    return unary() | binary() | layers() | reductions() | movement() | control()
