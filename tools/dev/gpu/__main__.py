"""Check the CUDA back end on a GPU, and time it beside PyTorch. The results are Markdown tables.

kernels: each kind of kernel against the interpreter. sanitizer: the same under compute-sanitizer. builds: every
benchmark network through nvcc and NVRTC. timing: latency beside PyTorch, eager and compiled.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmark import tables
from benchmark.__main__ import BUILD, count, duration, path
from benchmark.settings import BenchmarkError

from . import building, kernels, timing
from .settings import NETWORKS, Report, Settings

SECTIONS: dict[str, Callable[[Settings], Report]] = {
    "kernels": kernels.check_kernels,
    "sanitizer": kernels.sanitize_kernels,
    "builds": building.build_networks,
    "timing": timing.time_networks,
}
WITHOUT_GPU = ("kernels", "builds")


def parse_arguments() -> tuple[Settings, list[str]]:
    parser = argparse.ArgumentParser(prog="tools/check-gpu", description=__doc__)
    add = parser.add_argument
    add("networks", nargs="*", metavar="NETWORK", help=f"for builds and timing: any of {', '.join(NETWORKS)}")
    add("--sections", nargs="+", choices=SECTIONS, metavar="NAME", help=f"any of {', '.join(SECTIONS)} (default: all)")
    add(
        "--no-gpu", action="store_true", help="check on the emulator, and build; timing, if named, rehearses on the CPU"
    )
    add("--device", type=int, default=0, metavar="N", help="which GPU (default: 0)")
    add("--rounds", type=count, default=5, metavar="N", help="default: 5")
    add("--seconds", type=duration, default=0.4, metavar="X", help="for each turn of a round (default: 0.4)")
    add("--ingot", type=path, default=BUILD / "bin/ingot", metavar="FILE", help="the program to test")
    add("--folder", type=path, default=BUILD / "benchmark", metavar="DIR", help="for models and builds")
    given = parser.parse_args()

    if unknown := sorted(set(given.networks) - set(NETWORKS)):
        parser.error(f"there is no network {unknown[0]}; choose from {', '.join(NETWORKS)}")
    sections = given.sections or list(WITHOUT_GPU if given.no_gpu else SECTIONS)
    if given.no_gpu and "sanitizer" in sections:
        parser.error("the section sanitizer needs a GPU")
    names = tuple(given.networks)
    settings = Settings(not given.no_gpu, given.device, names, given.rounds, given.seconds, given.ingot, given.folder)
    return settings, sections


def require_gpu(settings: Settings) -> None:
    with tempfile.NamedTemporaryFile("w", suffix=".ingot") as graph:
        Path(graph.name).write_text("graph twice(x: f32) -> (y) { y = x + x }\n")
        words = ["run", graph.name, "--input", "x=1", "--engine", "cuda", "--device", str(settings.device)]
        done = subprocess.run([settings.ingot, *words], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{done.stderr.rstrip()}\nerror: nothing runs on a GPU here; --no-gpu does all that needs none")


def main() -> int:
    settings, sections = parse_arguments()
    if not settings.ingot.is_file():
        sys.exit(f"error: there is no program {settings.ingot}")
    if settings.has_gpu:
        require_gpu(settings)
    failures = []
    for section in sections:
        try:
            report = SECTIONS[section](settings)
        except (BenchmarkError, OSError) as error:
            failures.append(f"{section}: {error}")
            continue
        print(f"## {section.capitalize()}\n\n{report.caption}\n\n{tables.markdown(report.rows)}\n", flush=True)
        failures += report.failures
    if not settings.has_gpu:
        print("Nothing has run on a GPU: compute-sanitizer and the GPU's timing are left out.")
    for failure in failures:
        print(f"error: {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
