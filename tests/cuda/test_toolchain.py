"""`--target cuda` and `--engine cuda` on the command line: what is built, what is left in a folder, what is refused."""

import json
import re
import shutil
import struct

import pytest

DOUBLE = "graph f(x: f32[1000]) -> (y) { y = x * 2 }\n"
PRODUCT = "graph f(a: f32[200, 64], b: f32[64, 200]) -> (y) { y = softmax(a @ b, axis=-1) }\n"
ATTENTION = "graph f(q: f32[1, 2, 64, 32], k: f32[1, 2, 64, 32]) -> (y) { y = attention(q, k, k) }\n"
TWO_MODELS = """
  m_model* first;
  other_model* second;
  CHECK(m_create(NULL, &first) == m_no_device && other_create(NULL, &second) == other_no_device);
  puts(m_error(NULL));
"""


@pytest.fixture(autouse=True)
def hide_gpus(ingot, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    ingot.environment["CUDA_VISIBLE_DEVICES"] = ""


def hide_toolkit(ingot):
    for name in ("CUDACXX", "CUDA_PATH"):
        ingot.environment.pop(name, None)
    ingot.environment |= {"PATH": str(ingot.folder), "CUDA_HOME": str(ingot.folder)}


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")}


def embedded_images(ingot, archive):
    """The kind and architecture of each image in the library's fat binary."""
    ingot.shell("ar", "x", archive, "m.kernels.o")
    ingot.shell("objcopy", "-O", "binary", "--only-section=.nv_fatbin", "m.kernels.o", "fatbin")
    data = (ingot.folder / "fatbin").read_bytes()
    place, size = struct.unpack_from("<HQ", data, 6)
    end, images = place + size, set()
    while place < end:
        kind, _, header, payload = struct.unpack_from("<HHIQ", data, place)
        images.add(({1: "ptx", 2: "cubin"}[kind], struct.unpack_from("<I", data, place + 28)[0]))
        place += header + payload
    return images


def test_two_static_libraries_link_into_one_c_program(ingot, cuda_toolkit):
    ingot.write("m.ingot", DOUBLE)
    ingot("compile", "m.ingot", "-o", "out", "--target", "cuda")
    ingot("compile", "m.ingot", "-o", "out", "--target", "cuda", "--name", "other", "--cuda-arch", "sm_86")
    assert embedded_images(ingot, "out/libm.a") == {("cubin", 80), ("cubin", 90), ("ptx", 90)}

    ingot.link_c(TWO_MODELS, "out/libother.a", *cuda_toolkit.link_flags, before='#include "other.h"')
    assert re.search("CUDA|GPU", ingot.shell("./a.out"))
    assert "stdc++" not in ingot.shell("readelf", "-d", "a.out")

    symbols = [line.split() for line in ingot.shell("readelf", "-sW", "out/libm.a").splitlines()]
    shared = [words for words in symbols if len(words) == 8 and words[4] in ("GLOBAL", "WEAK", "UNIQUE")]
    defined = {name: visibility for *_, visibility, section, name in shared if section != "UND"}
    assert "m_f_async" in defined
    assert {name: how for name, how in defined.items() if how != "HIDDEN" or not name.startswith("m_")} == {}
    assert [words[7] for words in shared if words[7].startswith(("_Z", "__cxa", "__gxx"))] == []


def test_shared_library_and_program(ingot, cuda_toolkit):
    options = [ingot.write("m.ingot", DOUBLE), "-o", "out", "--target", "cuda", "--cuda-arch", "80"]
    ingot("compile", *options, "--emit", "shared")
    exported = [line.split()[-1] for line in ingot.shell("nm", "-D", "--defined-only", "out/libm.so").splitlines()]
    header = (ingot.folder / "out/m.h").read_text()
    assert "m_f_async" in exported
    assert [name for name in exported if f"{name}(" not in header] == []

    ingot("compile", *options, "--emit", "exe")
    for product in ("out/libm.so", "out/m"):
        needed = ingot.shell("readelf", "-d", product)
        assert "libcudart" in needed and "stdc++" not in needed
    assert re.search(r"(CUDA|GPU).*\nstatus 1", ingot.shell("sh", "-c", "out/m --input x=1 2>&1; echo status $?"))


def test_a_folder_switches_target_and_keeps_the_users_files(ingot):
    hide_toolkit(ingot)
    ingot.write("m.ingot", DOUBLE)
    for folder, targets in {
        "cpu": ["cpu"],
        "cuda": ["cuda"],
        "there": ["cpu", "cuda"],
        "back": ["cuda", "cpu"],
    }.items():
        for target in targets:
            ingot("compile", "m.ingot", "-o", folder, "--emit", "source", "--target", target)
            assert not (ingot.folder / folder / "libm.a").exists()
            if target != targets[-1]:
                # A library is known by the texts of its statuses.
                ingot.write(f"{folder}/libm.a", (ingot.folder / folder / "m_runtime/core/core.h").read_text())
    assert files_in(ingot.folder / "there") == files_in(ingot.folder / "cuda") >= {"m.kernels.cu", "m.cmake"}
    assert files_in(ingot.folder / "back") == files_in(ingot.folder / "cpu")

    ingot.write("m.kernels.cu", "// Mine.\n")
    refused = ingot("compile", "m.ingot", "-o", ".", "--emit", "source", "--target", "cuda", status=1)
    assert "m.kernels.cu" in refused.stderr and "Ingot did not write" in refused.stderr
    ingot("compile", "m.ingot", "-o", ".", "--emit", "source")
    assert (ingot.folder / "m.kernels.cu").read_text() == "// Mine.\n"


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("compile -o out --target cuda", 1, "cannot find the CUDA Toolkit"),
        ("compile -o out --target cuda --nvcc nowhere", 1, "cannot find the CUDA compiler 'nowhere'"),
        ("compile -o out --target cuda --nvcc /bin/true", 1, "does not work as nvcc"),
        ("compile -o out --target cuda --cuda-arch 8.0", 2, "'8.0' is not an architecture"),
        ("compile -o out --target cuda --cuda-arch 80,sm_35", 2, "'sm_35' is not an architecture"),
        ("compile -o out --target cuda --cuda-arch ,", 2, "--cuda-arch is empty"),
        ("compile -o out --target cuda --cpu native", 2, "--cpu does not go with --target cuda"),
        ("compile -o out --cuda-arch 80", 2, "--cuda-arch does not go with --target cpu"),
        ("show --target cuda --format dot", 2, "--target cuda goes with the summary"),
        ("run --device 1", 2, "--device does not go with --engine compiled"),
        ("run --engine cuda-emulator --nvcc nvcc", 2, "--nvcc does not go with --engine cuda-emulator"),
        ("run --engine cuda", 1, "--engine cuda-emulator runs the same code"),
        ("check --engine cuda", 1, "--engine cuda-emulator runs the same code"),
        ("bench --engine cuda", 1, "--engine cuda-emulator runs the same code"),
    ],
)
def test_refusals(ingot, words, status, said):
    hide_toolkit(ingot)
    command, *options = words.split()
    assert said in ingot(command, ingot.write("m.ingot", DOUBLE), *options, status=status).stderr
    assert not (ingot.folder / "out").exists()


