"""Cross compilers and emulators."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SAMPLES = HERE.parent.parent / "samples"
STRICT_C = ["-std=c99", "-O2", "-Wall", "-Wextra", "-Werror"]
WARNINGS = ["-Wall", "-Wextra", "-Werror"]
CORTEX_M4 = ["-mcpu=cortex-m4", "-mfloat-abi=hard"]


def needs(*tools):
    """Each is a program, or a file that a package installs."""
    missing = [tool for tool in tools if not (Path(tool).exists() if tool.startswith("/") else shutil.which(tool))]
    return pytest.mark.skipif(bool(missing), reason=f"it needs {', '.join(missing)}, which .ci/run installs")


needs_cortex_m = needs("arm-none-eabi-g++", "/usr/lib/arm-none-eabi/newlib", "qemu-system-arm")


def best_instruction_set():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    return "avx512" if {"avx512vl", "avx512bw", "avx512dq"} <= flags else "avx2" if "avx2" in flags else "sse2"


def call(ingot, *command):
    done = subprocess.run(
        command, cwd=ingot.folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def cross_compile(ingot, model, compiler, flags, *more):
    ingot("compile", model, "-o", "out", "--cxx", compiler, "--cxxflags", " ".join(flags + WARNINGS), *more)


def run_on_board(ingot, core, machine, *sources):
    """Links as samples/cortex_m/run does, but keeps unused code, to show that none of it needs a system."""
    board = SAMPLES / "cortex_m"
    link = ["-nostartfiles", "-T", board / "board.ld", "-DON_BOARD", f"-I{board}", "-I.", "-Iout", board / "board.c"]
    call(ingot, "arm-none-eabi-gcc", *core, *STRICT_C, *link, *sources, "-lm", "-o", "image.elf")
    symbols = call(ingot, "arm-none-eabi-nm", "--just-symbols", "image.elf").split()
    assert "board_reset" in symbols
    system = r"_*(\w*alloc|free|sbrk|pthread_\w+|f?(open|close|read|write|stat)|\w*printf|mmap|abort)(_r)?"
    assert [symbol for symbol in symbols if re.fullmatch(system, symbol)] == []
    return call(
        ingot, "qemu-system-arm", "-machine", machine, "-display", "none", "-semihosting", "-kernel", "image.elf"
    )
