"""Check that Ingot agrees with ONNX Runtime, then measure its speed, start-up, memory, training and compile time.

docs/performance.md gives the method. `tools/bench --report FILE --chart FILE.svg` turns stored results into Markdown
tables and a chart. Set INGOT_PYTHON to use an interpreter that has the packages of requirements.txt, in this folder.
"""

import argparse
import json
import math
import os
import platform
import re
import sys
from collections.abc import Callable
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

from . import (
    accuracy,
    builds,
    compiling,
    control,
    cpp,
    dynamic,
    frameworks,
    from_python,
    halves,
    language,
    language_checks,
    micro,
    networks,
    peers,
    quantized,
    speech,
    speed,
    startup,
    streams,
    tables,
    tflite,
    training,
    trees,
)
from .report import FORMAT_VERSION
from .settings import BenchmarkError, Row, Rows, Settings

BUILD = Path(__file__).resolve().parents[3] / "build"
CASE_SECTIONS = ("cases", "blocks", "swapped")
SECTIONS: dict[str, Callable[[Settings], Rows]] = {
    "networks": speed.time_networks,
    "int8": quantized.time_quantized,
    "tflite": tflite.time_tflite,
    "frameworks": frameworks.time_frameworks,
    "micro": micro.count_micro,
    "bf16": halves.time_bf16,
    "quantiser": accuracy.compare_quantisers,
    "language": language.time_language,
    "perplexity": language_checks.compare_perplexity,
    "greedy": language_checks.compare_greedy_tokens,
    "large": language_checks.measure_large_model,
    "speech": speech.time_speech,
    "cases": speed.time_cases,
    "perceptron": speed.time_perceptron,
    "pt2": from_python.time_archives,
    "python": from_python.time_python_calls,
    "startup": startup.time_startup,
    "portable": dynamic.time_portable,
    "tuning": dynamic.time_tuning,
    "open-sizes": dynamic.time_open_sizes,
    "loop": dynamic.time_loop,
    "branches": dynamic.time_branches,
    "blocks": streams.time_blocks,
    "swapped": streams.time_swapped,
    "control": control.time_control,
    "trees": trees.time_trees,
    "huge-forests": trees.time_huge_forests,
    "training": training.time_training,
    "cpp": cpp.time_cpp,
    "compile": compiling.time_compiles,
    "passes": compiling.time_passes,
}


def describe_setup(settings: Settings, trains: bool) -> dict[str, Any]:
    processor = re.search(r"^model name\s*: (.*)", builds.describe_host(), re.MULTILINE)
    versions = {"ingot": builds.run(settings.ingot, "--version").split()[-1], "onnxruntime": version("onnxruntime")}
    if trains:
        versions["pytorch"] = version("torch")
    return {
        "processor": processor[1] if processor else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "cpu": settings.cpu,
        "compiler": builds.compiler_version(),
        "versions": versions | {peer: peers.version_of(peer, settings) for peer in settings.peers},
        "exporter": settings.exporter,
        "rounds": settings.rounds,
        "seconds": settings.seconds,
    }


def measure(plans: dict[str, Rows], settings: Settings, destination: Path | None) -> bool:
    """Stores the results after every section, so that a run that is cut short keeps what it has."""
    sections: dict[str, list[Row]] = {}
    setup = describe_setup(settings, "training" in plans)
    print(tables.format_setup(setup), flush=True)
    for section, plan in plans.items():
        rows = sections[section] = []
        try:
            for row in plan:
                rows.append(row)
                if sys.stderr.isatty():
                    print(f"measured {row['name']}\x1b[K", end="\r", file=sys.stderr, flush=True)
        except BenchmarkError as error:
            rows.append({"name": section, "failure": str(error)})
        if sys.stderr.isatty():
            print("\x1b[K", end="", file=sys.stderr, flush=True)
        print(tables.format_section(section, rows), flush=True)
        if destination:
            results = {"version": FORMAT_VERSION, "setup": setup, "sections": sections}
            destination.write_text(json.dumps(results, indent=2) + "\n")
    return not any("failure" in row for rows in sections.values() for row in rows)


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def duration(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("must be above 0")
    return float(text)


def path(text: str) -> Path:
    return Path(text).resolve()


def parse_arguments() -> argparse.Namespace:
    names = [network.name for network in networks.NETWORKS]
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    add = parser.add_argument
    add("networks", nargs="*", metavar="NETWORK", help=f"any of {', '.join(names)} (default: all)")
    sections = f"any of {', '.join(SECTIONS)} (default: all, or only networks and cases if a network is named)"
    add("--sections", nargs="+", choices=SECTIONS, metavar="NAME", help=sections)
    add("--cases", nargs="+", type=path, default=[], metavar="DIR", help="also time these folders of `ingot check`")
    others = f"beside ONNX Runtime, any of {', '.join(peers.NAMES)}, or all if none is named (default: openvino)"
    add("--peers", nargs="*", choices=peers.NAMES, metavar="PEER", help=others)
    add("--threads", type=count, nargs="+", default=[1, 2], metavar="N", help="for the networks (default: 1 2)")
    add("--rounds", type=count, default=5, metavar="N", help="default: 5")
    add("--seconds", type=duration, default=0.4, metavar="X", help="for each turn of a round (default: 0.4)")
    add("--cpu", default="native", metavar="LEVEL", help="the instruction set of Ingot's code and of the peak")
    add("--no-floors", dest="floors", action="store_false", help="leave out the floors, which take a second build")
    add("--prepare", action="store_true", help="only export and build, so that the next run starts at once")
    add("--exporter", choices=networks.EXPORTERS, default="dynamo", help="default: dynamo")
    add("--json", type=path, metavar="FILE", help="also write the results here")
    add("--ingot", type=path, default=BUILD / "bin/ingot", metavar="FILE", help="the program to test")
    add("--folder", type=path, default=BUILD / "benchmark", metavar="DIR", help="for models and builds")
    arguments = parser.parse_args()

    if unknown := sorted(set(arguments.networks) - set(names)):
        parser.error(f"there is no network {unknown[0]}; choose from {', '.join(names)}")
    for section in () if arguments.cases else CASE_SECTIONS:
        if section in (arguments.sections or []):
            parser.error(f"the section {section} needs --cases")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"there is no folder {arguments.json.parent} for --json")
    if not arguments.sections:
        chosen = ["networks", "cases"] if arguments.networks else SECTIONS
        arguments.sections = [name for name in chosen if name not in CASE_SECTIONS or arguments.cases]
    arguments.peers = ["openvino"] if arguments.peers is None else arguments.peers or list(peers.NAMES)
    return arguments


def main() -> int:
    arguments = parse_arguments()
    values: dict[str, Any] = {
        name: tuple(dict.fromkeys(value)) if isinstance(value, list) else value
        for name, value in vars(arguments).items()
    }
    settings = Settings(**{field.name: values[field.name] for field in fields(Settings)})
    try:
        settings.folder.mkdir(parents=True, exist_ok=True)
        plans = {section: SECTIONS[section](settings) for section in values["sections"]}
        return 0 if arguments.prepare or measure(plans, settings, arguments.json) else 1
    except (BenchmarkError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    sys.exit(main())
