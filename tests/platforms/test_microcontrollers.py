"""Integer models on emulated Cortex-M cores give TensorFlow Lite Micro's bytes, in little flash and RAM."""

import functools
import re
import shutil

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.frontend.tflite.models import NONE, RELU, RELU6, SAME, VALID, Model, micro
from tests.platforms.tools import CORTEX_M4, SAMPLES, call, cross_compile, needs, needs_cortex_m, run_on_board
from tools.dev.benchmark.micro import CORES, call_on

pytestmark = needs_cortex_m

SOFT_FLOAT = re.compile(r"__aeabi_([fd]\w+|\w+2[fd])|__\w+[sd]f\d")


class Network(Model):
    """Layers of int8 with random weights, whose scales keep the activations well inside their range."""

    def __init__(self):
        super().__init__()
        self.random = np.random.default_rng(7)

    def shape(self, x):
        return self.table.tensors[x].shape

    def like(self, shape):
        return self.tensor(
            shape, "int8", scale=self.random.uniform(0.04, 0.06), zero_point=self.random.integers(-90, 0)
        )

    def weights(self, x, shape, axis, depth):
        scales = self.random.uniform(0.5, 1.5, shape[axis]) / (50 * depth**0.5)
        weights = self.constant(self.random.integers(-127, 128, shape, np.int8), scale=scales, axis=axis)
        sums = np.float32(scales) * self.table.tensors[x].quantization.scale[0]
        return [weights, self.constant(self.random.integers(-999, 999, shape[axis], np.int32), scale=sums)]

    def conv(self, x, outputs=None, window=1, stride=1, activation=RELU6, padding=SAME):
        """With no number of outputs, it is depthwise."""
        *_, height, width, channels = self.shape(x)
        sides = [-((0 if padding == SAME else window - 1) - size) for size in (height, width)]
        result = self.like([1, *(-(-side // stride) for side in sides), outputs or channels])
        settings = {"strideH": stride, "strideW": stride, "padding": padding, "fusedActivationFunction": activation}
        if outputs:
            operands = self.weights(x, (outputs, window, window, channels), 0, window**2 * channels)
            return self.op("CONV_2D", [x, *operands], result, "Conv2D", **settings)
        operands = self.weights(x, (1, window, window, channels), 3, window**2)
        return self.op("DEPTHWISE_CONV_2D", [x, *operands], result, "DepthwiseConv2D", depthMultiplier=1, **settings)

    def add(self, a, b):
        return self.op("ADD", [a, b], self.like(self.shape(a)), "Add", fusedActivationFunction=RELU)

    def dense(self, x, outputs):
        depth = int(np.prod(self.shape(x)))
        return self.op("FULLY_CONNECTED", [x, *self.weights(x, (outputs, depth), 0, depth)], self.like([1, outputs]))


IMAGE = (1, 47, 47, 3)
WIDEST = 47 * 47 * 32


@functools.cache
def wide_network():
    """Its early layers are large, and its sizes leave part of every tile over."""
    m = Network()
    x = m.conv(m.conv(m.input(IMAGE, "int8", scale=0.03, zero_point=5), 8, 3), 32)
    x = m.conv(m.conv(x, window=3, stride=2), 7, activation=NONE)
    x = m.add(x, m.conv(m.conv(x, window=5), 7, 3, activation=NONE))
    content = m.finish(m.dense(m.conv(x, 37, 3, 4, padding=VALID), 43))
    x = m.random.integers(-128, 128, IMAGE, np.int8)
    [[y]] = micro(content, [x])
    assert len(set(y.flat)) > 20
    return content, x.tobytes(), y.tobytes()


def compile_wide(ingot, *options):
    (ingot.folder / "m.tflite").write_bytes(wide_network()[0])
    ingot("compile", "m.tflite", "-o", "out", *options)


def call_wide(ingot, core, *library):
    _, x, y = wide_network()
    result = call_on(core, ingot.folder, library, x, len(y))
    assert result.output == y
    return result


def macro(ingot, name):
    return int(re.search(rf"#define m_{name} (\d+)", (ingot.folder / "out/m.h").read_text())[1])


def test_every_core_gives_the_same_bytes_with_no_float_routine(ingot):
    instructions = {}
    for core, (flags, _) in CORES.items():
        compile_wide(ingot, "--cxx", "arm-none-eabi-g++", "--cxxflags", " ".join([*flags, "-Wall -Wextra -Werror"]))
        instructions[core] = call_wide(ingot, core, "out/libm.a").instructions
        call_wide(ingot, core, "out/libm.a", "-DINSIDE")
        assert not SOFT_FLOAT.search(call(ingot, "arm-none-eabi-nm", "out/libm.a"))
    # Each core has taken its own tile. The counts are exact.
    assert instructions["cortex-m0"] > 2 * instructions["cortex-m4"] > 3 * instructions["cortex-m55"]


def test_large_layers_run_in_strips(ingot):
    compile_wide(ingot, "--cpu", "cortex-m4", "--emit", "source")
    assert macro(ingot, "MEMORY_BYTES") < macro(ingot, "MEMORY_BYTES_WITH_INPUTS") < WIDEST / 2


@pytest.mark.parametrize(
    "compiler", [pytest.param(name, marks=needs(name)) for name in ["arm-none-eabi-g++", "clang++-19"]]
)
@pytest.mark.parametrize(
    ("scheduled", "core", "level"),
    [("cortex-m4", "cortex-m4", "-O0"), ("cortex-m4", "cortex-m55", "-Os"), ("cortex-m55", "cortex-m0", "-Os")],
)
def test_sources_build_as_embedded_tools_build_them(ingot, compiler, scheduled, core, level):
    """As C++11, from another folder, with no include path and no file but the sources."""
    compile_wide(ingot, "--cpu", scheduled, "--emit", "source")
    (ingot.folder / "out/m.weights").unlink()
    target = ["--target=arm-none-eabi", "-isystem/usr/include/newlib", "-fshort-enums"] if "clang" in compiler else []
    flags = [*target, *CORES[core][0], level, "-std=c++11", "-fno-exceptions", "-Wall", "-Wextra", "-Werror"]
    call(ingot, compiler, *flags, "-c", *(ingot.folder / "out").glob("*.cpp"))
    call_wide(ingot, core, "m.o", "m.api.o")


def test_show_foretells_the_image(ingot):
    options = ["--cxx", "arm-none-eabi-g++", "--cxxflags", " ".join(CORTEX_M4)]
    compile_wide(ingot, *options)
    image = call_wide(ingot, "cortex-m4", "out/libm.a")
    said = ingot("show", "m.tflite", *options).stdout.split("on cortex-m4")[1]
    flash, instance, stack = (int(re.search(rf"{row} +(\d+) bytes", said)[1]) for row in ["flash", "RAM", "stack"])
    assert 0 < image.flash - flash < 1500  # The board and the program that counts.
    assert instance == macro(ingot, "MEMORY_BYTES")
    assert abs(image.stack - stack) < 100
    assert re.search(r"peak +\S+ to \S+, in strips", said)


def test_show_without_the_compiler_gives_what_it_can(ingot):
    done = ingot("show", SAMPLES / "cortex_m/keywords.tflite", "--cpu", "cortex-m0", "--cxx", "no-such-compiler")
    assert "of weights, and the code" in done.stdout
    assert "need the target's compiler" in done.stderr


def test_weights_go_in_a_named_section(ingot):
    compile_wide(ingot, "--cpu", "cortex-m4", "--cxxflags", "'-Dm_WEIGHTS_SECTION=\".qspi\"'")
    sizes = re.findall(r"^\.qspi +(\d+)", call(ingot, "arm-none-eabi-size", "-A", "out/libm.a"), re.M)
    assert sizes == [str((ingot.folder / "out/m.weights").stat().st_size)]


def test_a_named_core_gets_its_usual_flags(ingot):
    compile_wide(ingot, "--cpu", "cortex-m55")
    assert "vmlava.s8" in call(ingot, "arm-none-eabi-objdump", "-d", "-marmv8.1-m.main", "out/libm.a")
    compile_wide(ingot, "--cpu", "cortex-m4", "--cxxflags=-mfloat-abi=hard")
    call_wide(ingot, "cortex-m4", "out/libm.a")


def test_a_long_padded_window_takes_the_tile(ingot):
    m = Network()
    content = m.finish(m.conv(m.input([1, 15, 15, 1], "int8", scale=0.03), 16, 13, 2))
    x = m.random.integers(-128, 128, (1, 15, 15, 1), np.int8)
    (ingot.folder / "m.tflite").write_bytes(content)
    ingot("compile", "m.tflite", "-o", "out", "--cpu", "cortex-m4")
    [[y]] = micro(content, [x])
    result = call_on("cortex-m4", ingot.folder, ["out/libm.a"], x.tobytes(), y.nbytes)
    assert result.output == y.tobytes()
    assert result.instructions < 4 * y.size * 13 * 13


def test_weights_are_reordered_in_flash_and_not_in_ram(ingot):
    halves = "concatenate([w[:, 32:], w[:, :32]], axis=1)"
    ingot.write("m.ingot", f"const w = normal(0, 1, [64, 64])\ngraph g(x: f32[1, 64]) -> (y) {{ y = x @ {halves} }}")
    ingot("compile", "m.ingot", "-o", "out", "--cpu", "cortex-m4", "--emit", "source")
    assert macro(ingot, "MEMORY_BYTES") < 1024


def test_branches_run_in_the_order_that_needs_least(ingot):
    """As written, four large tensors are alive at once."""
    wide = "\n".join(f"w{i} = cumsum(x * {i + 2}, axis=1)" for i in range(4))
    sums = "\n".join(f"s{i} = cumsum(max(w{i}, axis=1), axis=0)" for i in range(4))
    graph = f"graph g(x: f32[8, 256]) -> (y) {{\n{wide}\n{sums}\ny = s0 + s1 + s2 + s3\n}}"
    ingot.write("m.ingot", graph)
    ingot("compile", "m.ingot", "-o", "out", "--cpu", "cortex-m4", "--emit", "source")
    assert macro(ingot, "MEMORY_BYTES") < 1.2 * 8 * 256 * 4
    x = np.float32(np.random.default_rng(0).integers(-9, 9, (8, 256)))
    np.save(ingot.folder / "x", x)
    ingot("run", "m.ingot", "x.npy", "--cpu", "cortex-m4", "-o", "y")
    np.testing.assert_array_equal(np.load(ingot.folder / "y/output_0.npy"), 14 * x.cumsum(1).max(1).cumsum())


PLACES = """
  static char memory[m_MEMORY_BYTES_WITH_INPUTS];
  m_options options = {0};
  m_model* model;
  options.memory = memory;
  options.memory_bytes = m_MEMORY_BYTES;
  CHECK(m_create(&options, &model) == m_ok && m_g_input(model, 0) == NULL && *m_error(model) == 0);
  options.memory_bytes = sizeof memory;
  CHECK(m_create(&options, &model) == m_ok && !m_g_input(model, 2) && !m_g_input(model, -1) && !m_g_input(NULL, 0));
  int32_t *a = m_g_input(model, 0), *b = m_g_input(model, 1), y[64];
  for (int i = 0; i < 64; ++i) a[i] = 1, b[i] = i;
  CHECK(m_g(model, a, b, y) == m_ok);
  for (int i = 0; i < 64; ++i) CHECK(y[i] == (i + 1) * (i + 2) / 2 + i);
  CHECK(m_g(model, a, b, a) == m_bad_argument);
  puts(m_error(model));
  CHECK(m_get(model, "none", y, 4) == m_bad_argument);
  puts(m_error(model));
"""


def test_inputs_have_places_inside_the_instance(ingot):
    ingot.write("m.ingot", "graph g(a: i32[64], b: i32[64]) -> (y) { y = i32(cumsum(cumsum(a, axis=0), axis=0)) + b }")
    ingot("compile", "m.ingot", "-o", "out", "--cpu", "cortex-m4", "--cxx", "c++")
    ingot.link_c(PLACES)
    assert ingot.shell("./a.out").splitlines() == ["an output is inside the instance", "an argument is not valid"]


PAST_32_BITS = """
  m_model* model;
  const int32_t x[4] = {5, 6, 7, 8};
  const int64_t one = 1, past = (INT64_C(1) << 32) + 1;
  int32_t y, z[4];
  m_g_dims dims = {.n = 4}, many = {.n = past};
  CHECK(m_create(NULL, &model) == m_ok && m_g(model, &dims, x, &one, &one, &y, z) == m_ok && y == 6);
  CHECK(m_g(model, &many, x, &one, &one, &y, z) == m_bad_size);
  CHECK(m_g(model, &dims, x, &past, &one, &y, z) == m_index_out_of_range);
  CHECK(m_g(model, &dims, x, &one, &past, &y, z) == m_over_capacity);
  m_destroy(model);
"""


def test_sizes_and_indices_are_checked_before_they_are_cut_to_32_bits(ingot):
    ingot.write("m.ingot", "graph g(x: i32[n <= 4], i: i64, k: i64) -> (y, z) { y = x[i]; z = i32(arange(k)) }")
    ingot("compile", "m.ingot", "-o", "out", "--cpu", "cortex-m4", "--cxx", "c++", "--dim", "arange=0..4")
    assert "#define INGOT_SHORT_INDEX" in (ingot.folder / "out/m.cpp").read_text()
    ingot.link_c(PAST_32_BITS)
    ingot.shell("./a.out")


def test_sample(ingot):
    sample = SAMPLES / "cortex_m"
    cross_compile(ingot, sample / "keywords.tflite", "arm-none-eabi-g++", CORTEX_M4)
    expected = []
    for clip, word in {"yes": "yes", "stop": "stop", "house": "(another word)"}.items():
        audio = np.fromfile(shutil.copy(sample / f"{clip}.raw", ingot.folder), np.int8)
        [[scores]] = micro((sample / "keywords.tflite").read_bytes(), [audio[None]])
        expected.append(f"{clip}.raw: {word}{(int(scores.max()) + 128) * 100 // 256:4}%")
    assert run_on_board(ingot, CORTEX_M4, "mps2-an386", sample / "main.c", "out/libkeywords.a").splitlines() == expected
    assert not SOFT_FLOAT.search(call(ingot, "arm-none-eabi-nm", "image.elf"))
    assert not re.search(r"\.f(32|64)\s", call(ingot, "arm-none-eabi-objdump", "-d", "image.elf"))


@pytest.mark.parametrize("height", [[], [1]])
def test_sequences_run_in_strips(ingot, height):
    random = np.random.default_rng(3)
    x, first, second = (np.float32(random.integers(-3, 4, shape)) for shape in [(2, 2001), (24, 2, 9), (3, 24, 5)])
    np.save(ingot.folder / "x", x.reshape(1, 2, *height, -1))
    for name, weights in {"first": first, "second": second}.items():
        np.save(ingot.folder / name, weights.reshape(*weights.shape[:2], *height, -1))
    pool = [*height, 4]
    layers = f'conv(max_pool(relu(conv(x, load("first.npy"))), {pool}), load("second.npy"), strides={pool})'
    ingot.write("m.ingot", f"graph g(x: f32{[1, 2, *height, 2001]}) -> (y) {{ y = {layers} }}")
    ingot("compile", "m.ingot", "-o", "out", "--cpu", "cortex-m4", "--emit", "source")
    assert macro(ingot, "MEMORY_BYTES") < x.nbytes + 24 * 1993 * 4 / 8  # The input is transposed first.

    def convolved(signal, weights):
        return np.einsum("ctk,ock->ot", sliding_window_view(signal, weights.shape[-1], axis=1), weights)

    pooled = np.maximum(convolved(x, first), 0)[:, :1992].reshape(24, -1, 4).max(2)
    ingot("run", "m.ingot", "x.npy", "--cpu", "cortex-m4", "-o", "y")
    np.testing.assert_array_equal(
        np.load(ingot.folder / "y/output_0.npy").reshape(3, -1), convolved(pooled, second)[:, ::4]
    )
