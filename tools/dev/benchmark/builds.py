"""Builds the C programs and Ingot's libraries, and keeps each until something that went into it changes."""

import functools
import hashlib
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from .models import Model
from .settings import BenchmarkError, Settings

NATIVE = Path(__file__).with_name("native")
GRAPHS = Path(__file__).with_name("graphs")

Item = TypeVar("Item")
Result = TypeVar("Result")


def run(*command: str | Path, cwd: Path | None = None, timeout: float | None = None) -> str:
    """Returns the command's standard output. Its messages are shown only if it fails."""
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=timeout)
    if result.returncode != 0:
        raise BenchmarkError(f"`{' '.join(map(str, command))}` failed:\n{result.stderr.rstrip()}")
    return result.stdout


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    # Each build can take a gigabyte.
    with ThreadPoolExecutor(min(4, len(os.sched_getaffinity(0)))) as pool:
        return list(pool.map(function, items))


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def compiler_version() -> str:
    return run(*(os.environ.get("CXX") or "c++").split(), "--version").splitlines()[0]


@functools.cache
def describe_host() -> str:
    lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    return "\n".join(line for line in lines if line.startswith(("model", "flags", "Features", "CPU ")))


def keep(folder: Path, recipe: Iterable[object], make: Callable[[], object]) -> Path:
    """Calls `make` to fill the folder, unless it was last filled from the same recipe on the same machine."""
    stamp = folder / "made-from"
    text = "\n".join(map(str, [*recipe, compiler_version(), describe_host()]))
    if not stamp.exists() or stamp.read_text() != text:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make()
        stamp.write_text(text)
    return folder


def recipe_of(model: Model, settings: Settings) -> list[object]:
    bound = [hashlib.sha256(array.tobytes()).hexdigest() for array in model.bound.values()]
    files = [(file, file.stat().st_mtime_ns) for file in sorted(model.path.parent.glob(f"{model.path.name}*"))]
    return [digest(settings.ingot), files, model.flags, bound, os.environ.get("CXX")]


def native_sources() -> list[str]:
    return [digest(file) for file in sorted(NATIVE.iterdir())]


def c_program(source: str, settings: Settings, *more: str | Path) -> Path:
    """A program from one of the files in native/, at -O2 for the chosen instruction set."""
    folder = settings.folder / "programs" / f"{Path(source).stem}-{settings.cpu}"
    level = "native" if settings.cpu == "portable" else settings.cpu
    cpu = f"-mcpu={level}" if platform.machine() == "aarch64" else f"-march={level}"
    command = ["cc", "-O2", cpu, NATIVE / source, *more, "-o", folder / "program", "-pthread", "-ldl"]
    return keep(folder, [command, native_sources()], lambda: run(*map(str, command))) / "program"


def ingot_program(model: Model, settings: Settings) -> Path:
    """The static library that `ingot compile` makes, linked into a C program as a user would link it."""
    folder = model.folder / f"ingot-{settings.cpu}"

    def make() -> None:
        print(f"compiling {model.name}\n", end="", file=sys.stderr)
        flags = ["-o", str(folder), "--name", "net", "--cpu", settings.cpu, *model.flags]
        run(settings.ingot, "compile", model.path, *flags, cwd=model.path.parent)
        sources = [NATIVE / "harness.c", NATIVE / "ingot_engine.c"]
        run("cc", "-O2", "-I.", *sources, "libnet.a", "-o", "program", "-lm", "-pthread", cwd=folder)

    return keep(folder, [*recipe_of(model, settings), native_sources()], make) / "program"
