"""Libraries, DLLs and programs for Windows are right under Wine, from MinGW and in MSVC's ABI."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.platforms.tools import HERE, STRICT_C, best_instruction_set, call, cross_compile, needs
from tools.dev.wine_checks.cases import Case
from tools.dev.wine_checks.wine import MINGW, started_wine

ROOT = HERE.parent.parent
GCC = "x86_64-w64-mingw32-gcc"
MINGW_LIBRARIES = Path("/usr/x86_64-w64-mingw32/lib")
SCALE = "graph g(far: f32[n]) -> (small) { small = far * 3 }"
COUNTER = 'const w: f32[2] = load("w.npy")\nvar s: f32[2] = 0\ngraph g(x: f32[2]) -> (y) { s = s + x * w; y = s }'
# Stands in for the static part of Microsoft's C runtime.
STATIC_RUNTIME = """.globl __chkstk, _fltused, _DllMainCRTStartup
__chkstk: jmp ___chkstk_ms
_DllMainCRTStartup: mov $1, %eax; ret
_fltused:
"""

pytestmark = needs(MINGW, "wine")


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("wine")
    with started_wine(prefix) as started:
        yield started
    shutil.rmtree(prefix, ignore_errors=True)


def test_library_from_mingw(ingot, broad, wine):
    cross_compile(ingot, "broad.ingot", MINGW, [])
    call(ingot, GCC, *STRICT_C, "-I.", "-Iout", HERE / "driver.c", "out/libbroad.a", "-o", "a.exe")
    broad.check(wine("a.exe", cwd=ingot.folder).stdout, best_instruction_set())
    # The stack has only 16-byte alignment.
    code = call(ingot, "x86_64-w64-mingw32-objdump", "-d", "out/libbroad.a")
    assert "vmovups" in code and "%zmm" in code
    assert re.findall(r"vmov(?:ap[sd]|dqa\d*) .*\(.*", code) == []


def test_two_models_threads_a_dll_and_checkpoints(ingot, wine):
    np.save(ingot.folder / "w.npy", np.float32([5, 7]))
    cross_compile(ingot, ingot.write("a.ingot", SCALE), MINGW, [])
    cross_compile(ingot, ingot.write("b.ingot", COUNTER), MINGW, [], "--emit", "shared", "--weights", "external")
    call(ingot, GCC, *STRICT_C, "-Iout", HERE / "windows_host.c", "out/liba.a", "out/libb.dll.a", "-o", "out/host.exe")
    table = call(ingot, "x86_64-w64-mingw32-objdump", "-p", "out/b.dll")
    assert set(re.findall(r"DLL Name: (\w+)", table)) == {"ADVAPI32", "KERNEL32", "msvcrt"}
    declared = re.findall(r"^(?:int|void|size_t|const \w+\*) (b_\w+)\(", ingot.source("out/b.h"), re.M)
    assert sorted(re.findall(r"\] (b_\w+)", table)) == sorted(declared)

    (ingot.folder / "out").rename(ingot.folder / "プラグ イン")
    folder, deep = ingot.folder / "мои модели", Path(*["x" * 100] * 3)
    folder.mkdir()
    (ingot.folder / deep).mkdir(parents=True)
    (folder / "状態.safetensors").touch(0o600)
    wine("プラグ イン/host.exe", deep / "state", cwd=ingot.folder)
    [checkpoint] = folder.iterdir()
    assert load_file(checkpoint)["s"].tolist() == load_file(ingot.folder / deep / "state")["s"].tolist() == [10, 14]
    assert checkpoint.stat().st_mode & 0o007 == 0  # Wine turns the access list back into permissions, roughly.


def test_program_takes_any_letters(ingot, wine):
    np.save(ingot.folder / "w.npy", np.float32([5, 7]))
    np.save(ingot.folder / "вход.npy", np.float32([1, 2]))
    cross_compile(ingot, ingot.write("b.ingot", COUNTER), MINGW, [], "--emit", "exe", "--cpu", "x86-64")
    words = ["out/b.exe", "вход.npy", "--save", "α β.safetensors"]  # noqa: RUF001
    assert wine(*words, cwd=ingot.folder).stdout == "y: f32[2] = [5, 14]\n"
    for _ in range(2):
        wine(*words, "--checkpoint", words[-1], "-o", "結果\\一", cwd=ingot.folder)
    assert np.load(ingot.folder / "結果/一/output_0.npy").tolist() == [15, 42]
    refusal = wine(*words[:2], "--save", ".\\ВХОД.npy", "--overwrite", cwd=ingot.folder, status=1)
    assert "would replace the input" in refusal.stderr


@pytest.mark.parametrize("name", ["programs/flow_fizzbuzz", "released/text_convolutions", "released/text_quantised"])
def test_case(ingot, wine, name):
    Case(ROOT / "tests/cases" / name).check_program(ingot.executable, wine, "portable")


@needs("clang-cl-19", "llvm-nm-19")
def test_library_in_msvc_abi(ingot, broad, wine):
    ingot("compile", "broad.ingot", "-o", "out", "--cxx", "clang-cl-19", "--cxxflags", "/W4 /WX /MD /GS-")

    def symbols(*words):
        return set(call(ingot, "llvm-nm-19", "--just-symbol-name", *words).split())

    # Microsoft's own libraries export all that it needs, but for two symbols of the C runtime's static part.
    libraries = [MINGW_LIBRARIES / f"lib{name}.a" for name in ["kernel32", "advapi32", "ucrtbase"]]
    exported = {name.removeprefix("__imp_") for name in symbols(*libraries) if name.startswith("__imp_")}
    needed = {name.removeprefix("__imp_") for name in symbols("--undefined-only", "out/broad.lib")}
    assert needed - exported - symbols("--defined-only", "out/broad.lib") <= {"__chkstk", "_fltused"}
    assert b"DEFAULTLIB:msvcrt" not in (ingot.folder / "out/broad.lib").read_bytes()

    stand_in = ingot.write("runtime.s", STATIC_RUNTIME)
    linking = ["-I.", "-Iout", HERE / "driver.c", stand_in, "out/broad.lib", "-o", "a.exe"]
    call(ingot, "clang-19", "--target=x86_64-w64-mingw32", "-fuse-ld=lld", *STRICT_C, *linking, f"-L{libgcc(ingot)}")
    broad.check(wine("a.exe", cwd=ingot.folder).stdout, best_instruction_set())


@needs("clang-cl-19", "llvm-lib-19", "lld-link-19")
def test_dll_in_msvc_abi(ingot, broad, wine):
    call(ingot, GCC, "-c", ingot.write("runtime.s", STATIC_RUNTIME))
    call(ingot, "llvm-lib-19", "/out:libcmt.lib", "runtime.o", libgcc(ingot) / "libgcc.a")
    for name, source in {"kernel32": "kernel32", "advapi32": "advapi32", "oldnames": "ucrtbase"}.items():
        shutil.copy(MINGW_LIBRARIES / f"lib{source}.a", ingot.folder / f"{name}.lib")
    ingot.environment["LIB"] = str(ingot.folder)
    options = ["--emit", "shared", "--cxx", "clang-cl-19", "--cxxflags", "/GS-"]
    ingot("compile", "broad.ingot", "-o", "out", *options)
    call(ingot, GCC, *STRICT_C, "-I.", "-Iout", HERE / "driver.c", "out/broad.dll.lib", "-o", "out/a.exe")
    broad.check(wine("out/a.exe", cwd=ingot.folder).stdout, best_instruction_set())


@needs("clang++-19")
def test_mingw_headers_may_stand_in_for_microsofts(ingot):
    flags = ["--target=x86_64-pc-windows-msvc", f"-isystem{MINGW_LIBRARIES.parent}/include", "-Werror"]
    cross_compile(ingot, ingot.write("a.ingot", SCALE), "clang++-19", flags, "--cpu", "x86-64-v3")
    assert "T a_create" in call(ingot, "llvm-nm-19", "out/a.lib")


def libgcc(ingot):
    return Path(call(ingot, GCC, "-print-libgcc-file-name").strip()).parent


def test_declarations_are_those_of_windows(ingot):
    header = (ROOT / "runtime/os/win32.h").read_text()
    checks = []
    for line, names in re.findall(r"^constexpr unsigned long ([^;]*); +// (.*)", header, re.M):
        pairs = zip(re.findall(r"(k\w+) =", line), names.split(), strict=True)
        checks += [f"{own} == {theirs}" for own, theirs in pairs]
    assert len(checks) == header.count(" = ")
    checks += [f"sizeof({own}) == sizeof({theirs})" for own, theirs in re.findall(r"struct (\w+) \{ +// (\w+)", header)]
    checks += ["offsetof(FileInformation, size_low) == offsetof(BY_HANDLE_FILE_INFORMATION, nFileSizeLow)"]
    checks += ["offsetof(Position, offset) == offsetof(OVERLAPPED, Offset)"]
    lines = ["#include <windows.h>", '#include "runtime/os/win32.h"', "using namespace ingot_runtime::win32;"]
    ingot.write("check.cpp", "\n".join(lines + [f"static_assert({check});" for check in checks]))
    call(ingot, MINGW, "-std=c++17", "-fsyntax-only", f"-I{ROOT}", "check.cpp")


@needs("clang-cl-19")
def test_cl_gets_one_error_and_the_header_suits_it(ingot):
    ingot("compile", ingot.write("a.ingot", SCALE), "-o", "out", "--emit", "source")
    # cl stops at an #error, so nothing but declarations of the C library may come first.
    ingot.write("stddef.h", "")
    ingot.write("stdint.h", "")
    for source in (ingot.folder / "out").glob("*.cpp"):
        text = (ingot.folder / "out/a_runtime/core/compiler.h").read_text()
        ingot.write("out/a_runtime/core/compiler.h", text.replace('#error "cl', '"STOP'))
        assert call(ingot, "g++", "-E", "-P", "-D_MSC_VER=1940", "-I.", source).lstrip().startswith('"STOP')
    assert "use clang-cl" in text
    assert (
        "use --cxx clang-cl" in ingot("compile", "a.ingot", "-o", "o", "--cxx", ingot.script("cl", ""), status=1).stderr
    )

    assert not re.search(r"__attribute__|__asm|#pragma", ingot.source("out/a.h"))
    ingot.write("use.cpp", '#define __cplusplus 199711L\n#include "out/a.h"\nint f() { return a_instance().status(); }')
    call(ingot, "clang-cl-19", "/W4", "/WX", "-Wno-builtin-macro-redefined", "/c", "use.cpp")
    refusal = subprocess.run(
        ["clang-cl-19", "/std:c++17", "/c", "out/a.avx2.cpp"], cwd=ingot.folder, capture_output=True
    )
    assert b"add /Zc:twoPhase" in refusal.stderr


PROJECT = """cmake_minimum_required(VERSION 3.22)
project(host C)
{}
include({}/tools/cmake/add_model.cmake)
ingot_add_model(a a.ingot)
"""


def configure(ingot, lines, *options):
    ingot.write("a.ingot", SCALE)
    ingot.write("CMakeLists.txt", PROJECT.format(lines, ROOT))
    options = ["-DCMAKE_SYSTEM_NAME=Windows", f"-DINGOT_EXECUTABLE={ingot.executable}", *options]
    call(ingot, "cmake", "-GNinja", "-S.", "-Bbuild", *options)


def test_cmake_with_mingw(ingot, wine):
    ingot.write("main.c", '#include "a.h"\nint main(void) { a_model* model; return a_create(0, &model); }')
    configure(ingot, "add_executable(host main.c)\ntarget_link_libraries(host a)", f"-DCMAKE_C_COMPILER={GCC}")
    call(ingot, "cmake", "--build", "build")
    wine("build/host.exe", cwd=ingot.folder)


@needs("clang-cl-19", "llvm-lib-19")
def test_cmake_finds_the_clang_cl_of_visual_studio(ingot):
    """The project's compiler is clang-cl too, which is passed off as cl."""
    (ingot.folder / "studio/VC/Tools/Llvm/x64/bin").mkdir(parents=True)
    ingot.script("studio/VC/Tools/Llvm/x64/bin/clang-cl", f'echo >> "{ingot.folder}/log"; exec clang-cl-19 "$@"')
    lines = f"set(CMAKE_C_COMPILER_ID MSVC)\nset(CMAKE_GENERATOR_INSTANCE {ingot.folder}/studio)"
    tools = ["-DCMAKE_C_COMPILER=clang-cl-19", f"-DCMAKE_AR={shutil.which('llvm-lib-19')}"]
    configure(ingot, lines, *tools, "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY")
    call(ingot, "cmake", "--build", "build")
    assert (ingot.folder / "log").read_text() == "\n" * 4
    assert "T a_create" in call(ingot, "llvm-nm-19", "build/a.lib")
