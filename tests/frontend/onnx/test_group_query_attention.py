"""GroupQueryAttention against ONNX Runtime."""

import numpy as np
import pytest

from tests.frontend.onnx.fused_nodes import (
    Given,
    assert_agrees,
    assert_close,
    integers,
    node_model,
    normal,
    refusal_of,
    seeded,  # noqa: F401
    session_of,
)
from tests.frontend.onnx.models import run_model

HEADS, SHARED, WIDTH = 4, 2, 16
OUTPUTS = ("y", "keys", "values")


def attention_inputs(lengths, new, room, packed=False, dtype=np.float32, cache=None, known=False):
    """`lengths` count the new tokens too, and the cache has `room` rows. If `known`, no input gives the lengths."""
    batch = len(lengths)
    tokens = "" if known else "batch new"
    widths = [HEADS + 2 * SHARED] if packed else [HEADS, SHARED, SHARED]
    inputs = [Given(normal(batch, new, heads * WIDTH).astype(dtype), tokens) for heads in widths]
    inputs += [None] * (3 - len(inputs))
    for _ in range(2):
        shape = (batch, SHARED, room or 0, WIDTH)
        past = integers(-128, 128, shape, np.int8) if cache == np.int8 else normal(*shape).astype(dtype)
        inputs.append(None if room is None else Given(past, "" if known else "batch _ past"))
    lasts, total = np.int32(lengths) - 1, np.array(max(*lengths, new), np.int32)
    inputs += [lasts, total] if known else [Given(lasts, "batch"), Given(total)]
    return inputs + [None] * 9


def attention(inputs, outputs=OUTPUTS, **attributes):
    inputs = list(inputs)
    while inputs[-1] is None:
        inputs.pop()
    return node_model("GroupQueryAttention", inputs, outputs, num_heads=HEADS, kv_num_heads=SHARED, **attributes)


def tables(pairs, dtype=np.float32):
    angles = normal(32, pairs)
    return [np.cos(angles).astype(dtype), np.sin(angles).astype(dtype)]


STEPS = {
    "prompt": ([5], 5, 0),
    "no cache": ([4, 4], 4, None),
    "padded prompts": ([5, 2, 3], 5, 0),
    "one token": ([7], 1, 6),
    "one token each": ([7, 3], 1, 6),
    "second prompt": ([9], 3, 6),
    "buffer": ([4, 6], 1, 10),
    "prompt in a buffer": ([3], 3, 10),
}
FEATURES = ["plain", "rotary", "interleaved", "window", "scores", "sink", "smooth", "places", "f16", "both ways"]


@pytest.mark.parametrize("known", [False, True], ids=["open", "known"])
@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize("step", STEPS)
def test_attention(ingot, step, feature, known):
    lengths, new, room = STEPS[step]
    dtype = np.float16 if feature == "f16" else np.float32
    inputs = attention_inputs(lengths, new, room, feature in ("rotary", "window"), dtype, known=known)
    attributes = {
        "interleaved": {"rotary_interleaved": 1},
        "window": {"local_window_size": 2},
        "scores": {"softcap": 1.5, "scale": 0.4},
        "smooth": {"smooth_softmax": 1},
        "both ways": {"causal": 0},
    }.get(feature, {})
    if feature in ("rotary", "interleaved", "places", "f16"):
        inputs[7:9] = tables(8, dtype)
        attributes["do_rotary"] = 1
    if feature == "places":
        inputs[9] = Given(integers(0, 20, (len(lengths), new), np.int64))
    if feature == "scores":
        inputs[10] = Given(normal(1, HEADS, new, max(lengths)))
    if feature == "sink":
        inputs[11] = 2 * normal(HEADS)
    assert_agrees(ingot, attention(inputs, **attributes))


@pytest.mark.parametrize("step", ["padded prompts", "second prompt"])
def test_compiled_attention_rotates_part_of_a_head(ingot, step):
    lengths, new, room = STEPS[step]
    shape = (len(lengths), SHARED, room, 32)
    inputs = attention_inputs(lengths, new, room)
    inputs[:3] = [Given(normal(len(lengths), new, 8 * 32), "batch new"), None, None]
    inputs[3:5] = [Given(normal(*shape), "batch _ past") for _ in range(2)]
    inputs[7:9] = tables(8)
    assert_agrees(ingot, attention(inputs, do_rotary=1, local_window_size=3), engine="compiled")


