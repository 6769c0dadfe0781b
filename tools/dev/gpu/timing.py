"""Times networks at batch 1 beside PyTorch, in one process and by one clock.

Every contender has its inputs on the device, leaves its outputs there, and is waited for after each call.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark import models, tables
from benchmark.builds import run
from benchmark.settings import BenchmarkError

from . import library
from .settings import Report, Settings

USUAL_NETWORKS = ("resnet50", "minilm", "perceptron")
COMPILE_MODES = {"torch.compile": "default", "With CUDA graphs": "reduce-overhead"}
WARM_UP_CALLS = 5  # Enough for each contender to compile, tune and record its graphs.
FEWEST_CALLS = 3


@dataclass(frozen=True)
class Contender:
    call: Callable[[], object]
    outputs: Callable[[], list[Any]]  # As tensors.


class Device:
    """The GPU; or without one the CPU, on which the same steps are rehearsed."""

    def __init__(self, settings: Settings) -> None:
        import torch

        self.place = torch.device("cpu")
        self.name = "CPU"
        self.stream: int | None = None
        self.wait: Callable[[], None] = lambda: None
        self.ingot_flags = ["--cpu", "native"]
        if settings.has_gpu:
            if not torch.cuda.is_available():
                raise BenchmarkError(f"PyTorch {torch.__version__} sees no GPU: install a build that fits the driver")
            self.place = torch.device("cuda", settings.device)
            torch.cuda.set_device(self.place)
            self.name = torch.cuda.get_device_name(self.place)
            stream = torch.cuda.Stream(self.place)
            torch.cuda.set_stream(stream)
            self.stream, self.wait = stream.cuda_stream, stream.synchronize
            major, minor = torch.cuda.get_device_capability(self.place)
            self.ingot_flags = ["--target", "cuda", "--cuda-arch", f"{major}{minor}"]
        # Ingot computes in full f32, and left alone PyTorch's convolutions round their operands to TF32.
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True


def median_seconds(call: Callable[[], object], wait: Callable[[], None], seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(times) < FEWEST_CALLS:
        call()
        wait()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def pytorch_contenders(model: models.Model, inputs: list[Any], device: Device) -> dict[str, Contender]:
    import torch

    def contender(function: Callable[..., Any]) -> Contender:
        return Contender(lambda: function(*inputs), lambda: [function(*inputs)])

    assert model.network
    module = model.network.build().eval().to(device.place)
    torch.compiler.reset()
    compiled = {name: contender(torch.compile(module, mode=mode)) for name, mode in COMPILE_MODES.items()}
    return {"PyTorch eager": contender(module)} | compiled


def race(contenders: dict[str, Contender], model: models.Model, device: Device, settings: Settings) -> dict[str, float]:
    """They take turns, so that a change of clock rate falls on all alike. A wrong result is not timed."""
    for name, contender in contenders.items():
        print(f"warming up {model.name}: {name}", file=sys.stderr)
        for _ in range(WARM_UP_CALLS):
            contender.call()
        device.wait()
        models.check_outputs(f"{name} on {model.name}", [each.cpu().numpy() for each in contender.outputs()], model)
    rounds = [
        {name: median_seconds(contender.call, device.wait, settings.seconds) for name, contender in contenders.items()}
        for _ in range(settings.rounds)
    ]
    return {name: statistics.median(each[name] for each in rounds) for name in contenders}


def time_network(model: models.Model, device: Device, settings: Settings) -> dict[str, float]:
    import torch

    inputs = [torch.from_numpy(array).to(device.place) for array in model.inputs.values()]
    outputs = [torch.zeros_like(torch.from_numpy(array), device=device.place) for array in model.outputs.values()]
    with tempfile.TemporaryDirectory(dir=model.folder) as folder:
        flags = ["--name", library.NAME, "--emit", "shared", *device.ingot_flags]
        run(settings.ingot, "compile", model.path, "-o", folder, *flags)
        loaded = library.Library(Path(folder))
    with loaded.instance(settings.device) as instance, torch.no_grad():
        call = instance.prepare([tensor.data_ptr() for tensor in inputs + outputs], device.stream)
        contenders = {"Ingot": Contender(call, lambda: outputs)} | pytorch_contenders(model, inputs, device)
        times = race(contenders, model, device, settings)
        if settings.has_gpu:
            instance.synchronize()
    return times


def time_networks(settings: Settings) -> Report:
    import torch

    device = Device(settings)
    caption = (
        f"Median latency at batch 1 on the {device.name}, in f32 with TF32 off, beside PyTorch {torch.__version__}. "
        "The speed is the faster torch.compile's time over Ingot's."
    )
    if not settings.has_gpu:
        caption = f"A REHEARSAL with `--target cpu`: these figures say nothing about a GPU. {caption}"
    report = Report(caption, [["Network", "Ingot", "PyTorch eager", *COMPILE_MODES, "Speed"]])
    for network in settings.chosen(USUAL_NETWORKS):
        try:
            times = time_network(settings.model(network), device, settings)
        except (BenchmarkError, RuntimeError) as error:  # PyTorch's own errors are the latter.
            report.rows.append([network.name, "**FAILED**", *[""] * (len(report.rows[0]) - 2)])
            report.failures.append(f"{network.name}: {error}")
            continue
        speed = min(times[name] for name in COMPILE_MODES) / times["Ingot"]
        report.rows.append([network.name, *map(tables.format_seconds, times.values()), tables.format_speed(speed)])
    return report
