"""Where a call's time goes."""

import html
from collections.abc import Sequence
from dataclasses import dataclass

from ._arrays import Array
from ._native import Error
from ._progress import Progress
from ._recipe import Recipe

_MOST_ROWS = 20


@dataclass(frozen=True)
class Kernel:
    name: str  # In the generated source.
    layer: str  # That of its first product or convolution, or else the first that it is made from.
    layers: tuple[str, ...]  # All those that are fused in it.
    computes: str
    precision: str
    tile: str
    seconds: float  # For one call of the model.
    flops: float


def _as_time(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def format_table(rows: Sequence[Sequence[str]], numbers: int) -> str:
    """The first `numbers` columns are aligned to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligned = [
        [cell.rjust(widths[i]) if i < numbers else cell.ljust(widths[i]) for i, cell in enumerate(row)] for row in rows
    ]
    return "\n".join("  ".join(row).rstrip() for row in aligned)


@dataclass(frozen=True, repr=False)
class Profile:
    seconds: float  # The median of a call, with a timer on every kernel.
    kernels: tuple[Kernel, ...]  # Slowest first.

    @property
    def layers(self) -> dict[str, float]:
        """The seconds of each layer, slowest first. A kernel counts towards its `layer`."""
        totals: dict[str, float] = {}
        for kernel in self.kernels:
            totals[kernel.layer] = totals.get(kernel.layer, 0) + kernel.seconds
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    def __repr__(self) -> str:
        total = sum(kernel.seconds for kernel in self.kernels) or 1
        layers = [["time", "share", "layer"]]
        layers += [[_as_time(seconds), f"{seconds / total:.1%}", name] for name, seconds in self.layers.items()]
        kernels = [["time", "GFLOP/s", "kernel", "precision", "tile", "layers"]]
        for each in self.kernels:
            rate = f"{each.flops / each.seconds / 1e9 if each.seconds else 0:.1f}"
            kernels.append([_as_time(each.seconds), rate, each.name, each.precision, each.tile, ", ".join(each.layers)])

        def shortened(rows: list[list[str]]) -> str:
            left = len(rows) - 1 - _MOST_ROWS
            return format_table(rows[: _MOST_ROWS + 1], 2) + (f"\nand {left} more" if left > 0 else "")

        return f"{_as_time(self.seconds)} a call\n\n{shortened(layers)}\n\n{shortened(kernels)}"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def measure(recipe: Recipe, graph: int, arrays: tuple[Array, ...], seconds: float, progress: Progress) -> Profile:
    if not 0 <= seconds <= 60:
        raise Error(f"seconds= must be from 0 to 60, not {seconds!r}")
    median, rows = recipe.source.profile(graph, arrays, seconds, recipe.building, recipe.threads, progress)
    kernels = [Kernel(row[0], row[1] or next(iter(row[2]), row[0]), tuple(row[2]), *row[3:]) for row in rows]
    return Profile(median, tuple(kernels))
