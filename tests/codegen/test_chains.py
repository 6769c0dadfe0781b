"""Kernels that run a band at a time, merged products and transposed stores, against NumPy."""

import platform

import numpy as np
import pytest

SANITIZE = "--cxxflags=-fsanitize=undefined -fno-sanitize-recover=all"
NARROWER = ["--cpu=x86-64", "--cxxflags=-mno-avx512f"] if platform.machine() == "x86_64" else []


def run(ingot, model, inputs, *options):
    for i, array in enumerate(inputs):
        np.save(ingot.folder / f"{i}.npy", array)
    ingot("run", model, *(f"{i}.npy" for i in range(len(inputs))), "-o", "out", *options)
    return np.load(ingot.folder / "out/output_0.npy")


def source_of(ingot, model, *options):
    ingot("compile", model, "-o", "source", "--emit", "source", *options)
    return (ingot.folder / "source/m.cpp").read_text()


def windows(x, size, stride, pads, dilation=1, fill=0.0):
    top, left, bottom, right = pads
    padded = np.pad(x, [(0, 0), (0, 0), (top, bottom), (left, right)], constant_values=fill)
    span = (size - 1) * dilation + 1
    whole = np.lib.stride_tricks.sliding_window_view(padded, (span, span), axis=(2, 3))
    return whole[:, :, ::stride, ::stride, ::dilation, ::dilation]


