"""Turns whatever a caller gives into the dense arrays that a library takes, and its results back."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._native import Error

Array = NDArray[Any]

# NumPy has none of the other types, so an array holds their bits.
_DTYPES: dict[str, np.dtype[Any]] = {
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    "bool": np.dtype("bool"),
}
_TORCH_NAMES = {
    "bf16": "bfloat16",
    "f8e4m3fn": "float8_e4m3fn",
    "f8e4m3fnuz": "float8_e4m3fnuz",
    "f8e5m2": "float8_e5m2",
    "f8e5m2fnuz": "float8_e5m2fnuz",
    "f8e8m0": "float8_e8m0fnu",
}


def is_torch(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def to_numpy(value: Any) -> Array:
    """Copies only if it must. bf16 becomes f32, 8-bit floats their bits, and a complex number its two parts."""
    if is_torch(value):
        torch = sys.modules["torch"]
        if value.dtype == torch.bfloat16:
            value = value.float()
        elif value.dtype == torch.complex32:
            value = torch.view_as_real(value)
        elif value.is_floating_point() and value.element_size() == 1:
            value = value.view(torch.uint8)
        array = value.numpy(force=True)
    elif hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        array = np.from_dlpack(value)
    else:
        array = np.asarray(value)
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], -1)
    if array.dtype.name == "bfloat16":  # That of the ml_dtypes package.
        return np.asarray(array, np.float32)
    return np.asarray(array)


def _round_to_bf16(reals: Array) -> Array:
    bits = reals.astype(np.float32).view(np.uint32)
    with np.errstate(over="ignore"):
        rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(reals), 0x7FC0, rounded).astype(np.uint16)


def _to_bytes(value: Any, what: str) -> Array:
    array = np.asarray(value, object)
    try:
        items = [each if isinstance(each, bytes) else each.encode(errors="surrogateescape") for each in array.flat]
    except AttributeError:
        other = next(each for each in array.flat if not isinstance(each, str | bytes))
        raise Error(f"{what} is str, and cannot take {other!r:.60}") from None
    return np.array(items, object).reshape(array.shape)


def to_bits(value: Any, dtype: str, what: str) -> Array:
    """Any real or integer may become a real. An integer becomes another only if it fits."""
    if dtype == "str":
        return _to_bytes(value, what)
    try:
        array = to_numpy(value)
    except (TypeError, ValueError, BufferError, RuntimeError) as error:
        raise Error(f"{what} is not an array: {error}") from None
    wanted = _DTYPES.get(dtype)
    if wanted is None and dtype != "bf16":
        if array.itemsize != 1:
            raise Error(f"{what} is {dtype}, so it takes the bits of each element as uint8, not {array.dtype}")
        return np.require(array.view(np.uint8), requirements="C")
    takes_reals = wanted is None or wanted.kind == "f"
    if array.dtype.kind not in ("fiub" if takes_reals or array.size == 0 else "iub"):
        raise Error(f"{what} is {dtype}, and cannot take {array.dtype}")
    if wanted is None:
        return np.require(_round_to_bf16(array), requirements="C")
    with np.errstate(over="ignore"):
        converted: Array = np.require(array, wanted, ["C", "A"])
    if not np.can_cast(array.dtype, wanted):
        lost = np.isinf(converted) != np.isinf(array) if takes_reals else converted != array
        if lost.any():
            raise Error(f"{what} is {dtype}, which cannot hold the {array.dtype} value {array[lost][0]}")
    return converted


def from_bits(array: Array, dtype: str, as_torch: bool = False) -> Any:
    if dtype == "str" and array.size and isinstance(array.flat[0], bytes):
        return np.array([each.decode(errors="surrogateescape") for each in array.flat], object).reshape(array.shape)
    if as_torch and dtype != "str":
        torch = sys.modules["torch"]
        tensor = torch.from_numpy(array)
        return tensor.view(getattr(torch, _TORCH_NAMES[dtype])) if dtype in _TORCH_NAMES else tensor
    return np.asarray(array.astype(np.uint32) << 16).view(np.float32) if dtype == "bf16" else array
