"""ONNX Runtime's other fused operators against ONNX Runtime."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from tests.frontend.onnx.fused_nodes import (
    Given,
    assert_agrees,
    integers,
    model_of,
    node_model,
    normal,
    refusal_of,
    seeded,  # noqa: F401
)


def tokens(*shape):
    return Given(normal(*shape), "batch length")


def padding(kind, queries, keys):
    """Each query keeps a key: where none does, the scores are rounded beside -10000."""
    if kind in (None, "ends", "both ends"):
        return kind and Given(np.int32([keys, 2] if kind == "ends" else [keys, 4, 1, 0]), "batch" * (kind == "ends"))
    mask = integers(0, 2, (2, keys) if kind == "keys" else (2, queries, keys), np.int32)
    mask[..., 0] = 1
    return Given(mask, "batch")


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("skip", [(2, 3, 8), (1, 3, 8), (3, 8)])
@pytest.mark.parametrize(("operator", "vectors"), [("", 1), ("", 3), ("Simplified", 1), ("Simplified", 2)])
def test_skip_norms(ingot, operator, vectors, skip, dtype):
    inputs = [Given(normal(2, 3, 8).astype(dtype), "batch length"), Given(normal(*skip).astype(dtype))]
    inputs += [normal(8).astype(dtype) for _ in range(vectors)]
    assert_agrees(ingot, node_model(f"Skip{operator}LayerNormalization", inputs, ["y", "", "", "sum"], epsilon=0.1))


@pytest.mark.parametrize("axis", [-1, 1])
def test_simplified_norm(ingot, axis):
    inputs = [tokens(2, 3, 8), normal(*(2, 3, 8)[axis:])]
    assert_agrees(ingot, node_model("SimplifiedLayerNormalization", inputs, domain="", axis=axis, stash_type=1))


@pytest.mark.parametrize("places", [None, (2, 5), (1, 5)])
@pytest.mark.parametrize("segments", [False, True])
def test_embedding_norm(ingot, segments, places):
    def ids(count, shape=(2, 5)):
        return Given(integers(0, count, shape, np.int32), "batch length" if shape[0] == 2 else "_ length")

    mask = Given(np.int32([[1, 1, 1, 0, 0], [1, 0, 1, 1, 1]]), "batch length")
    inputs = [ids(11), ids(2) if segments else None, normal(11, 8), normal(7, 8), normal(2, 8) if segments else None]
    inputs += [normal(8), normal(8), mask if segments else None, places and ids(7, places)]
    assert_agrees(ingot, node_model("EmbedLayerNormalization", inputs, ["y", "lengths", "sum"]))


def test_quantized_embedding_norm(ingot):
    inputs = [Given(integers(0, count, (2, 5), np.int32), "batch length") for count in (11, 2, 2)]
    inputs[2:2] = [integers(0, 256, shape, np.uint8) for shape in [(11, 8), (7, 8), (2, 8), 8, 8]]
    inputs += [np.float32(0.01 * i) for i in range(1, 6)] + [np.uint8(100 + 9 * i) for i in range(5)]
    assert_agrees(ingot, node_model("QEmbedLayerNormalization", inputs, ["y", "lengths"], epsilon=0.01))


@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("past", [0, 3])
@pytest.mark.parametrize("mask", [None, "ends", "keys", "pairs"])
def test_multi_head_attention(ingot, mask, past, causal):
    inputs = [tokens(2, 5, 8), tokens(2, 5, 8), tokens(2, 5, 8), normal(24), padding(mask, 5, 5 + past)]
    inputs.append(Given(normal(1, 2, 5, 5 + past)) if mask != "ends" else None)
    inputs += [Given(normal(2, 2, past, 4), "batch _ past") for _ in range(2 if past else 0)]
    case = node_model("MultiHeadAttention", inputs, ["y", "keys", "values"], num_heads=2, unidirectional=causal)
    assert_agrees(ingot, case)


@pytest.mark.parametrize("by_head", [False, True])
def test_cross_attention(ingot, by_head):
    shapes = [(2, 2, 7, 4), (2, 2, 7, 4)] if by_head else [(2, 7, 8), (2, 7, 12)]
    inputs = [tokens(2, 5, 8), *(Given(normal(*shape), "batch") for shape in shapes), normal(24 if by_head else 28)]
    inputs.append(padding("keys", 5, 7))
    case = node_model("MultiHeadAttention", inputs, ["y", "", "", "qk"], num_heads=2, scale=0.3, mask_filter_value=-2.0)
    case[0].graph.output[1].type.tensor_type.elem_type = TensorProto.FLOAT
    assert_agrees(ingot, case)


@pytest.mark.parametrize(("past", "causal"), [(0, 0), (0, 1), (3, 0), (3, 1)])
@pytest.mark.parametrize("mask", [None, "ends", "both ends", "keys", "pairs"])
def test_projected_attention(ingot, mask, past, causal):
    batch = "_" if mask == "both ends" else "batch"
    inputs = [Given(normal(2, 5, 6), f"{batch} length"), normal(6, 24) / 2, normal(24), padding(mask, 5, 5 + past)]
    inputs += [Given(normal(2, 2, 2, past, 4), f"_ {batch} _ past")] if past else [None, Given(normal(2, 1, 5, 5))]
    if mask == "both ends":
        inputs[3].array[2] = 0 if causal else 1
    outputs = ["y", "present"] if past else ["y"]
    assert_agrees(ingot, node_model("Attention", inputs, outputs, num_heads=2, unidirectional=causal))


def test_projected_attention_with_wider_values(ingot):
    inputs = [tokens(2, 5, 6), normal(6, 28) / 2, normal(28)]
    assert_agrees(ingot, node_model("Attention", inputs, num_heads=2, qkv_hidden_sizes=[8, 8, 12]), engine="compiled")


@pytest.mark.parametrize("shape", [(), (24,)])
def test_quantized_attention(ingot, shape):
    inputs = [Given(integers(0, 256, (2, 5, 6), np.uint8), "batch length"), integers(-60, 60, (6, 24), np.int8)]
    inputs += [normal(24), np.float32(0.01), np.float32(0.01 + 0.003 * np.abs(normal(*shape))), padding("ends", 5, 8)]
    inputs += [np.uint8(120), integers(-5, 5, shape, np.int8), Given(normal(2, 2, 2, 3, 4), "_ batch _ past")]
    assert_agrees(ingot, node_model("QAttention", inputs, ["y", "present"], num_heads=2, unidirectional=1))


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("shape", [(2, 3, 16), (2, 2, 3, 8)])
@pytest.mark.parametrize("places", [(1,), (2, 3)])
@pytest.mark.parametrize("pairs", [4, 2])
def test_rotary_embedding(ingot, pairs, places, shape, interleaved):
    inputs = [
        Given(normal(*shape), "batch"),
        Given(integers(0, 6, places, np.int64)),
        normal(9, pairs),
        normal(9, pairs),
    ]
    part = {"rotary_embedding_dim": 4, "num_heads": 2} if pairs == 2 else {}
    assert_agrees(ingot, node_model("RotaryEmbedding", inputs, interleaved=interleaved, **part))


@pytest.mark.parametrize("layout", [0, 1])
def test_multimodal_rotary_embedding(ingot, layout):
    places = Given(integers(0, 9, (3, 2, 3), np.int64), "_ batch length")
    inputs = [tokens(2, 3, 32), places, normal(9, 8), normal(9, 8)]
    assert_agrees(
        ingot, node_model("MRotaryEmbedding", inputs, num_heads=2, mrope_section=[5, 2, 1], mrope_layout=layout)
    )


@pytest.mark.parametrize(
    ("operator", "others", "attributes"),
    [
        ("Gelu", [], {}),
        ("FastGelu", [], {}),
        ("FastGelu", [(8,)], {}),
        ("BiasGelu", [(8,)], {}),
        ("QuickGelu", [], {}),
        ("QuickGelu", [], {"alpha": 1.0}),
        ("GatedAdd", [(2, 3, 8), (2, 3, 1)], {}),
        ("GatedRMSNorm", [(4,), (2, 3, 8)], {}),
        ("GatedRMSNorm", [(8,), (2, 3, 8)], {"activation": "sigmoid", "epsilon": 0.5}),
        ("Trilu", [], {"upper": 0}),
        ("FusedMatMul", [(8, 5)], {"alpha": 0.5}),
        ("FusedMatMul", [(2, 5, 3)], {"transA": 1, "transB": 1}),
        ("FusedMatMul", [(8, 3, 5)], {"transBatchA": 1, "transBatchB": 1}),
        ("FusedMatMul", [(3, 2, 5)], {"transBatchA": 1, "transA": 1}),
        ("TransposeMatMul", [(5, 8)], {"transB": 1}),
    ],
)
def test_small_layers(ingot, operator, others, attributes):
    assert_agrees(ingot, node_model(operator, [tokens(2, 3, 8), *(normal(*shape) for shape in others)], **attributes))


def test_layers_that_onnx_runtime_has_only_for_a_gpu(ingot):
    values = {"x": tokens(2, 3, 8), "bias": normal(8), "skip": tokens(2, 3, 8)}
    fused = [helper.make_node("BiasSplitGelu", ["x", "bias"], ["y"], domain="com.microsoft")]
    fused.append(helper.make_node("BiasAdd", ["x", "bias", "skip"], ["z"], domain="com.microsoft"))
    plain = [helper.make_node("Add", ["x", "bias"], ["sum"]), helper.make_node("Add", ["sum", "skip"], ["z"])]
    plain.append(helper.make_node("Split", ["sum"], ["left", "right"], axis=-1, num_outputs=2))
    plain += [helper.make_node("Gelu", ["right"], ["gate"]), helper.make_node("Mul", ["left", "gate"], ["y"])]
    assert_agrees(ingot, model_of(fused, values, ["y", "z"]), model_of(plain, values, ["y", "z"]))


def test_recurrent_layers(ingot):
    inputs = [tokens(2, 3, 4), normal(4), normal(4), tokens(2, 3, 4)]
    assert_agrees(ingot, node_model("LinearAttentionGate", inputs, ["decay", "rate"]))
    inputs = [Given(normal(2, 4, 5), "batch _ length"), normal(4, 1, 3), normal(4), Given(normal(2, 4, 2), "batch")]
    assert_agrees(ingot, node_model("CausalConvWithState", inputs, ["y", "state"], ndim=1, activation="silu"))
    inputs = [tokens(2, 3, 8), tokens(2, 3, 8), tokens(2, 3, 12), Given(normal(2, 2, 4, 6), "batch")]
    inputs += [Given(-np.abs(normal(2, 3, 2)), "batch length"), tokens(2, 3, 2)]
    assert_agrees(ingot, node_model("LinearAttention", inputs, ["y", "state"], q_num_heads=2, kv_num_heads=2))


@pytest.mark.parametrize("summed", [False, True])
@pytest.mark.parametrize(
    ("activation", "numbers"),
    [
        ("Relu", []),
        ("Tanh", []),
        ("Sigmoid", []),
        ("LeakyRelu", [0.2]),
        ("Clip", [-1.0, 0.5]),
        ("HardSigmoid", [0.3, 0.4]),
    ],
)
def test_fused_conv(ingot, activation, numbers, summed):
    inputs = [Given(normal(2, 4, 6, 5), "batch _ height"), normal(6, 2, 3, 3) / 4, normal(6)]
    inputs += [Given(normal(2, 6, 3, 5))] * summed
    attributes = {"activation": activation, "group": 2, "pads": [1] * 4, "strides": [2, 1]}
    assert_agrees(
        ingot, node_model("FusedConv", inputs, **attributes, **({"activation_params": numbers} if numbers else {}))
    )


@pytest.mark.parametrize(
    ("activation", "numbers"),
    [
        *((name, {}) for name in ["Relu", "Tanh", "Sigmoid", "Softplus", "Softsign"]),
        *((name, {"alpha": 0.3}) for name in ["LeakyRelu", "Elu", "ThresholdedRelu"]),
        ("HardSigmoid", {"alpha": 0.3, "beta": 0.4}),
        ("Selu", {"alpha": 0.3, "gamma": 1.4}),
    ],
)
def test_fused_gemm(ingot, activation, numbers):
    inputs = [Given(normal(3, 4), "batch"), normal(5, 4), normal(5)]
    numbers = {f"activation_{name}": number for name, number in numbers.items()}
    assert_agrees(
        ingot, node_model("FusedGemm", inputs, transB=1, alpha=0.5, beta=2.0, activation=activation, **numbers)
    )


SWIGLU = {"activation_type": "swiglu", "activation_alpha": 1.7, "activation_beta": 1.0, "swiglu_limit": 1.5}


def routed():
    """No row chooses the first of five experts, and one scores the others alike."""
    scores = normal(6, 5)
    scores[2] = 1
    scores[:, 0] = -9
    return [tokens(2, 3, 32), Given(scores, "rows")]


@pytest.mark.parametrize("normalised", [0, 1])
@pytest.mark.parametrize("activation", ["relu", "gelu", "silu", "identity", "swiglu"])
def test_experts(ingot, activation, normalised):
    columns = 16 if activation == "swiglu" else 8
    inputs = [*routed(), normal(5, columns, 32) / 4, normal(5, columns), normal(5, 32, 8), normal(5, 32)]
    attributes = SWIGLU | {"swiglu_fusion": 1} if activation == "swiglu" else {"activation_type": activation}
    case = node_model("MoE", inputs, k=2, normalize_routing_weights=normalised, **attributes)
    assert_agrees(ingot, case, engine="compiled" if activation == "swiglu" and normalised else "interpreter")


@pytest.mark.parametrize("fusion", [0, 2])
def test_experts_whose_gates_are_not_interleaved(ingot, fusion):
    given, first, last = routed(), normal(5, 16, 32) / 4, normal(5, 32, 8)
    gate, linear = first[:, ::2], first[:, 1::2]
    weights = [gate, None, last, None, linear] if fusion == 0 else [np.concatenate([gate, linear], 1), None, last]
    reference = node_model("MoE", [*given, first, None, last], k=2, swiglu_fusion=1, **SWIGLU)
    assert_agrees(ingot, node_model("MoE", [*given, *weights], k=2, swiglu_fusion=fusion, **SWIGLU), reference)


@pytest.mark.parametrize("extra", [None, "zero points", "shares", "normalised shares"])
@pytest.mark.parametrize(("bits", "block"), [(4, 0), (8, 0), (4, 16), (2, 16)])
def test_quantized_experts(ingot, bits, block, extra):
    inputs, zero_points = routed(), []
    for columns, depth in (96, 32), (32, 48):
        scales = (5, columns, depth // block) if block else (5, columns)
        inputs += [integers(0, 256, (5, columns, depth * bits // 8), np.uint8), np.abs(normal(*scales)) / 2**bits]
        inputs.append(normal(5, columns))
        zero_points.append(integers(0, 256, (*scales[:-1], -(-scales[-1] * bits // 8)), np.uint8))
    if extra:
        inputs += [None] * 3 + (zero_points if extra == "zero points" else [None] * 3 + [Given(np.abs(normal(6, 5)))])
    attributes = SWIGLU | {"swiglu_fusion": 1, "normalize_routing_weights": int(extra == "normalised shares")}
    case = node_model(
        "QMoE", inputs, k=2, expert_weight_bits=bits, **attributes, **({"block_size": block} if block else {})
    )
    assert_agrees(ingot, case, engine="compiled" if (bits, block, extra) == (4, 16, None) else "interpreter")


@pytest.mark.parametrize("level", [0, 4])
def test_quantized_experts_stay_packed(ingot, level):
    inputs = routed()
    for columns, depth in (64, 32), (32, 64):
        inputs += [integers(0, 256, (5, columns, depth // 2), np.uint8), np.abs(normal(5, columns, depth // 32)), None]
    case = node_model("QMoE", inputs, k=2, block_size=32, activation_type="identity", accuracy_level=level)
    assert_agrees(ingot, case, engine="compiled")
    assert "(contract)" not in ingot("show", "m.onnx").stdout


@pytest.mark.parametrize(
    ("operator", "shapes", "attributes", "message"),
    [
        ("Attention", [(2, 3, 8), (8, 24)], {"num_heads": 2, "do_rotary": 1}, "do_rotary=1"),
        ("Attention", [(2, 3, 8), (8, 24)], {"num_heads": 2, "past_present_share_buffer": 1}, "share_buffer=1"),
        ("MultiHeadAttention", [(2, 3, 2, 3, 4)], {"num_heads": 2}, "packed keys"),
        ("FusedGemm", [(2, 3), (3, 4)], {"activation": "Mish"}, "the activation Mish"),
        ("MoE", [(2, 4), (2, 3), (3, 4, 4), None, (3, 4, 4)], {"k": 2, "use_sparse_mixer": 1}, "use_sparse_mixer=1"),
        ("QMoE", [(2, 4), (2, 3), (3, 4, 4)], {"quant_type": "fp4"}, "quant_type='fp4'"),
    ],
)
def test_what_is_not_supported_is_refused(ingot, operator, shapes, attributes, message):
    inputs = [shape and Given(normal(*shape)) for shape in shapes]
    assert message in refusal_of(ingot, node_model(operator, inputs, **attributes))


def test_weights_are_trained_and_masks_are_not(ingot):
    inputs = [tokens(2, 5, 6), normal(6, 24), normal(24), None, None, normal(1, 2, 5, 5)]
    onnx.save(node_model("Attention", inputs, num_heads=2)[0], ingot.folder / "m.onnx")
    assert re.findall(r"param +(\w+)", ingot("show", "m.onnx", "--trainable", "all").stdout) == ["x1", "x2"]


def test_statistics_are_refused_only_where_they_are_used(ingot):
    case = node_model("SkipLayerNormalization", [tokens(2, 3, 8), tokens(2, 3, 8), normal(8)], ["y", "mean"])
    assert "output 1 of SkipLayerNormalization" in refusal_of(ingot, case)
    ingot("show", "m.onnx", "--output", "y")
