"""ingot_add_model(), from an installed Ingot."""

import itertools
import json
import os
import platform
import re
import shlex
import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file

FIND = "find_package(Ingot 0.1 REQUIRED)\n"
APP = "add_executable(app main.c)\ntarget_link_libraries(app PRIVATE {})\n"
ONE_VALUE = """#include <stdio.h>
#include "m.h"
int main(void) {
  m_model* model;
  float y;
  return m_create(NULL, &model) || m_f(model, &y) || printf("%g", y) < 0;
}
"""


@pytest.mark.parametrize(
    ("generator", "oldest"),
    [*itertools.product(["Ninja", "Unix Makefiles"], [False, True]), ("Ninja Multi-Config", False)],
)
def test_reruns_only_for_a_change(project, prefix, generator, oldest, oldest_cmake):
    if oldest:
        project.cmake = oldest_cmake
    prefix = shutil.copytree(prefix, project.folder / "own prefix")
    np.save(project.source / "the w.npy", np.float32(2))
    np.save(project.source / "x.npy", np.float32(3))
    project.write("m.ingot", 'const w = load("the w.npy")\ngraph f(x: f32) -> (y) { y = x * w }\n')
    project.write("main.c", ONE_VALUE)
    project.lists(FIND + "ingot_add_model(m m.ingot CPU native BIND x=${X})\n" + APP.format("m"))
    project.configure(f"-DCMAKE_PREFIX_PATH={prefix}", "-DX=x.npy", generator=generator)
    app = project.binary / ("Debug/app" if "Multi" in generator else "app")

    def rebuilds_once(expected):
        assert project.build().count("Compiling the model m") == 1
        assert project.run(app) == expected
        assert not re.search("Compiling|Building|Linking", project.build())

    rebuilds_once("6")
    project.configure(generator=generator)
    project.write("main.c", ONE_VALUE + "\n")
    assert "Compiling the model" not in project.build()

    np.save(project.source / "the w.npy", np.float32(5))
    rebuilds_once("15")
    if "Multi" in generator:
        project.build("--config", "Release")
        assert project.run(project.binary / "Release/app") == "15"
        return
    np.save(project.source / "x.npy", np.float32(4))
    rebuilds_once("20")
    project.configure("-DX=7", generator=generator)
    rebuilds_once("35")
    os.utime(prefix / "bin/ingot")
    rebuilds_once("35")

    project.write("m.ingot", "graph f(x: f32) -> (y) { y = x + oops }\n")
    (project.source / "the w.npy").unlink()
    for _ in range(2):
        assert "m.ingot:1:34: error" in project.build(fails=True)
    project.write("m.ingot", "graph f(x: f32) -> (y) { y = x + 1 }\n")
    rebuilds_once("8")


def test_freeze_follows_the_checkpoint(project, prefix):
    project.write("m.ingot", "param w: f32 = 0\ngraph f() -> (y) { y = w * 2 }\n")
    project.write("main.c", ONE_VALUE)
    project.lists(FIND + 'ingot_add_model(m m.ingot CPU native FREEZE "the w.safetensors")\n' + APP.format("m"))
    for w in 3, 4:
        save_file({"w": np.array(w, "f4")}, project.source / "the w.safetensors")
        if w == 3:
            project.configure(f"-DCMAKE_PREFIX_PATH={prefix}")
        project.build()
        assert project.run(project.binary / "app") == str(2 * w)


def test_tuning_is_for_its_own_model(project, prefix, ingot):
    project.write("m.ingot", "graph f() -> (y) { y = 6.0 }\n")
    project.write("main.c", ONE_VALUE)
    ingot("bench", project.source / "m.ingot", "--tune", "--runs=1", "-o", project.source / "t.json")
    project.lists(FIND + "ingot_add_model(m m.ingot CPU native TUNING t.json)\n" + APP.format("m"))
    project.configure(f"-DCMAKE_PREFIX_PATH={prefix}")
    project.build()
    assert project.run(project.binary / "app") == "6"
    project.write("m.ingot", "graph f(x: f32) -> (y) { y = x * 6 }\n")
    assert "tuned for another model" in project.build(fails=True)


def test_precision_follows_its_calibration_data(project, prefix):
    graph = """graph f(x: f32[1, 2]) -> (y) {
      y = sum(x @ [[1.0, 0.0], [0.0, 1.0]]) + sum(x @ kept)
    }"""
    project.write("m.ingot", "const kept: f32[2, 2] = [[1, 0], [1, 0]]\n" + graph)
    project.write("main.c", ONE_VALUE.replace("m_f(model, ", "m_f(model, (const float[]){100, 0}, "))
    keywords = 'PRECISION int8 CALIBRATE "the data.npy" KEEP kept'
    project.lists(FIND + f"ingot_add_model(m m.ingot CPU native {keywords})\n" + APP.format("m"))
    # The quantised layer clips its input to the range of the data, and the other does not.
    for largest in 10, 20:
        np.save(project.source / "the data.npy", np.float32([[0, largest]]))
        if largest == 10:
            project.configure(f"-DCMAKE_PREFIX_PATH={prefix}")
        project.build()
        assert project.run(project.binary / "app") == str(100 + largest)


