"""Files of TensorFlow Lite with int8 weights and activations, timed on one thread against LiteRT with XNNPACK."""

import contextlib
import hashlib
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import builds, models, peers, programs, tflite_mobilenet
from .models import Model
from .networks import Arrays
from .programs import Contender
from .settings import BenchmarkError, Row, Rows, Settings

# Ingot rounds as TensorFlow Lite Micro does. LiteRT's reference kernels and XNNPACK each round in another way, and one
# step can change all that follows it. The tests compare bytes.
LARGEST_ERROR = 0.1


def reference_outputs(path: Path, inputs: list[NDArray[Any]]) -> Arrays:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    for tensor, array in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(tensor["index"], array)
    interpreter.invoke()
    return {tensor["name"]: interpreter.get_tensor(tensor["index"]) for tensor in interpreter.get_output_details()}


def with_inputs(name: str, path: Path, folder: Path, inputs: list[NDArray[Any]]) -> Model:
    named = {f"input_{i}": array for i, array in enumerate(inputs)}
    return Model(name, path, folder, named, reference_outputs(path, inputs))


def from_case(case: Path, settings: Settings) -> Model:
    folder = settings.folder / "cases" / f"{case.name}-{hashlib.sha256(bytes(case)).hexdigest()[:8]}"
    files = sorted((case / "test_data_set_0").glob("input_*"), key=lambda file: (len(file.stem), file.stem))
    return with_inputs(case.name, case / "model.tflite", folder, [models.read_array(file) for file in files])


def mobilenet(settings: Settings) -> Model:
    folder, script = settings.folder / "mobilenet_v2-tflite", Path(tflite_mobilenet.__file__)

    def make() -> None:
        print("converting mobilenet_v2", file=sys.stderr)
        builds.run(sys.executable, script, folder)

    builds.keep(folder, [version("tensorflow-cpu"), builds.digest(script)], make)
    return with_inputs("mobilenet_v2_int8", folder / "model.tflite", folder, [np.load(folder / "input.npy")])


def error_of(program: programs.Program) -> float:
    """The largest relative L2 error of any output."""
    pairs = zip(program.outputs(), program.contender.model.outputs.values(), strict=True)
    reals = [(got.astype(np.float64), want.astype(np.float64)) for got, want in pairs]
    error = max(float(np.linalg.norm(got - want) / np.linalg.norm(want)) for got, want in reals)
    if not error <= LARGEST_ERROR:
        raise BenchmarkError(f"{program.contender.name} is WRONG: its relative L2 error is {error:.1e}")
    return error


def time_model(model: Model, settings: Settings) -> Row:
    """LiteRT is called from Python. So the time of a model with no operators is taken from its own."""
    command = (sys.executable, peers.PROGRAM)
    contenders = [
        programs.ingot(model, settings),
        Contender("litert", model, command, ("litert", model.path)),
        Contender("call", replace(model, inputs={}, outputs={}), command, ("litert",)),
    ]
    with contextlib.ExitStack() as stack:
        started = [stack.enter_context(programs.start(each, 1)) for each in contenders]
        times = programs.take_turns(started, settings)
        errors = {program.contender.name: error_of(program) for program in started[:2]}
    call = times.pop("call")
    times["litert"] = np.subtract(times["litert"], call).tolist()
    return programs.summarise(times, "ingot") | {"errors": errors, "call_seconds": float(np.median(call))}


def time_tflite(settings: Settings) -> Rows:
    chosen = [from_case(case, settings) for case in settings.cases if (case / "model.tflite").is_file()]
    chosen.append(mobilenet(settings))
    builds.in_parallel(lambda model: programs.ingot(model, settings), chosen)

    def rows() -> Rows:
        for model in chosen:
            try:
                figures = time_model(model, settings)
            except BenchmarkError as error:
                figures = {"failure": str(error)}
            yield {"name": model.name, "litert": version("ai-edge-litert"), **figures}

    return rows()
