"""Builds each benchmark network with nvcc and with NVRTC, and reports its launches, registers and spills."""

import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmark import models, networks, tables
from benchmark.builds import run
from benchmark.settings import BenchmarkError

from . import library
from .settings import NETWORKS, Report, Settings

ARCHITECTURES = "80,90"
PRODUCT_STAGES = ("contraction", "chain", "attention")


@dataclass(frozen=True)
class Kernel:
    name: str
    architecture: str
    stage: str
    registers: int
    shared_bytes: int
    spilled_bytes: int


def read_kernels(summary: str) -> list[Kernel]:
    """From the output of `ingot show --target cuda`."""
    kernels = []
    for architecture, table in re.findall(r"^kernels for (sm_\d+).*\n.*\n((?:  .*\n)+)", summary, re.MULTILINE):
        for line in table.splitlines():
            name, stage, registers, shared, _, stores, loads = line.split()[:7]
            kernels.append(Kernel(name, architecture, stage, int(registers), int(shared), int(stores) + int(loads)))
    if not kernels:
        raise BenchmarkError("`ingot show --target cuda` reports no kernels: the CUDA Toolkit has no NVRTC")
    return kernels


def field_of(summary: str, name: str) -> str:
    found = re.search(rf"^  {name}  +([^(\n]*)", summary, re.MULTILINE)
    if not found:
        raise BenchmarkError(f"`ingot show --target cuda` does not give the {name}")
    return found[1].strip()


def build_and_link(model: models.Model, settings: Settings) -> str:
    """Makes a shared library. On a GPU it is run, and this gives its relative error."""
    with tempfile.TemporaryDirectory(dir=model.folder) as folder:
        target = ["--target", "cuda", "--cuda-arch", ARCHITECTURES]
        run(settings.ingot, "compile", model.path, "-o", folder, "--name", library.NAME, "--emit", "shared", *target)
        # Loading it resolves every symbol, and needs no GPU.
        loaded = library.Library(Path(folder))
        if not settings.has_gpu:
            return "not run"
        with loaded.instance(settings.device) as instance:
            outputs = instance.call_on_host(list(model.inputs.values()), list(model.outputs.values()))
        return f"{models.check_outputs(f'Ingot on {model.name}', outputs, model):.1e}"


def describe(network: networks.Network, settings: Settings, failures: list[str]) -> list[str]:
    model = settings.model(network)
    print(f"building {model.name}", file=sys.stderr)
    error = build_and_link(model, settings)
    summary = run(settings.ingot, "show", model.path, "--target", "cuda", "--cuda-arch", ARCHITECTURES)
    kernels = read_kernels(summary)
    spilling = [kernel for kernel in kernels if kernel.spilled_bytes]
    for kernel in spilling:
        if kernel.stage in PRODUCT_STAGES:
            failures.append(f"{model.name}: {kernel.name} spills registers on {kernel.architecture}")
    return [
        field_of(summary, "launches"),
        str(len({kernel.name for kernel in kernels})),
        str(max(kernel.registers for kernel in kernels)),
        tables.format_bytes(max(kernel.shared_bytes for kernel in kernels)),
        str(len({kernel.name for kernel in spilling})),
        field_of(summary, "device arena"),
        error,
    ]


def build_networks(settings: Settings) -> Report:
    caption = (
        f"Built and linked by nvcc, and compiled by NVRTC, for architectures {ARCHITECTURES}. Registers and shared "
        "memory are the most of any kernel. The error is the relative L2 distance from ONNX Runtime's outputs."
    )
    heading = ["Network", "Launches", "Kernels", "Registers", "Shared", "Kernels that spill", "Arena", "Error"]
    report = Report(caption, [heading])
    for network in settings.chosen(tuple(NETWORKS)):
        try:
            report.rows.append([network.name, *describe(network, settings, report.failures)])
        except BenchmarkError as error:
            report.rows.append([network.name, "**FAILED**", *[""] * (len(heading) - 2)])
            report.failures.append(str(error))
    return report
