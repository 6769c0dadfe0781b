"""Models in TensorFlow's and Paddle's own formats, on one core, against the framework and against their ONNX form."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from . import builds, peers, programs
from .models import Model
from .programs import Contender
from .settings import BenchmarkError, Row, Rows, Settings

IN_ENVIRONMENT = Path(__file__).parents[1] / "exports/in-environment"
# As tools/check-exports names them.
MODELS = {"keras": ["resnet50", "mobilenetv2", "lstm"], "paddle": ["resnet50", "mobilenet_v2", "lstm"]}
PEERS = {"keras": ["tensorflow", "xla"], "paddle": ["paddle"]}


def convert(python: Path, framework: str, saved: Path, folder: Path) -> Path:
    target = folder / "model.onnx"
    command: list[str | Path] = [python, "-m", "tf2onnx.convert", "--saved-model", saved, "--output", target]
    if framework == "paddle":
        command = [python.with_name("paddle2onnx"), "--model_dir", saved, "--save_file", target]
        command += ["--model_filename", "net.json", "--params_filename", "net.pdiparams", "--optimize_tool", "None"]
    builds.keep(folder, [(saved.parent / "exported-by").read_text()], lambda: builds.run(*command))
    return target


def contenders_for(framework: str, name: str, settings: Settings) -> list[Contender]:
    python = Path(builds.run(IN_ENVIRONMENT, framework, "-c", "import sys; print(sys.executable)").splitlines()[-1])
    name = f"saved-{framework}-{name}"
    folder = settings.folder / name
    builds.run(IN_ENVIRONMENT, framework, "-m", "exports.check", name, settings.ingot, folder)
    converted = convert(python, framework, folder / "model", folder / "onnx")
    x, y = (np.load(folder / f"test_data_set_0/{kind}_0.npy") for kind in ("input", "output"))
    input_name = onnx.load(converted).graph.input[0].name
    flags = ("--shape", f"{input_name}={','.join(map(str, x.shape))}", "--graph", "run")
    model = Model(name, folder / "model", folder, {input_name: x}, {"y": y}, flags)
    twin = programs.ingot(replace(model, path=converted, folder=converted.parent), settings)
    # XLA has a pool of its own, which no setting limits.
    command = ("taskset", "--cpu-list", str(max(os.sched_getaffinity(0))), python, peers.PROGRAM)
    others = [Contender(peer, model, command, (peer, model.path)) for peer in PEERS[framework]]
    return [programs.ingot(model, settings), replace(twin, name="onnx"), *others]


def time_frameworks(settings: Settings) -> Rows:
    plans = [contenders_for(framework, name, settings) for framework, names in MODELS.items() for name in names]

    def row_for(contenders: list[Contender]) -> Row:
        try:
            return programs.compare(contenders, 1, settings)
        except BenchmarkError as error:
            return {"failure": str(error)}

    return ({"name": each[0].model.name, **row_for(each)} for each in plans)
