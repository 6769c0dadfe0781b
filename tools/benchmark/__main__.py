"""Check that Ingot agrees with ONNX Runtime on seeded networks, then time the two in alternating rounds.

A speed above 1 means that Ingot is the faster. Set INGOT_PYTHON to use an existing interpreter that has the packages of
tools/benchmark/requirements.txt.
"""

import argparse
import json
import platform
import re
import statistics
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from . import dynamic, networks
from .engines import Ingot, OnnxRuntime
from .networks import Arrays

BUILD = Path(__file__).resolve().parents[2] / "build"
LARGEST_ERROR = 1e-4


@dataclass(frozen=True)
class Timing:
    network: str
    threads: int
    ingot_ms: float
    onnxruntime_ms: float
    speed: float  # The median over rounds of ONNX Runtime's time divided by Ingot's.
    lowest_speed: float
    highest_speed: float
    error: float


def relative_error(ingot: Ingot, reference: OnnxRuntime, inputs: Arrays, threads: int) -> float:
    """The largest relative L2 error of any output. It is NaN if an output is."""
    errors: list[float] = []
    for got, want in zip(ingot.run(inputs, threads, 0).outputs, reference.run(inputs, 1, 0).outputs, strict=True):
        same_shape = got.shape == want.shape
        distance = np.linalg.norm(got.astype(np.float64) - want) if same_shape else np.inf
        errors.append(float(distance / np.linalg.norm(want)))
    return float(np.max(errors))


def time_rounds(
    ingot: Ingot, reference: OnnxRuntime, inputs: Arrays, threads: int, arguments: argparse.Namespace
) -> Iterator[tuple[float, float]]:
    for number in range(arguments.rounds):
        # Machines drift, so the two take turns to go first.
        order: list[Ingot | OnnxRuntime] = [ingot, reference] if number % 2 == 0 else [reference, ingot]
        times = {engine: engine.run(inputs, threads, arguments.seconds).median_seconds for engine in order}
        yield times[ingot], times[reference]


def describe_machine() -> dict[str, str]:
    cpu = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {"cpu": cpu[1] if cpu else platform.machine(), "onnxruntime": version("onnxruntime")}


def benchmark(arguments: argparse.Namespace) -> bool:
    prepared = []
    for network in networks.NETWORKS:
        if not arguments.networks or network.name in arguments.networks:
            folder = arguments.folder / f"{network.name}-{arguments.exporter}"
            model = networks.export(network, arguments.exporter, folder)
            prepared.append((network, Ingot(arguments.ingot, model, folder / "ingot"), OnnxRuntime(model)))

    machine = describe_machine()
    print(f"{machine['cpu']}, ONNX Runtime {machine['onnxruntime']}, {arguments.rounds} rounds\n")
    print(f"{'network':14}{'threads':>8}{'Ingot':>12}{'ONNX Runtime':>14}{'speed':>8}{'range':>13}{'L2 error':>10}")
    timings = []
    agreed = True
    for network, ingot, reference in prepared:
        inputs = network.inputs()
        for threads in arguments.threads:
            error = relative_error(ingot, reference, inputs, threads)
            if not error <= LARGEST_ERROR:
                print(f"{network.name:14}{threads:8}  WRONG: the relative L2 error is {error:.1e}")
                agreed = False
                continue
            rounds = list(time_rounds(ingot, reference, inputs, threads, arguments))
            ours, theirs = (1e3 * statistics.median(times) for times in zip(*rounds, strict=True))
            speeds = sorted(other / own for own, other in rounds)
            row = Timing(network.name, threads, ours, theirs, statistics.median(speeds), speeds[0], speeds[-1], error)
            timings.append(row)
            print(
                f"{row.network:14}{threads:8}{ours:9.2f} ms{theirs:11.2f} ms{row.speed:8.2f}"
                f"{speeds[0]:8.2f}-{speeds[-1]:.2f}{error:10.1e}",
                flush=True,
            )
    if arguments.json:
        report = {"version": 1, **machine, "exporter": arguments.exporter, "timings": [asdict(row) for row in timings]}
        arguments.json.write_text(json.dumps(report, indent=2) + "\n")
    return agreed


def published_models(folder: Path) -> Iterator[tuple[str, Path, list[Arrays]]]:
    for network in (networks.TRAINED_RESNET50, networks.MOBILENET_V2):
        for exporter in networks.EXPORTERS:
            name = f"{network.name}-{exporter}"
            yield name, networks.export(network, exporter, folder / name), [network.inputs()]
    yield "all-MiniLM-L6-v2", networks.published_minilm(), [networks.sentences(128), networks.sentences(37, 9, 22)]


def check_published(arguments: argparse.Namespace) -> bool:
    agreed = True
    for name, model, input_sets in published_models(arguments.folder):
        ingot = Ingot(arguments.ingot, model, arguments.folder / name / "ingot")
        for inputs in input_sets:
            errors = [relative_error(ingot, OnnxRuntime(model), inputs, threads) for threads in arguments.threads]
            passed = all(error <= LARGEST_ERROR for error in errors)
            shape = "x".join(str(size) for size in next(iter(inputs.values())).shape)
            print(f"{'passed' if passed else 'WRONG':8}{name:30}{shape:13}L2 error {np.max(errors):.1e}", flush=True)
            agreed = agreed and passed
    return agreed


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


SECTIONS = {"networks": benchmark, "open-sizes": dynamic.open_sizes, "loop": dynamic.scalar_loop}


def main() -> int:
    names = [network.name for network in networks.NETWORKS]
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("networks", nargs="*", metavar="NETWORK", help=f"any of {', '.join(names)} (default: all)")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="default: all")
    parser.add_argument("--published", action="store_true", help="only check agreement, on published models")
    parser.add_argument("--threads", type=positive, nargs="+", default=[1, 2], metavar="N", help="default: 1 2")
    parser.add_argument("--rounds", type=positive, default=5, metavar="N", help="default: 5")
    parser.add_argument("--seconds", type=float, default=1, metavar="X", help="for each side of a round (default: 1)")
    parser.add_argument("--exporter", choices=networks.EXPORTERS, default="dynamo", help="default: dynamo")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the timings here")
    parser.add_argument("--ingot", type=Path, default=BUILD / "bin/ingot", metavar="FILE", help="the program to test")
    parser.add_argument("--folder", type=Path, default=BUILD / "benchmark", metavar="DIR", help="for models and builds")
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.networks) - set(names)):
        parser.error(f"there is no network {unknown[0]}; choose from {', '.join(names)}")
    if arguments.published and (arguments.networks or arguments.json):
        parser.error("--published takes no network and no --json")
    try:
        sections = [check_published] if arguments.published else [SECTIONS[name] for name in arguments.sections]
        passed = [section(arguments) for section in sections]
        return 0 if all(passed) else 1
    except subprocess.CalledProcessError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    sys.exit(main())
