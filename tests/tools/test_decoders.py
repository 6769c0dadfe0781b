"""Exported decoders under --state and --bind, step by step against ONNX Runtime with the cache fed back by hand."""

import re

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import TensorProto, helper

from tests.frontend.onnx.fused_nodes import (
    Given,
    assert_close,
    model_of,
    normal,
    seeded,  # noqa: F401
    session_of,
)

CAPACITY = 8
CACHE = ["--state", "past_key_values.*=present.*", "--dim", "batch=1", "--dim", f"past=0..{CAPACITY}"]
FLAGS = [*CACHE, "--bind", "attention_mask=1"]
PROMPTS = [[3, 1, 4], [1], [5], [9, 2], [6]]


def nodes_of(text):
    return onnx.parser.parse_graph(f"g () => () {{ {text} }}").node


def token_inputs(*others):
    axes = {"input_ids": "batch tokens", "attention_mask": "batch total", "position_ids": "batch tokens"}
    return {name: Given(np.zeros((1, 1), np.int64), axes[name]) for name in ("input_ids", *others)}


def built_decoder(positions=False, sliding=False, cache=np.float32):
    """Two layers, as ONNX Runtime GenAI's builder writes them. It leaves even the width of a head open."""
    text = """one = Constant<value_ints = [1]>() axis = Constant<value_int = 1>()
        count = ReduceSum<keepdims = 0>(attention_mask, one) last = Sub(count, one) lasts = Cast<to = 6>(last)
        shape = Shape(attention_mask) length = Gather(shape, axis) total = Cast<to = 6>(length)
        x0 = Gather(table, input_ids)"""
    angles = normal(CAPACITY, 8)
    values = token_inputs("attention_mask", *["position_ids"] * positions)
    values |= {"table": normal(10, 32), "head": normal(32, 10), "cos": np.cos(angles), "sin": np.sin(angles)}
    outputs = ["logits"]
    for i in range(2):
        slides = sliding and i == 0
        settings = "num_heads = 2, kv_num_heads = 1, do_rotary = 1"
        settings += ", local_window_size = 2, sliding_window_cache = 1" * slides
        rest = ", position_ids" * positions
        if cache == np.int8:
            settings += ', kv_cache_bit_width = 8, k_quant_type = "PER_TENSOR", v_quant_type = "PER_TENSOR"'
            rest, values["step"] = ', "", "", "", step, step', np.float32([0.05])
        past, present = ([f"{stem}.{i}.{part}" for part in ("key", "value")] for stem in ("past_key_values", "present"))
        text += f""" qkv{i} = MatMul(x{i}, w{i})
            y{i}, "{present[0]}", "{present[1]}" = com.microsoft.GroupQueryAttention<{settings}>(
                qkv{i}, "", "", "{past[0]}", "{past[1]}", lasts, total, cos, sin{rest})
            x{i + 1} = com.microsoft.SkipSimplifiedLayerNormalization(y{i}, x{i}, gain{i})"""
        values |= {f"w{i}": normal(32, 64) / 6, f"gain{i}": normal(32)}
        for name in past:
            empty = np.zeros((1, 1, 3 if slides else 0, 16), cache)
            values[name] = Given(empty, f"batch _ {'window' if slides else 'past'} width")
        outputs += present
    return model_of(nodes_of(text + " logits = MatMul(x2, head)"), values, outputs)


def merged_decoder(encoder_length=None):
    """As Hugging Face Optimum joins a decoder without a cache and one with. The names are those of its encoder's length
    in the encoder's output and in the cache."""
    own = ["past_key_values.0.key", "past_key_values.0.value"]
    cross = ["past_key_values.0.encoder.key"] if encoder_length else []
    outputs = ["logits", *(name.replace("past_key_values", "present") for name in own + cross)]

    def branch(cached):
        text = """one = Constant<value_ints = [1]>() both = Constant<value_ints = [1, 2]>()
            rows = Gather(table, input_ids) count = Shape<start = 1>(input_ids)"""
        text += f' first = Shape<start = 2, end = 3>("{own[0]}")' if cached else " first = Constant<value_ints = [0]>()"
        text += """ end = Add(first, count) places = Slice(positions, first, end) placed = Add(rows, places)
            x = Unsqueeze(placed, one) k = MatMul(x, wk) v = MatMul(x, wv)"""
        for name, past, present in zip("kv", own, outputs[1:3], strict=True):
            text += f' "{present}" = ' + (f'Concat<axis = 2>("{past}", {name})' if cached else f"Identity({name})")
        text += f""" turned = Transpose<perm = [0, 1, 3, 2]>("{outputs[1]}") scores = MatMul(x, turned)
            kept = Cast<to = 1>(attention_mask) logs = Log(kept) mask = Unsqueeze(logs, both) masked = Add(scores, mask)
            weights = Softmax(masked) y = MatMul(weights, "{outputs[2]}")"""
        if cross and not cached:
            text += f' heard = Unsqueeze(encoder_hidden_states, one) "{outputs[3]}" = MatMul(heard, wk)'
        if cross:
            keys = cross[0] if cached else outputs[3]
            text += f""" across = Transpose<perm = [0, 1, 3, 2]>("{keys}") match = MatMul(y, across)
                shares = Softmax(match) z = MatMul(shares, "{keys}")"""
        nodes = list(nodes_of(text + f" flat = Squeeze({'z' if cross else 'y'}, one) logits = MatMul(flat, head)"))
        if cross and cached:
            placeholder = helper.make_tensor("", TensorProto.FLOAT, [0, 1, 1, 16], [])
            nodes.append(helper.make_node("Constant", [], [outputs[3]], value=placeholder))
        return helper.make_graph(nodes, str(cached), [], [onnx.ValueInfoProto(name=name) for name in outputs])

    values = token_inputs("attention_mask")
    if cross:
        values = {"encoder_hidden_states": Given(normal(1, 5, 16), f"batch {encoder_length[0]}")} | values
        values[cross[0]] = Given(np.zeros((1, 1, 0, 16), np.float32), f"batch _ {encoder_length[1]}")
    values |= {name: Given(np.zeros((1, 1, 0, 16), np.float32), "batch _ past") for name in own}
    values |= {"use_cache_branch": Given(np.array([False])), "table": normal(10, 16), "head": normal(16, 10)}
    values |= {"wk": normal(16, 16) / 8, "wv": normal(16, 16) / 4, "positions": normal(CAPACITY, 16)}
    choice = helper.make_node("If", ["use_cache_branch"], outputs, then_branch=branch(True), else_branch=branch(False))
    return model_of([choice], values, outputs)


