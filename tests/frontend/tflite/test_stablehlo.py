"""The StableHLO operators that LiteRT has kernels for."""

import numpy as np
import pytest

from tests.frontend.tflite.models import Model, check, optimized

RANDOM = np.random.default_rng(5)


def reals(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def joining(m, name):
    body = m.subgraph()
    pair = [body.input(), body.input()]
    return body.returns(body.op(name, pair, body.tensor()) if name else pair[1])


@pytest.mark.parametrize("name", ["ADD", "MULTIPLY", "MAXIMUM", "MINIMUM", "AND", "SHIFT_LEFT"])
def test_arithmetic(name):
    m = Model()
    y = m.op(f"STABLEHLO_{name}", [m.input([3], "int32"), [1, 7, 2]], m.tensor([], "int32"))
    check(m.finish(y), [np.int32([5, 3, 14])], reference=optimized)


INDICES = np.int32([[[0, 0], [1, 0], [2, 1]], [[0, 1], [1, 1], [0, 9]]])


def test_gather():
    m = Model()
    axes = {"offsetDims": [2, 3], "collapsedSliceDims": [0], "startIndexMap": [1, 0], "indexVectorDim": 2}
    y = m.op(
        "STABLEHLO_GATHER",
        [m.input([3, 4, 2]), INDICES],
        m.tensor([2, 3, 2, 2]),
        "StablehloGather",
        **axes,
        sliceSizes=[1, 2, 2],
    )
    check(m.finish(y), [reals(3, 4, 2)], reference=optimized)


@pytest.mark.parametrize("body", ["STABLEHLO_ADD", None])
def test_scatter(body):
    m = Model()
    axes = {
        "updateWindowDims": [2, 3],
        "insertedWindowDims": [0],
        "scatterDimsToOperandDims": [1, 0],
        "indexVectorDim": 2,
    }
    inputs = [m.input([3, 4, 2]), INDICES, reals(2, 3, 2, 2)]
    y = m.op(
        "STABLEHLO_SCATTER",
        inputs,
        m.tensor(),
        "StablehloScatter",
        **axes,
        updateComputationSubgraphIndex=joining(m, body),
    )
    check(m.finish(y), [reals(3, 4, 2)], reference=optimized)


@pytest.mark.parametrize("body", ["STABLEHLO_ADD", "STABLEHLO_MAXIMUM"])
def test_reduce_window(body):
    m = Model()
    options = {"windowDimensions": [2, 3], "windowStrides": [2, 1], "baseDilations": [2, 1], "windowDilations": [3, 1]}
    options |= {"padding": [2, 1, -1, 1], "bodySubgraphIndex": joining(m, body)}
    y = m.op("STABLEHLO_REDUCE_WINDOW", [m.input([4, 5]), -0.5], m.tensor(), "StablehloReduceWindow", **options)
    check(m.finish(y), [reals(4, 5)], reference=optimized)


def test_pad():
    m, amounts = Model(), {"edgePaddingLow": [1, -1], "edgePaddingHigh": [0, 2], "interiorPadding": [0, 2]}
    y = m.op("STABLEHLO_PAD", [m.input([2, 3]), 7.0], m.tensor(), "StablehloPad", **amounts)
    check(m.finish(y), [reals(2, 3)], reference=optimized)


@pytest.mark.parametrize("number", [1, -1])
def test_case(number):
    m = Model()
    branches = [m.subgraph() for _ in range(3)]
    indices = [
        each.returns(each.op(name, [each.input([3])], each.tensor([3])))
        for each, name in zip(branches, ["ABS", "NEG", "SIN"], strict=True)
    ]
    y = m.op(
        "STABLEHLO_CASE",
        [m.input([], "int32"), m.input([3])],
        m.tensor([3]),
        "StablehloCase",
        branchSubgraphIndices=indices,
    )
    check(m.finish(y), [np.array(number, np.int32), reals(3)], reference=optimized)
