"""Sums, products and quotients, entry by entry.

Up to opset 6, `broadcast` allowed a special case of what is now always allowed.
"""

from functools import reduce

import numpy as np

from nnbuild.core.operations import Operation
from nnbuild.files.folding import exact
from nnbuild.files.onnx.tensors import (
    Operations,
    Tensor,
    Value,
    constant,
    signal,
)


def unit(name: str, x: Value, /) -> Tensor:
    """An operation of a network's units, on each entry."""
    x = signal(x)
    return x.holding(x.forms.apply(Operation(name)))


def add(a: Value, b: Value, /, *, broadcast: int = 0) -> Tensor:
    x, shape = signal(a, b), np.broadcast_shapes(a.shape, b.shape)
    return x.holding(x.spread(a, shape) + x.spread(b, shape), shape)


def neg(x: Value, /) -> Value:
    return x.holding(-x.forms) if isinstance(x, Tensor) else np.asarray(-x)


def sub(a: Value, b: Value, /, *, broadcast: int = 0) -> Tensor:
    return add(a, neg(b))


def mul(a: Value, b: Value, /, *, broadcast: int = 0) -> Tensor:
    x = signal(a, b)
    if x is a and isinstance(b, Tensor):
        shape = np.broadcast_shapes(x.shape, b.shape)
        return x.holding(x.spread(x, shape) * x.spread(b, shape), shape)
    return x.weighted_sums(x.index[..., None], constant(b if x is a else a)[..., None])


def div(a: Value, b: Value, /, *, broadcast: int = 0) -> Tensor:
    if isinstance(b, Tensor):
        return mul(a, unit("reciprocal", b))
    divisors, x = exact(b), signal(a)
    shape = np.broadcast_shapes(x.shape, divisors.shape)
    return x.holding(x.spread(x, shape).divide(x.sample(divisors, shape)), shape)


def sum_(*values: Value) -> Value:
    """The signal comes first, so that each sum is a step of the run."""
    return reduce(add, sorted(values, key=lambda value: not isinstance(value, Tensor)))


def mean(*values: Value) -> Tensor:
    return div(sum_(*values), np.array(float(len(values))))


OPERATIONS: Operations = {
    "Add": add,
    "Div": div,
    "Mean": mean,
    "Mul": mul,
    "Neg": neg,
    "Sub": sub,
    "Sum": sum_,
}
