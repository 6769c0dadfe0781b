"""What open sizes and control flow cost."""

import argparse
import statistics
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np

from . import networks
from .engines import Ingot, OnnxRuntime


def compare(title: str, sides: dict[str, Callable[[], float]], rounds: int) -> None:
    times: dict[str, list[float]] = {name: [] for name in sides}
    for number in range(rounds):
        for name in list(sides)[:: 1 if number % 2 == 0 else -1]:
            times[name].append(sides[name]())
    ratio = statistics.median(first / second for first, second in zip(*times.values(), strict=True))
    medians = ", ".join(f"{name} {1e3 * statistics.median(each):.2f} ms" for name, each in times.items())
    print(f"{title}: {medians}, ratio {ratio:.3f}", flush=True)


def open_sizes(arguments: argparse.Namespace) -> bool:
    folder = arguments.folder / f"{networks.OPEN_MINILM.name}-{arguments.exporter}"
    model = networks.export(networks.OPEN_MINILM, arguments.exporter, folder)
    inputs = networks.OPEN_MINILM.inputs()
    built_open = Ingot(arguments.ingot, model, folder / "open")
    built_fixed = Ingot(arguments.ingot, model, folder / "fixed", "--dim", "batch=1", "--dim", "length=128")
    want = OnnxRuntime(model).run(inputs, 1, 0).outputs[0]
    for engine in (built_open, built_fixed):
        if not np.linalg.norm(engine.run(inputs, 1, 0).outputs[0] - want) <= 1e-4 * np.linalg.norm(want):
            print(f"WRONG: the {engine.folder.name} build of MiniLM differs from ONNX Runtime")
            return False
    sides = {
        "open": lambda: built_open.run(inputs, 1, arguments.seconds).median_seconds,
        "fixed": lambda: built_fixed.run(inputs, 1, arguments.seconds).median_seconds,
    }
    compare("MiniLM at 1x128", sides, arguments.rounds)
    return True


def scalar_loop(arguments: argparse.Namespace) -> bool:
    folder = arguments.folder / "loop"
    ingot = Ingot(arguments.ingot, Path(__file__).with_name("loop.ingot"), folder)
    subprocess.run(["cc", "-O2", "-march=native", Path(__file__).with_name("loop.c"), "-o", folder / "c"], check=True)
    inputs = {"start": np.array(27, np.int64), "steps": np.array(10_000_000, np.int64)}

    def run_c() -> list[str]:
        return subprocess.run([folder / "c"], check=True, stdout=subprocess.PIPE, text=True).stdout.split()

    if ingot.run(inputs, 1, 0, np.int64).outputs[0] != int(run_c()[0]):
        print("WRONG: the scalar loop's total differs from that of C")
        return False
    sides = {
        "Ingot": lambda: ingot.run(inputs, 1, arguments.seconds, np.int64).median_seconds,
        "C": lambda: statistics.median(map(float, run_c()[1::2])),
    }
    compare("A scalar loop of 10 million steps", sides, arguments.rounds)
    return True
