"""Writes small .tflite files, and runs them in LiteRT's reference kernels, in TensorFlow Lite Micro and in Ingot.

m = Model()
x = m.input([1, 4], "int8", scale=0.5, zero_point=-3)
y = m.op("ADD", [x, x], m.tensor([1, 4], "int8", scale=1.0), "Add", fusedActivationFunction=RELU)
content = m.finish(y)
"""

import hashlib
import os
import tempfile
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.support.interpreter import ingot

SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)
LEFT_OUT = -1


def filled(table, **fields):
    for name, value in fields.items():
        assert hasattr(table, name), f"{type(table).__name__} has no field {name}"
        setattr(table, name, value)
    return table


class Graph:
    """A subgraph. A tensor is its index, and where an operator's input is an array, that becomes a constant."""

    def __init__(self, model, name):
        self.model = model
        self.index = len(model.subgraphs)
        self.table = filled(schema.SubGraphT(), name=name, tensors=[], inputs=[], outputs=[], operators=[])
        model.subgraphs.append(self.table)

    def tensor(self, shape=(), dtype="float32", *, scale=None, zero_point=0, axis=0, name=None, data=None, **fields):
        """A size of -1 is open, and stored as 1. `dtype` is NumPy's name, or the schema's in lower case."""
        shape = [int(size) for size in shape]
        tensor = filled(
            schema.TensorT(),
            name=name or f"t{self.index}_{len(self.table.tensors)}",
            shape=[abs(size) for size in shape],
            shapeSignature=shape if -1 in shape else None,
            type=getattr(schema.TensorType, (dtype if isinstance(dtype, str) else np.dtype(dtype).name).upper()),
        )
        if scale is not None:
            scales = np.atleast_1d(np.float32(scale))
            zero_points = np.broadcast_to(np.int64(zero_point), scales.shape).copy()
            tensor.quantization = filled(
                schema.QuantizationParametersT(), scale=scales, zeroPoint=zero_points, quantizedDimension=axis
            )
        if data is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(filled(schema.BufferT(), data=np.frombuffer(data, np.uint8)))
        self.table.tensors.append(filled(tensor, **fields))
        return len(self.table.tensors) - 1

    def input(self, *words, **keywords):
        self.table.inputs.append(self.tensor(*words, **keywords))
        return self.table.inputs[-1]

    def constant(self, array, **keywords):
        """Python's own numbers become int32 or float32."""
        if not isinstance(array, np.ndarray | np.generic):
            array = np.array(array)
            array = array.astype({"i": np.int32, "f": np.float32, "b": bool}[array.dtype.kind])
        return self.tensor(array.shape, array.dtype, data=array.tobytes(), **keywords)

    def variable(self, *words, **keywords):
        return self.tensor(*words, isVariable=True, **keywords)

    def op(self, name, inputs, outputs, options=None, /, *, version=1, intermediates=None, custom=None, **fields):
        """`options` is their table's name without "Options", and `custom` those of a custom operator, as bytes."""
        builtin = schema.BuiltinOperator.CUSTOM if custom is not None else getattr(schema.BuiltinOperator, name)
        code = filled(
            schema.OperatorCodeT(),
            builtinCode=builtin,
            deprecatedBuiltinCode=min(builtin, 127),
            customCode=name if custom is not None else None,
            version=version,
        )
        operator = filled(
            schema.OperatorT(),
            opcodeIndex=len(self.model.operatorCodes),
            inputs=[x if type(x) is int else self.constant(x) for x in inputs],
            outputs=[outputs] if isinstance(outputs, int) else outputs,
            intermediates=intermediates,
            customOptions=list(custom) if custom else None,
        )
        if options:
            table = filled(getattr(schema, f"{options}OptionsT")(), **fields)
            if kind := getattr(schema.BuiltinOptions, f"{options}Options", None):
                filled(operator, builtinOptionsType=kind, builtinOptions=table)
            else:
                kind = getattr(schema.BuiltinOptions2, f"{options}Options")
                filled(operator, builtinOptions2Type=kind, builtinOptions2=table)
        self.model.operatorCodes.append(code)
        self.table.operators.append(operator)
        return outputs

    def returns(self, *outputs):
        self.table.outputs = list(outputs)
        return self.index


class Model(Graph):
    """A model, and its first subgraph."""

    def __init__(self):
        model = filled(schema.ModelT(), version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()])
        super().__init__(model, "main")

    def subgraph(self, name="inner"):
        return Graph(self.model, name)

    def finish(self, *outputs):
        if outputs:
            self.returns(*outputs)
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        content = bytes(builder.Output())
        if folder := os.environ.get("INGOT_TFLITE_SEEDS"):  # For the fuzzer.
            Path(folder, hashlib.sha1(content).hexdigest()).write_bytes(content)
        return content


def litert(content, *calls, kernels=OpResolverType.BUILTIN_REF):
    """For each list of inputs, the outputs of LiteRT's reference kernels. State lasts from one call to the next."""
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
    for details, array in zip(interpreter.get_input_details(), calls[0], strict=True):
        if tuple(details["shape"]) != array.shape:
            interpreter.resize_tensor_input(details["index"], array.shape)
    interpreter.allocate_tensors()
    results = []
    for inputs in calls:
        for details, array in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(details["index"], array)
        interpreter.invoke()
        results.append([interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()])
    return results


def optimized(content, *calls):
    """The same from LiteRT's ordinary kernels, for what the reference kernels lack."""
    return litert(content, *calls, kernels=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)


def micro(content, *calls):
    """The same from TensorFlow Lite Micro, which needs every tensor's shape to be declared."""
    from tflite_micro.python.tflite_micro import runtime

    interpreter = runtime.Interpreter.from_bytes(content, arena_size=1 << 24)
    count = schema.Model.GetRootAs(content).Subgraphs(0).OutputsLength()
    results = []
    for inputs in calls:
        for i, array in enumerate(inputs):
            interpreter.set_input(array, i)
        interpreter.invoke()
        results.append([interpreter.get_output(i).copy() for i in range(count)])
    return results


def attempt(content, inputs, *options, engine="interpreter"):
    """The finished process of `ingot run`, and the outputs that it wrote."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "m.tflite").write_bytes(content)
        files = [folder / f"input_{i}.npy" for i in range(len(inputs))]
        for file, array in zip(files, inputs, strict=True):
            np.save(file, array)
        engines = ["--engine", engine] if engine else []
        done = ingot("run", *engines, folder / "m.tflite", *files, *options, "-o", folder)
        return done, [np.load(folder / f"output_{i}.npy") for i in range(len(list(folder.glob("output_*.npy"))))]


def run(content, inputs, *options, engine="interpreter"):
    """Ingot's outputs. With no engine, they come from generated code."""
    done, outputs = attempt(content, inputs, *options, engine=engine)
    assert done.returncode == 0, done.stderr
    return outputs


def assert_same(outputs, expected, tolerance=1e-5):
    """Integers must be equal."""
    assert len(outputs) == len(expected)
    for got, wanted in zip(outputs, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if got.dtype.kind == "f":
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(got, wanted)


def check(content, inputs, *options, reference=litert, engine="interpreter", tolerance=1e-5):
    assert_same(run(content, inputs, *options, engine=engine), reference(content, inputs)[0], tolerance)
