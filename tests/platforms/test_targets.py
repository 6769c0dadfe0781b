"""Libraries are right on older x86 processors, on a Cortex-M and as WebAssembly, and their sources build as Mach-O."""

import platform
import re
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.platforms.tools import (
    CORTEX_M4,
    HERE,
    SAMPLES,
    STRICT_C,
    call,
    cross_compile,
    needs,
    needs_cortex_m,
    run_on_board,
)

WASM = ["--target=wasm32-wasi", "-msimd128"]
needs_wasm = needs("clang++-19", "wasm-ld-19", "/usr/lib/wasm32-wasi", "/usr/lib/llvm-19/lib/clang/19/lib/wasi", "node")


def convolve(x, weights, subscripts="nchwij,ocij->nohw"):
    windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), axis=(2, 3))
    return np.einsum(subscripts, windows, weights)


class Broad:
    """Writes broad.ingot and its data to the test's folder, and checks what driver.c prints against NumPy."""

    def __init__(self, folder):
        random = np.random.default_rng(5)
        shapes = {"stem": (16, 3, 3, 3), "wide": (16, 16, 3, 3), "depthwise": (16, 1, 3, 3), "mix": (16, 24)}
        self.weights = {name: np.float32(random.normal(0, 0.2, shape)) for name, shape in shapes.items()}
        self.image = np.float32(random.normal(size=(2, 3, 8, 8)))
        self.keys = random.integers(-(2**62), 2**62, 37)
        for name, value in self.weights.items():
            np.save(folder / name, value)
        shutil.copy(HERE / "broad.ingot", folder)
        (folder / "inputs.h").write_text(
            f"enum {{ kKeys = {len(self.keys)} }};\n"
            f"static const float image[] = {{{', '.join(float(x).hex() for x in self.image.flat)}}};\n"
            f"static const int64_t keys[] = {{{', '.join(map(str, self.keys))}}};\n"
        )

    def steps(self, *sizes):
        """For each call, what it prints and its outputs."""
        total, seed = np.zeros(24), 88172645463325252
        for batch, n in sizes:
            image, keys = self.image[:batch], self.keys[:n]
            x = convolve(np.maximum(convolve(np.float64(image), self.weights["stem"]), 0), self.weights["wide"])
            x = np.tanh(convolve(x, self.weights["depthwise"][:, 0], "nchwij,cij->nchw"))
            features = x.reshape(batch, 16, 4, 2, 4, 2).max((3, 5)).mean((2, 3)) @ self.weights["mix"]
            total = total + features.sum(0)
            for key in keys[keys % 3 != 0].tolist():
                seed = (seed * 6364136223846793005 + key + 2**63) % 2**64 - 2**63
            root = np.sqrt(np.abs(np.float64(keys)))
            pixels = ", ".join(f"{x:g}" for x in image[0, 0, 0, :3])
            p = np.exp(features) / np.exp(features).sum(1, keepdims=True)
            exact = [np.float16(image[:, 0, 0]), np.sort(keys // 1000003), keys[keys > 0]]
            exact += [(np.int32(keys >> 40) * 3 - 1).max(), root]
            yield f"seed {seed}, pixels [{pixels}], root {root[0]:g}", [np.float32(p), np.float32(total), *exact]

    @staticmethod
    def compare(found, expected):
        assert found.dtype == expected.dtype
        if expected.dtype == np.float32:
            np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)
        else:
            np.testing.assert_array_equal(found, expected)

    def check(self, output, instruction_set):
        lines = iter(output.splitlines())
        assert next(lines) == instruction_set
        for printed, outputs in self.steps((2, 37), (1, 5)):
            assert next(lines) == printed
            for expected in outputs:
                self.compare(np.frombuffer(bytes.fromhex(next(lines)), expected.dtype), expected.ravel())
        assert list(lines) == ["an index is out of range", "there is not enough memory", "no small block will do"]


@pytest.fixture
def broad(ingot):
    return Broad(ingot.folder)


def check_digits(output):
    """The table that each digits sample prints, against ONNX Runtime."""
    session = onnxruntime.InferenceSession(SAMPLES / "digits/digits.onnx")
    rows = np.loadtxt(SAMPLES / "digits/held_out.txt", np.float32)
    expected = np.vstack([session.run(None, {"image": row[1:].reshape(1, 8, 8)})[0] for row in rows])
    table = np.column_stack([rows[:, 0], expected.argmax(1), expected.max(1)])
    np.testing.assert_allclose(np.loadtxt(output.splitlines(), skiprows=1), table, rtol=0, atol=2e-6)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs an x86-64 machine")
@pytest.mark.parametrize("compiler", [pytest.param(name, marks=needs(name)) for name in ["g++", "clang++-19"]])
@needs("qemu-x86_64")
def test_one_library_suits_every_x86_processor(ingot, broad, compiler):
    cross_compile(ingot, "broad.ingot", compiler, [])
    call(ingot, "cc", *STRICT_C, "-I.", "-Iout", HERE / "driver.c", "out/libbroad.a", "-lm", "-pthread")

    # The last three have AVX2 in their CPUID, or AVX, but lack something else that those kernels need.
    emulated = {"qemu64": "sse2", "Nehalem": "sse2", "Haswell": "avx2"}
    emulated |= dict.fromkeys(["SandyBridge", "Haswell,-fma", "Haswell,-xsave"], "sse2")
    for cpu, instruction_set in emulated.items():
        broad.check(call(ingot, "qemu-x86_64", "-cpu", cpu, "./a.out"), instruction_set)
    flags = set(Path("/proc/cpuinfo").read_text().split())
    native = "avx512" if {"avx512vl", "avx512bw", "avx512dq"} <= flags else "avx2" if "avx2" in flags else "sse2"
    broad.check(call(ingot, "./a.out"), native)


ASKER = """#include <stdio.h>
#include "m.h"
int main(void) {
  m_model* model;
  m_g_dims dims = {9};
  const int sized = m_g_sizes(&dims), fits = m_memory_bytes(NULL) > 0 && m_g_memory_bytes(NULL, &dims) > 0;
  const int status = m_create(NULL, &model);
  printf("%s %d %d %d %s", m_info()->name, sized == status, fits, model != NULL, m_status_text(status));
  m_destroy(model);
}"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs an x86-64 machine")
@pytest.mark.parametrize("compiler", [pytest.param(name, marks=needs(name)) for name in ["g++", "clang++-19"]])
@pytest.mark.parametrize(("level", "enough"), [("x86-64-v3", {"Haswell"}), ("x86-64-v4", set())])
@needs("qemu-x86_64")
def test_a_processor_below_the_level_gets_a_status(ingot, compiler, level, enough):
    model = ingot.write("m.ingot", "var s: f32[99] = 0\ngraph g(x: f32[n]) -> (y) { s = s + sum(x); y = exp(x[::3]) }")
    cross_compile(ingot, model, compiler, ["-D_FORTIFY_SOURCE=2"], "--cpu", level)
    cross_compile(ingot, model, compiler, ["-D_FORTIFY_SOURCE=2"], "--cpu", level, "--emit", "exe")
    call(ingot, "cc", "-Iout", ingot.write("main.c", ASKER), "out/libm.a", "-lm", "-pthread")
    for cpu in ["qemu64", "SandyBridge", "Haswell,-fma", "Haswell,-xsave", "Haswell"]:
        emulator = ["qemu-x86_64", "-cpu", cpu]
        said = call(ingot, *emulator, "./a.out")
        assert said.startswith("m 1 1 1 success" if cpu in enough else "m 1 0 0 this processor lacks")
        done = subprocess.run([*emulator, "out/m", "--input", "x=[1]"], cwd=ingot.folder, capture_output=True)
        assert done.returncode == (0 if cpu in enough else 1)


@needs_cortex_m
@pytest.mark.parametrize(
    ("core", "machine", "options", "instruction_set"),
    [
        (CORTEX_M4, "mps2-an386", [], "dsp"),
        (CORTEX_M4, "mps2-an386", ["--cpu", "portable"], "scalar"),
        (["-mcpu=cortex-m0"], "mps2-an385", [], "scalar"),
    ],
)
def test_broad_model_on_cortex_m(ingot, broad, core, machine, options, instruction_set):
    cross_compile(ingot, "broad.ingot", "arm-none-eabi-g++", core, *options)
    broad.check(run_on_board(ingot, core, machine, HERE / "driver.c", "out/libbroad.a"), instruction_set)


@needs_wasm
def test_webassembly_sample(ingot):
    cross_compile(ingot, SAMPLES / "digits/digits.onnx", "clang++-19", WASM)
    exports = [f"-Wl,--export={name}" for name in ["digits_create", "digits_run", "digits_status_text", "malloc"]]
    call(ingot, "clang-19", *WASM, "-mexec-model=reactor", *exports, "out/libdigits.a", "-o", "digits.wasm")
    check_digits(
        call(ingot, "node", SAMPLES / "webassembly/classify.mjs", "digits.wasm", SAMPLES / "digits/held_out.txt")
    )


@needs_wasm
def test_broad_model_as_webassembly(ingot, broad):
    cross_compile(ingot, "broad.ingot", "clang++-19", WASM)
    call(ingot, "clang-19", *WASM, *STRICT_C, "-I.", "-Iout", HERE / "driver.c", "out/libbroad.a", "-o", "driver.wasm")
    broad.check(call(ingot, "node", HERE / "wasi.mjs", "driver.wasm"), "simd128")


@needs_wasm
def test_program_as_webassembly(ingot, broad):
    cross_compile(ingot, "broad.ingot", "clang++-19", WASM[:1], "--emit", "exe")
    np.save(ingot.folder / "image", broad.image)
    np.save(ingot.folder / "keys", broad.keys)
    output = call(ingot, "node", HERE / "wasi.mjs", "out/broad", "image.npy", "keys.npy", "-o", "results")
    [(printed, outputs)] = broad.steps((2, 37))
    assert output == printed + "\n"
    for i, expected in enumerate(outputs):
        broad.compare(np.load(ingot.folder / f"results/output_{i}.npy"), expected)


# Apple's SDK is not packaged for Linux, so glibc's headers stand in for its own, and an empty stub for its library.
STUB = """--- !tapi-tbd
tbd-version: 4
targets: [x86_64-macos, arm64-macos]
install-name: /usr/lib/libSystem.B.dylib
...
"""


def glibc_headers(machine):
    native = [f"/usr/include/{machine}-linux-gnu", "/usr/include"]
    return native if machine == platform.machine() else [f"/usr/{machine}-linux-gnu/include"]


@needs("clang++-19", "ld64.lld-19")
@pytest.mark.parametrize(
    ("machine", "cpu_type"),
    [
        pytest.param(machine, cpu_type, marks=needs(glibc_headers(machine)[0]))
        for machine, cpu_type in [("x86_64", 0x1000007), ("aarch64", 0x100000C)]
    ],
)
def test_mach_o_library_links(ingot, broad, machine, cpu_type):
    ingot.write("libm.tbd", STUB)
    flags = [f"--target={machine}-apple-macos11", "-nostdlibinc", "-U__nonnull", "-O0", "-Qunused-arguments"]
    flags += [f"-isystem{folder}" for folder in glibc_headers(machine)]
    flags += ["-D_DEFAULT_SOURCE"]  # Apple's headers declare all of POSIX unasked.
    flags += ["-fuse-ld=lld", "-nostdlib", f"'-L{ingot.folder}'", "-Wl,-undefined,dynamic_lookup"]
    cross_compile(ingot, "broad.ingot", "clang++-19", flags, "--emit", "shared")

    image = (ingot.folder / "out/libbroad.so").read_bytes()
    assert struct.unpack_from("<II", image) == (0xFEEDFACF, cpu_type)
    assert image.find((ingot.folder / "out/broad.weights").read_bytes()) % 64 == 0
    symbols = mach_o_symbols(image)
    declared = re.findall(
        r"^(?:int|void|size_t|const \w+\*) (broad_\w+)\(", (ingot.folder / "out/broad.h").read_text(), re.M
    )
    assert {name for name, kind in symbols if kind == "exported"} == {f"_{name}" for name in declared}
    imported = {name for name, kind in symbols if kind == "imported"}
    assert "_pthread_create" in imported
    assert [name for name in imported if name.startswith(("_broad", "broad", "__Z", "___cxa"))] == []


def mach_o_symbols(image):
    """From the load command LC_SYMTAB, since binutils cannot read the format."""
    at = 32
    while (command := struct.unpack_from("<6I", image, at))[0] != 2:
        at += command[1]
    table, count, strings = command[2:5]
    return [
        (
            image[strings + name : image.index(0, strings + name)].decode(),
            {0x01: "imported", 0x0F: "exported"}.get(kind),
        )
        for name, kind in struct.iter_unpack("<IB11x", image[table : table + 16 * count])
    ]


@needs_cortex_m
@pytest.mark.parametrize("product", ["exe", "shared"])
def test_bare_metal_has_only_static_libraries(ingot, product):
    model = SAMPLES / "digits/digits.onnx"
    refusal = ingot("compile", model, "-o", "out", "--cxx", "arm-none-eabi-g++", "--emit", product, status=1)
    assert "use --emit static" in refusal.stderr


@pytest.mark.parametrize(
    ("flags", "reason"), [("--target=armeb-none-eabi", "little-endian"), ("--target=i386-none-elf", "-mfpmath=sse")]
)
@needs("clang++-19", "/usr/include/newlib")
def test_targets_that_would_be_wrong_are_refused(ingot, flags, reason):
    options = ["--cxx", "clang++-19", "--cxxflags", f"{flags} -isystem /usr/include/newlib"]
    assert reason in ingot("compile", SAMPLES / "digits/digits.onnx", "-o", "out", *options, status=1).stderr
