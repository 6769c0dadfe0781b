"""Libraries are right on older x86 processors, on a Cortex-M and as WebAssembly, and their sources build as Mach-O."""

import platform
import re
import struct
import subprocess

import numpy as np
import onnxruntime
import pytest

from tests.platforms.tools import (
    CORTEX_M4,
    HERE,
    SAMPLES,
    STRICT_C,
    best_instruction_set,
    call,
    cross_compile,
    needs,
    needs_cortex_m,
    run_on_board,
)

WASM = ["--target=wasm32-wasi", "-msimd128"]
needs_wasm = needs("clang++-19", "wasm-ld-19", "/usr/lib/wasm32-wasi", "/usr/lib/llvm-19/lib/clang/19/lib/wasi", "node")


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
    broad.check(call(ingot, "./a.out"), best_instruction_set())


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

    image = (ingot.folder / "out/libbroad.dylib").read_bytes()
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
