"""Checks each kind of kernel against the interpreter, alone and under compute-sanitizer."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmark.settings import BenchmarkError

from .settings import Report, Settings

GRAPHS = sorted(Path(__file__).with_name("graphs").glob("*.ingot"))
SANITIZER_TOOLS = ("memcheck", "racecheck", "synccheck")
# A stretch of launches is recorded as a graph in the second call, and only replayed in the third.
CALLS = 3


def check_command(graph: Path, settings: Settings) -> list[str]:
    engine = ["cuda", "--device", str(settings.device)] if settings.has_gpu else ["cuda-emulator"]
    return [str(settings.ingot), "check", str(graph), "--repeat", str(CALLS), "--engine", *engine]


def try_each(caption: str, prefixes: dict[str, list[str]], settings: Settings) -> Report:
    """A row for each graph, and a column for each command that its check runs under."""
    report = Report(caption, [["Graphs", *prefixes]])
    for graph in GRAPHS:
        row = [graph.stem]
        for name, prefix in prefixes.items():
            print(f"checking {graph.stem}: {name}", file=sys.stderr)
            command = prefix + check_command(graph, settings)
            done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
            row.append("passed" if done.returncode == 0 else "**FAILED**")
            if done.returncode != 0:
                report.failures.append(f"`{' '.join(command)}` failed:\n{done.stdout.rstrip()}")
        report.rows.append(row)
    return report


def check_kernels(settings: Settings) -> Report:
    orders = {f"Emulator, {order}": ["env", f"INGOT_EMULATOR_ORDER={order}"] for order in ("forward", "reverse")}
    prefixes = {"GPU": []} if settings.has_gpu else orders
    return try_each(f"Against the interpreter, after {CALLS} calls on one instance.", prefixes, settings)


def find_sanitizer() -> str:
    roots = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda", "/opt/cuda"]
    folders = [os.environ.get("PATH", ""), *(f"{root}/bin" for root in roots if root)]
    if found := shutil.which("compute-sanitizer", path=os.pathsep.join(folders)):
        return found
    raise BenchmarkError("cannot find compute-sanitizer: install it with the CUDA Toolkit, or put it on PATH")


def sanitize_kernels(settings: Settings) -> Report:
    # Ingot's child processes are only compilers.
    common = [find_sanitizer(), "--error-exitcode", "1", "--target-processes", "application-only"]
    prefixes = {tool: [*common, "--tool", tool] for tool in SANITIZER_TOOLS}
    return try_each("The same checks under compute-sanitizer.", prefixes, settings)
