"""`--target` finds a compiler for a triple, among those installed or in Zig."""

import importlib.util
import os
from pathlib import Path

import pytest

from tests.platforms.tools import HERE, call, needs

MODEL = "const w: f32[2] = [2, 3]\nvar s: f32[2] = 0\ngraph g(x: f32[2]) -> (y) { s = s + x * w; y = s }"
ZIG = importlib.util.find_spec("ziglang")
needs_zig = pytest.mark.skipif(ZIG is None, reason="it needs the package ziglang, which .ci/run installs")


def build(ingot, triple, *options, status=0):
    return ingot("compile", ingot.write("m.ingot", MODEL), "-o", "out", "--target", triple, *options, status=status)


@pytest.fixture
def only_zig(ingot):
    ingot.environment["PATH"] = str(Path(ZIG.origin).parent)


@pytest.mark.parametrize(
    ("triple", "product", "runner"),
    [
        pytest.param(
            "aarch64-unknown-linux-gnu",
            "m",
            ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
            marks=needs("aarch64-linux-gnu-g++", "qemu-aarch64"),
        ),
        pytest.param("wasm32-wasip1", "m", ["node", HERE / "wasi.mjs"], marks=needs("/usr/lib/wasm32-wasi", "node")),
    ],
)
def test_installed_toolchain(ingot, triple, product, runner):
    ingot.environment["CXX"] = "c++"  # It is for this machine.
    build(ingot, triple, "--emit", "exe")
    assert call(ingot, *runner, f"out/{product}", "--input", "x=[1, 2]") == "y: f32[2] = [2, 6]\n"


@needs_zig
@needs("llvm-readobj-19")
@pytest.mark.parametrize(
    ("triple", "product", "form"),
    [
        ("aarch64-windows-gnu", "libm.a", "COFF-ARM64"),
        ("arm64-pc-windows-msvc", "m.lib", "COFF-ARM64"),
        ("armv7-linux-gnueabihf", "libm.a", "elf32-littlearm"),
    ],
)
def test_zig_builds_a_library(ingot, only_zig, triple, product, form):
    build(ingot, triple)
    assert f"Format: {form}" in call(ingot, "llvm-readobj-19", f"out/{product}")


@needs_zig
@needs("llvm-lipo-19", "llvm-nm-19")
@pytest.mark.parametrize(("emit", "product"), [("static", "libm.a"), ("shared", "libm.dylib")])
def test_universal_library(ingot, only_zig, emit, product):
    build(ingot, "universal-apple-macos12", "--emit", emit)
    assert call(ingot, "llvm-lipo-19", "-archs", f"out/{product}").split() == ["x86_64", "arm64"]
    for architecture in "x86_64", "arm64":
        assert "T _m_create" in call(ingot, "llvm-nm-19", f"--arch={architecture}", f"out/{product}")
    assert (ingot.folder / "out" / product).read_bytes().count((ingot.folder / "out/m.weights").read_bytes()) == 2


@needs("clang++-19", "/usr/include/newlib")
def test_android_takes_the_clang_of_the_ndk(ingot):
    """The NDK is not packaged, so a script stands in for it, which notes its arguments."""
    for name in "ANDROID_NDK_HOME", "ANDROID_NDK_ROOT":
        ingot.environment.pop(name, None)
    assert "set $ANDROID_NDK_HOME" in build(ingot, "aarch64-linux-android", status=1).stderr
    (ingot.folder / "ndk/toolchains/llvm/prebuilt/linux-x86_64/bin").mkdir(parents=True)
    flags = "-nostdlibinc -isystem /usr/include/newlib -DINGOT_THREADS=0 -DINGOT_FILES=0 -U__linux__"
    body = f'echo "$@" >> "{ingot.folder}/log"; exec clang++-19 {flags} -I{ingot.folder} "$@"'
    (ingot.folder / "sys").mkdir()
    ingot.write("sys/mman.h", "")
    ingot.script("ndk/toolchains/llvm/prebuilt/linux-x86_64/bin/clang++", body)
    ingot.environment["ANDROID_NDK_HOME"] = os.fspath(ingot.folder / "ndk")
    build(ingot, "aarch64-linux-android26")
    assert "--target=aarch64-linux-android26 -std=c++17" in (ingot.folder / "log").read_text()


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        ("gpu", 2, "give cpu, cuda, or a triple"),
        ("i686-w64-mingw32", 2, "not a target"),
        ("universal-linux", 2, "not a target"),
        ("aarch64-macos --cpu x86-64-v3", 2, "does not go with aarch64-macos"),
        ("x86_64-windows --cpu native", 2, "does not go with"),
        ("x86_64-windows --cxx g++", 1, "'g++' cannot build for x86_64-windows"),
    ],
)
def test_refusal(ingot, words, status, text):
    assert text in build(ingot, *words.split(), status=status).stderr


def test_missing_compiler_is_named(ingot):
    ingot.environment["PATH"] = str(ingot.folder)
    assert (
        "install Zig (pip install 'ingot-compiler[cc]') or MinGW-w64" in build(ingot, "x86_64-windows", status=1).stderr
    )
    build(ingot, "x86_64-windows", "--emit", "source")