KEYWORDS_MODEL = """
graph other(a: f32) -> (y) { y = a }
graph f(x: f32[rows, columns], z: f32[n], gain: f32[2], total: f32) -> (unwanted, next) {
  scaled = x * gain * [1.0, 10.0]
  nans = i32(z != z)
  rounded = (z + 1e8) - 1e8
  next = total + 1
  unwanted = -x
}
"""
KEYWORDS_LISTS = """
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 11)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-O2 -O0 -ffast-math -Wall -Wextra -Wconversion -Wshadow -pedantic-errors -Werror)
add_link_options(-ffast-math)
string(APPEND CMAKE_C_FLAGS " -std=c99 -Werror -Wstrict-prototypes -Werror=implicit-function-declaration")

ingot_add_model(my-model.v2 keywords.ingot GRAPH f SHAPE x=1,2 DIM n=2 BIND "gain=[2, 3]" STATE total=next
                OUTPUT scaled nans OUTPUT rounded next STRICT Os TARGET cpu CXXFLAGS -DFIRST "-DSECOND -DTHIRD"
                GRAD scaled:x)

add_custom_command(OUTPUT made.ingot COMMAND ${CMAKE_COMMAND} -E copy "${CMAKE_SOURCE_DIR}/table.txt" made.ingot)
ingot_add_model(plugin made.ingot NAME table SHARED WEIGHTS external CPU native)
"""
KEYWORDS_MAIN = """#include <stdio.h>
#include <string.h>
#include "my_model_v2.h"
#include "table.h"
int main(void) {
  const uint32_t nan_bits = 0x7fc00000;
  const int64_t index = 77;
  float x[2] = {1, 2}, z[2] = {1, 0}, scaled[2], rounded[2], next, entry;
  int32_t nans[2];
  my_model_v2_model* model;
  table_model* table;
  memcpy(&z[1], &nan_bits, sizeof nan_bits);
  if (my_model_v2_create(NULL, &model) || table_create(NULL, &table) || table_f(table, &index, &entry)) return 1;
  if (my_model_v2_f(model, x, z, scaled, nans, rounded, &next)) return 2;
  if (my_model_v2_f(model, x, z, scaled, nans, rounded, &next)) return 3;
  if (my_model_v2_f_vjp(model, x, z, x, z) || z[0] < 2 || z[1] < 60 || z[0] + z[1] > 62) return 4;
  printf("%g %g, %d %d, %g, %g, %g", scaled[0], scaled[1], nans[0], nans[1], rounded[0], next, entry);
  return 0;
}
"""


@pytest.mark.parametrize("languages, family", [("C", "gcc"), ("C CXX", "gcc"), ("C", "clang")])
def test_keywords_under_hostile_settings(project, prefix, languages, family):
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_BUILD_TYPE=Debug"]
    lists = FIND + KEYWORDS_LISTS + APP.format("my-model.v2 plugin")
    if family == "clang":
        clang = shutil.which("clang") or shutil.which("clang-19") or pytest.skip("needs Clang")
        options.append(f"-DCMAKE_C_COMPILER={clang}")
        # Clang's link-time optimiser is a package of its own.
        lists = lists.replace("set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)", "")
    np.save(project.source / "table.npy", np.arange(1000, dtype=np.float32) / 2)
    project.write("table.txt", f'const t = load("{project.source}/table.npy")\ngraph f(i: i64) -> (y) {{ y = t[i] }}\n')
    project.write("keywords.ingot", KEYWORDS_MODEL)
    project.write("main.c", KEYWORDS_MAIN)
    project.lists(lists, languages)
    project.configure(*options)
    log = project.build("--verbose")

    assert project.run(project.binary / "app") == "2 60, 0 1, 0, 2, 38.5"
    assert "--target=cpu --strict -Os" in log
    for entry in json.loads((project.binary / "compile_commands.json").read_text()):
        if "my_model_v2" in entry["file"]:
            words = shlex.split(entry["command"])
            assert [word for word in words if word.startswith("-O")][-1] == "-O2"
            assert {"-DFIRST", "-DSECOND", "-DTHIRD"} <= set(words)
    library = project.binary / "libplugin.so"
    exported = project.run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    assert "table_f" in exported
    assert all(name.startswith("table_") for name in exported)
    assert "libstdc++" not in project.run("readelf", "--dynamic", library)
    assert "set_fast_math" not in project.run("nm", library)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("m.ingot DIMS n=1", "unknown keyword 'DIMS'. The keywords are NAME,"),
        ("m.ingot DIM n=1 STRIKT", "unknown keyword 'STRIKT'"),
        ("m.ingot SHAPE x=1 3", "SHAPE takes NAME=VALUE with no spaces, and was given '3'"),
        ("m.ingot NAME", "NAME needs a value"),
        ("m.ingot NAME a-b", "NAME is 'a-b', which cannot start a name in C"),
        ("m.ingot CPU avx2", "CPU is 'avx2', which is not one of portable,"),
        ("m.ingot O0 Os", "only one of O0, Os and O2"),
        ("lost.onnx", "cannot find 'lost.onnx'"),
        ("m.ingot BIND x=lost.npy", "cannot find 'lost.npy'"),
        ("m.ingot", "enable C or CXX in project()"),
    ],
)
def test_mistakes_are_named(project, prefix, arguments, message):
    project.write("m.ingot", "")
    project.lists(f"{FIND}ingot_add_model(m {arguments})\n", "NONE")
    assert message in project.configure(f"-DCMAKE_PREFIX_PATH={prefix}", fails=True)


