"""Runs a model in LiteRT's reference kernels or in TensorFlow Lite Micro, or one operator at a time in either."""

import copy
import os
import pickle
from collections.abc import Callable
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray
from tflite_micro.python.tflite_micro import runtime

Arrays = list[NDArray[Any]]
Runner = Callable[[bytes, Arrays], Arrays | None]

OPERATOR_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
TYPE_NAMES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}

# By the type of the first input. The one is always false, and the other pads with the code 0, not the zero point.
BROKEN_IN_MICRO = {("GREATER", "int16"), ("SPACE_TO_BATCH_ND", "int8")}
# Its window is one short, unlike those of TensorFlow and of LiteRT's usual kernel, which stands in for it.
BROKEN_REFERENCE = {("LOCAL_RESPONSE_NORMALIZATION", "float32")}


def unpacked(content: bytes) -> Any:
    return schema.ModelT.InitFromPackedBuf(content)


def packed(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def without_metadata(content: bytes) -> bytes:
    """Only for comparing two files."""
    model = unpacked(content)
    unused = {entry.buffer for entry in model.metadata or []}
    model.buffers, model.metadata = [each for i, each in enumerate(model.buffers) if i not in unused], None
    return packed(model)


def name_of(model: Any, operator: Any) -> str:
    code = model.operatorCodes[operator.opcodeIndex]
    return str(OPERATOR_NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)])


def operations(model: Any) -> set[tuple[str, str]]:
    """The name of each operator, with the type of its first input."""
    return {
        (name_of(model, operator), TYPE_NAMES[graph.tensors[operator.inputs[0]].type] if len(operator.inputs) else "")
        for graph in model.subgraphs
        for operator in graph.operators or []
    }


def apart(run: Callable[[], Arrays]) -> Arrays | None:
    """None if it fails. Both libraries may abort on what they do not support, so it has a process of its own."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            with os.fdopen(writing, "wb") as pipe:
                pipe.write(pickle.dumps(run()))
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return list(pickle.loads(answer)) if answer else None


def litert(content: bytes, inputs: Arrays) -> Arrays | None:
    is_broken = operations(unpacked(content)) & BROKEN_REFERENCE
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES if is_broken else OpResolverType.BUILTIN_REF

    def run() -> Arrays:
        interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
        interpreter.allocate_tensors()
        for details, array in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(details["index"], array)
        interpreter.invoke()
        return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]

    return apart(run)


def micro(content: bytes, inputs: Arrays) -> Arrays | None:
    model = unpacked(content)

    def run() -> Arrays:
        interpreter = runtime.Interpreter.from_bytes(content, arena_size=1 << 26)
        for i, array in enumerate(inputs):
            interpreter.set_input(array, i)
        interpreter.invoke()
        return [np.array(interpreter.get_output(i)) for i in range(len(model.subgraphs[0].outputs))]

    return None if operations(model) & BROKEN_IN_MICRO else apart(run)


def alone(model: Any, operator: Any, given: dict[int, NDArray[Any]]) -> tuple[bytes, Arrays]:
    """A model of that operator and its own tensors, and its inputs from among those that are given."""
    used = list(dict.fromkeys(int(index) for index in [*operator.inputs, *operator.outputs] if index >= 0))
    single, graph, own = schema.ModelT(), schema.SubGraphT(), copy.copy(operator)
    graph.tensors = [copy.copy(model.subgraphs[0].tensors[index]) for index in used]
    single.buffers = [schema.BufferT(), *(model.buffers[tensor.buffer] for tensor in graph.tensors)]
    for place, tensor in enumerate(graph.tensors):
        tensor.buffer = place + 1
    own.inputs = [used.index(index) if index >= 0 else -1 for index in operator.inputs]
    own.outputs = graph.outputs = [used.index(index) for index in operator.outputs]
    own.opcodeIndex, own.intermediates = 0, None
    graph.inputs, graph.operators = [place for place, index in enumerate(used) if index in given], [own]
    single.version, single.operatorCodes, single.subgraphs = 3, [model.operatorCodes[operator.opcodeIndex]], [graph]
    return packed(single), [given[index] for index in used if index in given]


def either(content: bytes, inputs: Arrays) -> Arrays | None:
    """TensorFlow Lite Micro for integers, if it has the operator. It rounds a few of them unlike LiteRT."""
    has_codes = any(array.dtype.kind != "f" for array in inputs)
    return (micro(content, inputs) if has_codes else None) or litert(content, inputs)


def by_turns(content: bytes, inputs: Arrays, run: Runner = either) -> Arrays | None:
    """Runs each operator as a model of its own."""
    model = unpacked(content)
    graph = model.subgraphs[0]
    values = dict(zip(map(int, graph.inputs), inputs, strict=True))
    for operator in graph.operators or []:
        if len(model.subgraphs) > 1 or (outputs := run(*alone(model, operator, values))) is None:
            return None
        values.update(zip(map(int, operator.outputs), outputs, strict=True))
    return [values[index] for index in graph.outputs]