def test_the_toolkit_is_found_and_its_faults_are_named(ingot, cuda_toolkit):
    options = [ingot.write("m.ingot", DOUBLE), "--target", "cuda"]
    assert "NVRTC cannot build for sm_999" in ingot("show", *options, "--cuda-arch", "999", status=1).stderr
    options += ["-o", "out", "--cxx", shutil.which("c++")]
    assert "nvcc cannot build for sm_999" in ingot("compile", *options, "--cuda-arch", "80,999", status=1).stderr

    (ingot.folder / "home/bin").mkdir(parents=True)
    body = f'case "$*" in *" -c "*) echo unsupported GNU version; exit 1;; esac\nPATH=\'{ingot.environment["PATH"]}\''
    broken = ingot.script("home/bin/nvcc", f'{body} exec "{shutil.which("nvcc")}" "$@"')
    for variable, value in {"CUDACXX": broken, "CUDA_HOME": broken.parents[1], "CUDA_PATH": broken.parents[1]}.items():
        hide_toolkit(ingot)
        ingot.environment[variable] = str(value)
        said = ingot("compile", *options, status=1).stderr
        assert "nvcc fails even on a trivial file" in said and "unsupported GNU version" in said


def test_show_agrees_with_nvcc(ingot, cuda_toolkit):
    shown = ingot("show", ingot.write("m.ingot", PRODUCT), "--target", "cuda", "--cuda-arch", "86").stdout
    rows = [line.split() for line in shown.split("kernels for sm_86")[1].splitlines()[2:]]
    assert {"contraction", "row"} <= {row[1] for row in rows}

    ingot("compile", "m.ingot", "-o", "out", "--target", "cuda", "--emit", "source")
    log = ingot.shell("sh", "-c", "nvcc -std=c++17 --fmad=false -arch=sm_86 -cubin -Xptxas=-v out/m.kernels.cu 2>&1")
    entries = log.split("Compiling entry function")[1:]
    assert len(entries) == len(rows)
    for name, _, registers, shared, _, stores, loads, *_ in rows:
        (entry,) = [entry for entry in entries if f"{len(name)}{name}" in entry.splitlines()[0]]
        # The two compilers' code differs a little, and a GPU hands out registers in eights.
        assert abs(int(re.search(r"Used (\d+) registers", entry)[1]) - int(registers)) < 8
        assert f" {stores} bytes spill stores, {loads} bytes spill loads" in entry
        assert re.findall(r"(\d+) bytes smem", entry) == ([] if shared == "0" else [shared])


