"""Saves a tf.function, a Keras model or a Paddle layer in its framework's own format, which the compiler then reads."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._compare import relative_error
from ._model import Model
from ._native import Error
from ._recipe import Recipe

Sizes = list[int | str | None]


@dataclass
class Saved:
    name: str
    shapes: dict[str, Sizes] = field(default_factory=dict)  # Of the inputs whose axes dynamic_shapes= names.
    model_for: Callable[[_native.Instances, Recipe], Model] = Model
    suffix: str = ""  # Of its file, if it is not a folder.


class Examples:
    """Gives each example's sizes in turn, with None for an axis that stays open."""

    def __init__(self, dynamic_shapes: Any) -> None:
        self.dynamic_shapes, self.seen = dynamic_shapes or [], 0
        self.named: dict[str, Sizes] = {}

    def sizes(self, name: str, shape: Sequence[int | None]) -> list[int | None]:
        given = self.dynamic_shapes
        place = name if isinstance(given, Mapping) else self.seen
        axes = (dict(given) if isinstance(given, Mapping) else dict(enumerate(given))).get(place) or {}
        self.seen += 1
        sizes: Sizes = [None if size is None or size < 0 else size for size in shape]
        if not isinstance(axes, Mapping) or not all(isinstance(each, str) for each in axes.values()):
            raise Error(f"dynamic_shapes= must name the axes of '{name}', as in {{0: 'batch'}}")
        for axis, size in axes.items():
            if not isinstance(axis, int) or not -len(sizes) <= axis < len(sizes):
                raise Error(f"dynamic_shapes= names axis {axis!r} of '{name}', which has {len(sizes)}")
            sizes[axis] = size
            self.named[name] = sizes
        return [size if isinstance(size, int) else None for size in sizes]

    def require_all_used(self) -> None:
        given = self.dynamic_shapes
        if len(self.named) != sum(map(bool, given.values() if isinstance(given, Mapping) else given)):
            raise Error("dynamic_shapes= has an entry for an input that the model does not have")


def _as_tuple(args: Any) -> tuple[Any, ...]:
    return () if args is None else args if isinstance(args, tuple) else (args,)


class _TracedModel(Model):
    """Has the function's own arguments and results. A SavedModel sorts and flattens both."""

    def __init__(self, instances: _native.Instances, recipe: Recipe, trees: dict[str, Any], results: Any) -> None:
        super().__init__(instances, recipe)
        self._trees, self._results = trees, results

    def _flatten(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        tf = sys.modules["tensorflow"]
        given = dict(zip(self._trees, args, strict=False))
        if len(args) > len(self._trees) or any(name in given or name not in self._trees for name in kwargs):
            raise Error(f"the model takes the arguments ({', '.join(self._trees)}), once each")
        values = {}
        for name, tree in self._trees.items():
            specs = tf.nest.flatten(tree)
            if name not in given and name not in kwargs and any(isinstance(each, tf.TensorSpec) for each in specs):
                raise Error(f"the argument '{name}' is missing")
            value = given[name] if name in given else kwargs.get(name, tree)
            leaves = tf.nest.flatten(value) if tf.nest.is_nested(tree) else [value]
            if len(leaves) != len(specs) or (isinstance(tree, Mapping) and set(tree) != set(value)):
                raise Error(f"the argument '{name}' does not have the structure of its example")
            for spec, leaf in zip(specs, leaves, strict=True):
                if isinstance(spec, tf.TensorSpec):
                    values[spec.name] = leaf.numpy() if tf.is_tensor(leaf) else leaf
                elif tf.is_tensor(leaf) or isinstance(leaf, np.ndarray) or leaf != spec:
                    raise Error(f"the model was compiled for {name}={spec!r}, not {leaf!r}")
        return [values[each.name] for each in self.inputs]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        outputs = self._call_flat(self._flatten(args, kwargs), False)
        named = dict(zip((each.name for each in self.outputs), outputs, strict=True))
        return sys.modules["tensorflow"].nest.map_structure(named.get, self._results)


def _trace(function: Any, args: Any, kwargs: Mapping[str, Any]) -> Any:
    """An example may be an array or a TensorSpec. Any other value is fixed."""
    tf = sys.modules["tensorflow"]
    if isinstance(function, tf.types.experimental.ConcreteFunction):
        return function

    def spec_of(example: Any) -> Any:
        is_array = isinstance(example, np.ndarray | np.generic) or tf.is_tensor(example)
        return tf.TensorSpec(example.shape, example.dtype) if is_array else example

    args, kwargs = tf.nest.map_structure(spec_of, (_as_tuple(args), dict(kwargs)))
    try:
        return function.get_concrete_function(*args, **kwargs)
    except TypeError as error:
        if args or kwargs:
            raise
        raise Error("a tf.function needs example arguments, or an input_signature") from error


def _save_function(function: Any, args: Any, kwargs: Mapping[str, Any], examples: Examples, folder: Path) -> Saved:
    tf = sys.modules["tensorflow"]
    traced = _trace(function, args, kwargs)
    positional, keywords = traced.structured_input_signature
    names = iter(each.op.name for each in traced.inputs)

    def opened(spec: Any) -> Any:
        if not isinstance(spec, tf.TensorSpec):
            return spec
        name = next(names)
        return tf.TensorSpec(None if spec.shape.rank is None else examples.sizes(name, spec.shape), spec.dtype, name)

    positional, keywords = tf.nest.map_structure(opened, (positional, keywords))
    if examples.named:
        traced = function if traced is function else function.get_concrete_function(*positional, **keywords)
    results = traced.structured_outputs
    is_named = isinstance(results, dict) and all(isinstance(key, str) and tf.is_tensor(results[key]) for key in results)
    flat = tf.nest.flatten(results)
    keys = sorted(results) if is_named else [None if y is None else f"output_{i}" for i, y in enumerate(flat)]
    leaves = tf.nest.flatten((positional, keywords))

    def flattened(*tensors: Any) -> dict[str, Any]:
        given = iter(tensors)
        filled = [next(given) if isinstance(leaf, tf.TensorSpec) else leaf for leaf in leaves]
        args, kwargs = tf.nest.pack_sequence_as((positional, keywords), filled)
        return {key: y for key, y in zip(keys, tf.nest.flatten(traced(*args, **kwargs)), strict=True) if key}

    specs = [leaf for leaf in leaves if isinstance(leaf, tf.TensorSpec)]
    holder = tf.Module()
    holder.held = list(traced.variables)
    tf.saved_model.save(holder, str(folder), tf.function(flattened, autograph=False).get_concrete_function(*specs))
    trees = dict(zip(traced.function_type.parameters, positional, strict=False)) | keywords
    packed = tf.nest.pack_sequence_as(results, keys)
    name = getattr(function, "__name__", "model")
    return Saved(name, examples.named, lambda instances, recipe: _TracedModel(instances, recipe, trees, packed))


def _save_keras(model: Any, args: Any, kwargs: Mapping[str, Any], examples: Examples, folder: Path) -> Saved:
    if sys.modules["keras"].backend.backend() != "tensorflow":
        raise Error("this Keras does not run on TensorFlow: call model.export(folder), and compile the folder")
    tf = sys.modules["tensorflow"]
    if args is None:
        if not getattr(model, "inputs", None):
            raise Error("this Keras model does not know its inputs, so it needs example arguments")
        inputs = model.inputs[0] if isinstance(model, sys.modules["keras"].Sequential) else model.input
        args = (tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype, x.name), inputs),)
    function = tf.function(lambda inputs, *args, **kwargs: model(inputs, *args, **{"training": False, **kwargs}))
    saved = _save_function(function, args, kwargs, examples, folder)
    saved.name = model.name
    return saved


