"""The cases that tools/record-operators has packed: models that a framework saved, with what it computed from them."""

import json
import re
import tarfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]


class Recorded:
    def __init__(self, framework):
        self.path = ROOT / "tests/frontend" / framework.removeprefix("old-") / f"{framework}.tar.xz"
        with tarfile.open(self.path) as archive:
            settings = {
                member.name.split("/")[0]: json.load(archive.extractfile(member))
                for member in archive
                if member.name.endswith("/data.json")
            }
        self.names = list(settings)
        self.operators = {name for each in settings.values() for name in each["operators"]}

    def unpack(self, ingot, name):
        with tarfile.open(self.path) as archive:
            archive.extractall(
                ingot.folder, [each for each in archive if each.name.startswith(name + "/")], filter="data"
            )
        return ingot.folder / name


def listed_operators(ingot, introduction):
    """Those in the paragraph of the reference that follows these words."""
    page = ingot("ops", "--markdown").stdout
    return set(re.search(re.escape(introduction) + r".*\n\n(.*)\.", page)[1].split(", "))


def stored(case, name="input_0"):
    return np.load(case / f"test_data_set_0/{name}.npy")


def run(ingot, model, *words, **inputs):
    """The interpreter's outputs for these inputs."""
    for name, array in inputs.items():
        np.save(ingot.folder / f"{name}.npy", array)
    given = [f"--input={name}={name}.npy" for name in inputs]
    ingot("run", model, "--engine", "interpreter", "-o", "results", *given, *words)
    return [np.load(path) for path in sorted((ingot.folder / "results").iterdir())]
