"""Takes a model's inputs from the columns of a pandas DataFrame."""

import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._arrays import Array
from ._native import Error


def is_frame(value: object) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def _as_exported(name: object) -> str:
    """skl2onnx writes an underscore for each mark in a name, and before a leading digit."""
    return re.sub(r"[^\w+]|^(?=[0-9])", "_", str(name))


def find_column(frame: Any, name: str) -> int | None:
    for spelling in (str, _as_exported):
        places = [i for i, each in enumerate(frame.columns) if spelling(each) == name]
        if len(places) > 1:
            raise Error(f"{len(places)} columns are called '{name}'")
        if places:
            return places[0]
    return None


def column_called(frame: Any, name: str) -> int:
    place = find_column(frame, name)
    if place is None:
        raise Error(f"there is no column '{name}': the table has {', '.join(map(str, frame.columns))}")
    return place


def _refuse(column: Any, faults: Any, fault: str) -> None:
    if faults.any():
        row = int(np.argmax(faults))
        raise Error(f"row {column.index[row]}, column '{column.name}': {column.iloc[row]!r:.60} {fault}")


def _cells(column: Any, dtype: str, missing: Callable[[], str | None]) -> Array:
    gaps = column.isna().to_numpy()
    if dtype == "str":
        cells: Array = column.to_numpy(object, copy=True)
        _refuse(column, ~gaps & np.array([not isinstance(each, str | bytes) for each in cells], bool), "is not text")
        if gaps.any():
            cells[gaps] = text = missing()
            _refuse(column, gaps & (text is None), "is a gap, which a loaded library cannot take: use fillna")
        return cells
    if column.dtype.kind in "mM":
        raise Error(f"column '{column.name}' holds times, not numbers")
    numbers = (
        column if column.dtype.kind in "fiub" else sys.modules["pandas"].to_numeric(column.astype(object), "coerce")
    )
    _refuse(column, numbers.isna().to_numpy() & ~gaps, "is not a number")
    if "f" in dtype:
        return np.asarray(numbers.to_numpy(np.float64, na_value=np.nan))
    _refuse(column, gaps, f"is a gap, and {dtype} has no missing value")
    if numbers.dtype.kind != "f":
        return np.array(numbers.tolist(), None if len(numbers) else np.int64)
    _refuse(column, ~((numbers % 1 == 0) & (numbers.abs() < 2**53)).to_numpy(), "is not an integer")
    return np.asarray(numbers, np.int64)


def from_columns(
    frame: Any, places: Sequence[int], dtype: str, shape: Sequence[int | str], missing: Callable[[], str | None]
) -> Array:
    """`missing` gives the string that stands for a gap, if that is known."""
    columns = [_cells(frame.iloc[:, place], dtype, missing) for place in places]
    matrix = np.stack(columns, 1) if columns else np.zeros((len(frame), 0))
    row = [size for size in shape[1:] if isinstance(size, int)]
    return matrix.reshape(len(frame), *row) if len(row) == len(shape) - 1 and np.prod(row) == len(places) else matrix