def expected_logits(case, prompts):
    model, feed = case
    session, feed, total, results = session_of(model), dict(feed), 0, []
    for prompt in prompts:
        given = {"input_ids": np.int64([prompt]), "position_ids": total + np.arange(len(prompt))[None]}
        given |= {"use_cache_branch": np.array([total > 0])}
        total += len(prompt)
        given |= {"attention_mask": np.ones((1, total), np.int64)}
        logits, *caches = session.run(None, {name: given.get(name, array) for name, array in feed.items()})
        results.append(logits[:, -1])
        for output, cache in zip(model.graph.output[1:], caches, strict=True):
            if cache.size:
                feed[output.name.replace("present", "past_key_values")] = cache
    return results


def assert_converses(ingot, case, flags, sizes="", arguments=""):
    """Each call is first tried with too many tokens, and with one that does not exist."""
    onnx.save(case[0], ingot.folder / "m.onnx")
    ingot("compile", "m.onnx", "-o", "out", "--cpu", "native", "--output", "logits[:,-1]", *flags)
    heard = case[1].get("encoder_hidden_states", np.zeros(1))
    body = f"""
    m_model* model;
    CHECK(m_create(NULL, &model) == m_ok);
    m_run_dims dims = {{0}};
    float logits[10], heard[] = {{{", ".join(map(str, heard.flat))}}};
    int64_t many[{CAPACITY + 1}] = {{0}}, unknown = 10;
    (void)heard;
    {sizes}
    for (int round = 0; round < 2; ++round) {{"""
    for i, prompt in enumerate(PROMPTS):
        body += f"""{{
        const int64_t tokens[] = {{{", ".join(map(str, prompt))}}};
        dims.tokens = {CAPACITY + 1 - sum(map(len, PROMPTS[:i]))};
        CHECK(m_run(model, &dims, {arguments} many, logits) == m_over_capacity);
        dims.tokens = 1;
        CHECK(m_run(model, &dims, {arguments} &unknown, logits) == m_index_out_of_range);
        dims.tokens = {len(prompt)};
        CHECK(m_run(model, &dims, {arguments} tokens, logits) == m_ok);
        for (int i = 0; i < 10; ++i) printf("%.9g ", logits[i]);
        }}"""
    ingot.link_c(body + "m_reset(model); } m_destroy(model);")
    printed = np.float32(ingot.shell("./a.out").split()).reshape(-1, 1, 10)
    assert_close(printed, expected_logits(case, PROMPTS) * 2)


def assert_appends(ingot):
    """Nothing as large as a cache is copied, and no kernel makes one."""
    source = ingot.source("out/m.cpp")
    assert not re.search(rf"copy_bytes\(.*, ({CAPACITY * 64}|{CAPACITY * 16})\);", source)
    assert not re.search(r"copy_bytes\([^,]*arena.*variables.*, (320|384)\);", source), "an encoder's cache is copied"
    assert not re.search(
        r"^// .*\b(concatenate|pad_with)\b.* -> \w+\[1, 1, (8|past|past \+ tokens)", source, re.MULTILINE
    )


@pytest.mark.parametrize("cache", [np.float32, np.int8])
def test_a_built_decoder(ingot, cache):
    assert_converses(ingot, built_decoder(cache=cache), FLAGS)
    assert_appends(ingot)


def test_a_decoder_that_takes_positions(ingot):
    assert_converses(ingot, built_decoder(positions=True), [*FLAGS, "--bind", "position_ids=positions"])
    assert_appends(ingot)


