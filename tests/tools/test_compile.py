"""`ingot compile`, and the libraries that it makes as a C program sees them."""

import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

STRICT_C = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]


def scaling(factor):
    return f"graph run(x: f32[3]) -> (y) {{\n  y = x * {factor}\n}}\n"


def program_calling(*names):
    includes = "".join(f'#include "{name}.h"\n' for name in names)
    calls = "".join(
        f"  {name}_model* the_{name};\n"
        f"  if ({name}_create(NULL, &the_{name}) || {name}_run(the_{name}, x, x)) return 1;\n"
        f"  {name}_destroy(the_{name});\n"
        for name in names
    )
    start = "#include <stdio.h>\nint main(void) {\n  float x[3] = {1, 2, 3};\n"
    return f'{includes}{start}{calls}  printf("%g %g %g", x[0], x[1], x[2]);\n  return 0;\n}}\n'


def link_and_run(ingot, sources, *arguments):
    subprocess.run(["cc", *STRICT_C, "-Iout", *sources, "-lm", "-pthread"], cwd=ingot.folder, check=True)
    return subprocess.run(["./a.out", *arguments], cwd=ingot.folder, check=True, capture_output=True, text=True).stdout


def snapshot(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_digits_sample(ingot, root):
    sample = root / "samples/digits"
    ingot("compile", sample / "digits.onnx", "-o", "out")
    lines = link_and_run(ingot, [sample / "main.c", "out/libdigits.a"], sample / "held_out.txt").splitlines()

    session = onnxruntime.InferenceSession(sample / "digits.onnx")
    for line, row in zip(lines[1:11], np.loadtxt(sample / "held_out.txt", np.float32), strict=True):
        (expected,) = session.run(None, {"image": row[1:].reshape(1, 8, 8)})
        assert [float(word) for word in line.split()] == pytest.approx(
            [row[0], expected.argmax(), expected.max()], abs=1e-3
        )
    assert lines[-1].startswith("latency: ")


def test_models_share_a_folder_and_a_program(ingot):
    assert ingot("compile", ingot.write("times-2.ingot", scaling(2)), "-o", "out").stdout == ""
    ingot("compile", ingot.write("other.ingot", scaling("[1, 10, 100]")), "-o", "out", "--name", "spread", "-O0")
    ingot.write("main.c", program_calling("times_2", "spread"))
    assert link_and_run(ingot, ["main.c", "out/libtimes_2.a", "out/libspread.a"]) == "2 40 600"


def test_sources_need_no_compiler_and_drop_only_a_stale_archive(ingot):
    ingot("compile", ingot.write("m.ingot", scaling(2)), "-o", "out")
    ingot("compile", "m.ingot", "-o", "out", "--emit", "source", "--cxx", "no-such-compiler")
    assert (ingot.folder / "out/libm.a").exists()
    ingot("compile", ingot.write("m.ingot", scaling(3)), "-o", "out", "--emit", "source", "--cpu", "native")
    assert sorted(path.name for path in (ingot.folder / "out").glob("*.[ac]*") if path.suffix != ".cmake") == [
        "m.api.cpp",
        "m.cpp",
    ]


def test_failed_compile_leaves_earlier_output_whole(ingot):
    ingot("compile", ingot.write("m.ingot", scaling(2)), "-o", "out")
    before = snapshot(ingot.folder / "out")
    words = ["compile", ingot.write("m.ingot", scaling(3)), "-o", "out"]

    assert "no-such-compiler" in ingot(*words, "--cxx", "no-such-compiler", status=1).stderr
    assert "check --cxx, --cxxflags" in ingot(*words, "--cxxflags", "-fno-such-flag", status=1).stderr
    picky = ingot.script("picky", 'case "$*" in *probe.cpp*) exit 0 ;; esac\necho "m.cpp: error: no"\nexit 1')
    assert "generated code does not build" in ingot(*words, "--cxx", picky, status=70).stderr
    interrupting = ingot.script("interrupting", 'kill -INT "$PPID"\nexec sleep 60')
    ingot(*words, "--cxx", interrupting, status=-signal.SIGINT)
    ingot.write("m.ingot", scaling("[1, 2]"))
    assert "m.ingot:2:" in ingot(*words, status=1).stderr
    assert snapshot(ingot.folder / "out") == before


def test_flags_and_paths_reach_the_compiler_as_they_are(ingot):
    log = ingot.folder / "log"
    ingot.script("my compiler", f'printf "%s\\n" "$@" >> "{log}"\nexec c++ "$@"')
    folder = "a b;$(c)'"
    flags = "-O1 '-DWORDS=$HOME is *'"
    ingot("compile", ingot.write("m.ingot", scaling(2)), "-o", folder, "--cxx", "./my compiler", "--cxxflags", flags)
    assert {"-O1", "-DWORDS=$HOME is *"} <= set(log.read_text().splitlines())
    shutil.move(ingot.folder / folder, ingot.folder / "out")
    assert link_and_run(ingot, [ingot.write("main.c", program_calling("m")), "out/libm.a"]) == "2 4 6"


def test_the_same_model_gives_the_same_bytes_wherever_it_is(ingot):
    folders = [ingot.folder / "here", ingot.folder / "and there"]
    for folder in folders:
        folder.mkdir()
        np.save(folder / "w.npy", np.arange(300, dtype=np.float32))
        graph = 'const w: f32[300] = load("w.npy")\ngraph g(i: i64) -> (y) {\nassert(i > 0, "no")\ny = w[i]\n}'
        ingot("compile", folder / ingot.write(folder / "m.ingot", graph), "-o", folder / "out")
    first, second = (snapshot(folder / "out") for folder in folders)
    assert first == second
    assert not any(content and bytes(ingot.folder) in content for content in first.values())


def test_depfile_lists_every_file_that_is_read(ingot):
    np.save(ingot.folder / "w #1 $x.npy", np.ones(3, np.float32))
    ingot.write("inner.ingot", 'const w: f32[3] = load("w #1 $x.npy")\ngraph run(x: f32[3]) -> (y) { y = x * w }')
    np.save(ingot.folder / "x.npy", np.ones(3, np.float32))
    ingot.write("m.ingot", 'import "inner.ingot" as inner\ngraph g(x: f32[3]) -> (y) { y = inner(x) }')
    ingot("compile", "m.ingot", "-o", "my out", "--emit", "source", "--bind", "x=x.npy", "--depfile", "m.d")
    ingot.write("Makefile", "my\\ out/m.cpp:\n\t@echo remade\ninclude m.d\n")
    assert "remade" not in ingot.shell("make")
    for name in ("m.ingot", "inner.ingot", "w #1 $x.npy", "x.npy"):
        assert "remade" in ingot.shell("make", "--assume-new", name)
    (ingot.folder / "inner.ingot").unlink()
    assert "remade" in ingot.shell("make")


def test_sources_leave_a_users_cmakelists_alone(ingot):
    ingot.write("CMakeLists.txt", "project(mine)\n")
    done = ingot("compile", ingot.write("m.ingot", scaling(2)), "-o", ".", "--emit", "source")
    assert "include m.cmake" in done.stderr
    assert (ingot.folder / "CMakeLists.txt").read_text() == "project(mine)\n"


def test_a_users_own_files_are_neither_replaced_nor_removed(ingot):
    ingot.write("m.ingot", scaling(2))
    for name in ("m.cpp", "m.h", "m.weights"):
        ingot.write(name, "mine")
        assert f"{name}: error" in ingot("compile", "m.ingot", "-o", ".", "--emit", "source", status=1).stderr
        assert (ingot.folder / name).read_text() == "mine"
        (ingot.folder / name).unlink()
    kept = [ingot.write(name, "mine") for name in ("m.main.cpp", "libm.so", "m")]
    ingot("compile", "m.ingot", "-o", ".", "--emit", "source", "--depfile", "a=b.d")
    assert all((ingot.folder / name).read_text() == "mine" for name in kept)


def test_a_stale_program_is_removed(ingot):
    ingot("compile", ingot.write("m.ingot", scaling(2)), "-o", "out", "--emit", "exe", "--cpu", "native")
    ingot("compile", "m.ingot", "-o", "out", "--emit", "source", "--cpu", "native")
    assert (ingot.folder / "out/m").exists()
    ingot("compile", ingot.write("m.ingot", scaling(3)), "-o", "out", "--emit", "source", "--cpu", "native")
    assert not (ingot.folder / "out/m").exists()


def test_models_whose_names_extend_each_other_stay_apart(ingot):
    names = ["net", "net_avx2", "net_avx512", "net_model"]
    for name, factor in zip(names, (2, 3, 5, 7), strict=True):
        ingot("compile", ingot.write("m.ingot", scaling(factor)), "-o", "out", "--name", name)
    ingot.write("main.c", program_calling(*names))
    assert link_and_run(ingot, ["main.c", *(f"out/lib{name}.a" for name in names)]) == "210 420 630"


def test_flags_cannot_change_the_arithmetic(ingot):
    model = ingot.write("m.ingot", "graph g(x: f64) -> (y) { y = x * 0.1 }")
    flags = "--cxxflags=-Ofast -fsingle-precision-constant"
    ingot("run", model, "--input", "x=3", "-o", "results", flags)
    assert np.load(ingot.folder / "results/output_0.npy") == 3 * 0.1
    ingot("compile", model, "-o", "out", "--emit", "shared", "--cpu", "native", flags)
    host = "import ctypes; tiny = 5e-324; ctypes.CDLL('out/libm.so'); print(tiny * 2)"
    assert ingot.shell(sys.executable, "-c", host) == "1e-323\n"


def test_a_folder_holds_only_the_headers_that_its_model_uses(ingot):
    for graph, needs_fourier in [("rfft(x)", True), ("x + 1", False)]:
        ingot("compile", ingot.write("m.ingot", f"graph g(x: f32[n]) -> (y) {{ y = {graph} }}"), "-o", "out")
        rules = ingot.shell("c++", "-MM", *(ingot.folder / "out").glob("*.cpp"))
        used = {os.path.basename(word) for word in rules.split() if "m_runtime/" in word}
        assert {path.name for path in (ingot.folder / "out/m_runtime").rglob("*.h")} == used
        assert ("fourier.h" in used) == needs_fourier
