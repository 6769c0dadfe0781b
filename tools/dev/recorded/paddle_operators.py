"""Paddle's operators on tensors, a family to a case."""

from typing import Any

import numpy as np
import paddle
from paddle import nn
from paddle.nn import functional
from paddle.vision import ops

from .archive import f32, fractions, i32, i64, others, reals
from .paddle_recorder import IS_OLD, old_op, static


def each(module: Any, names: str, *arguments: Any, **settings: Any) -> list[Any]:
    return [getattr(module, name)(*arguments, **settings) for name in names.split()]


def boxes_among(*shape: int) -> Any:
    corners = fractions(*shape, 4)
    return 40 * np.concatenate([corners[..., :2] / 2, corners[..., :2] / 2 + corners[..., 2:]], -1)


@static(3 * reals(3, 4), fractions(3, 4), open_batch=True)
def functions_of_one(x: Any, p: Any) -> Any:
    return (
        each(paddle, "abs atan ceil cos cosh erf exp expm1 floor reciprocal round sign sin sinh square tan tanh", x),
        each(paddle, "acos asin log log10 log1p log2 rsqrt sqrt", p),
        each(paddle, "isfinite isinf isnan", paddle.log(paddle.round(x))),
        each(functional, "relu relu6 sigmoid silu swish gelu elu selu celu softplus softsign log_sigmoid mish", x),
        each(functional, "tanhshrink thresholded_relu hardsigmoid hardswish hardshrink softshrink hardtanh", x),
        each(functional, "leaky_relu softmax log_softmax", x),
        [functional.gelu(x, True), functional.softplus(x, 2, 3), functional.elu(x, 0.5), functional.softmax(x, 0)],
        [paddle.scale(x, 2, 3, False), 1 - x, paddle.pow(p, 2.5), paddle.clip(x, -1), x.astype("int64"), x.clone()],
        [paddle.increment(x[0, :1] * 1, 2), paddle.assign(x), paddle.add_n([x, p, x])],
    )


@static(3 * reals(3, 4), f32([1.5, -2, 1, 0.25]), i64([-7, 7, 12, -9]), i64([2, -2, 5, -4]))
def functions_of_two(x: Any, y: Any, a: Any, b: Any) -> Any:
    return (
        each(paddle, "add subtract multiply divide maximum minimum remainder", x, y),
        each(paddle, "equal not_equal less_than less_equal greater_than greater_equal", paddle.round(x), y),
        each(paddle, "logical_and logical_or logical_xor", x > 0, y > 0),
        each(paddle, "bitwise_and bitwise_or bitwise_xor remainder", a, b),
        [paddle.floor_divide(a.abs(), b.abs()), paddle.pow(x.abs(), y), paddle.bitwise_not(a)],
        [paddle.logical_not(x > 0), paddle.where(x > 0, x, y), paddle.masked_fill(x, x > 0, 2.0)],
    )


@static(reals(2, 4, 4, 6), fractions(2, 4, 4, 6), open_batch=True)
def rarer_functions(x: Any, p: Any) -> Any:
    return (
        each(paddle, "asinh trunc stanh", 2 * x),
        each(paddle, "amax amin cumprod", x, 1),
        [paddle.acosh(p + 1), paddle.atanh(p), paddle.logit(p), paddle.logit(p, 0.2), paddle.atan2(x, p)],
        [paddle.lerp(x, -x, p), paddle.mv(x[0, 0], p[0, 0, 0]), paddle.linalg.inv(p[..., :4] + 3 * paddle.eye(4))],
        [paddle.broadcast_tensors([x, p[0]]), paddle.crop(x, [1, 2, -1, 2], [0, 1, 1, 3]), paddle.linalg.norm(x)],
        [functional.max_pool2d(x, 3, 2, 1, True), functional.adaptive_max_pool2d(x, [3, 4], True)],
        paddle.where(x < 99, x, paddle.empty([2, 4, 4, 6])),
    )


@static(reals(2, 3, 7, 9), f32([0.5, 1.5, -2.5]), open_batch=True)
def corner_cases(x: Any, halves: Any) -> Any:
    return (
        [functional.interpolate(x, scale_factor=1.05, mode=mode) for mode in ("nearest", "bilinear", "bicubic")],
        [functional.max_pool2d(x, 2, 2, 1, ceil_mode=True), paddle.round(halves), x[..., -1:-20:-2]],
    )


