"""A generated folder's own CMake files, and the Make and Meson samples."""

import json
import os
import shlex
import shutil

import numpy as np
import pytest

TWO_MODELS = """#include <stdio.h>
#include "a.h"
#include "b.h"
int main(void) {
  a_model* a;
  b_model* b;
  int64_t index = 30;
  float y, z;
  if (a_create(NULL, &a) || b_create(NULL, &b) || a_f(a, &index, &y) || b_f(b, &index, &z)) return 1;
  printf("%g %g", y, z);
  return 0;
}
"""


def write_table(ingot, name, step):
    np.save(ingot.folder / f"{name}.npy", np.arange(100, dtype=np.float32) * step)
    return ingot.write(f"{name}.ingot", f'const t = load("{name}.npy")\ngraph f(i: i64) -> (y) {{ y = t[i] }}\n')


def test_two_models_share_a_moved_folder(project, ingot):
    ingot("compile", write_table(ingot, "a", 2), "-o", "out", "--emit", "source")
    ingot("compile", write_table(ingot, "b", 3), "-o", "out", "--emit", "source", "--cpu", "native")
    (ingot.folder / "out").rename(project.source / "my models")
    project.write("main.c", TWO_MODELS)
    project.lists('add_subdirectory("my models")\nadd_executable(app main.c)\ntarget_link_libraries(app PRIVATE a b)\n')
    project.configure()
    project.build()
    assert project.run(project.binary / "app") == "60 90"


@pytest.mark.parametrize("cpu", ["portable", "native"])
def test_a_folder_builds_alone_with_the_compilers_flags(project, ingot, cpu):
    model = write_table(ingot, "a", 2)
    ingot("compile", model, "-o", project.source, "--emit", "source", "--cpu", cpu)
    project.configure("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    project.build()
    assert " T a_f " in project.run("nm", project.binary / "liba.a") + " "

    log = ingot.folder / "log"
    recorder = ingot.script("recorder", f'echo "$@" >> "{log}"; exec c++ "$@" -O0')
    ingot("compile", model, "-o", "static", "--cpu", cpu, "--cxx", recorder)

    def flags_by_source(commands):
        found = {}
        for words in map(shlex.split, commands):
            for source in (os.path.basename(word) for word in words if word.endswith(".cpp")):
                found[source] = {word for word in words if word.startswith(("-f", "-m", "-O", "-std", "-W", "-D"))}
        return found

    entries = json.loads((project.binary / "compile_commands.json").read_text())
    expected = flags_by_source(log.read_text().splitlines())
    assert "-O2" in expected["a.cpp"]
    assert flags_by_source(entry["command"] for entry in entries) == expected


@pytest.mark.parametrize("system", ["make", "meson"])
def test_sample_follows_the_depfile(project, ingot, system):
    if not shutil.which(system):
        pytest.skip(f"needs {system}")
    project.copy_sample(system)
    # Behind a text graph, the network is a file that only the depfile names.
    digits = project.source.parent / "digits"
    wrapper = 'import "digits.onnx" as net\ngraph run(x: f32[1, 8, 8]) -> (y) { y = net(x) }\n'
    (digits / "digits.ingot").write_text(wrapper)
    recipe = project.source / {"make": "Makefile", "meson": "meson.build"}[system]
    recipe.write_text(recipe.read_text().replace("digits.onnx", "digits.ingot"))

    options = {"cwd": project.source, "env": {**os.environ, "PATH": f"{ingot.executable.parent}:{os.environ['PATH']}"}}
    if system == "meson":
        project.run("meson", "setup", "build", **options)
    build = ["make"] if system == "make" else ["ninja", "-C", "build", "-j1"]
    assert "wrote" in project.run(*build, **options)
    project.check_digits(project.source / "build/classify")
    assert "wrote" not in project.run(*build, **options)
    os.utime(digits / "digits.onnx")
    assert "wrote" in project.run(*build, **options)
    assert "wrote" not in project.run(*build, **options)