def _compare_with_saved(layer: Any, args: Sequence[Any], path: Path) -> None:
    """Paddle's conversion silently drops some statements, such as `y.add_(x)`."""
    paddle = sys.modules["paddle"]

    def copies() -> list[Any]:
        return [paddle.to_tensor(np.array(x)) if isinstance(x, np.ndarray | paddle.Tensor) else x for x in args]

    kept = [(each, each.clone()) for each in layer.buffers()]
    with paddle.no_grad():
        wanted = [y.numpy() for y in paddle.utils.flatten(layer(*copies()))]
        for buffer, value in kept:
            buffer.set_value(value)
        got = paddle.utils.flatten(paddle.jit.load(str(path))(*filter(paddle.is_tensor, copies())))
    if not all(relative_error(a.numpy(), b) < 1e-2 for a, b in zip(got, wanted, strict=True)):
        raise Error("the program that Paddle saves gives other results than the layer: avoid operators in place")


def _save_paddle(layer: Any, args: Any, kwargs: Mapping[str, Any], examples: Examples, folder: Path) -> Saved:
    paddle = sys.modules["paddle"]
    bound = inspect.signature(layer.forward).bind_partial(*_as_tuple(args), **kwargs)
    if not bound.args or bound.kwargs:
        raise Error("a Paddle layer needs an example, or an InputSpec, for each of its first arguments")
    names = list(bound.arguments) if len(bound.arguments) == len(bound.args) else []

    def spec_of(place: int, example: Any) -> Any:
        if not isinstance(example, np.ndarray | paddle.Tensor | paddle.static.InputSpec):
            return example
        own = example.name if isinstance(example, paddle.static.InputSpec) else None
        name = own or (names[place] if names else f"x{place}")
        return paddle.static.InputSpec(examples.sizes(name, example.shape), example.dtype, name)

    def forward(self: Any, inputs: Any) -> Any:
        # Paddle 3.3 saves an output that is an input plus a number as the input alone, unless it is copied.
        return [paddle.assign(y) for y in paddle.utils.flatten(self.layer(*inputs))]

    whole = type("Whole", (paddle.nn.Layer,), {"forward": forward})()
    whole.layer = layer
    modes = [(each, each.training) for each in layer.sublayers(include_self=True)]
    whole.eval()
    try:
        paddle.jit.save(whole, str(folder / "model"), [[spec_of(*each) for each in enumerate(bound.args)]])
        if not any(isinstance(each, paddle.static.InputSpec) for each in bound.args):
            _compare_with_saved(layer, bound.args, folder / "model")
    finally:
        (layer.train if modes[0][1] else layer.eval)()
        for each, mode in modes:
            each.training = mode
    return Saved(type(layer).__name__.lower(), examples.named)


def saver_for(model: Any) -> Callable[[Any, Any, Mapping[str, Any], Examples, Path], Saved] | None:
    """A framework that nothing has imported cannot have made the model."""
    tf, keras, paddle = (sys.modules.get(name) for name in ("tensorflow", "keras", "paddle"))
    if keras and isinstance(model, keras.Layer):
        return _save_keras
    if tf and isinstance(model, tf.types.experimental.PolymorphicFunction | tf.types.experimental.ConcreteFunction):
        return _save_function
    return _save_paddle if paddle and isinstance(model, paddle.nn.Layer) else None
