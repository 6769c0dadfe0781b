"""The section that times a training step against PyTorch's."""

import contextlib
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np

from . import builds, programs
from .models import LARGEST_ERROR, Model
from .programs import Contender, Program
from .settings import BenchmarkError, Row, Rows, Settings

NAMES = ("regression", "perceptron", "cnn", "lstm")
CHECKED_STEPS = 20


def prepare(name: str, settings: Settings) -> Model:
    from . import learners  # It imports PyTorch, which takes seconds.

    task, folder = learners.TASKS[name], settings.folder / "training" / name
    path = folder / "graph" / "model.ingot"
    sources = [builds.digest(file) for file in (learners.GRAPHS / f"{name}.ingot", Path(learners.__file__))]
    builds.keep(path.parent, [version("torch"), sources], lambda: task.write_graph(path))
    learner = task.build()
    outputs = {"loss": np.zeros((), np.float32), **learner.weights()}
    return Model(name, path, folder, learner.draw(np.random.default_rng(0)), outputs)


def pytorch(model: Model, mode: str) -> Contender:
    return Contender(mode, model, (sys.executable, "-m", "benchmark.training_program"), (model.name, mode))


def losses_of(program: Program) -> list[float]:
    """Every program has taken the same number of steps when it starts, and a turn of 0 seconds is one more."""
    losses = []
    for _ in range(CHECKED_STEPS):
        program.take_turn(0)
        losses.append(float(program.outputs()[0]))
    return losses


def check_losses(program: Program, wanted: list[float]) -> float:
    error = float(np.max(np.abs(np.divide(losses_of(program), wanted) - 1)))
    if not error <= LARGEST_ERROR:
        raise BenchmarkError(f"{program.contender.name} is WRONG: its loss is {error:.1e} from eager PyTorch's")
    return error


def check_still_normal(program: Program) -> None:
    """Each trains on one batch for as long as it is timed, and a processor may be slower on numbers like these."""
    for name, array in zip(program.contender.model.outputs, program.outputs(), strict=True):
        if not np.all(np.isfinite(array) & ((array == 0) | (np.abs(array) >= np.finfo(array.dtype).tiny))):
            raise BenchmarkError(f"{program.contender.name} has drifted: {name} is denormal or not finite")


def start_compiled(model: Model, wanted: list[float], stack: contextlib.ExitStack) -> list[Program]:
    """The model compiled as one graph, or else with the parts that torch.compile refuses left eager, or else none."""
    for mode in ("whole", "parts"):
        try:
            program = stack.enter_context(programs.start(pytorch(model, mode), 1))
        except BenchmarkError:
            continue  # The program has said why.
        try:
            check_losses(program, wanted)
            return [program]
        except BenchmarkError as error:
            print(f"warning: {model.name} under torch.compile: {error}", file=sys.stderr)
    return []


def time_step(model: Model, settings: Settings) -> Row:
    with contextlib.ExitStack() as stack:
        ours = stack.enter_context(programs.start(programs.ingot(model, settings), 1))
        eager = stack.enter_context(programs.start(pytorch(model, "eager"), 1))
        wanted = losses_of(eager)
        error = check_losses(ours, wanted)
        everyone = [ours, eager, *start_compiled(model, wanted, stack)]
        row = programs.summarise(programs.take_turns(everyone, settings), "ingot")
        for program in everyone:
            check_still_normal(program)
    return row | {"error": error}


def time_training(settings: Settings) -> Rows:
    chosen = [prepare(name, settings) for name in NAMES]
    builds.in_parallel(lambda model: programs.ingot(model, settings), chosen)

    def rows() -> Rows:
        for model in chosen:
            try:
                figures = time_step(model, settings)
            except BenchmarkError as error:
                figures = {"failure": str(error)}
            yield {"name": model.name, **figures}

    return rows()
