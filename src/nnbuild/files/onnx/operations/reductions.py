"""Sums, means and extremes along axes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from nnbuild.core.layer import Integers
from nnbuild.files.folding import require_small
from nnbuild.files.onnx.operations.arithmetic import add, div, mul, neg, sub, unit
from nnbuild.files.onnx.operations.kinks import absolute, in_pairs, largest
from nnbuild.files.onnx.tensors import (
    Operations,
    Tensor,
    Value,
    integers,
    signal,
)
from nnbuild.files.tracing import stack

Reduction = Callable[[Tensor, Integers], Tensor]
"""It makes one value of the entries that each row of picks names."""


def total(x: Tensor, picks: Integers) -> Tensor:
    return x.weighted_sums(picks, np.ones(1))


def average(x: Tensor, picks: Integers) -> Tensor:
    return div(total(x, picks), np.array(float(picks.shape[-1])))


def smallest(x: Tensor, picks: Integers) -> Tensor:
    return signal(neg(largest(signal(neg(x)), picks)))


def total_of_squares(x: Tensor, picks: Integers) -> Tensor:
    return total(mul(x, x), picks)


def log_add_exp(a: Tensor, b: Tensor) -> Tensor:
    """It starts from the one with the smaller constant, so that a mask's does not have to cancel."""
    is_far = a.forms.exact.constant_sizes() > b.forms.exact.constant_sizes()
    picks, both = np.arange(size := len(is_far)), stack([a.forms, b.forms])
    near, far = (a.holding(both.take(picks + size * each)) for each in (is_far, ~is_far))
    return add(near, unit("softplus", sub(far, near)))


def reduced(
    how: Reduction,
    x: Value,
    /,
    axes: Any = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    x, named = signal(x), [] if axes is None else integers(axes)
    gone = normalize_axis_tuple(named if named or noop_with_empty_axes else range(x.ndim), x.ndim)
    shape = [
        1 if axis in gone else n for axis, n in enumerate(x.shape) if keepdims or axis not in gone
    ]
    return how(x, np.moveaxis(x.index, gone, range(-len(gone), 0)).reshape(*shape, -1))


def global_pool(how: Reduction, x: Value, /) -> Tensor:
    if x.ndim < 3:
        raise ValueError
    return reduced(how, x, range(2, x.ndim))


def cumulative_sum(x: Value, axis: Value, /, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
    x, (along,) = signal(x), integers(axis)
    along, length = normalize_axis_index(along, x.ndim), x.shape[along]
    require_small(x.size * length)
    counted = np.tri(length, k=-bool(exclusive))
    weights = np.expand_dims(counted.T if reverse else counted, tuple(range(1, x.ndim - along)))
    return x.weighted_sums(np.expand_dims(np.moveaxis(x.index, along, -1), along), weights)


OPERATIONS: Operations = {
    "CumSum": cumulative_sum,
    "GlobalAveragePool": partial(global_pool, average),
    "GlobalMaxPool": partial(global_pool, largest),
    "ReduceL1": partial(reduced, lambda x, picks: total(absolute(x), picks)),
    "ReduceL2": partial(reduced, lambda x, picks: unit("sqrt", total_of_squares(x, picks))),
    "ReduceLogSum": partial(reduced, lambda x, picks: unit("log", total(x, picks))),
    "ReduceLogSumExp": partial(reduced, partial(in_pairs, log_add_exp)),
    "ReduceMax": partial(reduced, largest),
    "ReduceMean": partial(reduced, average),
    "ReduceMin": partial(reduced, smallest),
    "ReduceProd": partial(reduced, partial(in_pairs, mul)),
    "ReduceSum": partial(reduced, total),
    "ReduceSumSquare": partial(reduced, total_of_squares),
}