def test_show_without_a_toolkit_counts_launches(ingot):
    hide_toolkit(ingot)
    assert not re.search("libcuda|nvrtc", ingot.shell("readelf", "-d", ingot.executable))

    def launches(*options):
        done = ingot("show", ingot.write("m.ingot", ATTENTION), "--target", "cuda", *options)
        assert "registers, shared memory and spills are left out" in done.stderr
        assert "device arena" in done.stdout
        return int(re.search(r"launches +(\d+)", done.stdout)[1])

    assert 1 == launches() < launches("--strict") < launches("-O0")


def test_the_emulator_is_an_engine_of_every_command(ingot, root):
    model = ingot.write("m.ingot", "var total = 0.0\ngraph f(x: f32[3]) -> (y) { total += sum(x); y = total }\n")
    engine = ["--engine", "cuda-emulator"]
    assert ingot("run", model, "--input", "x=[1, 2, 4]", "--repeat", "5", *engine).stdout == "y: f32 = 35\n"
    assert "2 of 2 passed" in ingot("check", model, root / "tests/cases/programs/affine", *engine).stdout
    assert len(list(ingot.cache.iterdir())) == 2

    done = ingot("bench", model, "--runs", "3", "--seconds", "0", "--json", "--profile", *engine)
    assert "say nothing about a GPU" in done.stderr
    result = json.loads(done.stdout)
    assert result["device"] == "emulator" and result["device_bytes"] > 0 and result["kernels"]


def test_the_gpu_engine_against_a_stand_in(ingot, root, cuda_toolkit):
    source = root / "tests/cuda/stand_in.c"
    ingot.shell(
        "cc", "-shared", "-fPIC", cuda_toolkit.include_flag, source, "-Wl,-soname,libcuda.so.1", "-o", "stand-in"
    )
    ingot.environment["LD_PRELOAD"] = str(ingot.folder / "stand-in")
    model = ingot.write("m.ingot", DOUBLE)
    kernel = re.search(r"^  (\w+) +map ", ingot("show", model, "--target", "cuda", "--cuda-arch", "80").stdout, re.M)[1]

    def run(gpus, *options, status=0):
        ingot.environment["GPUS"] = gpus
        log = ingot.folder / ingot.write("calls", "")
        done = ingot("run", model, "--input", "x=1", "--engine", "cuda", *options, status=status)
        return done.stderr if status else log.read_text().splitlines()

    assert "finds no GPU" in run("", status=1)
    assert "there is no GPU 2" in run("80 86", "--device", "2", status=1)
    assert run("80 86", "--device", "1") == ["cubin sm_86", f"launch-on-1 {kernel}", "unload library"]
    (entry,) = ingot.cache.iterdir()
    built = entry.stat().st_ino
    assert run("86") == ["cubin sm_86", f"launch-on-0 {kernel}", "unload library"]
    assert [entry.stat().st_ino for entry in ingot.cache.iterdir()] == [built]

    assert re.fullmatch(r"ptx sm_\d+", run("990")[0])
    assert re.search(
        r"device +Stand-in 0\n(.*\n)*memory .* on the device",
        ingot("bench", model, "--engine", "cuda", "--runs", "1", "--seconds", "0").stdout,
    )
