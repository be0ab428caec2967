"""Piecewise-linear functions."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from nnbuild.core.layer import Integers
from nnbuild.files.folding import require_small
from nnbuild.files.onnx.operations.arithmetic import add, mul, neg, sub
from nnbuild.files.onnx.operations.moves import concat
from nnbuild.files.onnx.tensors import (
    Operations,
    Tensor,
    Value,
    constant,
    signal,
)

_DEFAULT_LEAK = float(np.float32(0.01))
_DEFAULT_SLOPE = float(np.float32(0.2))


def relu(x: Value, /) -> Tensor:
    x = signal(x)
    return x.holding(x.forms.relu())


def prelu(x: Value, slope: Value, /) -> Tensor:
    return sub(relu(x), mul(relu(neg(x)), slope))


def leaky_relu(x: Value, /, *, alpha: float = _DEFAULT_LEAK) -> Tensor:
    return prelu(x, np.array(alpha))


def clip(x: Value, /, min: Any = None, max: Any = None) -> Tensor:
    low, high = -np.inf if min is None else min, np.inf if max is None else max
    return signal(x).clip(constant(low).reshape(()), constant(high).reshape(()))


def larger(a: Value, b: Value, /) -> Tensor:
    x = signal(a, b)
    other = b if x is a else a
    if isinstance(other, Tensor):
        shape = np.broadcast_shapes(x.shape, other.shape)
        return x.holding(x.spread(x, shape).larger(x.spread(other, shape)), shape)
    return x.clip(other, np.array(np.inf))


def absolute(x: Value, /) -> Tensor:
    return prelu(x, np.array(-1.0))


def hard_sigmoid(x: Value, /, *, alpha: float = _DEFAULT_SLOPE, beta: float = 0.5) -> Tensor:
    return clip(add(mul(x, np.array(alpha)), np.array(beta)), 0.0, 1.0)


def maximum(*values: Value) -> Value:
    """In pairs, so that the depth grows with the logarithm of their number."""
    level = [value for value in values if isinstance(value, Tensor)]
    while len(level) > 1:
        level = [*map(larger, level[::2], level[1::2]), *level[len(level) // 2 * 2 :]]
    if limits := [value for value in values if not isinstance(value, Tensor)]:
        require_small(len(limits) * prod(np.broadcast_shapes(*(each.shape for each in limits))))
        return larger(level[0], np.max(np.broadcast_arrays(*limits), axis=0))
    return level[0]


def minimum(*values: Value) -> Value:
    return neg(maximum(*map(neg, values)))


def in_pairs(join: Callable[[Tensor, Tensor], Tensor], x: Tensor, picks: Integers) -> Tensor:
    """Joins the entries along the last axis of `x.flat[picks]`, as a balanced tree."""
    while picks.shape[-1] > 1:
        x = halved(join, x, picks)
        picks = x.index
    return x.take(picks[..., 0])


def halved(join: Callable[[Tensor, Tensor], Tensor], x: Tensor, picks: Integers) -> Tensor:
    """Joins each entry of the first half with its fellow in the second. An odd one stays last."""
    half, is_odd = divmod(picks.shape[-1], 2)
    joined = join(x.take(picks[..., :half]), x.take(picks[..., half : 2 * half]))
    return signal(concat(joined, x.take(picks[..., -1:]), axis=-1)) if is_odd else joined


def largest(x: Tensor, picks: Integers) -> Tensor:
    return in_pairs(larger, x, picks)


OPERATIONS: Operations = {
    "Abs": absolute,
    "Clip": clip,
    "HardSigmoid": hard_sigmoid,
    "LeakyRelu": leaky_relu,
    "Max": maximum,
    "Min": minimum,
    "PRelu": prelu,
    "Relu": relu,
}
