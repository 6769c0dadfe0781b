"""Checks agreement with ONNX Runtime on models with trained weights, and through both of PyTorch's exporters."""

from collections.abc import Iterator
from dataclasses import replace

from . import models, networks, programs
from .models import Model
from .settings import BenchmarkError, Settings


def published_models(settings: Settings) -> Iterator[Model]:
    for network in (networks.TRAINED_RESNET50, networks.MOBILENET_V2):
        for exporter in networks.EXPORTERS:
            model = models.from_network(network, replace(settings, exporter=exporter))
            yield replace(model, name=f"{network.name}-{exporter}")
    name, path = "all-MiniLM-L6-v2", networks.published_minilm().absolute()
    for inputs in (networks.sentences(128), networks.sentences(37, 9, 22)):
        yield Model(name, path, settings.folder / name, inputs, models.reference_outputs(path, inputs))


def check(settings: Settings) -> bool:
    agreed = True
    for model in published_models(settings):
        shape = "x".join(str(size) for size in next(iter(model.inputs.values())).shape)
        try:
            errors = []
            for threads in settings.threads:
                with programs.start(programs.ingot(model, settings), threads) as program:
                    errors.append(program.check())
            print(f"passed  {model.name:30}{shape:13}L2 error {max(errors):.1e}", flush=True)
        except BenchmarkError as error:
            print(f"FAILED  {model.name:30}{shape:13}{error}", flush=True)
            agreed = False
    return agreed
