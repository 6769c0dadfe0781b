"""Run clang-tidy on every C++ file, several files to a translation unit.

Most of clang-tidy's time goes on matching the standard library's headers, once for each file. Files that are built
with the same flags are therefore joined and checked together. A file that draws a diagnostic there is checked again
alone, and only that result counts, so joining can cost time but cannot cause a failure.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EMULATOR_HEADERS = ROOT / "tools/emulator/include"
RUNTIME_FLAGS = ("-xc++", "-std=c++17", "-march=native", f"-I{ROOT}", f"-I{EMULATOR_HEADERS}")
MINGW = "x86_64-w64-mingw32-g++"
MOST_LINES = 6000  # Keeps the units many enough to share between cores.
# In formatted code, what a file declares at namespace scope starts in the first column.
DECLARED_NAME = re.compile(
    r"^(?:(?:struct|class|enum class|enum|using) (\w+)\b(?!::)|\w[^=(\n]*?[ *&](\w+)(?:\(| =|\[|\{))", re.MULTILINE
)


@dataclass
class Unit:
    flags: tuple[str, ...]
    files: list[Path] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    lines: int = 0


def flags_by_file(build: Path) -> dict[Path, tuple[str, ...]]:
    """The flags that bear on how each file parses."""
    result: dict[Path, tuple[str, ...]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        paths = [Path(entry["file"]).resolve()]
        if paths[0].parent.name == "Unity":
            paths = [Path(name).resolve() for name in re.findall(r'#include "(.*)"', paths[0].read_text())]
        words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        flags = tuple(word for word in words if word.startswith(("-D", "-I", "-isystem", "-std=", "-m")))
        result |= {path: flags for path in paths if path.is_relative_to(ROOT) and not path.is_relative_to(build)}
    return result


def windows_flags() -> tuple[str, ...]:
    def output(*command: str) -> str:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    library = Path(output(MINGW, "-print-libgcc-file-name").strip()).parent / "include/c++"
    glib = [flag.removeprefix("-I") for flag in output("pkg-config", "--cflags-only-I", "glib-2.0").split()]
    system = [f"-isystem{folder}" for folder in [library, library / "x86_64-w64-mingw32", *glib]]
    target = ["-xc++", "-std=c++20", "--target=x86_64-w64-mingw32", "-DG_OS_WIN32", "-DG_PLATFORM_WIN32"]
    return (*target, f"-I{ROOT}", *system, "-idirafter/usr/include")


def pack(files: dict[Path, tuple[str, ...]]) -> list[Unit]:
    """Put each file in the first unit that has its flags and its top folder, and none of its names."""
    units: list[Unit] = []
    for path, flags in sorted(files.items()):
        text = path.read_text()
        names = {kind or other for kind, other in DECLARED_NAME.findall(text)}
        top = ROOT / path.relative_to(ROOT).parts[0]
        alike = (unit for unit in units if unit.flags == flags and unit.files[0].is_relative_to(top))
        fitting = (unit for unit in alike if unit.lines < MOST_LINES and not unit.names & names)
        unit = next(fitting, Unit(flags))
        if not unit.files:
            units.append(unit)
        unit.files.append(path)
        unit.names |= names
        unit.lines += text.count("\n")
    return sorted(units, key=lambda unit: -unit.lines)


def tidy(path: Path, flags: tuple[str, ...]) -> str:
    """The diagnostics, or nothing if the file is clean."""
    command = ["clang-tidy-19", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(path), "--", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return "" if done.returncode == 0 else done.stdout or done.stderr or f"{path}: exit status {done.returncode}\n"


def check(files: list[Path], flags: tuple[str, ...]) -> str:
    if len(files) < 2:
        return "".join(tidy(path, flags) for path in files)
    # The text is joined rather than included, since some checks look only at the main file.
    lines = [(path, line) for path in files for line in path.read_text().split("\n")]
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.write("\n".join(line for _, line in lines))
        joined.flush()
        report = tidy(Path(joined.name), flags)
        numbers = re.findall(rf"^{re.escape(joined.name)}:(\d+):\d+: error", report, re.MULTILINE)
    if not report:
        return ""
    blamed = sorted({lines[int(number) - 1][0] for number in numbers})
    if not blamed:
        half = len(files) // 2
        return check(files[:half], flags) + check(files[half:], flags)
    print(f"checking alone: {', '.join(str(path.relative_to(ROOT)) for path in blamed)}", flush=True)
    return "".join(tidy(path, flags) for path in blamed) + check([path for path in files if path not in blamed], flags)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that holds compile_commands.json")
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], help="check only these files or folders")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()

    def is_chosen(path: Path) -> bool:
        return any(path.is_relative_to(chosen.resolve()) for chosen in arguments.paths)

    units = pack({path: flags for path, flags in flags_by_file(arguments.build.resolve()).items() if is_chosen(path)})
    # The runtime is built only with generated code. It includes nothing but C headers, so each file is quick alone.
    # The same goes for the emulator's headers, which also stand in for CUDA's.
    runtime = sorted(path for path in (ROOT / "runtime").rglob("*") if path.suffix in (".h", ".cpp"))
    runtime += sorted(EMULATOR_HEADERS.glob("*.h"))
    units += [Unit(RUNTIME_FLAGS, [path]) for path in runtime if is_chosen(path)]
    # What is only for Windows is checked against MinGW's headers. GLib's are the same enough.
    if shutil.which(MINGW):
        own = [path for part in ("frontend", "tools") for path in sorted((ROOT / part).rglob("*_windows.cpp"))]
        flags = windows_flags()
        units += [Unit(flags, [path]) for path in [*own, *sorted((ROOT / "runtime/os").iterdir())] if is_chosen(path)]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        report = "".join(pool.map(lambda unit: check(unit.files, unit.flags), units))
    print(f"{report}checked {sum(len(unit.files) for unit in units)} files in {len(units)} units")
    return 1 if report or not units else 0


if __name__ == "__main__":
    sys.exit(main())
