"""tools/check-gpu and its bundle, as far as they go without a GPU or PyTorch."""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
GRAPHS = sorted((ROOT / "tools/dev/gpu/graphs").glob("*.ingot"))
# One build of them all costs much less than a build of each.
ALL_GRAPHS = "\n".join(graph.read_text() for graph in GRAPHS)
COREUTILS = ["basename", "date", "dirname", "head", "ln", "mkdir", "mktemp", "realpath", "rm", "sleep", "tail", "tee"]
COMMANDS = [*COREUTILS, "timeout", "uname", "bash", "c++", "gcc", "as", "ld"]
# A change of schedule must not leave a kind of kernel unchecked on a GPU.
ROUTINES = {
    "maps": ["Team<1>", "load_quad", " transpose("],
    "rows": ["Team<32>", "Team<256>", "Team<32, true>", "const Index piece"],
    "library": [" scatter(", "apply_sorted(", "find_latest(", "team.scan<", "scan_piece<"],
    "products": [
        "contract<SingleTile<128, 128>",
        "contract<SingleTile<32",
        "contract_in_pieces<",
        "INGOT_LEAN_KERNEL",
    ],
    "tensor_cores": ["<HalfTile<128, 128>", "<BrainHalfTile<", "panels"],
    "attention": ["attend<", "attend_on_cores<Factors::f16", "attend_on_cores<Factors::bf16"],
    "products:tf32": ["<RoundedTile<"],
    "products:int8": ["<ByteTile<"],
    "products:int4": ["contract_few_rows<", "contract_blocks<"],
}