@static(reals(3, 4, 5), f32([1.5]), fractions(4), only_old=True)
def rounding(x: Any, scale: Any, scales: Any) -> Any:
    fake, both = "fake_{}quantize_dequantize_{}abs_max".format, "Out OutScale"
    whole = {"X": x, "Scale": scale, "ZeroPoint": scale * 0}
    channels = {"X": x, "Scale": scales, "ZeroPoint": scales * 0}
    return (
        old_op(fake("", ""), {"X": x}, both, bit_length=4)[0],
        old_op(fake("channel_wise_", ""), {"X": x}, both, quant_axis=1)[0],
        [
            old_op(fake("", "moving_average_"), {"X": x, "InScale": scale}, both, is_test=True, round_type=t)[0]
            for t in (0, 1)
        ],
        old_op("moving_average_abs_max_scale", {"X": x}, both, is_test=True)[0],
        [old_op(name, whole, "Y", quant_axis=-1, is_test=True) for name in ("quantize_linear", "dequantize_linear")],
        [old_op(name, channels, "Y", quant_axis=1, is_test=True) for name in ("quantize_linear", "dequantize_linear")],
    )


@static(reals(2, 3, 4), open_batch=True)
def creation(x: Any) -> Any:
    count = paddle.shape(x)[0]
    return (
        [paddle.full([count, 2], 1.5), paddle.full_like(x, 2, "int32"), paddle.shape(x), paddle.numel(x)],
        [paddle.arange(count), paddle.arange(1, 2, 0.25, "float32"), paddle.linspace(0, 1, 5), paddle.eye(3, 4)],
        [paddle.assign(reals(2, 2)), paddle.assign(i64([1, 1 << 40])), paddle.full([2], x[0, 0, 0])],
        [functional.one_hot(x.argmax(-1), 4), functional.sequence_mask(x.argmin(1), 5), x.tril(), x.triu(1)],
    )


@static(reals(2, 3, 4), open_batch=True)
def movement(x: Any) -> Any:
    images = x.unsqueeze([1])
    return (
        [x.reshape([0, -1]), x.reshape([paddle.shape(x)[0], 2, 6]), x.flatten(1), images, images.squeeze([1, 2])],
        [x.transpose([2, 0, 1]), x.flip([1, 2]), x.roll(1, 2), x.roll(5), paddle.concat([x, -x], 1), x.tile([1, 2])],
        [paddle.stack([x, -x], -1), x.split(2, 2), x.split([1, -1], 1), x.unbind(1), paddle.unstack(x, 2)],
        [images.expand([-1, 2, 3, 4]), x[:, :1].expand_as(x), x.repeat_interleave(2, 1)],
        [x[0].repeat_interleave(paddle.assign(i64([2, 0, 1])), 0), paddle.meshgrid(x[0, 0], x[0, 1, :3])],
        [functional.pad(images, [1, 2, 2, 0], mode) for mode in ("constant", "reflect", "replicate", "circular")],
        functional.pad(x, [0, 1, 2, 0, 1, 1], value=3.0),
    )


@static(reals(4, 3, 5), i64([2, 0, 2]), i64([[0, 1], [3, 2]]))
def indexing(x: Any, rows: Any, places: Any) -> Any:
    order, put = x.argsort(-1)[..., :2], paddle.static.setitem
    return (
        [x[1:3], x[:, -1], x[::2, ::-1, 1::3], x[rows[0]], x[:, rows[1] : rows[0]], x[x > 0]],
        [paddle.gather(x, rows, 1), paddle.index_select(x, rows, 2), paddle.gather_nd(x, places)],
        [paddle.index_sample(x[0], order[0]), paddle.take_along_axis(x, order, 2), paddle.nonzero(x > 1)],
        [paddle.put_along_axis(x, order, -x[..., :2], 2, reduce) for reduce in ("assign", "add", "mul")],
        [paddle.scatter(x, rows[:2], -x[:2]), paddle.scatter(x, rows, x[:3], False), paddle.masked_select(x, x > 0)],
        [paddle.scatter_nd_add(x, places, x[0, :2]), put(x * 2, (slice(1, 3), 0), 4.0), put(x * 3, 1, x[0])],
        [paddle.index_put(x, (rows[:2],), x[:2] * 2), paddle.index_add(x, rows, 1, -x), x[[0, 1], [1, 2]]],
        nn.Embedding(4, 3, padding_idx=0)(places),
    )


