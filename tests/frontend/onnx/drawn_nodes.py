"""Draws single ONNX nodes, with their inputs, from a seed: any opset, type, attribute and size that is allowed."""

import functools
import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import onnx

NEWEST_OPSET = 24
LARGEST = 2**63 - 1
FLOATS = ["float32", "float32", "float64"]
NUMBERS = [*FLOATS, "int8", "int32", "int64", "uint8", "uint32"]
ANY = [*NUMBERS, "bool"]


@dataclass
class Fixed:
    """An input that the model holds as a constant."""

    array: np.ndarray


@dataclass
class Node:
    operator: str
    opset: int
    inputs: list
    attributes: dict = field(default_factory=dict)
    outputs: int = 1


def fixed(values, dtype="int64"):
    return Fixed(np.array(values, dtype))


class Draw(random.Random):
    def __init__(self, operator, seed, opset=None):
        super().__init__(f"{operator} {seed}")
        self.operator = operator
        self.opset = opset or self.choice(versions(operator))
        self.schema = onnx.defs.get_schema(operator, self.opset)
        self.numbers = np.random.default_rng(self.getrandbits(32))

    def flag(self):
        return self.randint(0, 1)

    def maybe(self, value):
        return value if self.flag() else None

    def dtype(self, choices=ANY, index=0):
        name = self.schema.inputs[index].type_str
        allowed = next((c.allowed_type_strs for c in self.schema.type_constraints if c.type_param_str == name), [name])
        spelt = {"float32": "float", "float64": "double"}
        return self.choice([each for each in choices if f"tensor({spelt.get(each, each)})" in allowed])

    def size(self, least=0):
        return self.choice([least, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 7])

    def shape(self, least_rank=0, most_rank=4, least=0):
        return [self.size(least) for _ in range(self.randint(least_rank, most_rank))]

    def stretching_to(self, shape):
        return [self.choice([1, size, size]) for size in shape[self.randint(0, len(shape)) :]]

    def tensor(self, shape, dtype="float32", special=False):
        if dtype == "bool":
            return np.array(self.numbers.random(shape) < 0.6)
        if "int" in dtype:
            return np.array(self.numbers.integers(0 if dtype[0] == "u" else -5, 6, shape), dtype)
        values = np.array(self.numbers.standard_normal(shape) * 1.5, dtype)
        if special:
            odd = self.numbers.choice([np.nan, np.inf, -np.inf, 0.0, -0.0, 0.5, -1.5, 2.5, 1.0], shape)
            values = np.where(self.numbers.random(shape) < 0.3, odd, values).astype(dtype)
        return values

    def data(self, least_rank=0, most_rank=4, least=0, types=ANY):
        return self.tensor(self.shape(least_rank, most_rank, least), self.dtype(types))

    def indices(self, shape, size, dtype="int64"):
        return np.array(self.numbers.integers(-size if self.opset >= 11 else 0, size, shape), dtype)

    def spelt(self, axis, rank):
        return axis - rank if self.opset >= 11 and self.flag() else axis

    def axis(self, rank):
        return self.spelt(self.randrange(rank), rank)

    def axes(self, rank):
        return [self.spelt(axis, rank) for axis in self.sample(range(rank), self.randint(1, rank))]

    def node(self, *inputs, outputs=1, **attributes):
        """Leaves out the attributes that are None, and those that this opset lacks."""
        kept = {key: value for key, value in attributes.items() if value is not None and key in self.schema.attributes}
        return Node(self.operator, self.opset, list(inputs[: self.schema.max_input]), kept, outputs)


@functools.cache
def versions(operator):
    """One opset for each definition that the operator has had from opset 7 on."""
    schemas = onnx.defs.get_all_schemas_with_history()
    since = {each.since_version for each in schemas if each.name == operator and not each.deprecated}
    return sorted({max(version, 7) for version in since if version <= NEWEST_OPSET})


DRAWERS: dict[str, Callable[[Draw], Node]] = {}


def draws(operators):
    def register(function):
        DRAWERS.update(dict.fromkeys(operators.split(), function))
        return function

    return register


@draws("Abs Neg Sign Floor Ceil Round Relu Sqrt Reciprocal Exp Log Erf Tanh Sigmoid Softplus Softsign IsNaN Identity")
@draws("Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Not BitwiseNot Size")
def unary(d):
    return d.node(d.tensor(d.shape(), d.dtype(), special=d.operator != "Softsign"))