def test_a_missing_program_is_named(project, prefix):
    project.lists(f"{FIND}ingot_add_model(m m.ingot)\n", "NONE")
    said = project.configure(f"-DCMAKE_PREFIX_PATH={prefix}", "-DINGOT_EXECUTABLE=no-such-ingot", fails=True)
    assert "INGOT_EXECUTABLE is 'no-such-ingot', and there is no such program" in said


def configure_cross(project, prefix, compiler, settings):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    toolchain = project.write("toolchain.cmake", f"set(CMAKE_C_COMPILER {compiler})\n{settings}")
    project.configure(
        f"-DCMAKE_TOOLCHAIN_FILE={toolchain}",
        f"-DIngot_DIR={prefix}/lib/cmake/Ingot",
        f"-DINGOT_EXECUTABLE={prefix}/bin/ingot",
    )


def test_c_only_aarch64_consumer(project, prefix):
    emulator = [] if platform.machine() == "aarch64" else ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
    if emulator and not shutil.which(emulator[0]):
        pytest.skip("needs qemu-aarch64")
    project.copy_sample("cmake")
    # The sample times many calls, which is slow in an emulator.
    main = project.source.parent / "digits/main.c"
    main.write_text(main.read_text().replace("kTimedCalls = 100000", "kTimedCalls = 1"))
    settings = """set(CMAKE_SYSTEM_NAME Linux)
        set(CMAKE_SYSTEM_PROCESSOR aarch64)
        set(CMAKE_FIND_ROOT_PATH /usr/aarch64-linux-gnu)
        set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
        """
    configure_cross(project, prefix, "aarch64-linux-gnu-gcc", settings)
    project.build()
    project.check_digits(*emulator, project.binary / "classify")
    assert "libstdc++" not in project.run("readelf", "--dynamic", project.binary / "classify")
    code = project.run("aarch64-linux-gnu-objdump", "-d", project.binary / "libdigits.a")
    assert re.search(r"fmla v\d+\.4s", code)


def test_bare_metal_consumer(project, prefix):
    project.write("m.ingot", "graph f() -> (y) { y = f32(1) }\n")
    project.write("main.c", ONE_VALUE)
    project.lists(FIND + "ingot_add_model(m m.ingot)\n" + APP.format("m"))
    settings = """set(CMAKE_SYSTEM_NAME Generic)
        set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
        set(CMAKE_C_FLAGS_INIT "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard")
        set(CMAKE_EXE_LINKER_FLAGS_INIT --specs=rdimon.specs)
        """
    configure_cross(project, prefix, "arm-none-eabi-gcc", settings)
    log = project.build("--verbose")
    assert "-fPIC" not in log
    assert "-pthread" not in log
    attributes = project.run("readelf", "--arch-specific", project.binary / "libm.a")
    assert set(re.findall(r"Tag_CPU_arch: (\S+)", attributes)) == {"v7E-M"}
    assert "#define INGOT_MICRO" in (project.binary / "ingot_models/m/m.cpp").read_text()


def test_names_reach_the_compiler_whole(project, prefix):
    np.save(project.source / "x.npy", np.float32(3))
    project.write("m.ingot", 'graph f(`a=b`: f32, `c;${d} "e`: f32) -> (y) { `-y;z` = `a=b` * `c;${d} "e`; y = 0 }')
    call = 'ingot_add_model(m m.ingot CPU native BIND a=b=x.npy [[c;${d} "e=2]] OUTPUT "-y;z")\n'
    project.lists(FIND + call)
    project.configure(f"-DCMAKE_PREFIX_PATH={prefix}")
    project.build("--target", "ingot_models/m/m.h")
    assert "int m_f(m_model* model, float* _y_z);" in (project.binary / "ingot_models/m/m.h").read_text()


def test_patterns_and_subscripts(project, prefix):
    graph = """graph f(mask: f32[past + 2], past_0: f32[past]) -> (y, next_0) {
      next_0 = concatenate(past_0, [2.0, 3.0], axis=0)
      y = next_0 * mask
    }"""
    project.write("m.ingot", graph)
    project.write("main.c", ONE_VALUE)
    words = 'BIND mask=5 STATE past_*=next_* DIM past=0..4 OUTPUT "y[-1]"'
    project.lists(FIND + f"ingot_add_model(m m.ingot CPU native {words})\n" + APP.format("m"))
    project.configure(f"-DCMAKE_PREFIX_PATH={prefix}")
    project.build()
    assert project.run(project.binary / "app") == "15"
