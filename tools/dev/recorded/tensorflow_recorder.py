"""Saves a function as a model in each of TensorFlow's forms, with what TensorFlow computes from it."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from .archive import Array, shape_of, write_case

Function = Callable[..., Any]
CASES: dict[str, Callable[[Path], None]] = {}
tf1 = tf.compat.v1


def operators_in(graph: Any) -> list[str]:
    return [node.op for nodes in (graph.node, *(each.node_def for each in graph.library.function)) for node in nodes]


def saved_graph(folder: Path) -> Any:
    return saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def


def printed_by(call: Callable[[], Any]) -> tuple[Any, str]:
    """TensorFlow prints from C++, to standard error."""
    sys.stderr.flush()
    with TemporaryFile("w+") as file:
        kept = os.dup(2)
        os.dup2(file.fileno(), 2)
        try:
            result = call()
        finally:
            os.dup2(kept, 2)
        file.seek(0)
        return result, file.read()


def save_module(module: Any, run: Function, specs: list[Any], folder: Path) -> Any:
    signature = tf.function(run).get_concrete_function(*specs)
    tf.saved_model.save(module, str(folder / "model"), signature)
    (folder / "model/fingerprint.pb").unlink()
    return signature


def saved(*inputs: Array, calls: int = 1, open_batch: bool = False, prints: bool = False, **variables: Any) -> Function:
    """A SavedModel. Each further keyword is a variable's first value, and the function gets it under that name."""

    def register(function: Function) -> None:
        def record(folder: Path) -> None:
            module = tf.Module()
            module.state = {name: tf.Variable(value, name=name) for name, value in variables.items()}
            converted = tf.autograph.to_graph(function)

            def run(*arguments: Any) -> dict[str, Any]:
                return {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(converted(*arguments, **module.state)))}

            specs = [tf.TensorSpec(shape_of(x, open_batch), x.dtype, f"x{i}") for i, x in enumerate(inputs)]
            signature = save_module(module, run, specs, folder)
            results, text = printed_by(lambda: [signature(*inputs) for _ in range(calls)][-1])
            outputs = [results[key].numpy() for key in sorted(results)]
            operators = operators_in(saved_graph(folder / "model"))
            write_case(folder, inputs, outputs, operators, args=["--repeat", str(calls)], stdout=text if prints else "")

        CASES[function.__name__] = record

    return register


def with_tables(*inputs: Array) -> Function:
    """The function gets a scratch folder, and returns a dict of what holds tables, and what to compute with them."""

    def register(make: Function) -> None:
        def record(folder: Path) -> None:
            module = tf.Module()
            module.held, function = make(folder.parent)

            def run(*arguments: Any) -> dict[str, Any]:
                return {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(function(*arguments)))}

            specs = [tf.TensorSpec(shape_of(x, True), x.dtype, f"x{i}") for i, x in enumerate(inputs)]
            signature = save_module(module, run, specs, folder)
            outputs = [y.numpy() for _, y in sorted(signature(*inputs).items())]
            write_case(folder, inputs, outputs, operators_in(saved_graph(folder / "model")))

        CASES[make.__name__] = record

    return register


def old(
    *inputs: Array, calls: int = 1, open_batch: bool = False, frozen: bool = False, prints: bool = False
) -> Function:
    """A SavedModel or a frozen graph of TensorFlow 1, with its own kinds of variable and of control flow."""

    def register(function: Function) -> None:
        def record(folder: Path) -> None:
            tf1.disable_control_flow_v2()
            with tf.Graph().as_default() as graph, tf1.Session() as session:
                feeds = {
                    f"x{i}": tf1.placeholder(x.dtype, shape_of(x, open_batch), f"x{i}") for i, x in enumerate(inputs)
                }
                results = tf.nest.flatten(function(*feeds.values()))
                fetches = {f"y{i:03}": tf.identity(y, f"y{i:03}") for i, y in enumerate(results)}
                tables = tf1.tables_initializer()
                session.run([tf1.global_variables_initializer(), tables])
                if frozen:
                    kept = tf1.graph_util.extract_sub_graph(graph.as_graph_def(), list(fetches))
                    tf.io.write_graph(kept, str(folder), "model.pb", as_text=False)
                else:
                    tf1.saved_model.simple_save(session, str(folder / "model"), feeds, fetches, tables)
                    kept = saved_graph(folder / "model")
                given = dict(zip(feeds.values(), inputs, strict=True))
                outputs, text = printed_by(
                    lambda: [session.run(list(fetches.values()), given) for _ in range(calls)][-1]
                )
            tf1.enable_control_flow_v2()
            write_case(
                folder,
                inputs,
                outputs,
                operators_in(kept),
                args=["--repeat", str(calls)],
                stdout=text if prints else "",
            )

        CASES[function.__name__] = record

    return register