@draws("Elu Selu Celu LeakyRelu ThresholdedRelu HardSigmoid HardSwish Mish Gelu Shrink")
def activation(d):
    reals = {name: d.maybe(d.choice([0.3, 2.0, -0.7])) for name in ("alpha", "beta", "gamma", "bias")}
    return d.node(d.data(types=FLOATS), **reals, lambd=d.maybe(1.0), approximate=d.maybe("tanh"))


@draws("IsInf")
def is_infinite(d):
    x = d.tensor(d.shape(1), d.dtype(), special=True)
    return d.node(x, detect_negative=d.maybe(d.flag()), detect_positive=d.maybe(d.flag()))


@draws("Add Sub Mul Div Mod Equal Less Greater LessOrEqual GreaterOrEqual And Or Xor BitwiseAnd BitwiseOr BitwiseXor")
@draws("BitShift")
def binary(d):
    shape, dtype = d.shape(), d.dtype()
    a, b = (d.tensor(d.stretching_to(shape), dtype, special=True) for _ in range(2))
    if d.operator in ("Div", "Mod") and "int" in dtype:
        b = np.where(b == 0, 3, b).astype(dtype)
    return d.node(a, b, fmod=1 if "float" in dtype else d.maybe(1), direction=d.choice(["LEFT", "RIGHT"]))


@draws("Pow")
def power(d):
    shape, dtype = d.shape(), d.dtype()
    exponent = d.tensor(d.stretching_to(shape), d.dtype(index=1) if d.opset >= 12 else dtype)
    if "int" in dtype:
        exponent = np.array(np.floor(np.abs(exponent)), exponent.dtype)
    return d.node(d.tensor(d.stretching_to(shape), dtype, special=True), d.choice([exponent, Fixed(exponent)]))


@draws("Max Min Sum Mean")
def variadic(d):
    shape, dtype = d.shape(), d.dtype()
    return d.node(*(d.tensor(d.stretching_to(shape) if d.opset >= 8 else shape, dtype) for _ in range(d.randint(1, 3))))


@draws("PRelu")
def prelu(d):
    x = d.data()
    return d.node(x, d.tensor(d.stretching_to(x.shape), x.dtype.name))


@draws("Where")
def where(d):
    shape, dtype = d.shape(), d.dtype(index=1)
    return d.node(*(d.tensor(d.stretching_to(shape), each) for each in ("bool", dtype, dtype)))


@draws("Clip")
def clip(d):
    x = d.tensor(d.shape(), d.dtype(), special=d.opset < 11)
    bounds = [d.maybe(d.tensor([], x.dtype.name)) for _ in range(2)]
    return d.node(x, *bounds, min=d.maybe(-0.5), max=d.maybe(0.7))


@draws("ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum")
@draws("ReduceLogSumExp")
def reduce(d):
    # The mean of nothing is undefined, and ONNX Runtime keeps an empty axis in some others.
    x = d.data(1, 3, least=1, types=FLOATS if "Log" in d.operator else [*FLOATS, "int32", "int64"])
    if d.operator == "ReduceProd" and x.dtype.kind == "i":
        x = np.clip(x, -1, 1)  # ONNX Runtime saturates an overflow, which the specification leaves open.
    axes = d.maybe(d.axes(x.ndim))
    listed = d.maybe(fixed([])) if axes is None else fixed(axes)
    return d.node(x, listed, axes=axes, keepdims=d.maybe(d.flag()), noop_with_empty_axes=d.maybe(1))


@draws("ArgMax ArgMin")
def extreme(d):
    x = d.data(1, least=1)
    return d.node(x, axis=d.maybe(d.axis(x.ndim)), keepdims=d.maybe(0), select_last_index=d.maybe(1))


@draws("CumSum")
def cumulative(d):
    x = d.data(1)
    return d.node(x, fixed(d.axis(x.ndim), d.dtype(index=1)), exclusive=d.maybe(1), reverse=d.maybe(1))


@draws("TopK")
def top_k(d):
    x = d.data(1, least=1)
    axis = d.maybe(d.axis(x.ndim))
    k = d.randint(1, x.shape[-1 if axis is None else axis])
    return d.node(x, d.choice([fixed([k]), np.int64([k])]), k=k, axis=axis, largest=d.maybe(0), outputs=2)