@static(reals(2, 3, 4), open_batch=True)
def reductions(x: Any) -> Any:
    return (
        each(paddle, "sum prod max min mean logsumexp", x),
        each(paddle, "sum prod max min mean logsumexp", x, [0, 2], keepdim=True),
        each(paddle, "all any sum", x > -1, 1),
        each(paddle, "argmax argmin cumsum", x),
        each(paddle, "argmax argmin cumsum argsort sort", x, 1),
        [paddle.linalg.norm(x, order, 1) for order in (1, 2, 3, np.inf)],
        [paddle.topk(x, 2), paddle.topk(x, 2, 1, False), x.argsort(2, True), functional.normalize(x)],
    )


@static(reals(2, 4, 3, 5), others(2, 5, 3), open_batch=True)
def layers(x: Any, y: Any) -> Any:
    def varied(name: str, *arguments: Any) -> Any:
        settings = {key: nn.initializer.Normal() for key in ("weight_attr", "bias_attr")}
        return getattr(nn, name)(*arguments, **settings)

    norm = varied("BatchNorm2D", 4)
    norm.eval()
    return (
        [norm(x), varied("GroupNorm", 2, 4)(x), varied("InstanceNorm2D", 4)(x), varied("LayerNorm", [3, 5])(x)],
        [varied("Linear", 5, 2)(x), nn.PReLU(4, weight_attr=nn.initializer.Normal())(x), nn.PReLU()(x)],
        [paddle.bmm(x[:, 0], y), paddle.matmul(y, x[:, 1], True, True), paddle.dot(y[:, 0], y[:, 1])],
        [paddle.addmm(y[0, :1], x[0, 0], y[0], 2.0, 3.0), paddle.einsum("bcij,bjk->bck", x, y)],
        [functional.dropout(x, 0.3, training=False, mode=mode) for mode in ("upscale_in_train", "downscale_in_infer")],
    )


@static(reals(2, 3, 4, 4), renamed=("batch_norm", "sync_batch_norm"))
def synchronised_norm(x: Any) -> Any:
    """Only Paddle for GPUs has this operator. In inference it is a batch norm."""
    norm = nn.BatchNorm2D(3, weight_attr=nn.initializer.Normal(), bias_attr=nn.initializer.Normal())
    norm.eval()
    return norm(x)


@static(reals(2, 4, 7, 6), open_batch=True)
def windows(x: Any) -> Any:
    volume, last = x.unsqueeze(1), x.transpose([0, 2, 3, 1])
    offsets = x[:, :2].tile([1, 9, 1, 1])
    return (
        [nn.Conv2D(4, 3, 3, 2, "SAME")(x), nn.Conv2D(4, 4, 3, 1, [1, 2, 0, 1], 2, 4)(x), nn.Conv3D(1, 2, 2)(volume)],
        [nn.Conv2D(4, 6, 2, groups=2, data_format="NHWC")(last), nn.Conv1D(4, 2, 3)(x[:, :, 0])],
        [nn.Conv2DTranspose(4, 2, 3, 2, 1, 1)(x), nn.Conv2DTranspose(4, 4, 2, 2, groups=4)(x)],
        [nn.Conv3DTranspose(1, 2, 2, 2)(volume), nn.Conv2DTranspose(4, 2, 3, 2)(x, [16, 13])],
        [ops.DeformConv2D(4, 2, 3, padding=1)(x, offsets, mask) for mask in (None, functional.sigmoid(offsets[:, :9]))],
        each(functional, "max_pool2d avg_pool2d", x, 3, 2, 1, ceil_mode=True),
        each(functional, "max_pool2d avg_pool2d", x[:, :, :1], 2, 2),
        each(functional, "max_pool3d avg_pool3d", volume, 2),
        [
            functional.avg_pool2d(x, 3, 2, 1, exclusive=False),
            functional.max_pool2d(last, 3, 2, "SAME", data_format="NHWC"),
        ],
        [functional.adaptive_avg_pool2d(x, 1), functional.adaptive_avg_pool2d(x, [3, 4])],
        functional.unfold(x, [2, 3], 2, [1, 0, 0, 2]),
    )


