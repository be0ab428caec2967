"""Arithmetic on an ONNX file's constants alone, and how far runtimes may differ on its results.

It is done here in the constants' own type. A runtime may keep more bits between two nodes, or turn
a product with 1/c into a quotient. So each constant has a doubt: a share of its size.
"""

from math import inf, prod

import numpy as np

from nnbuild.core.errors import InputError
from nnbuild.core.number_formats import FORMATS, NumberFormat
from nnbuild.files.folding import Circuit, exact, is_float, require_small
from nnbuild.files.onnx.operations import Array

ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
_ROUNDINGS = 5
"""Between our result and a runtime's: ours, up to three of theirs, and one to spare."""
_MOST_CANCELLED = 64
"""If a sum of rounded constants is so many times smaller than they, a file names no one function."""


def fold(
    circuit: Circuit, name: str, a: Array, b: Array, doubt_a: float, doubt_b: float
) -> tuple[Array, float]:
    """Add, Sub, Mul or Div, and the doubt of the result."""
    require_small(prod(np.broadcast_shapes(a.shape, b.shape)))
    a, b = np.broadcast_arrays(a, b)
    if name == "Div" and (b == 0).any():
        raise InputError("division by zero")
    if a.dtype != b.dtype or not (is_float(a) or a.dtype.kind == "i"):
        raise InputError(f"its constants must be numbers of one type, not {a.dtype} and {b.dtype}")
    if name == "Div" and not is_float(a):  # ONNX rounds toward zero, and NumPy down.
        return np.asarray((a - np.fmod(a, b)) // b), 0.0
    result = np.asarray(ARITHMETIC[name](a, b), dtype=a.dtype)
    if not is_float(a):
        return result, 0.0
    left, right, found = (exact(each).ravel() for each in (a, b, result))
    if name in ("Add", "Sub"):
        apart = _share(doubt_a, left) + _share(doubt_b, right)
        usual = max(doubt_a, doubt_b) * np.abs(found).max(initial=0.0)
        if apart.max(initial=0.0) > _MOST_CANCELLED * usual:
            raise InputError(
                f"its constants cancel in {a.dtype}, so runtimes disagree on the result; "
                "export the model with its constants folded"
            )
    else:
        apart = _share(2 * both if (both := doubt_a + doubt_b) < 0.25 else inf, found)
    true = ARITHMETIC[name](circuit.rational(left), circuit.rational(right))
    is_rounded = (true != circuit.rational(found)) | (apart > 0)
    return result, _doubt(found, apart, is_rounded, FORMATS[a.dtype.name])


def cast_doubt(before: Array, after: Array, doubt: float) -> float:
    """A runtime may leave out a cast that is followed by one back."""
    if not is_float(after):
        return doubt
    old, new = (each.astype(np.float64).ravel() for each in (before, after))
    old, new = old[np.isfinite(new)], new[np.isfinite(new)]
    apart = _share(doubt, old)
    return _doubt(new, apart, (old != new) | (apart > 0), FORMATS[after.dtype.name])


def doubt_if_dropped(name: str, constant: Array) -> float:
    """onnxruntime drops a step whose one number would change nothing if it were a float32."""
    if name not in ARITHMETIC or constant.size != 1 or constant.dtype != np.float64:
        return 0.0
    value, neutral = constant.item(), float(name in ("Mul", "Div"))
    if value == neutral or np.float32(value) != neutral:
        return 0.0
    return float(2 * abs(value - neutral) / abs(value))


def _share(doubt: float, values: Array) -> Array:
    return np.abs(values) * doubt if doubt < inf else np.full(len(values), inf)


def _doubt(values: Array, apart: Array, is_rounded: Array, dtype: NumberFormat) -> float:
    unit, tiny, sizes = dtype.unit, dtype.tiny, np.abs(values)
    apart = apart + np.where(is_rounded, _ROUNDINGS * unit * (sizes + apart), 0.0)
    apart = apart + tiny * (is_rounded & (sizes < tiny))
    return float((apart[apart > 0] / sizes[apart > 0]).max(initial=0.0))
