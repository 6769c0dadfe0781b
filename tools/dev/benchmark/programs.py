"""Runs the contenders, each in a process of its own, and has them take turns. native/harness.c is the other end."""

import contextlib
import re
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from . import builds
from .models import Model, check_outputs
from .networks import Arrays
from .settings import BenchmarkError, Row, Settings


@dataclass(frozen=True)
class Contender:
    name: str
    model: Model
    command: tuple[str | Path, ...]  # The number of threads follows it,
    arguments: tuple[str | Path, ...] = ()  # and then these.
    more_inputs: Arrays = field(default_factory=dict)


def ingot(model: Model, settings: Settings) -> Contender:
    return Contender("ingot", model, (builds.ingot_program(model, settings),))


def onnx_runtime(model: Model, settings: Settings) -> Contender:
    libraries = sorted(Path(onnxruntime.__file__).with_name("capi").glob("libonnxruntime.so*"))
    if not libraries:
        raise BenchmarkError("this onnxruntime wheel has no shared library; upgrade it")
    program = builds.c_program("onnxruntime_engine.c", settings, builds.NATIVE / "harness.c")
    return Contender("onnxruntime", model, (program,), (libraries[0], onnxruntime.__version__, model.path), model.bound)


def list_tensors(arrays: Arrays) -> str:
    lines = []
    for name, array in arrays.items():
        numbers = [onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.nbytes, array.ndim, *array.shape]
        lines.append(f"{' '.join(map(str, numbers))} {name}\n")
    return "".join(lines)


class Program:
    """A contender's process. Between turns it is stopped, so that its idle threads cannot spin against another's."""

    def __init__(self, contender: Contender, process: "subprocess.Popen[str]", folder: Path, started: float) -> None:
        self.contender = contender
        self.process = process
        self.folder = folder
        self.seconds_to_first_result = self.read_reply() - started

    def read_reply(self) -> float:
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            raise BenchmarkError(f"the program for {self.contender.name} ended with status {self.process.wait()}")
        self.process.send_signal(signal.SIGSTOP)
        return float(line)

    def take_turn(self, seconds: float) -> float:
        """The median seconds of a call. A turn of 0 seconds is one call."""
        assert self.process.stdin
        print(seconds, file=self.process.stdin, flush=True)
        self.process.send_signal(signal.SIGCONT)
        return self.read_reply()

    def outputs(self) -> list[NDArray[Any]]:
        """Those of the last turn's last call."""
        expected = enumerate(self.contender.model.outputs.values())
        return [np.fromfile(self.folder / f"outputs.{i}", like.dtype).reshape(like.shape) for i, like in expected]

    def check(self) -> float:
        return check_outputs(self.contender.name, self.outputs(), self.contender.model)

    def peak_bytes(self) -> int:
        return resident_bytes(self.process.pid, "VmHWM")


def resident_bytes(process: int, key: str) -> int:
    """It comes from /proc, because getrusage would count what Python held when it forked."""
    found = re.search(rf"^{key}:\s*(\d+) kB", Path(f"/proc/{process}/status").read_text(), re.MULTILINE)
    return 1024 * int(found[1]) if found else 0


@contextlib.contextmanager
def start(contender: Contender, threads: int) -> Iterator[Program]:
    """The program, after one call that has left its outputs to be read."""
    with tempfile.TemporaryDirectory(prefix="ingot-benchmark-") as name:
        folder = Path(name)
        inputs = contender.model.inputs | contender.more_inputs
        (folder / "inputs").write_text(list_tensors(inputs))
        (folder / "outputs").write_text(list_tensors(contender.model.outputs))
        for i, array in enumerate(inputs.values()):
            array.tofile(folder / f"inputs.{i}")
        if contender.model.stock is not None:
            contender.model.stock.tofile(folder / "stock")
        command = [*contender.command, str(threads), *contender.arguments]
        started = time.monotonic()
        with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            try:
                program = Program(contender, process, folder, started)
                program.take_turn(0)
                yield program
            finally:
                process.kill()


def take_turns(programs: list[Program], settings: Settings) -> dict[str, list[float]]:
    """Each contender's seconds a call, in each round."""
    times: dict[str, list[float]] = {program.contender.name: [] for program in programs}
    for number in range(settings.rounds):
        # Machines drift, so the order is reversed every time.
        for program in programs[:: -1 if number % 2 else 1]:
            times[program.contender.name].append(program.take_turn(settings.seconds))
    return times


def summarise(times: dict[str, list[float]], base: str) -> Row:
    """Each contender's median time, and the median and range over the rounds of its time divided by that of `base`."""
    ratios = {name: sorted(np.divide(each, times[base]).tolist()) for name, each in times.items() if name != base}
    return {
        "seconds": {name: statistics.median(each) for name, each in times.items()},
        "ratios": {
            name: {"median": statistics.median(each), "lowest": each[0], "highest": each[-1]}
            for name, each in ratios.items()
        },
    }


def compare(contenders: list[Contender], threads: int, settings: Settings) -> Row:
    """Checks each, and times the others against the first."""
    with contextlib.ExitStack() as stack:
        started = [stack.enter_context(start(each, threads)) for each in contenders]
        errors = [program.check() for program in started]
        return {**summarise(take_turns(started, settings), contenders[0].name), "error": errors[0]}