@static(reals(2, 4, 4, 6), others(2, 2, 3), open_batch=True)
def images(x: Any, maps: Any) -> Any:
    resize, grid = functional.interpolate, functional.affine_grid(maps, [2, 4, 3, 5], False)
    return (
        [resize(x, size, mode=mode) for mode in ("nearest", "bilinear", "bicubic") for size in ([7, 4], [1, 9])],
        [resize(x, None, scale, mode) for mode in ("nearest", "bilinear", "bicubic") for scale in (2, [1.7, 0.6])],
        [resize(x, [7, 4], None, "bilinear", True), resize(x, [7, 4], None, "bilinear", False, 1)],
        [resize(x, paddle.shape(x)[2:] * 2), resize(x[:, 0], [9], mode="linear", data_format="NCW")],
        resize(x.unsqueeze(1), [3, 5, 7], mode="trilinear", data_format="NCDHW"),
        each(functional, "pixel_shuffle pixel_unshuffle channel_shuffle", x, 2),
        [functional.grid_sample(x, grid, "bilinear", edge, False) for edge in ("zeros", "border", "reflection")],
        functional.grid_sample(x, grid, "nearest"),
    )


@static(reals(3, 5, 4), i64([5, 2, 3]), open_batch=True)
def recurrences(x: Any, lengths: Any) -> Any:
    return (
        nn.LSTM(4, 3, 2, "bidirect")(x, sequence_length=lengths),
        [nn.GRU(4, 3)(x), nn.SimpleRNN(4, 3, activation="relu")(x), nn.SimpleRNN(4, 3, direction="bidirect")(x)],
        functional.gather_tree(x.argsort(2), x.argsort(1) % 4),
    )


@static(reals(2, 14, 4, 5), i32([[60, 80], [50, 90]]), boxes_among(6), i32([4, 2]))
def boxes(x: Any, sizes: Any, regions: Any, counts: Any) -> Any:
    image = paddle.zeros([2, 3, 40, 50])
    priors, variances = ops.prior_box(x, image, [8.0], [15.0], [2.0], flip=True, clip=True)
    deltas = x[:, :, :, :4].reshape([2, -1, 4])[:, :6]
    return (
        ops.yolo_box(x, sizes, [10, 13, 16, 30], 2, 0.4, 8, scale_x_y=1.05),
        ops.yolo_box(x, sizes, [10, 13, 16, 30], 1, 0.3, 8, False, iou_aware=True),
        [priors, variances, ops.prior_box(x, image, [8.0], [15.0], [3.0], min_max_aspect_ratios_order=True)],
        ops.box_coder(regions, [0.1, 0.1, 0.2, 0.2], deltas, "decode_center_size", False),
        ops.box_coder(regions, regions / 90, deltas, "decode_center_size"),
        [ops.roi_align(x, regions, counts, 2, 0.1), ops.roi_align(x, regions, counts, (2, 3), 0.1, 2, False)],
        ops.distribute_fpn_proposals(regions, 2, 3, 3, 20, rois_num=counts),
    )


@static(boxes_among(2, 24), fractions(2, 3, 24), f32([[40, 50], [35, 45]]))
def suppression(regions: Any, scores: Any, sizes: Any) -> Any:
    settings = {"score_threshold": 0.3, "nms_top_k": 15, "keep_top_k": 12, "nms_threshold": 0.4, "normalized": False}
    if IS_OLD:
        inputs = {"BBoxes": regions, "Scores": scores}
        found = old_op("multiclass_nms3", inputs, "Out Index NmsRoisNum", background_label=1, **settings)
    else:
        found = paddle._C_ops.multiclass_nms3(regions, scores, None, *settings.values(), 1.0, 1)
    anchors, deltas = regions[0].reshape([3, 4, 2, 4]), (regions / 40 - 0.5).reshape([2, 8, 3, 4])
    maps = scores[:, 0].reshape([2, 2, 3, 4])
    return (
        [found, ops.nms(regions[0], 0.3)],
        [ops.matrix_nms(regions, scores, 0.3, 0.2, 15, 12, gaussian, return_index=True) for gaussian in (False, True)],
        ops.generate_proposals(
            maps, deltas, sizes, anchors, paddle.ones_like(anchors), 20, 8, 0.5, return_rois_num=True
        ),
    )


