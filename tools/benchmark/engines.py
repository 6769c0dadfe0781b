"""The two contenders. Each run starts and ends its own threads, so that neither spins while the other is timed."""

import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from .networks import Arrays

FEWEST_CALLS = 5


@dataclass(frozen=True)
class Run:
    outputs: list[NDArray[np.float32]]
    median_seconds: float


class Ingot:
    """The static library that `ingot compile` makes, linked into a C program as a user would link it."""

    def __init__(self, executable: Path, model: Path, folder: Path, *flags: str) -> None:
        self.folder = folder
        subprocess.run([executable, "compile", model, "-o", folder, "--name", "net", *flags], check=True)
        shutil.copy(Path(__file__).with_name("main.c"), folder)
        subprocess.run(["cc", "main.c", "libnet.a", "-lm", "-pthread"], cwd=folder, check=True)

    def run(self, inputs: Arrays, threads: int, seconds: float, dtype: Any = np.float32) -> Run:
        for name, array in inputs.items():
            (self.folder / f"{name}.input").write_bytes(np.array(array.shape, np.int64).tobytes() + array.tobytes())
        command = ["./a.out", str(threads), str(seconds), str(FEWEST_CALLS if seconds > 0 else 1)]
        lines = subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.PIPE, text=True).stdout
        rows = [line.split() for line in lines.splitlines()]
        shapes = [[int(size) for size in row[1:]] for row in rows if row[0] == "shape"]
        outputs = [np.fromfile(self.folder / f"{i}.output", dtype).reshape(each) for i, each in enumerate(shapes)]
        return Run(outputs, statistics.median(float(row[1]) for row in rows if row[0] == "seconds"))


class OnnxRuntime:
    """The CPU provider with all its graph optimisations, and with buffers bound once, as in the C program."""

    def __init__(self, model: Path) -> None:
        self.model = model

    def run(self, inputs: Arrays, threads: int, seconds: float) -> Run:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        session = onnxruntime.InferenceSession(str(self.model), options, providers=["CPUExecutionProvider"])
        outputs = session.run(None, inputs)
        binding = session.io_binding()
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        for output, array in zip(session.get_outputs(), outputs, strict=True):
            binding.bind_output(output.name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)

        def time_calls(duration: float, fewest: int) -> list[float]:
            times: list[float] = []
            end = time.perf_counter() + duration
            while (start := time.perf_counter()) < end or len(times) < fewest:
                session.run_with_iobinding(binding)
                times.append(time.perf_counter() - start)
            return times

        time_calls(seconds / 4, 1)
        return Run(outputs, statistics.median(time_calls(seconds, FEWEST_CALLS if seconds > 0 else 1)))
