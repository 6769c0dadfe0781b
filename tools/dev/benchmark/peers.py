"""The contenders beside ONNX Runtime. They are called from Python, by peer_program.py."""

import functools
import importlib.metadata
import sys
from pathlib import Path

from . import builds
from .models import Model
from .programs import Contender
from .settings import Settings

NAMES = ("openvino", "aotinductor")
PROGRAM = Path(__file__).with_name("peer_program.py")


@functools.cache
def openvino_folder(settings: Settings) -> Path:
    """It is installed apart, to leave the interpreter as it is, and alone, to leave out its telemetry."""
    folder = settings.folder / "openvino"

    def install() -> None:
        print("installing OpenVINO", file=sys.stderr)
        builds.run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, "openvino")

    return builds.keep(folder, [sys.version], install)


def version_of(peer: str, settings: Settings) -> str:
    if peer == "aotinductor":
        return importlib.metadata.version("torch")
    return next(iter(importlib.metadata.distributions(name=peer, path=[str(openvino_folder(settings))]))).version


@functools.cache
def inductor_package(model: Model, threads: int) -> Path | None:
    """The number of threads is compiled into it. There is none if PyTorch cannot compile the network."""
    folder = model.folder / f"aotinductor-{threads}"

    def make() -> None:
        import torch

        assert model.network
        print(f"compiling {model.name} with AOTInductor", file=sys.stderr)
        inputs = tuple(torch.from_numpy(array) for array in model.inputs.values())
        torch.set_num_threads(threads)
        with torch.no_grad():
            torch._inductor.aoti_compile_and_package(
                torch.export.export(model.network.build().eval(), inputs),
                package_path=str(folder / "model.pt2"),
                inductor_configs={"freezing": True, "cpp.threads": threads},
            )

    try:
        return builds.keep(folder, [(model.folder / "exported-by").read_text()], make) / "model.pt2"
    except Exception as error:  # Its errors have no narrower base.
        print(f"warning: AOTInductor cannot compile {model.name}: {error}", file=sys.stderr)
        return None


def contenders(model: Model, threads: int, settings: Settings) -> list[Contender]:
    command = (sys.executable, PROGRAM)
    chosen = []
    if "openvino" in settings.peers:
        arguments = ("openvino", model.path, openvino_folder(settings), model.precision)
        chosen.append(Contender("openvino", model, command, arguments, model.bound))
    # It compiles from PyTorch, so it cannot take a case.
    if "aotinductor" in settings.peers and model.network and (package := inductor_package(model, threads)):
        chosen.append(Contender("aotinductor", model, command, ("aotinductor", package)))
    return chosen