@draws("Softmax LogSoftmax Hardmax")
def softmax(d):
    x = d.data(2)
    return d.node(x, axis=d.maybe(d.axis(x.ndim)))


@draws("MatMul")
def matmul(d):
    batch, dtype, (m, k, n) = d.shape(0, 2, 1), d.dtype([*FLOATS, "int32", "int64"]), d.shape(3, 3)
    left, right = [*d.stretching_to(batch), m, k], [*d.stretching_to(batch), k, n]
    return d.node(d.tensor(d.choice([left, left, [k]]), dtype), d.tensor(d.choice([right, right, [k]]), dtype))


@draws("Gemm")
def gemm(d):
    dtype, (m, k, n), flips = d.dtype(FLOATS), d.shape(3, 3, 1), (d.flag(), d.flag())
    a, b = d.tensor([k, m] if flips[0] else [m, k], dtype), d.tensor([n, k] if flips[1] else [k, n], dtype)
    c = d.tensor(d.stretching_to([m, n]), dtype)
    scales = {"alpha": d.maybe(-0.5), "beta": d.maybe(d.choice([0.0, 2.0]))}
    return d.node(a, b, d.maybe(c) if d.opset >= 11 else c, transA=flips[0], transB=flips[1], **scales)


@draws("Einsum")
def einsum(d):
    sizes, hidden, dtype = {letter: d.size(1) for letter in "abcd"}, d.maybe(d.shape(0, 2, 1)), d.dtype()
    terms, operands = [], []
    for _ in range(d.randint(1, 3)):
        letters = d.choices(list(sizes), k=d.randint(1, 3))
        shape = [sizes[letter] for letter in letters]
        if hidden is not None:
            at = d.randint(0, len(letters))
            letters.insert(at, "...")
            shape[at:at] = [d.choice([1, size]) for size in hidden]
        terms.append("".join(letters))
        operands.append(d.tensor(shape, dtype))
    used = sorted(set("".join(terms)) - {"."})
    result = d.sample(used, d.randint(0, len(used))) + ["..."] * (hidden is not None)
    d.shuffle(result)
    return d.node(*operands, equation=", ".join(terms) + d.choice(["", " -> " + "".join(result)]))


@draws("Det")
def determinant(d):
    n = d.size(1)
    return d.node(np.round(d.tensor([*d.shape(0, 2, 1), n, n], d.dtype()) / 2))


@draws("Shape")
def shape_of(d):
    return d.node(d.data(), start=d.maybe(d.randint(-5, 5)), end=d.maybe(d.randint(-5, 5)))


@draws("Reshape")
def reshape(d):
    x = d.data(1)
    shape = d.sample(x.shape, x.ndim) + [1] * d.flag()
    if x.size == 0:
        return d.node(x, fixed(shape if d.opset >= 14 else [0] * x.ndim), allowzero=1)
    shape = [0 if x.shape[at : at + 1] == (size,) and d.flag() else size for at, size in enumerate(shape)]
    shape[d.randrange(len(shape))] = -1
    return d.node(x, fixed(shape))


@draws("Flatten")
def flatten(d):
    x = d.data(1)
    return d.node(x, axis=d.maybe(d.choice([x.ndim, d.axis(x.ndim)])))


@draws("Squeeze Unsqueeze")
def squeeze(d):
    shape = d.shape(1)
    axes = d.axes(len(shape))
    x = d.tensor([1 if {at, at - len(shape)} & set(axes) else size for at, size in enumerate(shape)], d.dtype())
    return d.node(x if d.operator == "Squeeze" else x.squeeze(tuple(axes)), fixed(axes), axes=axes)


@draws("Transpose")
def transpose(d):
    x = d.data(1)
    return d.node(x, perm=d.maybe(d.sample(range(x.ndim), x.ndim)))


@draws("Expand")
def expand(d):
    shape = d.shape(1, least=1)
    return d.node(d.tensor(d.stretching_to(shape), d.dtype()), fixed(d.stretching_to(shape)))


@draws("Tile")
def tile(d):
    x = d.data(1, 3)
    return d.node(x, fixed([d.randint(0, 3) for _ in x.shape]))


@draws("Concat")
def concat(d):
    shape, dtype = d.shape(1), d.dtype()
    at = d.randrange(len(shape))
    parts = [d.tensor([*shape[:at], d.size(), *shape[at + 1 :]], dtype) for _ in range(d.randint(1, 3))]
    return d.node(*parts, axis=d.spelt(at, len(shape)))


