"""Compare Ingot's gradients, training steps and optimisers with PyTorch's.

docs/testing.md has the method. Set INGOT_PYTHON to use an interpreter that has the packages of
tools/dev/benchmark/requirements.txt.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from benchmark.networks import EXPORTERS

from . import imports, steps
from .comparison import Finding, IngotError, Settings

BUILD = Path(__file__).resolve().parents[3] / "build"
ENGINES = ("compiled", "interpreter", "cuda", "cuda-emulator")
CHECKS: dict[str, Callable[[str, Settings], Iterator[Finding]]] = {
    **dict.fromkeys(steps.MODELS, steps.check_model),
    **dict.fromkeys(steps.OPTIMISERS, steps.check_optimiser),
    **dict.fromkeys(imports.IMPORTS, imports.check_import),
}
LINE = "{:8}{:17}{:26}{:>7}{:>10}{:>10}{:>14}  {}"


def passes(name: str, settings: Settings) -> bool:
    verdicts = []
    try:
        for found in CHECKS[name](name, settings):
            figures = [f"{each:.1e}" for each in (found.from_f32, found.from_f64, found.f32_from_f64)]
            cells = ["passed" if found.passed else "FAILED", name, found.what, f"{found.limit:.0e}", *figures]
            print(LINE.format(*cells, found.worst).rstrip(), flush=True)
            verdicts.append(found.passed)
    except IngotError as error:
        print(f"FAILED  {name:17}{error}", flush=True)
        return False
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/check-gradients", description=__doc__)
    add = parser.add_argument
    add("checks", nargs="*", metavar="CHECK", help=f"any of {', '.join(CHECKS)}, or the start of one (default: all)")
    add("--engine", choices=ENGINES, default="compiled", help="as for `ingot run` (default: compiled)")
    add("--small", action="store_true", help=f"shrink {', '.join(steps.MODELS)}, for the emulator or the interpreter")
    add("--exporter", choices=EXPORTERS, default="dynamo", help="default: dynamo")
    add("--ingot", type=Path, default=BUILD / "bin/ingot", metavar="FILE", help="the program to test")
    add("--folder", type=Path, default=BUILD / "gradients", metavar="DIR", help="for the graphs and their inputs")
    arguments = parser.parse_args()
    for start in arguments.checks:
        if not any(name.startswith(start) for name in CHECKS):
            parser.error(f"there is no check {start}; choose from {', '.join(CHECKS)}")
    if not arguments.ingot.is_file():
        parser.error(f"there is no program {arguments.ingot}")

    # PyTorch's rounding depends on its number of threads.
    torch.set_num_threads(1)
    ingot, folder = arguments.ingot.resolve(), arguments.folder.resolve()
    settings = Settings(ingot, arguments.engine, arguments.small, arguments.exporter, folder)
    print(LINE.format("", "Check", "Compares", "Limit", "From f32", "From f64", "f32 from f64", "Worst"), flush=True)
    chosen = [name for name in CHECKS if name.startswith(tuple(arguments.checks or [""]))]
    if failed := [name for name in chosen if not passes(name, settings)]:
        print(f"FAILED: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