@pytest.mark.parametrize("kind", ["PER_TENSOR", "PER_CHANNEL"])
@pytest.mark.parametrize("step", ["prompt", "one token", "one token each", "second prompt"])
def test_a_cache_of_bytes(ingot, step, kind):
    inputs = attention_inputs(*STEPS[step], cache=np.int8, known=step == "one token")
    shape = (1,) if kind == "PER_TENSOR" else (1, SHARED, 1, WIDTH)
    inputs[12:14] = [0.012 + 0.005 * np.abs(normal(*shape)) for _ in range(2)]
    assert_agrees(ingot, attention(inputs, k_quant_type=kind, v_quant_type=kind, kv_cache_bit_width=8))


@pytest.mark.parametrize("new", [1, 3])
def test_a_layer_reads_the_cache_of_another(ingot, new):
    inputs = attention_inputs([6], new, 6)
    inputs[1:3] = [np.zeros((1, 0, SHARED * WIDTH), np.float32)] * 2
    inputs[7:9] = tables(8)
    assert_agrees(ingot, attention(inputs, do_rotary=1))


def test_queries_and_keys_are_normalised(ingot):
    inputs = attention_inputs([9], 3, 6)
    inputs[7:9] = tables(8)
    inputs[14:16] = normal(WIDTH), normal(WIDTH)
    plain = inputs[:14]
    for i, epsilon in enumerate([0.5, 0.25]):
        heads = inputs[i].array.reshape(1, 3, -1, WIDTH)
        heads = heads / np.sqrt((heads**2).mean(-1, keepdims=True) + np.float32(epsilon)) * inputs[14 + i]
        plain[i] = Given(heads.reshape(1, 3, -1))
    case = attention(inputs, do_rotary=1, qk_norm_epsilon=0.5, k_norm_epsilon=0.25)
    assert_agrees(ingot, case, attention(plain, do_rotary=1))


@pytest.mark.parametrize("room", [3, 5])
def test_a_sliding_cache(ingot, room):
    total, caches, angles = 0, [np.zeros((1, SHARED, room, WIDTH), np.float32)] * 2, tables(8)
    for new in 2, 1, 1, 1, 1, 7, 1, 2:
        total += new
        inputs = attention_inputs([total], new, room)
        inputs[3:5] = [Given(cache, "batch _ past") for cache in caches]
        inputs[7:9] = angles
        model, feed = attention(inputs, do_rotary=1, local_window_size=3, sliding_window_cache=1)
        y, *caches = session_of(model).run(None, feed)
        result, *kept = run_model(ingot, model, feed.values(), "--engine", "interpreter")
        used = total
        while used > room:
            used -= room - 2
        assert [cache.shape for cache in kept] == [cache.shape for cache in caches]
        assert_close([result, *(each[:, :, :used] for each in kept)], [y, *(each[:, :, :used] for each in caches)])


@pytest.mark.parametrize("lasts", [[-1], [9], [1]])
def test_lengths_that_do_not_fit_fail_the_call(ingot, lasts):
    inputs = attention_inputs([9], 3, 6)
    inputs[5] = Given(np.int32(lasts))
    model, feed = attention(inputs)
    with pytest.raises(AssertionError, match="seqlens_k does not fit"):
        run_model(ingot, model, feed.values(), "--engine", "interpreter")


@pytest.mark.parametrize(
    "attributes", [{"qk_output": 1}, {"kv_cache_bit_width": 4}, {"local_window_size": 0}, {"k_quant_type": "PER_ROW"}]
)
def test_what_is_not_supported_is_refused(ingot, attributes):
    assert next(iter(attributes)) in refusal_of(ingot, attention(attention_inputs([5], 5, 0), **attributes))


def test_padded_chunks_are_refused(ingot):
    inputs = [*attention_inputs([5], 5, 0), np.int32([3])]
    assert "an input at position 16" in refusal_of(ingot, attention(inputs))
