"""The sections that time calls against ONNX Runtime and the peers."""

import contextlib
import sys

from . import builds, floors, models, networks, peers, programs
from .models import Model
from .programs import Contender, Program
from .settings import BenchmarkError, Row, Rows, Settings


def bits_of(program: Program) -> list[bytes]:
    return [array.tobytes() for array in program.outputs()]


def start_peers(contenders: list[Contender], threads: int, stack: contextlib.ExitStack) -> list[Program]:
    """Those that run the model and agree. A peer's fault is no reason to lose the other figures."""
    started = []
    for contender in contenders:
        try:
            program = stack.enter_context(programs.start(contender, threads))
            program.check()
            started.append(program)
        except BenchmarkError as error:
            print(f"warning: {contender.model.name}: {error}", file=sys.stderr)
    return started


def time_model(model: Model, threads: int, settings: Settings) -> Row:
    ingot = programs.ingot(model, settings)
    with contextlib.ExitStack() as stack:
        other_threads = 2 if threads == 1 else 1
        with programs.start(ingot, other_threads) as other:
            bits = bits_of(other)
        ours = stack.enter_context(programs.start(ingot, threads))
        theirs = stack.enter_context(programs.start(programs.onnx_runtime(model, settings), threads))
        others = start_peers(peers.contenders(model, threads, settings), threads, stack)

        def check() -> float:
            theirs.check()
            error = ours.check()
            if bits_of(ours) != bits:
                raise BenchmarkError(f"ingot is WRONG: its outputs differ on {threads} and {other_threads} threads")
            return error

        check()
        row = programs.summarise(programs.take_turns([ours, theirs, *others], settings), "ingot")
        row["error"] = check()
        row["errors"] = {each.contender.name: each.check() for each in (ours, theirs, *others)}
    if settings.floors:
        row["floor"] = floors.measure(model, threads, settings)
    return row


def time_models(chosen: list[Model], thread_counts: tuple[int, ...], settings: Settings) -> Rows:
    builds.in_parallel(lambda model: programs.ingot(model, settings), chosen)
    if settings.floors:
        floors.probe_program(settings)
        builds.in_parallel(lambda model: floors.executed_flops(model, settings), chosen)
    for model in chosen:
        programs.onnx_runtime(model, settings)
        for threads in thread_counts:
            peers.contenders(model, threads, settings)

    def rows() -> Rows:
        for threads in thread_counts:
            for model in chosen:
                try:
                    figures = time_model(model, threads, settings)
                except BenchmarkError as error:
                    figures = {"failure": str(error)}
                yield {"name": model.name, "threads": threads, **figures}

    return rows()


def time_networks(settings: Settings) -> Rows:
    return time_models(models.chosen_networks(settings), settings.threads, settings)


def time_cases(settings: Settings) -> Rows:
    return time_models(models.chosen_cases(settings), (1,), settings)


def time_perceptron(settings: Settings) -> Rows:
    return time_models([models.from_network(networks.PERCEPTRON, settings)], (1,), settings)