class Bundle:
    """A bundle that has been moved, on a machine with no Python, no CUDA Toolkit and no GPU."""

    def __init__(self, ingot, made):
        self.folder = shutil.copytree(made, ingot.folder / "the bundle", copy_function=os.link)
        self.path = ingot.folder / "commands"
        self.path.mkdir()
        for name in COMMANDS:
            (self.path / name).symlink_to(shutil.which(name))
        self.report = ingot.folder / "the report"
        self.environment = {"PATH": self.path, "OUT": self.report, "CUDA_HOME": self.path, "CUDA_VISIBLE_DEVICES": ""}

    def start(self, *words, **streams):
        return subprocess.Popen([self.folder / "run", *words], env=self.environment, cwd="/", text=True, **streams)

    def __call__(self, *words, status=0):
        """The rows of the report's tables, without their headings."""
        process = self.start(*words, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.said, self.errors = process.communicate()
        assert process.returncode == status, self.said + self.errors
        assert (self.report / "check-gpu.md").read_text().endswith(self.said)
        return [row.split(" | ") for row in re.findall(r"^\| (.*) \|$(?!\n\|-)", self.said, re.MULTILINE)]

    def stand_in(self, cases):
        """Replaces Ingot by a script that finds every tool, and otherwise does as these cases say."""
        probes = "*999*|*--nvcc*|*--cxx*) echo it knows no CUDA compiler $* >&2; exit 1;;"
        program = self.folder / "bin/ingot"
        program.unlink()
        program.touch(0o755)
        program.write_text(f'#!/bin/sh\ncase "$*" in {cases} {probes} esac\n')


def make_bundle(program, folder):
    subprocess.run([ROOT / "tools/check-gpu", "--ingot", program, "--bundle", folder], check=True)
    return folder


@pytest.fixture(scope="module")
def bundle_of(tmp_path_factory):
    return functools.cache(lambda program: make_bundle(program, tmp_path_factory.mktemp("made")))


@pytest.fixture
def bundle(ingot, bundle_of):
    return Bundle(ingot, bundle_of(ingot.executable))


@pytest.mark.parametrize("name", ROUTINES)
def test_its_graphs_reach_their_kernels(ingot, name):
    stem, _, precision = name.partition(":")
    reading = [ROOT / f"tools/dev/gpu/graphs/{stem}.ingot", *([f"--precision={precision}"] if precision else [])]
    ingot("compile", *reading, "-o", ".", "--name", "m", "--target", "cuda", "--emit", "source")
    source = ingot.source("m.kernels.cu")
    assert [text for text in ROUTINES[name] if text not in source] == []


def test_its_graphs_pass_on_the_emulator_though_a_section_cannot_run(ingot, bundle):
    (bundle.folder / "graphs/all.ingot").write_text(ALL_GRAPHS)
    rows = bundle("--no-gpu", "all", status=3)
    assert rows == [["all", "emulator-forward", "passed"], ["all", "emulator-reverse", "passed"]]
    assert "## Builds\n\n**Not run.** It needs nvcc or NVRTC." in bundle.said
    assert bundle.said.startswith(f"# {ingot('--version').stdout.strip()}, ")


def test_it_has_every_network_of_the_benchmark_in_under_50_mebibytes(bundle, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools/dev")
    from benchmark.networks import NETWORKS, PERCEPTRON

    names = {each.name for each in (*NETWORKS, PERCEPTRON)}
    assert {path.stem for path in bundle.folder.glob("networks/*")} == {*names, "product"}
    assert sum(path.stat().st_size for path in bundle.folder.rglob("*")) < 50 << 20


def test_it_builds_with_nvcc_and_rehearses_the_timing_alone(bundle, cuda_toolkit):
    bundle.environment["CUDACXX"] = shutil.which("nvcc")
    built, timed = bundle(
        "--no-gpu", "--cuda-arch", "80", "--seconds", "0.01", "--sections", "builds", "timing", "perceptron"
    )
    assert built[:4] == ["perceptron", "loads", "not run", "3"]
    assert timed[:3] == ["perceptron", "Ingot", "passed"] and float(timed[3]) > 0
    assert "PyTorch (optional) is **missing**" in bundle.said and "REHEARSAL" in bundle.said


def test_its_graphs_build_with_nvrtc_alone_and_no_product_spills(bundle, cuda_toolkit):
    (bundle.path / "include").symlink_to(cuda_toolkit.include_flag.removeprefix("-I"))
    (bundle.path / "lib").symlink_to(cuda_toolkit.link_flags[0].removeprefix("-L"))
    (bundle.folder / "networks/all.ingot").write_text(ALL_GRAPHS)
    (row,) = bundle("--no-gpu", "--cuda-arch", "80", "--sections", "builds", "all")
    assert row[:3] == ["all", "needs nvcc", "not run"] and int(row[5]) > ALL_GRAPHS.count("\ngraph ")
    assert "nvcc is **missing**" in bundle.said


def test_a_product_that_spills_fails_its_build(bundle):
    summary = "  launches 2\n  device arena 1.5 KiB\n  map_0 map 40 0 8 4 4 add\n  k_1 {} 255 64 0 0 12 matmul\n"
    bundle.stand_in(
        "compile*) exit 1;; "
        f"*minilm*80,90) echo '{summary.format('contraction')}';; *resnet18*80,90) echo '{summary.format('row')}';;"
    )
    assert bundle("--no-gpu", "--sections", "builds", "minilm", "resnet18", "resnet50", status=1) == [
        ["minilm", "**FAILED**"],
        ["resnet18", "needs nvcc", "not run", "2", "1.5 KiB", "2", "255", "64", "2"],
        ["resnet50", "**FAILED**"],
    ]
    assert "k_1 spills registers" in bundle.errors and "a figure is missing" in bundle.errors


def test_it_says_what_is_missing(bundle):
    (bundle.path / "c++").unlink()
    assert bundle(status=3) == []
    for tool in ("A C++ compiler", "nvcc", "NVRTC", "An NVIDIA driver with a GPU", "compute-sanitizer"):
        assert f"- {tool} is **missing**" in bundle.said
    all_three = "a C++ compiler, a driver with a GPU, nvcc or NVRTC"
    needs = [all_three, f"{all_three}, compute-sanitizer", "nvcc or NVRTC", all_three]
    assert re.findall(r"It needs (.*)\.", bundle.said) == needs


def test_it_goes_on_after_a_failure_and_times_no_wrong_result(ingot, bundle):
    bundle.stand_in("""compile*) exit 1;; check*minilm*) echo wrong; exit 1;; *--json) echo '"median_ms": 1.5,';;""")
    ingot.script("commands/compute-sanitizer", 'case "$*" in *racecheck*rows*) echo a hazard; exit 1;; esac')
    rows = bundle("--sections", "sanitizer", "timing", "rows", "minilm", "resnet18", status=1)
    assert rows == [
        ["rows", "memcheck", "passed"],
        ["rows", "racecheck", "**FAILED**"],
        ["rows", "synccheck", "passed"],
        ["minilm", "Ingot", "**FAILED**"],
        ["resnet18", "Ingot", "passed", "1.5"],
    ]
    assert "racecheck: a hazard" in bundle.errors == (bundle.report / "check-gpu.log").read_text()


def test_a_section_ends_at_its_deadline_and_reports_as_it_goes(ingot, bundle):
    bundle.stand_in("compile*) exit 1;; check*) sleep 600;;")
    rows = bundle("--no-gpu", "--deadline", "5", "--sections", "kernels", "builds", "perceptron", status=1)
    assert rows[0][2] == "**FAILED**: stopped after 2 s" and rows[-2][2] == "**not reached**"
    assert len(rows) == 2 * (len(GRAPHS) + 3) + 1 and rows[-1] != ["perceptron", "**not reached**"]

    with bundle.start("--no-gpu", "--report", ingot.folder, stdout=subprocess.PIPE) as process:
        next(line for line in process.stdout if line.startswith("|-"))
        process.terminate()
    assert "## Kernels" in (ingot.folder / "check-gpu.md").read_text()


def test_its_comparison_refuses_a_wrong_library(ingot, root):
    for folder, factor in {"right": 2, "wrong": 2.001}.items():
        ingot.write("net.ingot", f"graph f(x: f32[n, 7]) -> (y) {{ y = x[x > 0] * {factor} }}")
        ingot("compile", "net.ingot", "-o", folder, "--emit", "shared", "--cpu", "native", "--cxxflags=-O0")
    ingot.shell("c++", "-std=c++17", "-Iright", root / "tools/dev/gpu/compare.cpp", "-ldl")
    ingot.shell("./a.out", "right/libnet.so", "right/libnet.so", "0", "0", "1e-4")
    command = ["./a.out", "wrong/libnet.so", "right/libnet.so", "0", "1", "1e-4"]
    done = subprocess.run(command, cwd=ingot.folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "in graph f, y: the output is WRONG\n")


def test_it_brings_the_libraries_that_a_machine_lacks(ingot):
    for folder in ("bin", "lib", "own", "old"):
        (ingot.folder / folder).mkdir()
    large = ingot.write("large.c", "char large[17 << 20] = {1};")
    small = ingot.write("small.c", "int small(void) { return 0; }")
    empty = ingot.write("empty.c", "")
    main = ingot.write("main.c", "extern char large[]; int small(void); int main(void) { return small() * *large; }")
    libraries = {"own/liblarge": large, "own/libsmall": small, "old/libsmall": empty, "lib/libingot-emulator": empty}
    for name, source in libraries.items():
        ingot.shell("cc", "-shared", "-fPIC", source, "-o", f"{name}.so")
    ingot.shell("cc", "-fPIC", main, "-Lown", "-llarge", "-lsmall", f"-Wl,-rpath,{ingot.folder}/own", "-o", "bin/ingot")
    bundle = Bundle(ingot, make_bundle(ingot.folder / "bin/ingot", ingot.folder / "made"))
    shutil.rmtree(ingot.folder / "own")
    assert (bundle.folder / "lib/libingot-emulator.so").exists()
    assert (bundle.folder / "lib/liblarge.so.gz").stat().st_size < 1 << 20

    (bundle.path / "gzip").symlink_to(shutil.which("gzip"))
    assert bundle("--no-gpu", "kernels", "maps") and "bundled glibc" not in bundle.said
    bundle.environment["LD_LIBRARY_PATH"] = ingot.folder / "old"
    assert bundle("--no-gpu", "kernels", "maps") and "with the bundled glibc" in bundle.said


def test_it_replaces_a_bundle_but_no_other_files(ingot, bundle):
    command = [ROOT / "tools/check-gpu", f"--ingot={ingot.executable}", "--bundle", bundle.folder]
    (bundle.folder / "run").unlink()
    ingot.shell(*command)
    assert os.access(bundle.folder / "run", os.X_OK)

    mine = ingot.folder / ingot.write("the bundle/graphs/mine.ingot", "mine")
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "mine.ingot, which is no part of a bundle" in done.stderr
    assert mine.read_text() == "mine"
