"""The sections on the path from PyTorch: networks read from .pt2 archives, and what a call from Python costs."""

import sys
from dataclasses import replace

from . import builds, models, networks, peers, programs
from .models import Model
from .programs import Contender
from .settings import Rows, Settings


def as_archive(model: Model) -> Model:
    folder = model.folder / "pt2"

    def export() -> None:
        import torch

        assert model.network
        inputs = tuple(torch.from_numpy(array) for array in model.inputs.values())
        torch.export.save(torch.export.export(model.network.build().eval(), inputs), folder / "model.pt2")

    builds.keep(folder, [(model.folder / "exported-by").read_text()], export)
    return replace(model, path=folder / "model.pt2", folder=folder)


def time_archives(settings: Settings) -> Rows:
    chosen = models.chosen_networks(settings)
    from_archives = builds.in_parallel(lambda each: programs.ingot(each, settings), list(map(as_archive, chosen)))
    from_onnx = builds.in_parallel(lambda each: replace(programs.ingot(each, settings), name="onnx"), chosen)
    inductor = replace(settings, peers=("aotinductor",))
    plans = [
        (model.name, threads, [ours, other, *peers.contenders(model, threads, inductor)])
        for threads in settings.threads
        for model, ours, other in zip(chosen, from_archives, from_onnx, strict=True)
    ]
    return ({"name": name, "threads": n, **programs.compare(each, n, settings)} for name, n, each in plans)


def time_python_calls(settings: Settings) -> Rows:
    model = models.from_network(networks.PERCEPTRON, settings)
    folder = model.folder / "shared"
    flags = ("-o", folder, "--name", "net", "--emit", "shared", "--cpu", settings.cpu)
    builds.run(settings.ingot, "compile", model.path, *flags)
    places = (folder / "libnet.so", settings.package_folder)
    contenders = [programs.ingot(model, settings)] + [
        Contender(kind, model, (sys.executable, peers.PROGRAM), ("ingot", *places, kind)) for kind in ("numpy", "torch")
    ]
    return ({"name": model.name, **programs.compare(each, 1, settings)} for each in [contenders])
