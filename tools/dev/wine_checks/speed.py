"""One model's time as a Windows program and as a Linux one, in turns."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from .wine import MINGW, Wine

ROUNDS = 9
CALLS = 20


def seconds_for_a_call(run: Callable[[list[str]], object], words: list[str]) -> float:
    """The difference between a long run and a short one leaves out the start of the process."""

    def timed(calls: int) -> float:
        start = time.perf_counter()
        run([*words, "--repeat", str(calls)])
        return time.perf_counter() - start

    return (timed(CALLS + 1) - timed(1)) / CALLS


def compare_speed(ingot: Path, wine: Wine, model: Path, inputs: list[Path]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        for options in [], ["--cxx", MINGW]:
            subprocess.run([ingot, "compile", model, "-o", out, "--name", "m", "--emit", "exe", *options], check=True)
        systems: list[Callable[[list[str]], object]] = [
            lambda words: subprocess.run(["./m", *words], cwd=out, check=True),
            lambda words: wine("m.exe", *words, cwd=out),
        ]
        for threads in 1, 2:
            words = [*(str(path.resolve()) for path in inputs), "-o", "results", "--threads", str(threads)]
            rounds = [[seconds_for_a_call(run, words) for run in systems] for _ in range(ROUNDS)]
            linux, windows = (1e3 * statistics.median(times) for times in zip(*rounds, strict=True))
            ratios = sorted(second / first for first, second in rounds)
            print(
                f"{model.name}, --threads {threads}: Linux {linux:.1f} ms, Wine {windows:.1f} ms, "
                f"ratio {statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
            )
