"""Saves a function or a layer in the format of the Paddle that is installed, with what Paddle computes from it."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from .archive import Array, shape_of, write_case

Function = Callable[..., Any]
CASES: dict[str, Callable[[Path], None]] = {}
IS_OLD = paddle.__version__.startswith("2.")


def operators_in(json_op: dict[str, Any]) -> Iterator[str]:
    for region in json_op.get("regions", []):
        for block in region["blocks"]:
            for op in block["ops"]:
                yield op["#"].removeprefix("1.").removesuffix("_")
                yield from operators_in(op)


def rename_operator(stem: Path, old: str, new: str) -> None:
    if not IS_OLD:
        path = stem.with_suffix(".json")
        path.write_text(path.read_text().replace(f'"1.{old}', f'"1.{new}'))
        return
    path = stem.with_suffix(".pdmodel")
    program = paddle.base.proto.framework_pb2.ProgramDesc.FromString(path.read_bytes())
    for op in program.blocks[0].ops:
        op.type = new if op.type == old else op.type
    path.write_bytes(program.SerializeToString())


def record_results(
    folder: Path, inputs: Sequence[Array], outputs: Sequence[Any] = (), renamed: Sequence[str] = ()
) -> None:
    """Unless the outputs are given, Paddle runs what it saved."""
    executor, stem = paddle.static.Executor(), folder / "model/net"
    program, feeds, fetches = paddle.static.load_inference_model(str(stem), executor)
    outputs = outputs or executor.run(program, dict(zip(feeds, inputs, strict=True)), fetches, return_numpy=False)
    if IS_OLD:
        operators = [op.type for block in program.blocks for op in block.ops]
    else:
        operators = list(operators_in(json.loads(stem.with_suffix(".json").read_bytes())["program"]))
    if renamed:
        rename_operator(stem, *renamed)
        operators.append(renamed[1])
    stem.with_suffix(".pdiparams.info").unlink(missing_ok=True)
    write_case(folder, inputs, list(map(np.array, outputs)), operators)


def static(
    *inputs: Array, open_batch: bool = False, only_old: bool | None = None, renamed: Sequence[str] = ()
) -> Function:
    """A function that adds operators to a static program. One operator may be `renamed` once Paddle has run it."""

    def register(function: Function) -> None:
        def record(folder: Path) -> None:
            paddle.enable_static()
            paddle.seed(1)
            with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
                feeds = [paddle.static.data(f"x{i}", shape_of(x, open_batch), x.dtype) for i, x in enumerate(inputs)]
                fetches = paddle.utils.flatten(function(*feeds))
                executor = paddle.static.Executor()
                executor.run(paddle.static.default_startup_program())
                paddle.static.save_inference_model(str(folder / "model/net"), feeds, fetches, executor)
            record_results(folder, inputs, renamed=renamed)

        if only_old in (None, IS_OLD):
            CASES[function.__name__] = record

    return register


def converted(*inputs: Array, open_batch: bool = False, only_old: bool | None = None) -> Function:
    """A class of layers, whose Python control flow Paddle converts. The results are those of the Python."""

    def register(layer: Function) -> None:
        def record(folder: Path) -> None:
            paddle.disable_static()
            paddle.seed(1)
            specs = [paddle.static.InputSpec(shape_of(x, open_batch), x.dtype, f"x{i}") for i, x in enumerate(inputs)]
            model = layer()
            outputs = [y.numpy() for y in paddle.utils.flatten(model(*map(paddle.to_tensor, inputs)))]
            paddle.jit.save(paddle.jit.to_static(model, specs, full_graph=True), str(folder / "model/net"))
            paddle.enable_static()
            record_results(folder, inputs, outputs)

        if only_old in (None, IS_OLD):
            CASES[layer.__name__.lower()] = record

    return register


def old_op(name: str, inputs: dict[str, Any], outputs: str = "Out", **attributes: Any) -> list[Any]:
    """An operator of the older format that no function of Paddle 2 writes any more."""
    helper = paddle.base.layer_helper.LayerHelper(name)
    results = {output: helper.create_variable_for_type_inference("float32") for output in outputs.split()}
    helper.append_op(type=name, inputs=inputs, outputs=results, attrs=attributes)
    return [result for output, result in results.items() if output != "XShape"]
