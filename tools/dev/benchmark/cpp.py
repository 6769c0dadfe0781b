"""The section that times one C++ function eagerly, through ingot::function and as a generated library."""

import contextlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from . import builds, programs
from .models import Model
from .programs import Contender
from .settings import BenchmarkError, Row, Rows, Settings

SHAPES = {"perceptron": ((1, 13), (1, 1)), "lstm": ((35, 200), (35, 200))}
HEADERS = Path(__file__).resolve().parents[3] / "frontend/cpp/eager/include"


def build_engine(settings: Settings) -> Path:
    folder, home = settings.folder / "programs" / "cpp_engine", settings.ingot.parents[1]
    library = home / "lib" / "libingot.so"
    if not library.exists():
        raise BenchmarkError(f"there is no {library}; build the target ingot_library")

    def make() -> None:
        builds.run("cc", "-O2", "-c", builds.NATIVE / "harness.c", cwd=folder)
        flags = ["-std=c++20", "-O2", f"-I{HEADERS}", f"-I{home / 'include'}", f"-Wl,-rpath,{library.parent}"]
        builds.run("c++", *flags, builds.NATIVE / "cpp_engine.cpp", "harness.o", library, "-o", "program", cwd=folder)

    return builds.keep(folder, [builds.digest(library), builds.native_sources()], make) / "program"


def prepare(name: str, engine: Path, settings: Settings) -> list[Contender]:
    """The eager run saves the graph that the library is made from, and gives the output that all must agree with."""
    folder, (taken, given) = settings.folder / "cpp" / name, SHAPES[name]
    folder.mkdir(parents=True, exist_ok=True)
    inputs = {"input_0": np.random.default_rng(0).standard_normal(taken, np.float32)}
    model = Model(name, folder / "model.ingot", folder, inputs, {"output": np.zeros(given, np.float32)})
    with programs.start(Contender("eager", model, (engine,), (name, "eager", model.path)), 1) as program:
        model = replace(model, outputs={"output": program.outputs()[0]})
    in_cpp = [Contender(mode, model, (engine,), (name, mode)) for mode in ("function", "eager")]
    return [programs.ingot(model, replace(settings, cpu="native")), *in_cpp]


def time_modes(contenders: list[Contender], settings: Settings) -> Row:
    with contextlib.ExitStack() as stack:
        everyone = [stack.enter_context(programs.start(contender, 1)) for contender in contenders]
        for program in everyone:
            program.check()
        times = programs.take_turns(everyone, settings)
    added = float(np.median(np.subtract(times["function"], times["ingot"])))
    return {"name": contenders[0].model.name, "added_seconds": added, **programs.summarise(times, "function")}


def time_cpp(settings: Settings) -> Rows:
    engine = build_engine(settings)
    prepared = [prepare(name, engine, settings) for name in SHAPES]
    return (time_modes(contenders, settings) for contenders in prepared)