def network(ingot, declared, channels, layers):
    """A graph of (kind, window, stride, pads, dilation, outputs) layers on whole numbers, and the same in NumPy."""
    random, constants, lines, steps = np.random.default_rng(1), [], [], []
    for i, (kind, size, stride, pads, dilation, outputs) in enumerate(layers):
        settings = f"strides={[stride] * 2}, pads={list(pads)}, dilations={[dilation] * 2}"
        shape = (size, stride, pads, dilation)
        if kind == "pool":
            lines.append(f"x = max_pool(x, window={[size] * 2}, {settings})")
            steps.append(lambda x, shape=shape: windows(x, *shape, fill=-np.inf).max(axis=(4, 5)))
            continue
        groups = channels if kind == "depthwise" else 1
        w = random.integers(-1, 2, (outputs, channels // groups, size, size)).astype(np.float32)
        np.save(ingot.folder / f"w{i}.npy", w)
        constants.append(f'const w{i} = load("w{i}.npy")')
        lines.append(f"x = clip(conv(x, w{i}, {settings}, groups={groups}) + 1, -5, 6)")
        rule = "nchwij,cxij->nchw" if kind == "depthwise" else "nchwij,ocij->nohw"
        steps.append(
            lambda x, shape=shape, w=w, rule=rule: np.clip(
                np.einsum(rule, windows(x, *shape), w, optimize=True) + 1, -5, 6
            )
        )
        channels = outputs

    def expected(x):
        for step in steps:
            x = step(x)
        return x

    text = "\n".join([*constants, f"graph g(x: f32[{declared}]) -> (y) {{", *lines, "y = x", "}"])
    return ingot.write("m.ingot", text), expected


NONE, ONE = (0, 0, 0, 0), (1, 1, 1, 1)
MOBILE = [
    ("conv", 3, 2, ONE, 1, 32),
    ("depthwise", 3, 1, ONE, 1, 32),
    ("conv", 1, 1, NONE, 1, 20),
    ("conv", 1, 1, NONE, 1, 50),
    ("depthwise", 5, 2, (2, 1, 1, 2), 1, 50),
    ("conv", 1, 1, NONE, 1, 24),
]
# Its pads are wider than its windows, and its strides skip lines.
ODD = [
    ("conv", 2, 1, (0, 1, 3, 0), 1, 17),
    ("pool", 3, 1, ONE, 1, 17),
    ("conv", 2, 1, (7, 0, 9, 1), 3, 19),
    ("conv", 1, 3, NONE, 1, 40),
    ("pool", 2, 2, (1, 0, 0, 1), 1, 40),
]


@pytest.mark.parametrize(
    ("declared", "shapes", "layers"),
    [
        ("2, 3, 180, 150", [(2, 3, 180, 150)], MOBILE),
        ("n, 3, h, v", [(1, 3, 301, 77), (3, 3, 5, 900), (2, 3, 3, 3), (0, 3, 9, 9)], MOBILE),
        ("n, 9, h, v", [(2, 9, 150, 131), (1, 9, 1, 6), (1, 9, 9, 3000)], ODD),
    ],
)
def test_layers_of_an_image(ingot, declared, shapes, layers):
    model, expected = network(ingot, declared, shapes[0][1], layers)
    assert "chain(threads" in source_of(ingot, model)
    for shape in shapes:
        x = np.random.default_rng(0).integers(-3, 4, shape).astype(np.float32)
        want = expected(x)
        for threads in (1, 5):
            assert np.array_equal(run(ingot, model, [x], SANITIZE, "--threads", threads), want)


@pytest.mark.parametrize("precision", ["bf16", "f16"])
def test_layers_that_pass_on_narrow_floats(ingot, precision):
    model, expected = network(ingot, "n, 3, h, v", 3, MOBILE)
    assert "const uint16_t* from" in source_of(ingot, model, "--precision", precision)
    x = np.random.default_rng(0).integers(-3, 4, (2, 3, 301, 177)).astype(np.float32)
    for threads in (1, 5):
        got = run(ingot, model, [x], SANITIZE, "--threads", threads, "--precision", precision)
        assert np.array_equal(got, expected(x))


def test_layers_that_pass_on_bytes(ingot):
    model, _ = network(ingot, "n, 3, h, v", 3, MOBILE)
    np.save(ingot.folder / "data.npy", x := np.random.default_rng(0).normal(size=(2, 3, 201, 177)).astype(np.float32))
    ingot("convert", model, "q.ingot", "--precision=int8", "--calibrate", "data.npy")
    assert "const uint8_t* from" in source_of(ingot, "q.ingot", "--name=m")
    want = run(ingot, "q.ingot", [x], "--engine=interpreter")
    for threads in (1, 5):
        assert np.array_equal(run(ingot, "q.ingot", [x], SANITIZE, "--threads", threads), want)


def softmax(x, axis=-1):
    grown = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
    return grown / grown.sum(axis, keepdims=True)


@pytest.mark.parametrize(("flag", "routine"), [("--strict", "chain(threads"), ("-O2", "attend<")])
def test_attention(ingot, flag, routine):
    model = ingot.write(
        "m.ingot",
        """graph g(q: f32[b, 4, n, 24], k: f32[b, 2, m, 24], v: f32[b, 2, m, 40], mask: f32[n, m]) -> (y) {
          y = attention(q, k, v, mask)
        }""",
    )
    assert routine in source_of(ingot, model, flag)
    random = np.random.default_rng(0)
    for batch, rows, keys in [(2, 197, 333), (1, 1, 50), (1, 30, 3000), (1, 5, 0), (1, 0, 5)]:
        shapes = [(batch, 4, rows, 24), (batch, 2, keys, 24), (batch, 2, keys, 40), (rows, keys)]
        inputs = [random.standard_normal(shape, np.float32) for shape in shapes]
        q, k, v, mask = (array.astype(np.float64) for array in inputs)
        want = softmax(q @ k.repeat(2, 1).swapaxes(2, 3) / 24**0.5 + mask) @ v.repeat(2, 1)
        got = run(ingot, model, inputs, SANITIZE, flag)
        np.testing.assert_allclose(got, want, atol=1e-5)
        assert np.array_equal(got, run(ingot, model, inputs, SANITIZE, flag, "--threads", 3))


@pytest.mark.parametrize(
    "graph",
    [
        """graph g(x: f32[16000, 128]) -> (y) {
          y = max_pool(reshape(log(abs(transpose(x)) + 1), [1, 1, 128, 16000]), window=[2, 2], strides=[2, 2])
        }""",
        "graph g(q: f32[24, 16], k: f32[16, 20000], v: f32[20000, 16]) -> (y) { y = softmax(q @ k) @ v }",
    ],
    ids=["read across its lines", "one band"],
)
def test_what_a_chain_would_slow_is_left_alone(ingot, graph):
    assert "chain(threads" not in source_of(ingot, ingot.write("m.ingot", graph))


def test_weights_of_two_graphs_are_not_merged_for_one(ingot):
    random = np.random.default_rng(0)
    for name in "ab":
        np.save(ingot.folder / f"{name}.npy", random.standard_normal((256, 256), np.float32))
    model = ingot.write(
        "m.ingot",
        """const a = load("a.npy")
        const b = load("b.npy")
        graph both(x: f32[8, 256]) -> (y) { y = (x @ a) @ transpose(x @ b) }
        graph one(x: f32[8, 256]) -> (y) { y = x @ a }""",
    )
    source_of(ingot, model)
    assert (ingot.folder / "source/m.weights").stat().st_size < 2.1 * 256 * 256 * 4


def test_a_softmax_down_the_columns_needs_every_row(ingot):
    model = ingot.write(
        "m.ingot",
        """graph g(q: f32[2, 300, 8], k: f32[2, 8, 300], v: f32[2, 300, 16]) -> (y) {
          y = softmax(q @ k, axis=1) @ v
        }""",
    )
    random = np.random.default_rng(0)
    q, k, v = (random.standard_normal(shape, np.float32) for shape in [(2, 300, 8), (2, 8, 300), (2, 300, 16)])
    np.testing.assert_allclose(run(ingot, model, [q, k, v]), softmax(q.astype(np.float64) @ k, 1) @ v, atol=5e-5)


def test_each_thread_has_its_scratch_in_the_callers_memory(ingot):
    graph = """graph g(q: f32[3, n, 16]) -> (y) { y = softmax(q @ transpose(q, [0, 2, 1])) @ q }"""
    body = """
      enum { kRows = 500, kCount = 3 * kRows * 16 };
      static float q[kCount], y[kCount];
      m_options options = {0};
      m_g_dims dims = {kRows};
      m_model* model;
      const size_t alone = m_g_memory_bytes(&options, &dims);
      options.threads = 4;
      options.memory_bytes = m_g_memory_bytes(&options, &dims);
      CHECK(options.memory_bytes > alone + 3 * kRows * sizeof(float) && alone < 3 * kRows * kRows * sizeof(float));
      options.memory = malloc(options.memory_bytes);
      CHECK(m_create(&options, &model) == 0);
      for (int i = 0; i < kCount; ++i) q[i] = (float)(i % 16);
      for (int rows = kRows; rows > 0; rows -= 83) {
        dims.n = rows;
        CHECK(m_g(model, &dims, q, y) == 0);
        for (int i = 0; i < 3 * rows * 16; ++i) CHECK(y[i] > q[i] - 1e-3f && y[i] < q[i] + 1e-3f);
      }
      m_destroy(model);
      free(options.memory);
    """
    ingot.run_c(graph, body, "--cxxflags=-fsanitize=address", flags=["-fsanitize=address"])


@pytest.mark.parametrize("flags", [SANITIZE, "--cxxflags=-DINGOT_WIDEST_VECTORS", *NARROWER])
def test_transposed_stores(ingot, flags):
    shapes = [(37, 2), (70, 3), (33, 4), (20, 7), (48, 9), (32, 16), (19, 41)]
    pieces = ", ".join(f"reshape(transpose(reshape(x[:{a * b}], [{b}, {a}])) + 1, [-1])" for a, b in shapes)
    model = ingot.write(
        "m.ingot",
        f"""graph g(x: f32[1000], z: f32[n, m]) -> (y) {{
          y = concatenate({pieces}, reshape(transpose(z), [-1]))
        }}""",
    )
    assert "store_transposed" in source_of(ingot, model)
    x = np.arange(1000, dtype=np.float32)
    for shape in [(3, 50), (45, 23), (1, 1)]:
        z = -np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
        want = np.concatenate([*(x[: a * b].reshape(b, a).T.ravel() + 1 for a, b in shapes), z.T.ravel()])
        assert np.array_equal(run(ingot, model, [x, z], flags), want)