@pytest.mark.parametrize("window", ["3", f"0..{CAPACITY}"])
def test_a_decoder_with_a_sliding_layer(ingot, window):
    assert_converses(ingot, built_decoder(sliding=True), [*FLAGS, "--dim", f"window={window}"])


def test_a_merged_decoder(ingot):
    assert_converses(ingot, merged_decoder(), FLAGS)
    assert_appends(ingot)


@pytest.mark.parametrize(
    ("names", "flags", "sizes"),
    [
        (("heard", "kept"), ["--dim=heard=5"], ""),
        (("heard", "kept"), ["--dim=kept=0..6"], "dims.heard = 5;"),
        (("heard", "heard"), ["--dim=heard=1..6"], "dims.heard = 5;"),
    ],
)
def test_a_merged_decoder_of_an_encoders_output(ingot, names, flags, sizes):
    assert_converses(ingot, merged_decoder(names), [*FLAGS, *flags], sizes, "heard,")
    assert_appends(ingot)


@pytest.mark.parametrize("make", [built_decoder, merged_decoder])
@pytest.mark.parametrize("engine", ["interpreter", "cuda-emulator"])
def test_other_engines(ingot, make, engine):
    case = make()
    onnx.save(case[0], ingot.folder / "m.onnx")
    ingot("run", "m.onnx", *FLAGS, "--input", "input_ids=[[3, 1]]", "--repeat", 3, "--engine", engine, "-o", "r")
    assert_close([np.load(ingot.folder / "r/output_0.npy")[:, -1]], expected_logits(case, [[3, 1]] * 3)[2:])


def test_a_mask_that_stays_an_input(ingot):
    case = built_decoder()
    onnx.save(case[0], ingot.folder / "m.onnx")
    inputs = ["--input", "input_ids=[[3, 1]]", "--input", "attention_mask=[[1, 1]]"]
    ingot("run", "m.onnx", *CACHE, *inputs, "--engine", "interpreter", "-o", "r")
    assert_close([np.load(ingot.folder / "r/output_0.npy")[:, -1]], expected_logits(case, [[3, 1]]))


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--bind=attention_mask=1"], 1, "nothing else gives total"),
        (["--bind=position_ids=positions"], 1, "counts on from the length of a cache"),
        ([*FLAGS[:4], *FLAGS[6:]], 1, "--dim past=0..4096"),
        (["--state=past.*=present.*"], 1, "past.*"),
        (["--state=past_key_values.*=next.*"], 1, "next.0.key"),
        (["--state=past_key_values.*.*=present.*"], 2, "as many * on each side"),
        ([*CACHE, "--state=past_key_values.0.key=present.0.key"], 2, "twice"),
        (["--output=logits[:,:,10]"], 1, "cannot take that part of 'logits'"),
        (["--output=logits[0,0,0,0]"], 1, "cannot take that part of 'logits'"),
        (["--output=logits[::0]"], 1, "cannot take that part of 'logits'"),
        (["--output=logits[a]"], 1, "no value called 'logits[a]'"),
    ],
)
def test_mistaken_flags(ingot, flags, status, message):
    onnx.save(built_decoder(positions=True)[0], ingot.folder / "m.onnx")
    assert message in ingot("show", "m.onnx", *flags, status=status).stderr


def test_parts_of_outputs(ingot):
    model = ingot.write("m.ingot", "graph f(x: f32[n, 4], mask: f32[n, 4]) -> (y) { y = x + mask }")
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    np.save(ingot.folder / "x.npy", x)
    parts = {"y[-1]": np.s_[-1], "y[1:, ::-2]": np.s_[1:, ::-2], "y[:9,2]": np.s_[:9, 2], "y": np.s_[:]}
    flags = [f"--output={name}" for name in parts]
    ingot("run", model, "x.npy", "--bind=mask=0.5", *flags, "--engine", "interpreter", "-o", "r")
    for i, part in enumerate(parts.values()):
        np.testing.assert_array_equal(np.load(ingot.folder / f"r/output_{i}.npy"), (x + 0.5)[part], strict=True)


def test_several_stars(ingot):
    graph = (
        "graph f(a_0_k: i64, a_1_v: i64) -> (y, b_0k, b_1v) { y, b_0k, b_1v = a_0_k + a_1_v, a_0_k + 1, a_1_v + 10 }"
    )
    done = ingot("run", ingot.write("m.ingot", graph), "--state=a_*_*=b_**", "--repeat", 3, "--engine", "interpreter")
    assert done.stdout == "y: i64 = 22\n"


def test_a_cache_that_grows_in_one_branch_keeps_its_capacity(ingot):
    graph = """graph g(x: f32[n], c: bool, past: f32[p]) -> (y, present) {
      if c { present = concatenate(past, x) } else { present = past }
      y = sum(present)
    }"""
    words = ["run", ingot.write("m.ingot", graph), "--state=past=present", "--dim=p=0..4", "--input=x=[1, 2]"]
    assert ingot(*words, "--input=c=true", "--repeat=2").stdout == "y: f32 = 6\n"
    assert "outside its range of 0 to 4" in ingot(*words, "--input=c=true", "--repeat=3", status=1).stderr