@draws("Split")
def split(d):
    shape, count, listed = d.shape(1), d.randint(1, 3), d.flag()
    axis = d.maybe(d.axis(len(shape)))
    lengths = [d.size() for _ in range(count)] if listed else [d.randint(2, 4)] * count
    shape[axis or 0] = sum(lengths) - (d.flag() if d.opset >= 18 and not listed else 0)
    x = d.tensor(shape, d.dtype())
    if listed:
        return d.node(x, d.choice([fixed(lengths), np.int64(lengths)]), split=lengths, axis=axis, outputs=count)
    return d.node(x, num_outputs=count, axis=axis, outputs=count)


@draws("Slice")
def slice_of(d):
    x = d.data(1, least=1)
    axes = d.maybe(d.axes(x.ndim))
    count = len(axes) if axes else d.randint(1, x.ndim)
    steps = d.maybe([d.choice([1, 2, 3, -1, -2, 100]) for _ in range(count)])
    starts = [d.choice([d.randint(-8, 8), d.randint(-2, 2), 0, LARGEST, -LARGEST]) for _ in range(count)]
    # Going backwards, ONNX Runtime reads the largest end as the front, against the specification.
    ends = [d.choice([d.randint(-8, 8), 1000, LARGEST * np.sign(step)]) for step in steps or [1] * count]
    bounds = d.choice([fixed, fixed, np.int64])
    lists = [bounds(starts), bounds(ends), axes and fixed(axes), steps and fixed(steps)]
    return d.node(x, *lists, starts=starts, ends=[int(end) for end in ends], axes=axes)


@draws("Pad")
def pad(d):
    mode = d.choice([None, "constant", "reflect", "edge", *["wrap"] * (d.opset >= 19)])
    x = d.data(1, least=int(mode not in (None, "constant")))
    axes = d.maybe(d.axes(x.ndim)) if d.opset >= 18 else None
    sizes = [x.shape[axis] for axis in axes or range(x.ndim)]
    most = {"reflect": lambda size: max(size - 3, 0), "wrap": lambda size: 9}.get(mode, lambda size: 3)
    pads = [d.randint(-(size >= 3), most(size)) for size in sizes * 2]
    value = d.maybe(d.tensor([], x.dtype.name))
    return d.node(x, fixed(pads), value, axes and fixed(axes), pads=pads, value=d.maybe(1.5), mode=mode)


@draws("DepthToSpace SpaceToDepth")
def blocks(d):
    block, (n, c, h, w) = d.randint(1, 3), d.shape(4, 4, 1)
    shape = [n, c * block**2, h, w] if d.operator == "DepthToSpace" else [n, c, h * block, w * block]
    return d.node(d.tensor(shape), blocksize=block, mode=d.maybe(d.choice(["DCR", "CRD"])))


@draws("Gather")
def gather(d):
    x = d.data(1, 3, least=1)
    axis = d.maybe(d.axis(x.ndim))
    indices = d.indices(d.shape(0, 2), x.shape[axis or 0], d.dtype(index=1))
    return d.node(x, d.choice([indices, Fixed(indices)]), axis=axis)


@draws("GatherElements ScatterElements Scatter")
def elements(d):
    x = d.data(1, 3, least=1, types=NUMBERS)
    axis = d.maybe(d.axis(x.ndim))
    shape = [d.randint(1, size) for size in x.shape]
    shape[axis or 0] = d.size()
    indices = d.indices(shape, x.shape[axis or 0], d.dtype(index=1))
    return d.node(x, indices, d.tensor(shape, x.dtype.name), axis=axis, reduction=reduction(d))


def reduction(d):
    return d.choice([None, "add", "mul", *["max", "min"] * (d.opset >= 18)])


@draws("GatherND ScatterND")
def coordinates(d):
    x = d.data(1, least=1, types=NUMBERS)
    batch = d.randrange(x.ndim) if "batch_dims" in d.schema.attributes else 0
    end = d.randint(batch + 1, x.ndim)
    shape = [*x.shape[:batch], *d.shape(0, 2, 1)]
    indices = np.stack([d.indices(shape, size) for size in x.shape[batch:end]], -1)
    updates = d.tensor([*shape, *x.shape[end:]], x.dtype.name)
    return d.node(x, indices, updates, batch_dims=batch, reduction=reduction(d))


