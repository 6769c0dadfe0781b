"""tools/check-gpu, as far as it goes without a GPU or PyTorch."""

import ctypes
import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

TOOLS = Path(__file__).resolve().parents[2] / "tools/dev"
GRAPHS = sorted((TOOLS / "gpu/graphs").glob("*.ingot"))
# A change of schedule must not leave a kind of kernel unchecked on a GPU.
ROUTINES = {
    "maps": ["Team<1>", "load_quad", " transpose("],
    "rows": ["Team<32>", "Team<256>", "Team<32, true>", "const Index piece"],
    "library": [" scatter(", "find_latest(", "team.scan<", "scan_piece<"],
    "products": [
        "contract<RegisterTile<Singles, 128, 128>",
        "contract<RegisterTile<Singles, 32",
        "contract_in_pieces<",
        "INGOT_LEAN_KERNEL",
    ],
    "tensor_cores": ["<HalfTile<", "<BrainHalfTile<"],
    "attention": ["Softmax::"],
}


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(TOOLS)
    return lambda name: importlib.import_module(f"gpu.{name}")


@pytest.mark.parametrize("graph", GRAPHS, ids=lambda path: path.stem)
def test_its_graphs_reach_their_kernels_and_pass_on_the_emulator(ingot, graph):
    ingot("compile", graph, "-o", ".", "--name", "m", "--target", "cuda", "--emit", "source")
    source = (ingot.folder / "m.kernels.cu").read_text()
    assert [text for text in ROUTINES.get(graph.stem, []) if text not in source] == []
    for order in ("forward", "reverse"):
        ingot.environment["INGOT_EMULATOR_ORDER"] = order
        assert ingot("check", graph, "--engine", "cuda-emulator", "--repeat", "3").stdout.startswith("passed")


def test_its_graphs_build_with_nvrtc_and_no_product_spills(ingot, script, cuda_toolkit):
    kernels = []
    for graph in GRAPHS:
        kernels += script("building").read_kernels(ingot("show", graph, "--target", "cuda", "--cuda-arch", "80").stdout)
    assert {kernel.stage for kernel in kernels} >= {"map", "row", "contraction", "library"}
    assert [each for each in kernels if each.spilled_bytes and each.stage in script("building").PRODUCT_STAGES] == []


def test_it_reports_each_failure_and_a_missing_gpu(ingot):
    def run(*words):
        environment = ingot.environment | {"PYTHONPATH": str(TOOLS), "CUDA_VISIBLE_DEVICES": ""}
        environment["PATH"] = f"{ingot.folder}:{environment['PATH']}"
        done = subprocess.run([sys.executable, "-m", "gpu", *words], env=environment, capture_output=True, text=True)
        assert done.returncode == 1
        return done

    assert "--no-gpu does all that needs none" in run("--ingot", ingot.executable).stderr

    ingot.script("compute-sanitizer", 'case "$*" in *racecheck*rows*) echo a hazard; exit 1;; esac')
    done = run("--ingot", ingot.script("agreeable", "true"), "--sections", "kernels", "sanitizer")
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in done.stdout.splitlines() if "FAILED" in line]
    assert rows == [["rows", "passed", "**FAILED**", "passed"]]
    assert "a hazard" in done.stderr


def test_its_binding_calls_a_library(ingot, script):
    library = script("library")
    ingot("compile", ingot.write("net.ingot", "graph run(x: f32[3]) -> (y) { y = x * x }"), "-o", ".", "--emit=shared")
    x = np.float32([1, 2, 3])
    with library.Library(ingot.folder).instance(0) as instance:
        np.testing.assert_array_equal(instance.call_on_host([x], [x]), [[1, 4, 9]])

    offsets = {name: getattr(library.Options, name).offset for name, _ in library.Options._fields_}
    checks = [f'_Static_assert(offsetof(net_options, {name}) == {at}, "");' for name, at in offsets.items()]
    checks.append(f'_Static_assert(sizeof(net_options) == {ctypes.sizeof(library.Options)}, "");')
    ingot.shell("cc", "-fsyntax-only", "-include", "net.h", ingot.write("layout.c", "\n".join(checks)))
