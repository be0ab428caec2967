"""Smooth functions of each entry."""

from functools import partial

import numpy as np

from nnbuild.core.errors import InputError
from nnbuild.core.number_formats import FLOAT32
from nnbuild.core.operations import Operation
from nnbuild.files.folding import exact
from nnbuild.files.onnx.operations.arithmetic import add, div, mul, neg, sub, unit
from nnbuild.files.onnx.operations.kinks import absolute, hard_sigmoid, relu
from nnbuild.files.onnx.tensors import (
    Operations,
    Tensor,
    Value,
    signal,
)
from nnbuild.files.tracing import Traced, stack

_HALF, _ONE = np.array(0.5), np.array(1.0)
_SELU_ALPHA, _SELU_GAMMA = 1.67326319217681884765625, 1.05070102214813232421875
"""The standard's defaults, which are float32 numbers."""
_LARGEST_WHOLE_POWER = 1024


def elu(x: Value, /, *, alpha: float = 1.0) -> Tensor:
    if alpha == 1:
        return unit("elu", x)
    ramp = relu(x)
    return add(ramp, mul(sub(unit("elu", x), ramp), np.array(alpha)))


def selu(x: Value, /, *, alpha: float = _SELU_ALPHA, gamma: float = _SELU_GAMMA) -> Tensor:
    return mul(elu(x, alpha=alpha), np.array(gamma))


def celu(x: Value, /, *, alpha: float = 1.0) -> Tensor:
    if alpha <= 0:
        raise InputError("its alpha must be positive")
    return mul(unit("elu", div(x, np.array(alpha))), np.array(alpha))


def gelu(x: Value, /, *, approximate: bytes = b"none") -> Tensor:
    if approximate == b"tanh":  # The standard spells its constants in float32.
        signal(x).doubt(FLOAT32.unit)
    return unit({b"none": "gelu", b"tanh": "gelu_tanh"}[approximate], x)


def swish(x: Value, /, *, alpha: float = 1.0) -> Tensor:
    if alpha == 0:
        return mul(x, _HALF)
    return div(unit("silu", mul(x, np.array(alpha))), np.array(alpha))


def hard_swish(x: Value, /) -> Tensor:
    return mul(x, hard_sigmoid(div(x, np.array(6.0)), alpha=1.0))


def cosh(x: Value, /) -> Tensor:
    return add(mul(unit("exp", x), _HALF), mul(unit("exp", neg(x)), _HALF))


def power(base: Value, exponents: Value, /, *, broadcast: int = 0) -> Tensor:
    x, shape = signal(base, exponents), np.broadcast_shapes(base.shape, exponents.shape)
    bases = x.spread(base, shape)
    if isinstance(exponents, Tensor):
        return unit("exp", mul(exponents, unit("log", x.holding(bases, shape))))
    wanted = x.sample(exact(exponents.astype(np.float64)), shape)
    distinct, which = np.unique(wanted, return_inverse=True)
    x.spend(len(distinct) * len(wanted))
    if len(distinct) == 1:
        return x.holding(_raised(bases, distinct.item()), shape)
    groups = [np.flatnonzero(which == number) for number in range(len(distinct))]
    parts = [_raised(bases.take(group), each) for group, each in zip(groups, distinct.tolist())]
    return x.holding(stack(parts).take(np.argsort(np.concatenate(groups))), shape)


def _raised(x: Traced, exponent: float) -> Traced:
    """A whole power is made of products, so that its base may be negative."""
    if not exponent.is_integer():
        return x.apply(Operation("sqrt") if exponent == 0.5 else Operation("power", exponent))
    if abs(exponent) > _LARGEST_WHOLE_POWER:
        raise InputError(f"the exponent {exponent:g} is beyond {_LARGEST_WHOLE_POWER} in size")
    if exponent < 0:
        return _raised(x.apply(Operation("reciprocal")), -exponent)
    if exponent < 2:
        return x if exponent else x.constant(np.ones(x.size))
    root = _raised(x, exponent // 2)
    return root * root * x if exponent % 2 else root * root


_UNITS = ("Atan", "Cos", "Erf", "Exp", "Log", "Mish", "Reciprocal", "Sigmoid", "Sin", "Softplus")
OPERATIONS: Operations = {
    **{name: partial(unit, name.lower()) for name in (*_UNITS, "Sqrt", "Tanh")},
    "Celu": celu,
    "Cosh": cosh,
    "Elu": elu,
    # As differences, these two would lose the digits of a small x.
    "Expm1": lambda x, /: mul(unit("tanh", mul(x, _HALF)), add(unit("exp", x), _ONE)),
    "Sinh": lambda x, /: mul(unit("tanh", x), cosh(x)),
    "Gelu": gelu,
    "HardSwish": hard_swish,
    "Log1p": lambda x, /: unit("log", add(x, _ONE)),
    "Pow": power,
    "Selu": selu,
    "Softsign": lambda x, /: div(x, add(absolute(x), _ONE)),
    "Swish": swish,
    "Tan": lambda x, /: div(unit("sin", x), unit("cos", x)),
}
