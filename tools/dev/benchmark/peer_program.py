"""Does for a peer what native/harness.c does for a C program, with the same files and replies.

usage: peer_program.py THREADS openvino MODEL PACKAGE_FOLDER PRECISION
       peer_program.py THREADS aotinductor PACKAGE
       peer_program.py THREADS litert [MODEL]
       peer_program.py THREADS tensorflow|xla|paddle FOLDER
       peer_program.py THREADS ingot LIBRARY PACKAGE_FOLDER numpy|torch
"""

import functools
import importlib
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

FEWEST_CALLS = 3
SHORTEST_SAMPLE = 50e-6  # Shorter calls are timed in batches, as in native/harness.c.

# One function makes a call, and the other fetches the last call's outputs.
Engine = tuple[Callable[[], object], Callable[[], list[NDArray[Any]]]]


def read_inputs() -> dict[str, NDArray[Any]]:
    inputs = {}
    for i, line in enumerate(Path("inputs").read_text().splitlines()):
        element_type, _, rank, rest = line.split(" ", 3)
        *shape, name = rest.split(" ", int(rank))
        elements = np.fromfile(f"inputs.{i}", onnx.helper.tensor_dtype_to_np_dtype(int(element_type)))
        inputs[name] = elements.reshape([int(size) for size in shape])
    return inputs


def start_openvino(threads: int, path: str, package_folder: str, precision: str) -> Engine:
    sys.path.insert(0, package_folder)
    openvino = importlib.import_module("openvino")
    inputs = read_inputs()
    core = openvino.Core()
    model = core.read_model(path)
    model.reshape({name: openvino.PartialShape(list(array.shape)) for name, array in inputs.items()})
    # Left alone, it computes in bf16 or f16 where the processor has them.
    options = {"INFERENCE_PRECISION_HINT": precision, "PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    request = core.compile_model(model, "CPU", options).create_infer_request()
    for name, array in inputs.items():
        request.get_tensor(name).data[...] = array
    return lambda: request.infer(share_outputs=True), lambda: [tensor.data for tensor in request.output_tensors]


def start_aotinductor(threads: int, package: str) -> Engine:
    import torch

    torch.set_num_threads(threads)
    # The loader takes a flat list, which spares each call the matching of nested arguments.
    loader = torch._inductor.aoti_load_package(package).loader
    inputs = [torch.from_numpy(array) for array in read_inputs().values()]
    return lambda: loader.run(inputs), lambda: [tensor.numpy() for tensor in loader.run(inputs)]


def empty_tflite() -> bytes:
    """A model with no operators, so that a call costs only the way into LiteRT and back."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    graph = schema.SubGraphT(tensors=[schema.TensorT(shape=[1])], inputs=[0], outputs=[0], operators=[])
    model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[graph], buffers=[schema.BufferT()])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def start_litert(threads: int, path: str | None = None) -> Engine:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=Path(path).read_bytes() if path else empty_tflite(), num_threads=threads)
    interpreter.allocate_tensors()
    for tensor, array in zip(interpreter.get_input_details(), read_inputs().values(), strict=False):
        interpreter.set_tensor(tensor["index"], array)
    outputs = [tensor["index"] for tensor in interpreter.get_output_details()]
    return interpreter.invoke, lambda: [interpreter.get_tensor(index) for index in outputs]


def start_tensorflow(threads: int, folder: str, uses_xla: bool = False) -> Engine:
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    model, inputs = tf.saved_model.load(folder), [tf.constant(array) for array in read_inputs().values()]
    function = tf.function(lambda *x: model.serve(*x), jit_compile=uses_xla).get_concrete_function(*inputs)
    return lambda: function(*inputs).numpy(), lambda: [function(*inputs).numpy()]


def start_paddle(threads: int, folder: str) -> Engine:
    from paddle import inference

    config = inference.Config(f"{folder}/net.json", f"{folder}/net.pdiparams")
    config.enable_onednn()
    config.set_cpu_math_library_num_threads(threads)
    config.disable_glog_info()
    predictor = inference.create_predictor(config)
    for name, array in read_inputs().items():
        predictor.get_input_handle(name).copy_from_cpu(array)
    return predictor.run, lambda: [predictor.get_output_handle(n).copy_to_cpu() for n in predictor.get_output_names()]


def start_ingot(threads: int, library: str, package_folder: str, kind: str) -> Engine:
    sys.path.insert(0, package_folder)
    model = importlib.import_module("ingot").load(library, threads=threads)
    arrays = read_inputs().values()
    call = functools.partial(model, *(map(importlib.import_module(kind).asarray, arrays)))
    return call, lambda: [np.asarray(call())]


def time_calls(call: Callable[[], object], seconds: float, fewest: int, batch: int = 1) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(times) < fewest:
        for _ in range(batch):
            call()
        times.append((time.perf_counter() - start) / batch)
    return statistics.median(times)


def serve(start: Callable[[], Engine]) -> None:
    # Whatever a peer prints must not be taken for a reply.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    call, outputs = start()
    call()
    print(time.monotonic(), file=replies)
    for seconds in map(float, sys.stdin):
        median = time_calls(call, seconds / 4, 1)
        if seconds:
            median = time_calls(call, seconds, FEWEST_CALLS, 1 + int(SHORTEST_SAMPLE / median))
        for i, array in enumerate(outputs()):
            array.tofile(f"outputs.{i}")
        print(median, file=replies)


def main() -> None:
    threads, peer, *arguments = sys.argv[1:]
    starts: dict[str, Callable[..., Engine]] = {
        "openvino": start_openvino,
        "aotinductor": start_aotinductor,
        "litert": start_litert,
        "tensorflow": start_tensorflow,
        "xla": functools.partial(start_tensorflow, uses_xla=True),
        "paddle": start_paddle,
        "ingot": start_ingot,
    }
    serve(lambda: starts[peer](int(threads), *arguments))


if __name__ == "__main__":
    main()
