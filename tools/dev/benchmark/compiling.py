"""The sections on what compiling costs."""

import contextlib
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from . import builds, models, networks
from .programs import resident_bytes
from .settings import BenchmarkError, Row, Rows, Settings

NODE_COUNTS = (10_000, 100_000)
LONGEST_PASSES = 60  # In seconds.


def family_bytes(root: int) -> int:
    """The memory that a process and its descendants hold now, or the peak of one of them if that is more."""
    parents = {}
    for process in map(int, filter(str.isdigit, os.listdir("/proc"))):
        # Any process may end while it is being read.
        with contextlib.suppress(OSError):
            parents[process] = int(Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()[1])
    family, held, peak = [root], 0, 0
    for process in family:
        family += [child for child, parent in parents.items() if parent == process]
        with contextlib.suppress(OSError):
            held += resident_bytes(process, "VmRSS")
            peak = max(peak, resident_bytes(process, "VmHWM"))
    return max(held, peak)


def watch(command: list[str | Path]) -> Row:
    """The time and the peak memory of a command and its children."""
    with ThreadPoolExecutor(1) as pool:
        start = time.monotonic()
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | {"CCACHE_DISABLE": "1"})
        ending = pool.submit(lambda: (process.communicate()[1], time.monotonic()))
        peak = 0
        while wait([ending], timeout=0.02).not_done:
            peak = max(peak, family_bytes(process.pid))
        messages, end = ending.result()
    if process.returncode != 0:
        raise BenchmarkError(f"`{' '.join(map(str, command))}` failed:\n{messages.rstrip()}")
    return {"seconds": end - start, "peak_bytes": peak}


def compile_once(model: Path, settings: Settings) -> Row:
    with tempfile.TemporaryDirectory(dir=settings.folder) as folder:
        return watch([settings.ingot, "compile", model, "-o", folder, "--cpu", settings.cpu])


def time_compiles(settings: Settings) -> Rows:
    resnet = models.from_network(networks.RESNET50, settings)

    def rows() -> Rows:
        yield {"name": resnet.name, **compile_once(resnet.path, settings)}
        runs = [compile_once(builds.GRAPHS / "ten_lines.ingot", settings) for _ in range(3)]
        yield {"name": "a ten-line graph", **sorted(runs, key=lambda run: run["seconds"])[1]}

    return rows()


def deep_graph(nodes: int) -> Iterator[str]:
    """Residual blocks of ten nodes. Few values are alive at once."""
    for block in range(nodes // 10):
        yield f"h = tanh(x @ w + {block}.5)"
        yield "g = exp(h - h.max(axis=-1, keepdims=true))"
        yield "x = x + g / g.sum(axis=-1, keepdims=true) * h"


def wide_graph(nodes: int) -> Iterator[str]:
    """A descent and an ascent, joined at every level as in a U-Net. A tenth of the values are alive at once."""
    levels = range(nodes // 10)
    for level in levels:
        yield f"x = tanh(x @ w + {level}.5) * x + x"
        yield f"skip{level} = x"
    for level in reversed(levels):
        yield f"x = tanh(x @ w + {level}.25) * skip{level} + x"


def time_show(path: Path, settings: Settings) -> Row:
    start = time.monotonic()
    try:
        summary = builds.run(settings.ingot, "show", path, timeout=LONGEST_PASSES)
    except subprocess.TimeoutExpired:
        raise BenchmarkError(f"`ingot show` took over {LONGEST_PASSES} s on {path.stem} nodes") from None
    seconds = time.monotonic() - start
    if not (counted := re.search(r"^ *nodes +(\d+)", summary, re.MULTILINE)):
        raise BenchmarkError("`ingot show` gave no count of nodes")
    return {"nodes": int(counted[1]), "seconds": seconds}


def time_growth(lines: Callable[[int], Iterator[str]], settings: Settings) -> Row:
    """The two graphs take turns of about the same length, so that a noisy machine slows both alike."""
    with tempfile.TemporaryDirectory(dir=settings.folder) as folder:
        paths = [Path(folder) / f"{nodes}.ingot" for nodes in NODE_COUNTS]
        for path, nodes in zip(paths, NODE_COUNTS, strict=True):
            body = "\n  ".join([*lines(nodes), "y = x"])
            path.write_text(f"graph f(x: f32[8, 32], w: f32[32, 32]) -> (y) {{\n  {body}\n}}\n")
        rounds: list[Row] = []
        for _ in range(min(settings.rounds, 3)):
            runs = [time_show(paths[0], settings) for _ in range(NODE_COUNTS[1] // NODE_COUNTS[0])]
            small = runs[0] | {"seconds": statistics.mean(run["seconds"] for run in runs)}
            large = time_show(paths[1], settings)
            rounds.append({"small": small, "large": large, "ratio": large["seconds"] / small["seconds"]})
    return sorted(rounds, key=lambda row: row["ratio"])[len(rounds) // 2]


def time_passes(settings: Settings) -> Rows:
    for name, lines in (("deep", deep_graph), ("wide", wide_graph)):
        try:
            yield {"name": name, **time_growth(lines, settings)}
        except BenchmarkError as error:
            yield {"name": name, "failure": str(error)}