def rotated_boxes(count: int) -> Any:
    """Some are equal, go round the other way, or share only an edge."""
    middle, sides, turn = np.split(fractions(2, count, 1, 5), [2, 4], -1)
    signs = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])
    corners = (signs * (sides + 0.5)) @ [1, 1j] * np.exp(6j * turn[..., 0]) + 3 * middle @ [1, 1j]
    corners[:, 1], corners[:, 2] = corners[:, 0], corners[:, 3, ::-1]
    corners[:, 4:7] = np.array([0, 2, 2 + 1j, 1j]) + np.array([[9], [11], [9.25]])
    return np.stack([corners.real, corners.imag], -1).reshape(2, count, 8).astype(np.float32)


@static(rotated_boxes(24), fractions(2, 3, 24))
def rotated_suppression(regions: Any, scores: Any) -> Any:
    settings = {"score_threshold": 0.1, "nms_top_k": 22, "keep_top_k": 40, "nms_threshold": 0.3, "normalized": False}
    if not IS_OLD:
        return paddle._C_ops.multiclass_nms3(regions, scores, None, *settings.values(), 1.0, -1)
    inputs = {"BBoxes": regions, "Scores": scores}
    return old_op("multiclass_nms3", inputs, "Out Index NmsRoisNum", background_label=-1, **settings)


@static(reals(2, 8, 6, 6), boxes_among(5), i32([2, 3]), i64([[3, 1, 3], [7, 1, 0], [3, 1, 3]]))
def diagonals_and_regions(x: Any, regions: Any, counts: Any, numbers: Any) -> Any:
    return (
        [paddle.diag(x[0, 0, 0], -1, 2.0), paddle.diag(x[0, :, 0], 2), paddle.diagonal(x, -1, 1, 3)],
        [functional.fold(x.reshape([2, 8, 36]), [5, 10], 2, [1, 2], 1), ops.roi_pool(x, regions, counts, 2, 0.13)],
        [paddle.unique(numbers, True, True, True), paddle.unique(numbers, True, axis=0, dtype="int32")],
    )


@static(boxes_among(1, 24), fractions(1, 3, 24), only_old=True)
def older_detectors(regions: Any, scores: Any) -> Any:
    inputs = {"BBoxes": regions, "Scores": scores}
    settings = {"score_threshold": 0.3, "nms_top_k": 15, "keep_top_k": 12, "nms_threshold": 0.4}
    return old_op("multiclass_nms", inputs, "Out", **settings), old_op(
        "multiclass_nms2", inputs, "Out Index", **settings
    )


@static(reals(2, 4, 3, 5), others(4), only_old=True)
def older_operators(x: Any, y: Any) -> Any:
    one, matrix = {"X": x}, x.reshape([8, 15])
    return (
        old_op("memcpy", one, dst_place_type=0),
        [old_op("mul", {"X": x, "Y": matrix.T}, x_num_col_dims=2), old_op("mean", one), old_op("share_data", one)],
        [old_op("matmul", {"X": x, "Y": x}, transpose_Y=True, alpha=0.5), old_op("top_k", one, "Out Indices", k=2)],
        [old_op("elementwise_add", {"X": x, "Y": y}, axis=1), old_op("flatten2", one, "Out XShape", axis=2)],
        [old_op("norm", one, "Out Norm", axis=1)[0], old_op("expand", one, expand_times=[1, 2, 1, 2])],
        [
            old_op("affine_channel", {"X": x, "Scale": y, "Bias": -y}, data_layout="NCHW"),
            old_op("shuffle_channel", one, group=2),
        ],
        old_op("fill_constant_batch_size_like", {"Input": x}, shape=[-1, 3], value=2.0, dtype=5),
        old_op("nearest_interp", one, scale=2.0, align_corners=False, interp_method="nearest"),
        old_op("bilinear_interp", one, out_h=5, out_w=4, align_corners=False, align_mode=0),
    )


@static(reals(2, 4, 3, 5), others(4), only_old=False)
def translated_operators(x: Any, y: Any) -> Any:
    """Paddle 3 writes these when it converts an older program."""
    raw = paddle._C_ops
    return (
        [raw.mean_all(x), raw.norm(x, 1, 1e-10, True)[0], raw.shape(x), raw.share_data(x)],
        [raw.affine_channel(x, y, -y, "NCHW"), raw.shuffle_channel(x, 2), raw.linear_v2(x, x[0, 0].T, y[:3], False)],
        raw.full_batch_size_like(x, [-1, 3], paddle.float32, 2.0, 0, 0, paddle.CPUPlace()),
    )
