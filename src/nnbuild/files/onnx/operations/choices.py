"""Comparisons, and what jumps with them. A truth value is a signal that is 1 or 0."""

from dataclasses import replace
from functools import partial

import numpy as np

from nnbuild.core.number_formats import FLOAT64, FORMATS
from nnbuild.files.onnx.operations.arithmetic import add, mul, neg, sub, unit
from nnbuild.files.onnx.sparse import Array
from nnbuild.files.onnx.tensors import (
    Operations,
    Tensor,
    Value,
    constant,
    signal,
)
from nnbuild.files.tracing import Traced, stack

_ZERO, _ONE = np.array(0.0), np.array(1.0)


def greater(a: Value, b: Value, /, *, broadcast: int = 0) -> Tensor:
    lead = sub(a, b)
    return replace(unit("step", lead), lead=lead.forms)


def not_(x: Value, /) -> Tensor:
    x = signal(x)
    return replace(sub(_ONE, x), lead=x.lead and -x.lead)


def and_(a: Value, b: Value, /, *, broadcast: int = 0) -> Tensor:
    return mul(_number(a), _number(b))


def or_(a: Value, b: Value, /, *, broadcast: int = 0) -> Tensor:
    return sub(add(_number(a), _number(b)), and_(a, b))


def _number(truth: Value) -> Value:
    return truth if isinstance(truth, Tensor) else truth.astype(np.float64)


def where(condition: Value, a: Value, b: Value, /) -> Tensor:
    shape = np.broadcast_shapes(condition.shape, a.shape, b.shape)
    x = signal(a, b, condition)
    if not isinstance(condition, Tensor):
        truths = x.sample(condition.astype(bool, casting="no"), shape)
        picks = np.arange(len(truths)) + len(truths) * ~truths
        return x.holding(stack([x.spread(a, shape), x.spread(b, shape)]).take(picks), shape)
    if condition.lead and x is not condition:
        lead = x.spread(condition.holding(condition.lead), shape)
        if joined := _joined(lead, x.spread(a, shape), x.spread(b, shape)):
            return x.holding(joined, shape)
    # Neither product rounds, and a huge value in one branch cannot swamp the other.
    dtype = FORMATS.get(constant(a).dtype.name, FLOAT64) if x is condition else x.forms.dtype
    gate = condition.holding(condition.forms.cast(dtype))
    return add(_gated(gate, a), _gated(sub(_ONE, gate), b))


def _gated(truths: Tensor, branch: Value) -> Tensor:
    if not isinstance(branch, Tensor):
        return mul(truths, branch)
    shape = np.broadcast_shapes(truths.shape, branch.shape)
    return branch.holding(branch.spread(branch, shape).where(branch.spread(truths, shape)), shape)


def _joined(lead: Traced, a: Traced, b: Traced) -> Traced | None:
    """If the branches meet where the comparison turns, the result is the larger or the smaller."""
    gap = a + -b
    if (ratios := gap.exact.ratios_to(lead.exact)) is None:
        return None
    signs = np.copysign(np.ones(len(ratios)), ratios)
    extreme = a.scale(signs).larger(b.scale(signs)).scale(signs)
    # A run compares rounded values, so it may take the other branch.
    return extreme.selected(lead.scale(np.abs(ratios)), a, b)


def sign(x: Value, /) -> Tensor:
    return sub(unit("step", x), unit("step", neg(x)))


def equal(a: Value, b: Value, /, *, broadcast: int = 0) -> Tensor:
    return sub(sub(_ONE, greater(a, b)), greater(b, a))


def _never(x: Value, /, *, detect_negative: int = 1, detect_positive: int = 1) -> Array:
    """A network is checked only where all of its values are numbers, and so are its runs."""
    if not (x := signal(x)).is_input:
        x.forms.trace.must_be_finite.append(x.forms)
    return np.zeros(x.shape, bool)


TRUTHS: Operations = {
    "And": and_,
    "Equal": equal,
    "Greater": greater,
    "GreaterOrEqual": lambda a, b, /: not_(greater(b, a)),
    "Less": lambda a, b, /, *, broadcast=0: greater(b, a),
    "LessOrEqual": lambda a, b, /: not_(greater(a, b)),
    "Not": not_,
    "Or": or_,
}
OPERATIONS: Operations = TRUTHS | {
    "Ceil": lambda x, /: neg(unit("floor", neg(x))),
    "Floor": partial(unit, "floor"),
    "IsInf": _never,
    "IsNaN": _never,
    "Round": partial(unit, "round"),
    "Sign": sign,
    "ThresholdedRelu": lambda x, /, *, alpha=1.0: where(greater(x, np.array(alpha)), x, _ZERO),
    "Where": where,
}
