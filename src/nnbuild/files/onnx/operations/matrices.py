"""Matrix products."""

from math import prod
from typing import Any

import numpy as np

from nnbuild.files.folding import require_small
from nnbuild.files.onnx.operations.arithmetic import add, mul
from nnbuild.files.onnx.operations.moves import flatten, transpose
from nnbuild.files.onnx.sparse import Array, Sparse
from nnbuild.files.onnx.tensors import (
    Operations,
    Tensor,
    Value,
    signal,
)


def matmul(a: Value | Sparse, b: Value | Sparse, /) -> Tensor:
    if isinstance(b, Sparse):
        return _sparse_product(b.transposed(), a, on_the_left=False)
    if isinstance(a, Sparse):
        return _sparse_product(a, b, on_the_left=True)
    if a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError
    # Line up rows and columns so that the sum runs over the last axis of both.
    left, right = (each.index if isinstance(each, Tensor) else each for each in (a, b))
    if right.ndim > 1:
        right = right.swapaxes(-1, -2)
        if left.ndim > 1:
            left, right = left[..., None, :], right[..., None, :, :]
    return _sums_of_products(a, left, b, right)


def _sums_of_products(a: Value, left: Array, b: Value, right: Array) -> Tensor:
    """Over the last axis. Each array has a constant's entries, or the numbers of a signal's."""
    if not isinstance(a, Tensor):
        return signal(b).weighted_sums(right, left)
    if not isinstance(b, Tensor):
        return a.weighted_sums(left, right)
    require_small(prod(np.broadcast_shapes(left.shape, right.shape)))
    left, right = np.broadcast_arrays(left, right)
    products = mul(a.take(left), b.take(right))
    return products.weighted_sums(products.index, np.ones(1))


def _sparse_product(matrix: Sparse, value: Any, *, on_the_left: bool) -> Tensor:
    """The matrix has a row for each result."""
    x, (columns, weights) = signal(value), matrix.padded_rows()
    is_turned = on_the_left and x.ndim > 1
    index = x.index.swapaxes(-1, -2) if is_turned else x.index
    if index.shape[-1] != matrix.shape[1]:
        raise ValueError
    require_small(x.size // matrix.shape[1] * columns.size)
    if is_turned:
        return x.weighted_sums(index[..., columns].swapaxes(-2, -3), weights[:, None])
    return x.weighted_sums(index[..., columns], weights)


def gemm(
    a: Value | Sparse,
    b: Value | Sparse,
    c: Value | Sparse | None = None,
    /,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    broadcast: int = 0,
) -> Tensor:
    if not a.ndim or b.ndim != 2:
        raise ValueError
    if transA and a.ndim > 1:
        a = transpose(a, perm=[*range(a.ndim - 2), a.ndim - 1, a.ndim - 2])
    y = matmul(a, transpose(b) if transB else b)
    if alpha != 1:
        y = mul(y, np.array(alpha))
    if c is None:
        return y
    bias = y.holding(y.spread(c.dense() if isinstance(c, Sparse) else c, y.shape))
    return add(y, bias if beta == 1 else mul(bias, np.array(beta)))


def gemm_of_matrices(a: Any, *others: Any, **attributes: Any) -> Tensor:
    """Up to opset 28, Gemm takes only matrices. But MATLAB keeps a vector in the shape of an image."""
    if a.ndim > 2 and not attributes.get("transA") and prod(a.shape[1:]) == max(a.shape[1:]):
        a = flatten(a)
    if a.ndim != 2:
        raise ValueError
    return gemm(a, *others, **attributes)


def einsum(a: Value, b: Value | None = None, /, *, equation: bytes) -> Tensor:
    terms, arrow, result = equation.decode().replace(" ", "").partition("->")
    spelled = terms.split(",") + [""] * (b is None)
    b = np.array(1.0) if b is None else b
    axes = [_axes(term, value.ndim) for term, value in zip(spelled, (a, b), strict=True)]
    every = [axis for own in axes for axis in own]
    dots = sorted({axis for axis in every if axis < 0})
    if arrow:
        kept = _axes(result, len(result.replace("...", "")) + len(dots) * ("..." in result))
    else:
        kept = dots + sorted(axis for axis in every if axis > 0 and every.count(axis) == 1)
    if len(set(kept)) < len(kept) or not set(dots) <= set(kept) <= set(every):
        raise ValueError
    order = kept + sorted(set(every) - set(kept))
    left, right = (_lined_up(value, own, order) for value, own in zip((a, b), axes))
    shape = np.broadcast_shapes(left.shape, right.shape)
    require_small(prod(shape))
    left, right = (
        np.broadcast_to(x, shape).reshape(*shape[: len(kept)], -1) for x in (left, right)
    )
    return _sums_of_products(a, left, b, right)


def _axes(term: str, count: int) -> list[int]:
    """A letter's code for each axis. Those that dots stand for count back from -1."""
    before, dots, after = term.partition("...")
    unnamed = count - len(before + after)
    if unnamed < 0 or (unnamed and not dots) or not all(map(str.isalpha, before + after)):
        raise ValueError
    return [*map(ord, before), *range(-unnamed, 0), *map(ord, after)]


def _lined_up(value: Value, axes: list[int], order: list[int]) -> Array:
    """With an axis for each of `order`. An axis that is named twice gives the diagonal."""
    places = [order.index(axis) for axis in axes]
    array = value.index if isinstance(value, Tensor) else value
    lacking = [place for place in range(len(order)) if place not in places]
    return np.expand_dims(np.einsum(array, places, sorted(set(places))), lacking)


OPERATIONS: Operations = {"Einsum": einsum, "Gemm": gemm, "MatMul": matmul}
