"""Quantised operators with random scales, zero points and inputs. A case adds one to a model, which may hold many."""

from functools import partial

import numpy as np

from tests.frontend.tflite.models import LEFT_OUT, RELU, SAME, TANH, VALID


def slide(net, size, window, dilations=(1, 1)):
    """Options for a window, and the size of the result."""
    padding, strides = net.pick(SAME, VALID), net.random.integers(1, 4, 2)
    reach = (np.array(window) - 1) * dilations if padding == VALID else 0
    return {"padding": padding, "strideH": strides[0], "strideW": strides[1]}, -((reach - np.array(size)) // strides)


def convolution(net, form="", depthwise=False):
    groups = 2 if "groups" in form else 1
    window, dilations, channels, units = net.random.integers(1, 4, 2), net.random.integers(1, 3, 2), 6, net.units()
    outputs = channels * net.pick(1, 2) if depthwise else 10
    options, size = slide(net, [9, 8], window, dilations)
    shape = [1, *window, outputs] if depthwise else [outputs, *window, channels // groups]
    weights, scales = net.weights(shape, 3 if depthwise else 0, form)
    inputs = [net.drawn([2, 9, 8, channels], units), weights, net.bias(outputs, scales * units["scale"], form)]
    options |= {"dilationHFactor": dilations[0], "dilationWFactor": dilations[1], **net.activation()}
    result = net.result([2, *size, outputs], net.units(12))
    inputs = inputs[:2] if "no_bias" in form else inputs
    if depthwise:
        options["depthMultiplier"] = outputs // channels
        return net.op("DEPTHWISE_CONV_2D", inputs, result, "DepthwiseConv2D", version=3, **options)
    return net.op("CONV_2D", inputs, result, "Conv2D", version=3, **options)


def transposed_convolution(net, form=""):
    window, units = net.random.integers(1, 5, 2), net.units()
    options, size = slide(net, [9, 8], window)
    weights, scales = net.weights([5, *window, 6], 0, form)
    inputs = [[2, 9, 8, 5], weights, net.drawn([2, *size, 6], units), net.bias(5, scales * units["scale"], form)]
    result = net.result([2, 9, 8, 5], net.units(12))
    inputs = inputs[:3] if "no_bias" in form else inputs
    return net.op("TRANSPOSE_CONV", inputs, result, "TransposeConv", **options, **net.activation())


def dense(net, form=""):
    units, keeps = net.units(), net.pick(False, True)
    weights, scales = net.weights([21, 37], 0, form)
    inputs = [net.drawn([3, 9, 37], units), weights, net.bias(21, scales * units["scale"], form)]
    dtype = "int16" if "wide_result" in form else net.dtype
    result = net.tensor([3, 9, 21] if keeps else [27, 21], dtype, **net.units(12, dtype))
    return net.op("FULLY_CONNECTED", inputs, result, "FullyConnected", keepNumDims=keeps, **net.activation())


def near_ties(net, name, form=""):
    """Huge biases on either side of where the result steps up, which show the last bits of the multiplier."""
    count, units, result = 512, net.units(), net.units()
    scales = np.float32([2 ** net.random.uniform(-22, -21)] * (1 if "per_tensor" in form else count))
    step = result["scale"] / units["scale"] / float(scales[0])
    biases = np.int32(60.5 * step + np.arange(-count // 2, count // 2))
    leading, result["zero_point"] = [] if name == "FULLY_CONNECTED" else [1, 1], 0
    weights = net.constant(np.zeros([count, *leading, 1], net.dtype), scale=scales)
    inputs = [net.drawn([1, *leading, 1], units), weights, net.constant(biases, scale=scales * units["scale"])]
    options, fields = ("Conv2D", {"strideH": 1, "strideW": 1}) if leading else ("FullyConnected", {})
    return net.op(name, inputs, net.result([1, *leading, count], result), options, **fields)


def batch_product(net, dtype=None):
    turns = {"adjX": net.pick(False, True), "adjY": net.pick(False, True)}
    a = net.drawn([2, 3, *([11, 7] if turns["adjX"] else [7, 11])], net.units(4))
    shape = [*net.pick([2, 3], [1, 3], []), *([9, 11] if turns["adjY"] else [11, 9])]
    b = net.constant(net.codes(shape, dtype), scale=0.02) if dtype else net.drawn(shape, net.units(4))
    return net.op("BATCH_MATMUL", [a, b], net.result([2, 3, 7, 9], net.units(40)), "BatchMatMul", **turns)


def pool(net, name):
    window, units = net.random.integers(1, 5, 2), net.units()
    options, size = slide(net, [9, 8], window)
    options |= {"filterHeight": window[0], "filterWidth": window[1], **net.activation()}
    return net.op(name, [net.drawn([2, 9, 8, 5], units)], net.result([2, *size, 5], units), "Pool2D", **options)


def reduction(net, name, span=None):
    axes, keeps, units = net.pick([1, 2], [-1], [0, 2], [1]), net.pick(False, True), net.units(3)
    x = net.drawn([3, 2, 3, 4] if name == "REDUCE_PROD" else [3, 6, 7, 10], units)
    result = net.result(net.arrays[-1].sum(tuple(axes), keepdims=keeps).shape, units)
    if span and (name == "REDUCE_PROD" or net.pick(False, True, True)):
        result = net.result(net.table.tensors[result].shape, net.units(span))
    return net.op(name, [x, axes], result, "Reducer", keepDims=keeps)


def binary(net, name, options=None, span=12, shares_units=False):
    first, shape = net.units(), [2, 9, 8, 13]
    second = first if shares_units else net.pick(first, net.units(), net.units(), net.units(1))
    other = net.codes(net.pick(shape, shape, [13], [2, 1, 8, 1]))
    inputs = [net.drawn(shape, first), net.given(other, second)]
    result = net.result(shape, first if shares_units else net.units(span)) if span else net.tensor(shape, "bool")
    return net.op(name, inputs, result, options, **(net.activation() if options else {}))


def quotient(net):
    """The kernels are undefined for a divisor of 0, and for a quotient of less than a step."""
    first, second, result = net.units(), net.units(), net.units(12)
    a, b = net.codes([99, 50]), net.codes(net.pick([99, 50], [50]))
    b[b == second["zero_point"]] ^= 1
    ratio = first["scale"] / second["scale"] / result["scale"]
    is_small = np.abs((np.int64(a) - first["zero_point"]) / (np.int64(b) - second["zero_point"]) * ratio) < 1
    limits = np.iinfo(net.dtype)
    a[is_small] = limits.min if 2 * first["zero_point"] > limits.min + limits.max else limits.max
    inputs = [net.given(a, first), net.given(b, second)]
    return net.op("DIV", inputs, net.result(a.shape, result), "Div", **net.activation())


def negative(net):
    units = net.units()
    units["zero_point"] //= 2
    return net.op("NEG", [net.drawn([999], units)], net.result([999], {**units, "zero_point": -units["zero_point"]}))


def prelu(net):
    dtype = "uint8" if net.dtype == "uint8" else "int8"
    inputs = [net.drawn([2, 9, 8, 13], net.units()), net.constant(net.codes([1, 1, 13], dtype), **net.units(2, dtype))]
    return net.op("PRELU", inputs, net.result([2, 9, 8, 13], net.units()))


def sum_of_all(net):
    units = net.units()
    return net.op("ADD_N", [net.drawn([9, 50], units) for _ in range(3)], net.result([9, 50], net.units(30)))


def running_sum(net):
    inputs = [net.drawn([9, 7, 5], net.units()), np.int32(net.pick(0, 1, -1))]
    options = {"exclusive": net.pick(False, True), "reverse": net.pick(False, True)}
    return net.op("CUMSUM", inputs, net.result([9, 7, 5], net.units(60)), "Cumsum", **options)


def fixed_units(net, lowest, highest):
    """Those of a result whose range is part of its operator."""
    if net.dtype == "int16":
        return {"scale": 2.0**-15, "zero_point": 0}
    scale = (highest - lowest) / 256
    return {"scale": scale, "zero_point": min(round(-lowest / scale), 255) + np.iinfo(net.dtype).min}


def unary(net, name, options=None, span=8, bounds=None, positive=False, shares_units=False, **fields):
    units = net.units(net.pick(4, 16, 40) if bounds else 8)
    if bounds and net.dtype == "int16" and net.pick(False, True):
        units["scale"] = net.pick(2.0**-10, 2.0**-11, 2.0**-12, 2.0**-13)
    limits = np.iinfo(net.dtype)
    codes = np.arange(units["zero_point"] if positive else limits.min, limits.max + 1, 1 if limits.bits == 8 else 15)
    result = fixed_units(net, *bounds) if bounds else units if shares_units else net.units(span)
    if not bounds and net.pick(False, False, True):
        result = units
    return net.op(name, [net.given(codes.astype(net.dtype), units)], net.result(codes.shape, result), options, **fields)


def along_rows(net, name, options, bounds, wide_result=False):
    shape, units = [40, net.pick(1, 2, 10, 77, 300)], net.units(net.pick(1, 8, 30, 200))
    x = net.drawn(shape, units)
    if name == "L2_NORMALIZATION":
        net.arrays[-1][:3] = units["zero_point"]
        net.arrays[-1][1:3, 0] ^= np.array([1, 2], net.dtype)
    result = net.result(shape, fixed_units(net, *bounds))
    if wide_result:
        result = net.tensor(shape, "int16", scale=2.0**-16, zero_point=-32768)
    return net.op(name, [x], result, options, **({"beta": net.pick(1.0, 0.7)} if name == "SOFTMAX" else {}))


def quantize(net):
    units = net.units()
    ties = (np.arange(-300, 300) + 0.5) * units["scale"]
    reals = np.float32([*ties, *net.random.normal(0, 4, 400)])
    reals = np.stack([reals, np.nextafter(reals, np.float32(0))])
    return net.op("QUANTIZE", [net.given(reals, {})], net.result(reals.shape, units))


def requantize(net, dtype):
    units = net.units(8, dtype) if dtype != "int32" else {"scale": net.units(8, "int16")["scale"] / 4}
    return net.op("QUANTIZE", [net.drawn([999], net.units())], net.tensor([999], dtype, **units))


def dequantize(net):
    return net.op("DEQUANTIZE", [net.drawn([999], net.units())], net.tensor([999]))


def concatenation(net):
    units = net.units()
    inputs = [net.drawn([30, 9], each) for each in (net.units(), units, net.units())]
    return net.op("CONCATENATION", inputs, net.result([30, 27], units), "Concatenation", axis=-1)


def bilinear(net):
    size, units = [int(each) for each in net.random.integers(1, 20, 2)], net.units()
    options = net.pick({}, {"alignCorners": True}, {"halfPixelCenters": True})
    inputs = [net.drawn([2, 6, 7, 3], units), size]
    return net.op("RESIZE_BILINEAR", inputs, net.result([2, *size, 3], units), "ResizeBilinear", **options)


def lstm(net):
    by_time, units, hidden = net.pick(False, True), net.units(4), net.units(3)
    hidden["zero_point"] //= 8
    leading = [6, 2] if by_time else [2, 6]
    from_input, scales = zip(*[net.weights([11, 7], 0, "per_tensor") for _ in range(4)], strict=True)
    from_hidden = [net.weights([11, 11], 0, "per_tensor")[0] for _ in range(4)]
    biases = [net.bias(11, scale * units["scale"], "") for scale in scales]
    state = [
        net.variable([2, 11], net.dtype, **hidden),
        net.variable([2, 11], "int16", scale=2.0 ** -net.pick(9, 12, 14)),
    ]
    inputs = [net.drawn([*leading, 7], units), *from_input, *from_hidden, *[LEFT_OUT] * 3, *biases, *[LEFT_OUT] * 2]
    options = {"fusedActivationFunction": TANH, "timeMajor": by_time, "cellClip": net.pick(0.0, 0.9, 10.0)}
    result = net.result([*leading, 11], hidden)
    inputs += [*state, *[LEFT_OUT] * 4]
    return net.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, result, "UnidirectionalSequenceLSTM", **options)


def svdf(net, dtype):
    rank, state, by_time = net.pick(1, 2), net.units(20, dtype), net.units(0.2, dtype)["scale"]
    times = net.codes([40 * rank, 4], dtype) // (16 if dtype == "int16" else 1)
    inputs = [net.drawn([2, 9], net.units()), net.weights([40 * rank, 9], 0, "per_tensor")[0]]
    inputs += [
        net.constant(times, scale=by_time * 8),
        net.constant(net.codes([40], "int16").astype("int32") // 16, scale=by_time * 8 * state["scale"]),
    ]
    inputs.append(net.variable([2, 160 * rank], dtype, **state))
    return net.op("SVDF", inputs, net.result([2, 40], net.units(2)), "SVDF", rank=rank, fusedActivationFunction=RELU)


I8, U8, I16 = "int8", "uint8", "int16"
CASES = {}  # By name and type: the function that adds it, and whether TensorFlow Lite Micro has it.


def case(name, add, in_micro=(I8, I16), in_litert=(U8,), /, *words, **keywords):
    for dtype in (*in_micro, *in_litert):
        CASES[name, dtype] = (lambda net: add(net, *words, **keywords)), dtype in in_micro


LAYERS = {"conv": convolution, "depthwise": partial(convolution, depthwise=True), "dense": dense}
for layer, add in {**LAYERS, "transposed": transposed_convolution}.items():
    case(layer, add)
    case(f"{layer}_per_tensor", add, (I8, I16), (), "per_tensor")
    case(f"{layer}_no_bias", add, (I8, I16), (), "no_bias")
for layer, add in LAYERS.items():
    case(f"{layer}_int4", add, (I8,), (), "int4 per_tensor" if layer == "dense" else "int4")
case("conv_int4", convolution, (), (I16,), "int4")
case("dense_int4_by_channel", dense, (), (I8, I16), "int4")
case("dense_int16_weights", dense, (), (I16,), "int16")
case("dense_to_int16", dense, (), (U8,), "wide_result")
case("BATCH_MATMUL_by_int8", batch_product, (), (I16,), I8)
case("conv_narrow_bias", convolution, (I16,), (), "narrow_bias")
case("dense_narrow_bias", dense, (I16,), (), "narrow_bias")
case("dense_narrow_bias_per_tensor", dense, (I16,), (), "narrow_bias per_tensor")
case("transposed_narrow_bias", transposed_convolution, (), (I16,), "narrow_bias")
case("conv_groups", convolution, (I8, I16), (), "groups")
for name in ("CONV_2D", "FULLY_CONNECTED"):
    case(f"{name}_ties", near_ties, (I8,), (), name)
    case(f"{name}_ties_per_tensor", near_ties, (I8,), (U8,), name, "per_tensor")
case("BATCH_MATMUL", batch_product, (I8, I16), ())

for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D"):
    case(name, pool, (I8, I16), (U8,), name)
for name, span in {"MEAN": 2, "SUM": 40}.items():
    case(name, reduction, (I8, I16), (U8,), name, span)
for name in ("REDUCE_MAX", "REDUCE_MIN"):
    case(name, reduction, (I8,), (U8, I16), name)
case("REDUCE_PROD", reduction, (), (I8, I16), "REDUCE_PROD", 4)

case("DIV", quotient, (I8,), (U8, I16))
for name in ("ADD", "SUB", "MUL"):
    case(name, binary, (I8, I16), (U8,), name, name.title())
case("SQUARED_DIFFERENCE", binary, (I8, I16), (), "SQUARED_DIFFERENCE", span=60)
for name in ("MAXIMUM", "MINIMUM"):
    case(name, binary, (I8, I16), (U8,), name, shares_units=True)
for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
    case(name, binary, (I8,), (U8, I16), name, span=None)
case("PRELU", prelu)
case("ADD_N", sum_of_all, (I8,), ())
case("CUMSUM", running_sum, (I8,), ())

for name in ("RELU", "RELU6"):
    case(name, unary, (I8, I16), (U8,), name)
for name in ("RELU_N1_TO_1", "RELU_0_TO_1"):
    case(name, unary, (), (I8, U8), name, span=3)
case("LEAKY_RELU", unary, (I8, I16), (U8,), "LEAKY_RELU", "LeakyRelu", alpha=0.3)
case("LEAKY_RELU_negative", unary, (I8, I16), (), "LEAKY_RELU", "LeakyRelu", alpha=-1.7)
case("HARD_SWISH", unary, (I8,), (U8,), "HARD_SWISH")
case("LOGISTIC", unary, (I8, I16), (U8,), "LOGISTIC", bounds=(0, 1))
case("TANH", unary, (I8, I16), (U8,), "TANH", bounds=(-1, 1))
case("ABS", unary, (I8, I16), (), "ABS")
case("RSQRT", unary, (I8, I16), (), "RSQRT", positive=True)
case("ELU", unary, (I8,), (), "ELU")
case("GELU", unary, (), (I8, U8, I16), "GELU", "Gelu")
case("GELU_approximate", unary, (), (I8, U8, I16), "GELU", "Gelu", approximate=True)
case("EXP", unary, (), (I8, I16), "EXP", span=40)
case("LOG", unary, (), (I8, I16), "LOG")
case("SQRT", unary, (), (I8, I16), "SQRT", positive=True)
case("NEG", negative, (), (I8, I16))

case("SOFTMAX", along_rows, (I8, I16), (U8,), "SOFTMAX", "Softmax", (0, 1))
case("SOFTMAX_wide", along_rows, (I8,), (), "SOFTMAX", "Softmax", (0, 1), wide_result=True)
case("LOG_SOFTMAX", along_rows, (I8,), (U8,), "LOG_SOFTMAX", "LogSoftmax", (-16, 0))
case("L2_NORMALIZATION", along_rows, (I8,), (U8,), "L2_NORMALIZATION", "L2Norm", (-1, 1))

case("QUANTIZE", quantize)
case("QUANTIZE_to_int8", requantize, (I8, U8, I16), (), I8)
case("QUANTIZE_to_uint8", requantize, (I8,), (U8,), U8)
case("QUANTIZE_to_int16", requantize, (I8, I16), (), I16)
case("QUANTIZE_to_int32", requantize, (I8, I16), (), "int32")
case("DEQUANTIZE", dequantize, (I8, U8, I16), ())
case("CONCATENATION", concatenation, (I16,), (U8,))
case("RESIZE_BILINEAR", bilinear, (I8,), (U8, I16))
case("LSTM", lstm, (I8, I16), ())
case("SVDF", svdf, (I8,), (), I8)
case("SVDF_wide_state", svdf, (I8,), (), I16)
