"""A compiled model."""

import html
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from . import _compare, _frames, _native, _options, _profile
from ._arrays import Array, from_bits, is_torch, to_bits
from ._native import Error
from ._options import Names, StrPath
from ._progress import Progress
from ._recipe import Recipe


class Tensor(NamedTuple):
    """An input, an output or a variable. An open size is given by its name."""

    name: str
    dtype: str
    shape: tuple[int | str, ...]

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype}" + (f"[{', '.join(map(str, self.shape))}]" if self.shape else "")


class Variables(Mapping[str, Array]):
    """A model's variables by name. Reading one gives a copy, and assigning to one changes the model."""

    def __init__(self, instances: _native.Instances) -> None:
        self._instances = instances
        self._places = {name: (i, dtype) for i, (name, dtype, _) in enumerate(instances.variables())}

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, name: str) -> Array:
        index, dtype = self._places[name]
        array: Array = from_bits(self._instances.get(index), dtype)
        return array

    def __setitem__(self, name: str, value: Any) -> None:
        index, dtype = self._places[name]
        self._instances.set(index, to_bits(value, dtype, f"variable '{name}'"))

    def __repr__(self) -> str:
        return f"<variables {', '.join(str(Tensor(*each)) for each in self._instances.variables())}>"


def bind_arguments(
    names: Sequence[str], positional: Sequence[str], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[Any]:
    """A value for each of the names. `positional` has the names of the arguments that come by position."""
    given = dict(zip(positional, args, strict=False))
    faults = [f"{len(args)} were given by position"] if len(args) > len(positional) else []
    faults += [f"argument {i + 1} is '{name}'" for i, name in enumerate(given) if name not in names]
    faults += [
        f"'{name}' is given twice" if name in given else f"it has no '{name}'"
        for name in kwargs
        if name in given or name not in names
    ]
    given |= kwargs
    faults += [f"'{name}' is missing" for name in names if name not in given]
    if faults:
        raise Error(f"the model takes the inputs ({', '.join(names)}), but {faults[0]}")
    return [given[name] for name in names]


class Model(_native.Function):
    """Call it with NumPy arrays or PyTorch tensors, by position or by name, and it gives results of the same kind.

    A pandas DataFrame, alone by position, gives each input the column of its name, or a single input all its columns.
    One output is an array, and several are a tuple. Calls release the GIL, and may come from several threads.
    """

    def __init__(self, instances: _native.Instances, recipe: Recipe | None = None, graph: int = 0) -> None:
        super().__init__(instances, graph)
        self._instances, self._recipe, self._graph = instances, recipe, graph
        self.name, inputs, outputs = instances.graphs()[graph]
        self.inputs = tuple(Tensor(*each) for each in inputs)
        self.outputs = tuple(Tensor(*each) for each in outputs)
        self.variables = Variables(instances)

    @property
    def graphs(self) -> dict[str, "Model"]:
        """Each of the model's graphs, of which this is the first by default. They share the variables."""
        return {name: Model(self._instances, self._recipe, i) for i, (name, *_) in enumerate(self._instances.graphs())}

    def reset(self) -> None:
        """Returns every variable to its first value."""
        self._instances.reset()

    def save(self, path: StrPath) -> None:
        """Writes the variables to a .safetensors checkpoint."""
        self._instances.save(_options.path(path))

    def restore(self, path: StrPath) -> None:
        """Reads them from one. If it does not fit, none changes."""
        self._instances.load(_options.path(path))

    def export(
        self,
        folder: StrPath,
        name: str | None = None,
        emit: Literal["static", "shared", "source", "exe"] = "static",
        *,
        cpu: str | None = None,
        weights: Literal["linked", "external"] = "linked",
        cxx: StrPath | None = None,
        cxxflags: Names | None = None,
        target: str = "cpu",
        cuda_arch: Sequence[int] = (80, 90),
    ) -> Path:
        """Writes what `ingot compile` does, and returns the library's path. Its variables have their first values."""
        recipe = self._need_recipe("export")
        if not _options.path(folder):
            raise Error("folder= is empty: name one, or '.' for the current one")
        if not isinstance(target, str) or not target:
            raise Error(f"target= takes cpu, cuda or a triple, not {target!r}")
        triple = "" if target in ("cpu", "cuda") else target
        # The compiler that built for this machine is not one for another system.
        host = _options.Building() if triple else recipe.building
        building = replace(
            recipe.building,
            triple=triple,
            cpu="" if cpu is None else _options.cpu_level(cpu),
            weights=_options.choice("weights", weights, ["linked", "external"]),
            cxx=host.cxx if cxx is None else _options.path(cxx),
            cxxflags=host.cxxflags if cxxflags is None else _options.flags(cxxflags),
            engine="cuda" if target == "cuda" else "cpu",
            cuda_arch=sorted({_options.number("each of cuda_arch=", each, 1, 999) for each in cuda_arch or [0]}),
        )
        kind = _options.choice("emit", emit, ["static", "shared", "source", "exe"])
        with Progress() as progress:
            return Path(
                folder, recipe.source.export(_options.path(folder), name or "", recipe.name, kind, building, progress)
            )

    def profile(self, /, *args: Any, seconds: float = 1, **kwargs: Any) -> _profile.Profile:
        """Times each kernel and each layer on these inputs. The model's own variables do not change."""
        recipe, arrays = self._need_recipe("profile"), self._bits_of(self._flatten(args, kwargs))
        with Progress() as progress:
            return _profile.measure(recipe, self._graph, arrays, seconds, progress)

    def compare(self, /, *args: Any, tolerance: float | None = None, **kwargs: Any) -> _compare.Comparison:
        """Finds the first layer that departs from the model's framework, and the first that gives NaN or infinity.

        `tolerance` is a relative L2 error. Both sides start from the variables' first values.
        """
        recipe, arrays = self._need_recipe("compare"), self._bits_of(self._flatten(args, kwargs))
        with Progress(quiet=True) as progress:
            return _compare.compare(recipe, self._graph, self.name, arrays, tolerance, progress)

    def summary(self) -> str:
        """What `ingot show` prints: the inputs and outputs, the weights, the work and the memory."""
        if self._recipe is None:
            return "\n".join(map(repr, self.graphs.values()))
        with Progress() as progress:
            return self._recipe.source.summary(self._recipe.name, self._recipe.building, progress)

    def diagram(self) -> str:
        """The kernels and what flows between them, as SVG."""
        recipe = self._need_recipe("draw")
        with Progress() as progress:
            return recipe.source.diagram(recipe.building, progress)

    def __repr__(self) -> str:
        return f"<ingot.Model {self.name}({', '.join(map(str, self.inputs))}) -> ({', '.join(map(str, self.outputs))})>"

    def _repr_html_(self) -> str:
        picture = f'<div style="max-height: 32em; overflow: auto">{self.diagram()}</div>' if self._recipe else ""
        return f"<pre>{html.escape(self.summary())}</pre>{picture}"

    def __reduce__(self) -> Any:
        raise TypeError("a compiled model cannot be pickled or copied: export it with emit='shared', and load that")

    def _need_recipe(self, action: str) -> Recipe:
        if self._recipe is None:
            raise Error(f"cannot {action} a library that was loaded, since it has no graph: use ingot.compile")
        return self._recipe

    def _flatten(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        """A value for each input."""
        names = [each.name for each in self.inputs]
        if len(args) == 1 and _frames.is_frame(args[0]):
            left = [i for i, name in enumerate(names) if name not in kwargs]
            kwargs = {**kwargs, **{names[i]: self._from_frame(args[0], i, len(left) == 1) for i in left}}
            args = ()
        values = bind_arguments(names, names, args, kwargs)
        return [self._from_frame(x, i, True) if _frames.is_frame(x) else x for i, x in enumerate(values)]

    def _columns_for(self, frame: Any, wanted: Tensor, is_alone: bool) -> Sequence[int]:
        takes_one = all(size == 1 for size in wanted.shape[1:])
        if is_alone and (frame.shape[1] == 1 or not takes_one) and _frames.find_column(frame, wanted.name) is None:
            return range(frame.shape[1])
        return [_frames.column_called(frame, wanted.name)]

    def _from_frame(self, frame: Any, index: int, is_alone: bool) -> Array:
        def missing() -> str | None:
            return self._recipe.source.missing_text(self._graph, index) if self._recipe else None

        wanted = self.inputs[index]
        places = self._columns_for(frame, wanted, is_alone)
        return _frames.from_columns(frame, places, wanted.dtype, wanted.shape, missing)

    def _bits_of(self, values: Sequence[Any]) -> tuple[Array, ...]:
        return tuple(
            to_bits(value, each.dtype, f"input '{each.name}'") for value, each in zip(values, self.inputs, strict=True)
        )

    def _call_flat(self, values: Sequence[Any], as_torch: bool) -> list[Any]:
        results = self._call_on_bits(self._bits_of(values))
        return [from_bits(array, each.dtype, as_torch) for array, each in zip(results, self.outputs, strict=True)]

    def _call_converted(self, /, *args: Any, **kwargs: Any) -> Any:
        values = self._flatten(args, kwargs)
        results = self._call_flat(values, any(map(is_torch, values)))
        return results[0] if len(results) == 1 else tuple(results)
