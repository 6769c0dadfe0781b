"""Small ONNX graphs against ONNX Runtime, each with its sizes fixed and with them open."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.frontend.onnx.models import parse
from tests.support.interpreter import interpret

LARGEST = 2**63 - 1
IMAGE = "float[n=2, 4, h=7, w=6] x"
SEQUENCE = "float[t=4, n=3, 2] x"


def ints(name: str, *values: int) -> str:
    return f"{name} = Constant<value_ints = {list(values)}>()\n"


def scalar(name: str, value: int) -> str:
    return f"{name} = Constant<value_int = {value}>()\n"


def windows() -> Iterator[tuple[int, str, str]]:
    paddings = ["pads = [0, 0, 0, 0]", "pads = [1, 0, 2, 1]", 'auto_pad = "SAME_UPPER"', 'auto_pad = "SAME_LOWER"']
    for padding in paddings:
        common = f"{padding}, strides = [2, 3]"
        yield 17, f"{IMAGE}, float[6, 2, 3, 4] k, float[6] b", f"y = Conv<{common}, group = 2>(x, k, b)"
        yield 17, f"{IMAGE}, float[4, 3, 3, 4] k, float[6] b", f"y = ConvTranspose<{common}, group = 2>(x, k, b)"
        for ceil in (0, 1):
            pool = f"{common}, kernel_shape = [3, 3], ceil_mode = {ceil}"
            yield 17, IMAGE, f"y = MaxPool<{pool}>(x)"
            yield 19, IMAGE, f"y = AveragePool<{pool}>(x)"
            yield 19, IMAGE, f"y = AveragePool<{pool}, count_include_pad = 1>(x)"
    transposed = f"{IMAGE}, float[4, 3, 3, 2] k"
    yield 17, transposed, "y = ConvTranspose<strides = [2, 2], dilations = [2, 1], output_padding = [1, 0]>(x, k)"
    yield 17, transposed, "y = ConvTranspose<strides = [2, 2], output_shape = [14, 11]>(x, k)"
    yield 17, IMAGE, "y = MaxPool<kernel_shape = [2, 2], dilations = [2, 3], strides = [3, 1], ceil_mode = 1>(x)"


def resizes() -> Iterator[tuple[int, str, str]]:
    scales = "s = Constant<value = float[4] {1, 1, 1.5, 0.6}>()\n"
    coordinates = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    for mode, coordinate in itertools.product(["nearest", "linear", "cubic"], coordinates):
        settings = f'mode = "{mode}", coordinate_transformation_mode = "{coordinate}"'
        yield 13, IMAGE, f"{scales} y = Resize<{settings}>(x, , s)"
        yield 13, IMAGE, f"{ints('s', 2, 4, 1, 13)} y = Resize<{settings}>(x, , , s)"
    for mode in ("nearest", "linear"):
        yield 10, IMAGE, f'{scales} y = Resize<mode = "{mode}">(x, s)'
        yield 7, IMAGE, f'y = Upsample<mode = "{mode}", scales = [1.0, 1.0, 2.0, 2.5]>(x)'
    # A size that is computed in floating point stays symbolic.
    yield (
        13,
        IMAGE,
        """s = Constant<value = float[4] {1, 1, 1.5, 0.5}>() a = Shape(x) b = Cast<to = 1>(a)
        c = Mul(b, s) d = Floor(c) e = Cast<to = 7>(d) y = Resize(x, , , e)""",
    )


def recurrences() -> Iterator[tuple[int, str, str]]:
    lengths = "l = Constant<value = int32[3] {4, 1, 3}>()\n"
    layers = [
        ("RNN", 1, ""),
        ("GRU", 3, ""),
        ("GRU", 3, ", linear_before_reset = 1"),
        ("LSTM", 4, ""),
        ("LSTM", 4, ", input_forget = 1"),
        ("LSTM", 4, ", clip = 0.5"),
    ]
    for (name, gates, extra), direction in itertools.product(layers, ["forward", "reverse", "bidirectional"]):
        d = 2 if direction == "bidirectional" else 1
        inputs = f"{SEQUENCE}, float[{d}, {5 * gates}, 2] w, float[{d}, {5 * gates}, 5] r"
        inputs += f", float[{d}, {10 * gates}] b, float[{d}, n=3, 5] h"
        call = f'{name}<hidden_size = 5, direction = "{direction}"{extra}>'
        if name == "LSTM":
            yield 14, f"{inputs}, float[{d}, 15] p", f"{lengths} y, y1, y2 = {call}(x, w, r, b, l, h, h, p)"
        else:
            yield 14, inputs, f"{lengths} y, y1 = {call}(x, w, r, b, l, h)"
    activations = 'activations = ["HardSigmoid", "Relu", "Tanh"], activation_alpha = [0.3], activation_beta = [0.4]'
    yield 14, f"{SEQUENCE}, float[1, 20, 2] w, float[1, 20, 5] r", f"y = LSTM<hidden_size = 5, {activations}>(x, w, r)"


def movements() -> Iterator[tuple[int, str, str]]:
    for start, end, step in [(1, LARGEST, 1), (-1, -LARGEST, -1), (-20, -30, -1), (-3, 100, 2), (5, 2, 1), (20, 1, -2)]:
        yield (
            13,
            IMAGE,
            ints("s", start) + ints("e", end) + ints("a", -2) + ints("p", step) + "y = Slice(x, s, e, a, p)",
        )
    yield 9, IMAGE, "y = Slice<starts = [1, -4], ends = [1000000000, -1], axes = [3, 2]>(x)"
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield 19, IMAGE, ints("p", 0, 0, 3, 1, 0, 0, 0, 4) + f'y = Pad<mode = "{mode}">(x, p)'
    yield 10, IMAGE, "y = Pad<pads = [0, 1, -2, 1, 0, 0, 1, -1], value = 1.5>(x)"
    yield 13, IMAGE, ints("s", 0, -1, 2) + "y = Reshape(x, s)"
    yield 13, IMAGE, ints("r", 2, 1, 3, 1) + "y = Tile(x, r)"
    yield 13, IMAGE, 'y = DepthToSpace<blocksize = 2, mode = "CRD">(x)'
    yield 18, IMAGE, "y, y1, y2 = Split<axis = 2, num_outputs = 3>(x)"
    yield 11, IMAGE, "y, y1 = Split<axis = -1, split = [1, 5]>(x)"
    yield 13, "float[a=1, b=3] x, float[c=4, d=1] z", "s = Shape(z) y = Expand(x, s) y1 = Add(x, z)"
    yield 13, IMAGE, "r = Relu(x) i = NonZero(r) t = Transpose(i) y = GatherND(x, t) y1 = Identity(i)"


def mathematics() -> Iterator[tuple[int, str, str]]:
    for name, opset in itertools.product(["Softmax", "LogSoftmax", "Hardmax"], [11, 13]):
        yield opset, IMAGE, f"y = {name}<axis = 2>(x) y1 = {name}(x)"
    yield 10, IMAGE, "y = Clip<min = -0.5>(x)"
    yield 13, IMAGE, "y = ReduceL2<axes = [-1, 1], keepdims = 0>(x) y1 = ReduceLogSumExp(x)"
    yield 13, IMAGE, "y = LRN<size = 3, alpha = 0.5>(x)"
    yield (
        13,
        "float[a=2, 1, m=3, k=4] x, float[b=5, j=4, 2] z, float[i=4] v",
        "y = MatMul(x, z) y1 = MatMul(v, z) y2 = MatMul(x, v)",
    )
    for equation in ["bij,bjk->bki", "...ij,...jk", "bii,bkl->il", "abc,def->fa", "bij,bji"]:
        yield 13, "float[n=2, m=3, m=3] x, float[n=2, m=3, m=3] z", f'y = Einsum<equation = "{equation}">(x, z)'


def control_flow() -> Iterator[tuple[int, str, str]]:
    length = "s = Shape(x)" + scalar("zero", 0) + "n = Gather(s, zero) go = Constant<value = bool {1}>()\n"
    body = "body = step (int64 i, bool c, float[] v) => (bool more, float[] next, float[] out)"
    yield (
        17,
        SEQUENCE,
        length
        + f"""first = Gather(x, zero) y, y1 = Loop(n, go, first) <{body} {{
        out = Gather(x, i) next = Add(v, out) more = Identity(c) }}>""",
    )
    # It stops early, and what it carries grows.
    yield (
        17,
        SEQUENCE,
        length
        + f"""y, y1 = Loop(n, go, x) <{body} {{
        {scalar("two", 2)} more = Less(i, two) next = Concat<axis = 0>(v, x) out = ReduceSum(next) }}>""",
    )
    yield (
        17,
        SEQUENCE,
        length
        + f"""y, y1 = Loop(n, go, x) <{body} {{
        {ints("one", 1)} {ints("two", 2)} a = Mod(i, two) b = Add(a, two) out = Slice(x, a, b)
        next = Neg(v) more = Identity(c) }}>""",
    )
    yield (
        17,
        f"{SEQUENCE}, float[t=4, 2] z",
        """y, y1 = Scan(z, x) <num_scan_inputs = 1, scan_input_axes = [1],
        scan_input_directions = [1], scan_output_axes = [-1], scan_output_directions = [1],
        body = step (float[] v, float[] e) => (float[] next, float[] out) { next = Add(v, e) out = Mul(v, e) }>""",
    )
    for comparison in ("Less", "Greater"):
        yield (
            17,
            SEQUENCE,
            f"""a = ReduceMin(x) b = ReduceMax(x) c = {comparison}(a, b) y = If(c) <
            then_branch = t () => (float[] r) {{ r = Concat<axis = 0>(x, x) }},
            else_branch = e () => (float[] r) {{ r = Neg(x) }}>""",
        )


CASES = [*windows(), *resizes(), *recurrences(), *movements(), *mathematics(), *control_flow()]


@pytest.mark.parametrize(("opset", "inputs", "body"), CASES, ids=map(str, range(len(CASES))))
def test_agrees_with_onnx_runtime(opset: int, inputs: str, body: str, tmp_path: Path) -> None:
    outputs = [name for name in ("y", "y1", "y2") if re.search(rf"\b{name}\b", body)]
    fixed = parse(re.sub(r"\w+=", "", inputs), body, outputs, opset)
    random = np.random.default_rng(0)
    arrays = {
        value.name: random.standard_normal([axis.dim_value for axis in value.type.tensor_type.shape.dim], np.float32)
        for value in fixed.graph.input
    }
    expected = onnxruntime.InferenceSession(fixed.SerializeToString()).run(None, arrays)
    for model in (fixed, parse(re.sub(r"=\d+", "", inputs), body, outputs, opset)):
        onnx.save(model, tmp_path / "model.onnx")
        done, results = interpret(tmp_path / "model.onnx", list(arrays.values()))
        assert (done.returncode, done.stderr) == (0, "")
        for result, wanted in zip(results, expected, strict=True):
            np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-5, strict=True)
