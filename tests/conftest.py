"""Fixtures for tests that run the `ingot` program. INGOT_EXECUTABLE names one other than build/bin/ingot."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).resolve().parent.parent


C_PRELUDE = """
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "m.h"
#define CHECK(condition) do { if (!(condition)) { printf("line %d: %s\\n", __LINE__, #condition); exit(1); } } while (0)
"""


class Ingot:
    """Runs the program in a test's own folder, with its own cache."""

    def __init__(self, folder):
        self.executable = Path(os.environ.get("INGOT_EXECUTABLE", ROOT / "build/bin/ingot")).resolve()
        self.folder = folder
        self.cache = folder / "cache"
        self.environment = {**os.environ, "INGOT_CACHE_DIR": str(self.cache)}

    def __call__(self, *words, status=0):
        command = [self.executable, *map(str, words)]
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        assert status is None or done.returncode == status, done.stderr
        return done

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def source(self, name):
        """Generated code, without the comments that name its arguments."""
        return re.sub(r"/\*\w+=\*/", "", (self.folder / name).read_text())

    def shell(self, *command):
        done = subprocess.run(list(map(str, command)), cwd=self.folder, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def link_c(self, body, *flags, before=""):
        """Makes a.out from the body of a main function and the library out/libm.a. CHECK ends it if it is false."""
        self.write("main.c", f"{C_PRELUDE}{before}\nint main(void) {{\n{body}\nreturn 0;\n}}\n")
        strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-Iout"]
        self.shell("cc", *strict, "main.c", "out/libm.a", *flags, "-lm", "-pthread")

    def run_c(self, graph, body, *options, before="", flags=()):
        """Compiles the graph as the model m, links it to the body and returns what that prints."""
        self("compile", self.write("m.ingot", graph), "-o", "out", "--cpu", "native", *options)
        self.link_c(body, *flags, before=before)
        return self.shell("./a.out")

    def script(self, name, body):
        path = self.folder / self.write(name, f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path


def pytest_addoption(parser):
    parser.addoption("--whole-suite", action="store_true", help="run every ONNX operator case through generated code")


@pytest.fixture
def ingot(tmp_path):
    return Ingot(tmp_path)


@pytest.fixture(scope="session")
def cuda_toolkit():
    """The flags that a C program needs for the CUDA runtime."""
    if not shutil.which("nvcc"):
        pytest.skip("needs the CUDA Toolkit: nvcc is not on PATH")
    plan = subprocess.run(["nvcc", "--dryrun", "-E", "-x", "cu", os.devnull], capture_output=True, text=True).stderr
    include = re.search(r'INCLUDES="-I([^"]*)', plan)
    folder = re.findall(r'-L([^"\s]*)', plan)[-1]
    return SimpleNamespace(
        include_flag=f"-I{include[1] if include else '/usr/include'}",
        link_flags=[f"-L{folder}", f"-Wl,-rpath,{folder}", "-lcudart"],
    )


@pytest.fixture
def root():
    return ROOT
