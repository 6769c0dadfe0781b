"""The wheel, in a new environment that is far from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

WINDOWS = sys.platform == "win32"
PROGRAMS = "Scripts" if WINDOWS else "bin"
CASE = Path(__file__).parent.parent / "cases/pytorch/torch_images"
COMPILE_CALL_AND_EXPORT = """
import numpy, ingot
model = ingot.compile("net.pt2", threads=2)
numpy.save("y.npy", model(numpy.load("x.npy")))
model.export("out", name="net")
numpy.save("loaded.npy", ingot.load(model.export("shared", name="net", emit="shared"))(numpy.load("x.npy")))
"""
MAIN = """
#include <stdio.h>
#include "net.h"
static float x[3 * 24 * 24], y[4];
int main(void) {
  net_model* model;
  net_run_dims dims = {1};
  if (!fread(x, sizeof x, 1, fopen("x.bin", "rb"))) return 1;
  if (net_create(NULL, &model) || net_run(model, &dims, x, y)) return 1;
  return printf("%g %g %g %g", y[0], y[1], y[2], y[3]) < 0;
}
"""
PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(App C CXX)
find_package(Ingot 0.2 REQUIRED)
ingot_add_model(net net.pt2 CPU native)
add_executable(app main.c)
target_link_libraries(app PRIVATE net)
"""


class User:
    def __init__(self, environment, folder):
        self.bin, self.folder = environment / PROGRAMS, folder
        self.variables = {name: os.environ[name] for name in ["SYSTEMROOT", "TEMP", "PATHEXT"] if name in os.environ}
        self.variables |= dict.fromkeys(["HOME", "LOCALAPPDATA"], str(folder))
        self.variables["PATH"] = f"{self.bin}{os.pathsep}{os.environ['PATH']}"
        x, self.wanted = (
            numpy_helper.to_array(onnx.load_tensor(CASE / f"test_data_set_0/{name}_0.pb"))
            for name in ("input", "output")
        )
        np.save(folder / "x.npy", x)
        x.tofile(folder / "x.bin")
        shutil.copy(CASE / "model.pt2", folder / "net.pt2")
        (folder / "main.c").write_text(MAIN)

    def run(self, program, *words, status=0):
        # Windows would look on this process's PATH, and from its working folder.
        command = [
            self.folder / program if "/" in program else shutil.which(program, path=self.variables["PATH"]),
            *words,
        ]
        done = subprocess.run(command, cwd=self.folder, env=self.variables, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stderr if status else done.stdout

    def check_program(self, path):
        np.testing.assert_allclose(np.float32(self.run(path).split()), self.wanted[0], rtol=1e-3, atol=1e-5)

    def check_whole_path(self, *c_compiler):
        self.run("python", "-c", COMPILE_CALL_AND_EXPORT)
        for name in "y.npy", "loaded.npy":
            np.testing.assert_allclose(np.load(self.folder / name), self.wanted, rtol=1e-3, atol=1e-5)
        self.run(*c_compiler, "-Iout", "main.c", "out/libnet.a", "-lm", "-pthread", "-o", "app.exe")
        self.check_program("./app.exe")


def install(folder, extras=""):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / PROGRAMS / "pip", "install", "--quiet", os.environ["INGOT_WHEEL"] + extras], check=True)
    return folder


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return install(tmp_path_factory.mktemp("an environment"))


@pytest.fixture
def user(environment, tmp_path):
    return User(environment, tmp_path)


def test_compiles_calls_and_exports(user):
    assert sorted(re.findall(r"^[\w-]+", user.run("pip", "freeze"), re.MULTILINE)) == ["ingot-compiler", "numpy"]
    user.check_whole_path("cc")


def test_the_extra_brings_a_compiler(user, tmp_path):
    user.variables["PATH"] = str(user.bin)
    assert "ingot-compiler[cc]" in user.run("python", "-c", COMPILE_CALL_AND_EXPORT, status=1)
    user.variables["PATH"] = str(install(tmp_path / "with", "[cc]") / PROGRAMS)
    user.check_whole_path("python", "-m", "ziglang", "cc")


def test_cmake_finds_it(user):
    (user.folder / "CMakeLists.txt").write_text(PROJECT)
    user.run("cmake", "-B", "build", "-G", "Ninja", f"-DIngot_DIR={user.run('ingot', '--cmake-dir').strip()}")
    user.run("cmake", "--build", "build")
    user.check_program("build/app.exe" if WINDOWS else "build/app")


@pytest.mark.skipif(sys.platform != "linux", reason="no other system has capture")
def test_capture_is_left_out_with_a_message(user):
    (user.folder / "m.cpp").write_text("")
    assert "the Python package does not have it" in user.run("ingot", "show", "m.cpp", status=1)


def test_it_has_types():
    assert {"ingot/py.typed", "ingot/_native.pyi"} <= set(zipfile.ZipFile(os.environ["INGOT_WHEEL"]).namelist())


@pytest.mark.skipif(sys.platform != "linux", reason="it reads what ldd prints")
def test_it_needs_only_the_systems_own_libraries(user, environment):
    [package] = environment.glob("lib/*/site-packages/ingot")
    needs = user.run("ldd", package / "bin/ingot", *package.glob("lib/*.so*"), *package.glob("_native*.so"))
    outside = {
        name for name, path in re.findall(r"(\w+\+*)\S* => (.*)", needs) if not path.startswith(str(environment))
    }
    # PEP 600 lets a wheel count on these. GLib brings PCRE.
    assert outside <= {"libc", "libm", "libgcc_s", "libstdc++", "libz", "libglib", "libpcre2"}
