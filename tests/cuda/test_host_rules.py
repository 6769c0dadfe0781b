"""CUDA's rules on capture, graphs and a program's start and end, which the emulator enforces on a library."""

import re
from pathlib import Path

import pytest

from tests.conftest import ROOT, Ingot

PROGRAM = Path(__file__).with_name("host_rules.cpp")
GRAPH = """
graph sums(x: f32[n]) -> (y) { y = cumsum(sort(x))[::-1] }
graph positive(x: f32[n]) -> (y) { y = x[x > 0] }
graph counted(x: f32[n]) -> (y) {
  y = sum(x)
  for i in range(n) { y = y + 1 }
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    ingot = Ingot(tmp_path_factory.mktemp("host_rules"))
    ingot("compile", ingot.write("m.ingot", GRAPH), "-o", "out", "--target=cuda", "--emit=source")
    emulator = ingot.executable.parents[1] / "tools/emulator/libingot_emulator.a"
    flags = ["-std=c++17", "-fno-strict-aliasing", "-Iout", f"-I{ROOT}/tools/emulator/include", "-pthread"]
    ingot.shell("c++", *flags, PROGRAM, "out/m.cpp", "out/m.api.cpp", "-xc++", "out/m.kernels.cu", "-xnone", emulator)
    return ingot


@pytest.mark.parametrize("case", re.findall(r'\{"(\w+)", ', PROGRAM.read_text()))
def test_library_keeps_the_rule(program, case, monkeypatch):
    if case == "made_before_main":
        monkeypatch.setenv("EARLY", "1")
    assert program.shell("./a.out", case) == ""
