"""The two ways to get a model: compiling one, and loading a library that was built earlier."""

import functools
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from . import _compare, _estimators, _native, _options, _saving
from ._model import Model
from ._native import Error
from ._options import Building, Names, Reading, StrPath
from ._progress import Progress
from ._recipe import Recipe


def compile(
    model: Any,
    args: Any = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    precision: Literal["f32", "bf16", "f16", "int8", "int4"] | None = None,
    calibrate: Any = None,
    keep: Names = (),
    threads: int = 1,
    shape: Mapping[str, Sequence[int | str | None]] | None = None,
    dim: Mapping[str, int | tuple[int, int]] | None = None,
    bind: Mapping[str, Any] | None = None,
    output: Names = (),
    state: Mapping[str, str] | None = None,
    trainable: Names = (),
    swappable: bool = False,
    stream: str | None = None,
    grad: Names | Mapping[str, Names] = (),
    graph: str | None = None,
    checkpoint: StrPath | None = None,
    freeze: StrPath | None = None,
    optimize: Literal[0, 2, "s"] = 2,
    strict: bool = False,
    cpu: str = "native",
    weights: Literal["linked", "external"] | None = None,
    cxx: StrPath | None = None,
    cxxflags: Names = (),
    engine: Literal["compiled", "cuda", "cuda-emulator"] = "compiled",
    device: int = 0,
    nvcc: StrPath | None = None,
    cache: bool = True,
) -> Model:
    """Compiles a model's file, or a model of PyTorch, TensorFlow, Keras, Paddle, scikit-learn or a boosting library.

    One that does not know its inputs needs examples, `args` and `kwargs`. `dynamic_shapes` names the axes that stay
    open, as in `[{0: "batch"}]`. Every other keyword does what the `ingot` command's flag of that name does.
    """
    if checkpoint and freeze:
        raise Error("both checkpoint= and freeze= are given: keep one")
    scratch = TemporaryDirectory(prefix="ingot-python-")
    folder = Path(scratch.name)
    reading = Reading(
        shape=_options.shapes(shape),
        dim=_options.ranges(dim),
        bind=_options.bindings(bind, folder),
        output=_options.names("output", output),
        state={name: _options.names("state", each)[0] for name, each in _options.by_name("state", state).items()},
        trainable=_options.names("trainable", trainable),
        swappable=bool(swappable),
        stream=stream or "",
        grad=_options.gradients(grad),
        graph=graph or "",
        checkpoint=_options.path(checkpoint or freeze),
        freeze=bool(freeze),
        precision=_options.choice("precision", precision, ["f32", "bf16", "f16", "int8", "int4"]) if precision else "",
        keep=_options.names("keep", keep),
    )
    building = Building(
        optimize=_options.choice("optimize", optimize, ["0", "2", "s"]),
        strict=bool(strict),
        cpu=_options.cpu_level(cpu),
        cxx=_options.path(cxx),
        cxxflags=_options.flags(cxxflags),
        engine=_options.choice("engine", engine, ["compiled", "cuda", "cuda-emulator"]),
        weights=_options.choice("weights", weights, ["linked", "external"]) if weights else "",
        nvcc=_options.path(nvcc),
        device=_options.number("device=", device, 0, 1023),
        cache=bool(cache),
    )
    threads = _options.number("threads=", threads, 1, _options.MOST_THREADS)
    torch = sys.modules.get("torch")
    is_module = torch is not None and isinstance(model, torch.nn.Module)
    save = None if is_module else _saving.saver_for(model)
    save = _estimators.save if _estimators.is_estimator(model) else save
    if not (is_module or save) and (args is not None or kwargs is not None or dynamic_shapes is not None):
        raise Error("examples and dynamic_shapes= are not for a saved or exported model; see shape= and dim=")

    with Progress() as progress:
        if save:
            progress.step("exporting")
            examples = _saving.Examples(dynamic_shapes)
            saved = save(model, args, kwargs or {}, examples, folder / "model")
            model = folder / f"model{saved.suffix}"
            examples.require_all_used()
        elif isinstance(model, str | os.PathLike):
            saved = _saving.Saved(Path(os.path.abspath(model)).name if os.path.isdir(model) else Path(model).stem)
        if isinstance(model, str | os.PathLike):
            path, data = os.path.abspath(_options.path(model)), _options.calibration(calibrate, None, folder)
            reading = replace(reading, shape=_options.shapes(saved.shapes) | reading.shape, calibrate=data)
            source = _native.Source(path, reading, building, progress)
            recipe = Recipe(saved.name, path, source, reading, building, threads, scratch, _reference_for(path))
            # Options that change the inputs or the outputs leave them flat.
            is_flat = reading.bind or reading.output or reading.state or reading.graph
            return (Model if is_flat else saved.model_for)(source.build(building, threads, progress), recipe)
        if torch is None or not (is_module or isinstance(model, torch.export.ExportedProgram)):
            raise Error(
                f"cannot compile a {type(model).__name__}: give a torch.nn.Module, an ExportedProgram, a tf.function, "
                "a Keras model, a Paddle layer, a fitted estimator or a path"
            )

        from .pytorch import export, program, structure

        progress.step("exporting")
        exported, named, never_one, positional = (
            export.export_module(model, args, kwargs, dynamic_shapes) if is_module else (model, {}, [], [])
        )
        data = _options.calibration(calibrate, len(exported.graph_signature.user_inputs), folder)
        reading = replace(
            reading, shape=named | reading.shape, dim=_at_least_two(never_one, reading.dim), calibrate=data
        )
        name = type(model).__name__.lower() if is_module else "model"
        path = _options.path(folder / f"{name}.pt2")
        exported, source = program.read(exported, path, reading, building, progress)
        reference = functools.partial(program.reference, exported)
        recipe = Recipe(name, path, source, reading, building, threads, scratch, reference)
        return structure.as_module(exported, positional, source.build(building, threads, progress), recipe)


def _at_least_two(names: list[str], given: dict[str, tuple[int, int]]) -> dict[str, tuple[int, int]]:
    for name in names:
        if name in given and given[name][0] < 2:
            raise Error(f"the module does something else when {name} is 1, so dim[{name!r}] must start at 2 or more")
    return dict.fromkeys(names, (2, _options.LARGEST_SIZE)) | given


def _reference_for(path: bytes) -> Any:
    def exported_program() -> Any:
        try:
            from .pytorch import program
        except ImportError as error:
            raise Error("comparing a .pt2 model needs PyTorch: pip install torch") from error
        return program.reference(program.load(path))

    references = {b".onnx": functools.partial(_compare.onnx_reference, path), b".pt2": exported_program}
    return references.get(os.path.splitext(path)[1].lower())


def load(path: StrPath, *, name: str | None = None, threads: int = 1, weights: StrPath | None = None) -> Model:
    """Loads a shared library that Ingot has built, as its file is now. This needs no C++ compiler.

    For libNAME.so, `name` is NAME by default, and external `weights` are in NAME.weights beside it.
    """
    threads = _options.number("threads=", threads, 1, _options.MOST_THREADS)
    return Model(_native.Instances.open(_options.path(path), name or "", _options.path(weights), threads))
