"""What the command line chose, and the form of a section's results."""

from dataclasses import dataclass, field
from pathlib import Path

from benchmark import models, networks


@dataclass(frozen=True)
class Settings:
    has_gpu: bool
    device: int
    names: tuple[str, ...]  # Of networks. Empty for each section's own.
    rounds: int
    seconds: float
    ingot: Path
    folder: Path

    def chosen(self, usual: tuple[str, ...]) -> list[networks.Network]:
        return [NETWORKS[name] for name in self.names or usual]

    def model(self, network: networks.Network) -> models.Model:
        """It shares its export with tools/bench."""
        folder = self.folder / f"{network.name}-dynamo"
        path = networks.export(network, "dynamo", folder)
        inputs = network.inputs()
        return models.Model(network.name, path, folder, inputs, models.reference_outputs(path, inputs), network=network)


@dataclass
class Report:
    """One section's table, whose first row is its heading."""

    caption: str
    rows: list[list[str]]
    failures: list[str] = field(default_factory=list)


NETWORKS = {network.name: network for network in (*networks.NETWORKS, networks.PERCEPTRON)}