@draws("Compress")
def compress(d):
    x = d.data(1, 3)
    axis = d.maybe(d.axis(x.ndim))
    return d.node(x, d.tensor([d.randint(0, x.size if axis is None else x.shape[axis])], "bool"), axis=axis)


@draws("NonZero")
def nonzero(d):
    return d.node(d.tensor(d.shape(1), d.dtype(), special=True))


@draws("Unique")
def unique(d):
    x = (d.tensor(d.shape(1, 3, 1), "int64") // 4).astype(d.dtype(["float32", "int8", "int64"]))
    return d.node(x, axis=d.maybe(d.axis(x.ndim)), sorted=d.maybe(0), outputs=d.choice([1, 4, 4]))


@draws("OneHot")
def one_hot(d):
    shape, depth = d.shape(1, 3), d.size(1)
    indices = d.indices(shape, depth + 2)
    return d.node(indices, fixed(depth), d.tensor([2], d.choice(["int64", "float32"])), axis=d.axis(len(shape) + 1))


@draws("Range")
def range_of(d):
    dtype = d.dtype()
    step = d.choice([1, 2, -1, -3, *[0.25, -0.75] * ("float" in dtype)])
    return d.node(fixed(d.randint(-4, 4), dtype), fixed(d.randint(-9, 9), dtype), fixed(step, dtype))


@draws("EyeLike Trilu")
def diagonals(d):
    x, k = d.data(2, 2 if d.operator == "EyeLike" else 4), d.randint(-8, 8)
    return d.node(x, d.maybe(np.array(k)), k=d.maybe(k), upper=d.maybe(0), dtype=d.maybe(onnx.TensorProto.INT32))


@draws("ReverseSequence")
def reverse_sequence(d):
    x, time = d.data(2, least=1), d.flag()
    lengths = d.numbers.integers(1, x.shape[time] + 1, x.shape[1 - time])
    return d.node(x, lengths, time_axis=time, batch_axis=1 - time)


def sliding(d, dilates):
    """A spatial shape and the attributes of a window that fits in it."""
    rank = d.randint(1, 3)
    window = [d.randint(1, 3) for _ in range(rank)]
    auto_pad = d.choice([None, None, None, "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
    same = auto_pad is not None and auto_pad.startswith("SAME")
    # ONNX Runtime does not take dilations together with SAME, nor strides that make its padding negative.
    dilations = d.maybe([d.randint(1, 2) for _ in window]) if dilates and not same else None
    strides = d.maybe([d.randint(1, size if same else 3) for size in window])
    pads = d.maybe([d.randrange(size) for size in window * 2]) if auto_pad in (None, "NOTSET") else None
    space = [(size - 1) * step + d.randint(1, 5) for size, step in zip(window, dilations or [1] * rank, strict=True)]
    return space, {
        "kernel_shape": window,
        "auto_pad": auto_pad,
        "dilations": dilations,
        "strides": strides,
        "pads": pads,
    }


@draws("Conv ConvTranspose")
def convolution(d):
    space, settings = sliding(d, True)
    groups, inputs, outputs = d.randint(1, 3), d.randint(1, 3), d.choice([1, 2, 5])
    channels = [outputs * groups, inputs] if d.operator == "Conv" else [inputs * groups, outputs]
    weights = d.tensor([*channels, *settings["kernel_shape"]])
    extra = d.maybe([d.randrange(stride) for stride in settings["strides"] or [1] * len(space)])
    if d.operator == "ConvTranspose" and settings["pads"] is None and settings["auto_pad"] != "VALID" and d.flag():
        ones = [1] * len(space)
        axes = zip(
            space, settings["strides"] or ones, settings["kernel_shape"], settings["dilations"] or ones, strict=True
        )
        whole = [(size - 1) * stride + (taps - 1) * dilation + 1 for size, stride, taps, dilation in axes]
        settings["output_shape"] = [d.randint(max(size - 3, 1), size) for size in whole]
    x, bias = d.tensor([d.size(1), inputs * groups, *space]), d.maybe(Fixed(d.tensor([outputs * groups])))
    return d.node(x, Fixed(weights), bias, group=groups, output_padding=extra, **settings)


@draws("MaxPool AveragePool LpPool")
def pool(d):
    space, settings = sliding(d, "dilations" in d.schema.attributes)
    ceil_mode = d.maybe(1) if settings["auto_pad"] in (None, "NOTSET") else None
    x = d.tensor([d.size(1), d.size(1), *space])
    return d.node(x, ceil_mode=ceil_mode, count_include_pad=d.maybe(1), p=d.maybe(d.randint(1, 3)), **settings)


@draws("GlobalAveragePool GlobalMaxPool GlobalLpPool")
def global_pool(d):
    return d.node(d.data(3, 5, 1), p=d.maybe(d.randint(1, 3)))


@draws("BatchNormalization")
def batch_normalization(d):
    x, spatial, training = d.data(2, least=1), d.maybe(0) if d.opset < 9 else None, d.opset >= 14 and d.flag()
    scale, bias, mean, spread = (d.tensor(x.shape[1 : 2 if spatial is None else None], x.dtype.name) for _ in range(4))
    settings = {"epsilon": 0.1, "momentum": d.maybe(0.6), "spatial": spatial, "training_mode": int(training)}
    return d.node(x, scale, bias, mean, np.abs(spread), outputs=3 if training else 1, **settings)


@draws("InstanceNormalization")
def instance_normalization(d):
    x = d.data(3, 5, 1)
    return d.node(x, *(d.tensor(x.shape[1:2], x.dtype.name) for _ in range(2)), epsilon=0.1)


@draws("GroupNormalization")
def group_normalization(d):
    groups = d.randint(1, 3)
    x = d.tensor([d.size(1), groups * d.randint(1, 3), *d.shape(1, 2, 1)])
    return d.node(x, d.tensor(x.shape[1:2]), d.tensor(x.shape[1:2]), num_groups=groups, epsilon=0.1)


@draws("ConstantOfShape")
def constant_of_shape(d):
    value = onnx.numpy_helper.from_array(d.tensor([1], d.choice(ANY)))
    return d.node(fixed(d.shape()), value=d.maybe(value))


@draws("LayerNormalization RMSNormalization")
def layer_normalization(d):
    x = d.data(1, least=1)
    axis = d.maybe(d.axis(x.ndim))
    scale, bias = (d.tensor(x.shape[-1 if axis is None else axis :], x.dtype.name) for _ in range(2))
    return d.node(x, scale, d.maybe(bias), axis=axis, epsilon=0.1, outputs=d.choice([1, d.schema.max_output]))


@draws("LpNormalization MeanVarianceNormalization LRN")
def other_normalization(d):
    x = d.tensor([d.randint(2, 6) for _ in range(4)])
    local = {"size": d.choice([1, 3, 5]), "alpha": d.maybe(0.5), "beta": d.maybe(0.4), "bias": d.maybe(2.0)}
    return d.node(x, axis=d.maybe(d.axis(4)), p=d.maybe(1), axes=d.maybe(sorted(d.sample(range(4), 3))), **local)


@draws("RNN GRU LSTM")
def recurrent(d):
    gates, functions = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}[d.operator]
    direction = d.choice([None, "forward", "reverse", "bidirectional"])
    ways, (steps, batch, features, hidden) = 1 + (direction == "bidirectional"), d.shape(4, 4, 1)
    weights = [d.tensor([ways, gates * hidden, width]) / 4 for width in (features, hidden)]
    optional = [d.tensor([ways, 2 * gates * hidden]) / 4, d.numbers.integers(1, steps + 1, batch, np.int32)]
    optional += [*(d.tensor([ways, batch, hidden]) for _ in range(2)), d.tensor([ways, 3 * hidden]) / 4]
    settings = {"clip": d.maybe(0.8), "linear_before_reset": d.maybe(1), "input_forget": d.maybe(1)}
    if d.flag():
        # Only where all take both do ONNX Runtime's layers agree on which activation gets which alpha and beta.
        plain = ["Relu", "Tanh", "Sigmoid", "Softsign", "Softplus"]
        names = d.choices(d.choice([plain, ["Affine", "ScaledTanh", "HardSigmoid"]]), k=ways * functions)
        lists = {key: [d.uniform(0.1, 0.6) for _ in names] for key in ("activation_alpha", "activation_beta")}
        settings |= {"activations": names} | ({} if names[0] in plain else lists)
    inputs = [d.tensor([steps, batch, features]), *weights, *map(d.maybe, optional)]
    return d.node(*inputs, hidden_size=hidden, direction=direction, outputs=d.schema.max_output, **settings)


@draws("Attention")
def attention(d):
    batch, shared, group, queries, keys, features, values = (d.randint(1, 3) for _ in range(7))
    past, packed = d.choice([0, d.size(1)]), d.flag()
    shapes = [(shared * group, queries, features), (shared, keys, features), (shared, keys, values)]
    inputs = [d.tensor([batch, n, h * e] if packed else [batch, h, n, e]) for h, n, e in shapes]
    leading = [d.choice([1, size]) for size in [batch, shared * group][d.randint(0, 2) :]]
    inputs.append(d.maybe(d.tensor([*leading, queries, past + keys], d.choice(["bool", "float32"]))))
    inputs += [d.tensor([batch, shared, past, e]) if past else None for e in (features, values)]
    inputs.append(None if past else d.maybe(d.numbers.integers(1, keys + 1, batch)))
    heads = {"q_num_heads": shared * group, "kv_num_heads": shared} if packed else {}
    # ONNX Runtime lets a lone query see every key, against the specification.
    causal = d.maybe(1) if queries > 1 else None
    settings = {"is_causal": causal, "scale": d.maybe(0.3), "softcap": d.maybe(1.5)}
    return d.node(*inputs, outputs=4 if past else 1, qk_matmul_output_mode=d.choice([0, 1, 3]), **heads, **settings)


@draws("RotaryEmbedding")
def rotary_embedding(d):
    (batch, heads, length, pairs), spare, packed = d.shape(4, 4, 1), d.choice([0, 2]), d.flag()
    features = 2 * pairs + spare
    x = d.tensor([batch, length, heads * features] if packed else [batch, heads, length, features])
    places = d.maybe(d.numbers.integers(0, 9, [batch, length]))
    caches = [d.tensor([batch, length, pairs] if places is None else [9, pairs]) for _ in range(2)]
    partly = 2 * pairs if spare else None
    return d.node(x, *caches, places, interleaved=d.maybe(1), rotary_embedding_dim=partly, num_heads=heads)


@draws("TensorScatter")
def tensor_scatter(d):
    cache, mode = d.data(3, least=1), d.choice([None, "linear", "circular"])
    axis = d.maybe(d.spelt(d.randrange(1, cache.ndim), cache.ndim))
    shape = list(cache.shape)
    room = shape[axis or -2]
    shape[axis or -2] = d.randint(1, room)
    starts = d.numbers.integers(0, 20 if mode == "circular" else room - shape[axis or -2] + 1, shape[0])
    return d.node(cache, d.tensor(shape, cache.dtype.name), d.maybe(starts), axis=axis, mode=mode)


@draws("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def loss(d):
    x, ignored = d.data(2, least=1, types=["float32"]), d.maybe(d.choice([-100, 0, 50]))
    target = d.numbers.integers(0, x.shape[1], [x.shape[0], *x.shape[2:]])
    if ignored is not None:
        target = np.where(d.tensor(target.shape, "bool"), target, ignored)
    weight = d.maybe(np.abs(d.tensor([x.shape[1]])))
    settings = {"ignore_index": ignored, "reduction": d.choice([None, "none", "sum", "mean"])}
    return d.node(x, target, weight, outputs=d.randint(1, d.schema.max_output), **settings)


@draws("TfIdfVectorizer")
def tf_idf(d):
    levels = [sorted({tuple(d.choices(range(-1, 3), k=n)) for _ in range(d.randint(1, 3**n))}) for n in (1, 2, 3)]
    count, mode = sum(map(len, levels)), d.choice(["TF", "IDF", "TFIDF"])
    weights = d.maybe([d.uniform(0, 2) for _ in range(count)])
    shortest = d.randint(1, 3)
    return d.node(
        (d.tensor([*d.shape(0, 1, 1), d.randint(1, 12)], "int64") // 2).astype(d.dtype()),
        pool_int64s=[item for level in levels for gram in level for item in gram],
        ngram_counts=[sum(math.prod(np.shape(level)) for level in levels[:n]) for n in range(3)],
        # ONNX Runtime takes the weights in the order of the output, and the specification in that of the pool.
        ngram_indexes=list(range(count)) if weights else d.sample(range(count + 2), count),
        min_gram_length=shortest,
        max_gram_length=d.randint(shortest, 3),
        max_skip_count=d.randint(0, 4),
        mode=mode,
        weights=weights,
    )
