"""Bad indices fail the call, and integer arithmetic has one result for any operands, on both engines."""

import itertools
import math

import numpy as np
import onnx
import pytest

from tests.frontend.onnx.models import parse

ENGINES = ["interpreter", "compiled"]
# Each takes its own element of `bad` as i, a vector of one index into an axis of 3.
LOOKUPS = {
    "Gather<axis = 1>(x, {i})": -3,
    "GatherElements<axis = 1>(x, {ii})": -3,
    "GatherND<batch_dims = 1>(x, {ii})": -3,
    "ScatterElements<axis = 1>(x, {ii}, cell)": -3,
    'ScatterND<reduction = "add">(column, {ii}, cell)': -3,
    "TensorScatter<axis = 1>(x, cell, {i})": 0,
    "NegativeLogLikelihoodLoss(x, {i})": 0,
    "SoftmaxCrossEntropyLoss<ignore_index = 77>(x, {i})": 0,
    "RotaryEmbedding<num_heads = 1>(pair, column, column, {ii})": -3,
    "ReverseSequence<batch_axis = 0, time_axis = 1>(x, {next})": -1,
}


@pytest.mark.parametrize("engine", ENGINES)
def test_an_index_out_of_range_fails_the_call(ingot, engine):
    body = "one = Constant<value_ints = [1]>() column = Transpose(x) cell = Constant<value = float[1, 1] {5}>()\n"
    body += "pair = Constant<value = float[1, 1, 2] {1, 2}>()\n"
    for n, call in enumerate(LOOKUPS):
        body += f"at{n} = Constant<value_ints = [{n}]>() i{n} = Gather(bad, at{n}) ii{n} = Unsqueeze(i{n}, one)\n"
        body += f"next{n} = Add(i{n}, one) y{n} = {call.format(i=f'i{n}', ii=f'ii{n}', next=f'next{n}')}\n"
    outputs = [f"y{n}" for n in range(len(LOOKUPS))]
    onnx.save(parse(f"float[1, n] x, int64[{len(LOOKUPS)}] bad", body, outputs, 24), ingot.folder / "m.onnx")

    def run(indices, status, x="[[1, 2, 3]]"):
        return ingot(
            "run", "m.onnx", "--engine", engine, "--input", f"x={x}", "--input", f"bad={indices}", status=status
        )

    run([2] * len(LOOKUPS), 0)
    run(list(LOOKUPS.values()), 0)
    run([0] * len(LOOKUPS), 1, x="[[]]")
    for n, lowest in enumerate(LOOKUPS.values()):
        for index in (3, lowest - 1, [2**32, -(2**63), 2**63 - 2][n % 3]):
            assert "out of range" in run([index if at == n else 0 for at in range(len(LOOKUPS))], 1).stderr


@pytest.mark.parametrize("engine", ENGINES)
def test_a_huge_unsigned_index_does_not_count_from_the_end(ingot, engine):
    ingot.write("m.ingot", "graph m(x: f32[3], i: u64) -> (y) {\n  y = x[i]\n}\n")
    words = ["run", "m.ingot", "--engine", engine, "--input", "x=[1, 2, 3]", "--input"]
    ingot(*words, "i=2")
    assert "out of range" in ingot(*words, f"i={2**64 - 1}", status=1).stderr


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def saturated(x, limits):
    return 0 if math.isnan(x) else int(min(max(x, limits.min), limits.max))


# On Python's integers, which are then wrapped to the type.
RULES = {
    "floor_divide": lambda a, b: a // b if b else 0,
    "truncate_divide": lambda a, b: truncated(a, b) if b else 0,
    "remainder": lambda a, b: a % b if b else 0,
    "fmod": lambda a, b: a - truncated(a, b) * b if b else 0,
    "left_shift": lambda a, b: a << b if 0 <= b < 64 else 0,
    "right_shift": lambda a, b: a >> (b if 0 <= b < 64 else 64),
    "multiply": lambda a, b: a * b,
    "power": lambda a, b: pow(a, b % 2**64, 2**64) if b >= 0 or abs(a) == 1 else 0,
}
REALS = [math.nan, math.inf, -math.inf, -0.9, 2.9, -129.0, 255.9, 256.0, 2.0**31, -(2.0**31), 2.0**63, 2.0**64, -1e30]


@pytest.mark.parametrize("engine", ENGINES)
def test_integer_arithmetic_is_defined_everywhere(ingot, engine):
    inputs, expressions, wanted = {"r": np.float32(REALS), "d": np.float64(REALS)}, [], []
    for name in ["i8", "i32", "i64", "u16", "u64"]:
        limits = np.iinfo(f"{name[0]}{int(name[1:]) // 8}")
        edges = {
            limits.min,
            limits.max,
            0,
            1,
            7,
            limits.bits - 1,
            limits.bits,
            max(-1, limits.min),
            max(-7, limits.min),
        }
        pairs = list(itertools.product(sorted(edges), repeat=2))
        inputs[f"a_{name}"], inputs[f"b_{name}"] = np.array(pairs, limits.dtype).T.copy()
        results = []
        for function, rule in RULES.items():
            results.append((f"{function}(a_{name}, b_{name})", [rule(a, b) for a, b in pairs]))
            # A C++ compiler may do anything with a literal that it is wrong to divide or shift by.
            for literal in (0, -1) if name == "i32" else ():
                results.append((f"{function}(a_{name}, {literal})", [rule(a, literal) for a, _ in pairs]))
        results += [(f"{name}({real})", [saturated(x, limits) for x in inputs[real].tolist()]) for real in "rd"]
        expressions.append(f"concatenate([{', '.join(expression for expression, _ in results)}])")
        wanted.append(np.uint64([value % 2**64 for _, values in results for value in values]).astype(limits.dtype))
    declared = ", ".join(f"{key}: {x.dtype.kind}{8 * x.itemsize}[{x.size}]" for key, x in inputs.items())
    body = "".join(f"  y{i} = {expression}\n" for i, expression in enumerate(expressions))
    ingot.write("m.ingot", f"graph m({declared}) -> ({', '.join(f'y{i}' for i in range(len(wanted)))}) {{\n{body}}}\n")
    for key, array in inputs.items():
        np.save(ingot.folder / f"{key}.npy", array)
    ingot("run", "m.ingot", *(f"{key}.npy" for key in inputs), "--engine", engine, "-o", "out")
    for i, array in enumerate(wanted):
        np.testing.assert_array_equal(np.load(ingot.folder / f"out/output_{i}.npy"), array, strict=True)
