"""Arithmetic on an ONNX file's constants alone, and how far runtimes may differ on its results.

It is done here in the constants' own type. A runtime may keep more bits between two nodes, or turn
a product with 1/c into a quotient. So each constant has a doubt: a share of its size. It is
infinite where no rule here applies, and then nothing is proved of the model's runs.
"""

from collections.abc import Mapping, Sequence
from inspect import signature
from itertools import product
from math import inf, prod
from typing import Any, NamedTuple

import numpy as np

from nnbuild.core.errors import InputError
from nnbuild.core.number_formats import FORMATS, NumberFormat
from nnbuild.files.folding import Circuit, exact, is_float, require_small
from nnbuild.files.onnx import reference
from nnbuild.files.onnx.operations import arithmetic, moves, quantised
from nnbuild.files.onnx.sparse import Array
from nnbuild.files.onnx.tensors import Operations

ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
_ROUNDINGS = 5
"""Between our result and a runtime's: ours, up to three of theirs, and one to spare."""
_MOST_CANCELLED = 64
"""If a sum of rounded constants is so many times smaller than they, a file names no one function."""
_LIBRARY_ROUNDINGS = 32
"""What we allow a library's function to err by, in unit roundoffs."""

_MOVING: Operations = {**moves.OPERATIONS, "Neg": arithmetic.neg}
_SELECTING = {
    *("Abs", "Clip", "Max", "Min", "Relu", "Where", "ReduceMax", "ReduceMin"),
    *("Compress", "ConstantOfShape", "DepthToSpace", "EyeLike", "GatherND"),
    *("ReverseSequence", "SpaceToDepth", "Trilu", "ScatterElements", "ScatterND"),
}
"""Each entry of the result is one of an operand's, up to its sign, and so has the same doubt."""
_STEPPING = {"Ceil", "Floor", "Round", "Sign", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"}
_SUMMING = {"CumSum", "Gemm", "MatMul", "Mean", "Sum"} | {
    f"Reduce{kind}" for kind in ("L1", "Mean", "Sum", "SumSquare")
}
_LIBRARY = {"Exp": 0.0, "Pow": 0.0} | dict.fromkeys(
    ("Cos", "Log", "Sigmoid", "Sin", "Softplus", "Tanh"), 1.0
)
"""The least size of a result that a library's error is measured against."""
_FOLD_THEM = "so runtimes disagree on the result; export the model with its constants folded"


class Call(NamedTuple):
    """A node, but for its operands."""

    name: str
    opset: int
    attributes: Mapping[str, Any]
    outputs: int = 1

    def __call__(self, operands: Sequence[Any]) -> list[Array]:
        if self.name not in _MOVING:
            return reference.run(self.name, self.opset, operands, self.attributes, self.outputs)
        result = _MOVING[self.name](*operands, **self.attributes)
        return result if isinstance(result, list) else [result]


def work_out(
    circuit: Circuit, call: Call, operands: Sequence[Any], doubts: Sequence[float]
) -> tuple[list[Array], float]:
    """A node's results, and their doubt."""
    name, doubt = call.name, max(doubts, default=0.0)
    if name in ARITHMETIC:
        signature(arithmetic.OPERATIONS[name]).bind(*operands, **call.attributes)
        (a, b), (doubt_a, doubt_b) = operands, doubts
        result, doubt = fold(circuit, name, a, b, doubt_a, doubt_b)
        return [result], doubt
    if name == "DequantizeLinear":
        steps, scales = quantised.steps_and_scales(*operands, **call.attributes)
        # A runtime may keep them whole, and quantise whatever they multiply in a way of its own.
        return [np.asarray(steps.astype(scales.dtype) * scales)], inf
    results = call(operands)
    if name in ("Shape", "Size"):
        return results, 0.0
    is_cast = name in ("Cast", "CastLike")
    if name in _STEPPING or not is_float(first := results[0]):
        if doubt and not ((name in _STEPPING or is_cast) and _is_settled(call, operands, doubts)):
            raise InputError(f"it depends on the last bits of its constants, {_FOLD_THEM}")
        return results, 0.0
    if is_cast:
        return results, cast_doubt(operands[0], first, doubt)
    if name in _MOVING or (name in _SELECTING and _only_selects(call)):
        return results, doubt
    if not np.isfinite(first).all() or first.dtype.name not in FORMATS:
        return results, inf
    if name == "Reciprocal":
        return results, fold(circuit, "Div", np.ones_like(first), operands[0], 0.0, doubt)[1]
    if name == "Sqrt":
        return results, _root(circuit, operands[0], doubt)[1]
    if name == "ReduceL2":
        (squares,), doubt = work_out(
            circuit, call._replace(name="ReduceSumSquare"), operands, doubts
        )
        result, doubt = _root(circuit, squares, doubt)
        return [result], doubt
    if name in _SUMMING or name in _LIBRARY:
        true, apart = (_sums if name in _SUMMING else _function)(call, operands, doubts)
        result = true.astype(first.dtype)
        is_rounded = ((result != true) | (apart > 0)).ravel()
        return [result], _doubt(exact(result).ravel(), apart.ravel(), is_rounded, _format(first))
    is_whole = name in ("OneHot", "Range") and all(map(_is_small_and_whole, (*operands, first)))
    return results, 0.0 if is_whole and not doubt else inf


def _only_selects(call: Call) -> bool:
    return bool(call.attributes.get("reduction", b"none") == b"none")


def _format(array: Array) -> NumberFormat:
    return FORMATS[array.dtype.name]


def _is_small_and_whole(array: Array) -> bool:
    """Such numbers are added and multiplied without rounding."""
    if not is_float(array):
        return True
    wide = array.astype(np.float64)
    return bool(((wide % 1 == 0) & (2 * np.abs(wide) * _format(array).unit < 1)).all())


def _widened(operands: Sequence[Any]) -> list[Any]:
    return [x.astype(np.float64) if x is not None and is_float(x) else x for x in operands]


def _extremes(call: Call, operands: Sequence[Any], doubts: Sequence[float]) -> list[Array]:
    """The results at the ends of what each operand may be. A monotone function has no others."""
    ends = [
        (np.asarray(x * (1 - doubt)), np.asarray(x * (1 + doubt))) if doubt else (x,)
        for x, doubt in zip(_widened(operands), doubts)
    ]
    return [call(corner)[0] for corner in product(*ends)]


def _is_settled(call: Call, operands: Sequence[Any], doubts: Sequence[float]) -> bool:
    if max(doubts) >= 1:
        return False
    first, *others = _extremes(call, operands, doubts)
    return all(np.array_equal(first, other) for other in others)


def _function(call: Call, operands: Sequence[Any], doubts: Sequence[float]) -> tuple[Array, Array]:
    """The result in float64, and how far a runtime's may be from it."""
    (true,), x = call(_widened(operands)), exact(operands[0])
    if call.name in ("Cos", "Sin") or max(doubts) >= 1:
        apart = np.abs(x) * doubts[0] if max(doubts) < 1 else np.full(true.shape, inf)
    else:
        apart = np.abs(np.array(_extremes(call, operands, doubts)) - true).max(axis=0)
    sizes = np.maximum(np.abs(true) + apart, _LIBRARY[call.name])
    dtype = _format(operands[0])
    apart = apart + _LIBRARY_ROUNDINGS * dtype.unit * sizes + dtype.tiny
    return true, np.where((true == 0) & (x == 0), 0.0, np.nan_to_num(apart, nan=inf, posinf=inf))


def _sums(call: Call, operands: Sequence[Any], doubts: Sequence[float]) -> tuple[Array, Array]:
    """As `_function`, for sums of products in any order (Higham's lemma 3.1)."""
    (true,), dtype = call(wide := _widened(operands)), _format(operands[0])
    factors = {
        key: abs(call.attributes[key]) for key in ("alpha", "beta") if key in call.attributes
    }
    positive = call._replace(attributes={**call.attributes, **factors})
    (sizes,) = positive([np.abs(x) if x is not None and is_float(x) else x for x in wide])
    if call.name.startswith("Reduce"):
        terms = operands[0].size // max(true.size, 1)
    else:
        terms = max(len(operands), *(max(x.shape, default=1) for x in operands if x is not None))
    numbers = (x for x in (*operands, *map(np.array, factors.values())) if x is not None)
    is_whole = "Mean" not in call.name and all(map(_is_small_and_whole, numbers))
    if is_whole and not any(doubts) and sizes.max(initial=0.0) * dtype.unit < 1:
        return true, np.zeros(true.shape)
    # Once for the runtime's sums and once for ours. An operand may be squared.
    drift = 2 * (terms + 4) * dtype.unit + 2 * sum(doubts)
    if drift >= 0.5 or 2 * terms * sizes.max(initial=0.0) > dtype.largest:
        return true, np.full(true.shape, inf)
    apart = drift / (1 - drift) * sizes + (sizes > 0) * (2 * terms + 4) * dtype.tiny
    if apart.max(initial=0.0) > max(np.abs(true).max(initial=0.0), (4 * terms + 8) * dtype.tiny):
        raise InputError(f"its constants cancel in {dtype}, {_FOLD_THEM}")
    return true, apart


def _root(circuit: Circuit, squares: Array, doubt: float) -> tuple[Array, float]:
    roots = np.asarray(np.sqrt(squares))
    found, given = exact(roots).ravel(), exact(squares).ravel()
    apart = _share(doubt if doubt < 1 else inf, found)
    is_rounded = (circuit.rational(found) ** 2 != circuit.rational(given)) | (apart > 0)
    return roots, _doubt(found, apart, is_rounded, _format(roots))


def over_root(
    circuit: Circuit, scale: Array, variance: Array, epsilon: float
) -> tuple[Array, float]:
    """`scale / sqrt(variance + epsilon)`, in the variance's type."""
    given = scale, np.array(epsilon)
    top, small = (each.astype(variance.dtype) for each in given)
    doubt_top, doubt_small = (cast_doubt(a, b, 0.0) for a, b in zip(given, (top, small)))
    roots, doubt = _root(circuit, *fold(circuit, "Add", variance, small, 0.0, doubt_small))
    return fold(circuit, "Div", top, roots, doubt_top, doubt)


def fold(
    circuit: Circuit, name: str, a: Array, b: Array, doubt_a: float, doubt_b: float
) -> tuple[Array, float]:
    """Add, Sub, Mul or Div, and the doubt of the result."""
    require_small(prod(np.broadcast_shapes(a.shape, b.shape)))
    a, b = np.broadcast_arrays(a, b)
    if name == "Div" and (b == 0).any():
        raise InputError("division by zero")
    if a.dtype != b.dtype or not (is_float(a) or a.dtype.kind in "iu"):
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
            raise InputError(f"its constants cancel in {a.dtype}, {_FOLD_THEM}")
    else:
        apart = _share(2 * both if (both := doubt_a + doubt_b) < 0.25 else inf, found)
    true = ARITHMETIC[name](circuit.rational(left), circuit.rational(right))
    is_rounded = (true != circuit.rational(found)) | (apart > 0)
    return result, _doubt(found, apart, is_rounded, _format(a))


def cast_doubt(before: Array, after: Array, doubt: float) -> float:
    """A runtime may leave out a cast that is followed by one back."""
    old, new = (each.astype(np.float64).ravel() for each in (before, after))
    old, new = old[np.isfinite(new)], new[np.isfinite(new)]
    apart = _share(doubt, old)
    return _doubt(new, apart, (old != new) | (apart > 0), _format(after))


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
