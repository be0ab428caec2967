"""Normalizations, and the softmax."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from nnbuild.core.errors import InputError
from nnbuild.core.number_formats import FLOAT32
from nnbuild.files.onnx import constants
from nnbuild.files.onnx.operations.arithmetic import add, div, mul, sub, unit
from nnbuild.files.onnx.operations.curves import power
from nnbuild.files.onnx.operations.kinks import absolute, halved, in_pairs
from nnbuild.files.onnx.operations.moves import concat
from nnbuild.files.onnx.operations.reductions import (
    average,
    log_add_exp,
    reduced,
    total,
    total_of_squares,
)
from nnbuild.files.onnx.tensors import Operations, Tensor, Value, constant, signal

_DEFAULT_EPSILON = float(np.float32(1e-5))


def batch_normalization(
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    /,
    *,
    epsilon: float = _DEFAULT_EPSILON,
    momentum: float = 0.9,
    spatial: int = 1,
    is_test: int = 1,
    training_mode: int = 0,
) -> Tensor:
    """Runtimes multiply out `(x - mean) * factor + bias`, which the bound on rounding allows for."""
    if training_mode or not is_test:
        raise InputError("it is in training mode; export the model for inference")
    x = signal(x)
    shape = (x.shape[1:2] or (1,)) + (1,) * (x.ndim - 2) if spatial else x.shape[1:]
    scale, bias, mean, variance = (
        constant(c).reshape(shape) for c in (scale, bias, mean, variance)
    )
    if (variance < 0).any():
        raise InputError("a variance is negative")
    factors, doubt = constants.over_root(x.forms.circuit, scale, variance, epsilon)
    x.doubt(doubt)
    return add(mul(sub(x, mean), factors), bias)


def _standardized(x: Tensor, first: int, epsilon: float, *, centred: bool = True) -> Tensor:
    """Over the axes from the first on. A half type works this out in float32."""
    axes, dtype = range(normalize_axis_index(first, x.ndim), x.ndim), x.forms.dtype
    x = x.holding(x.forms.cast(dtype.working))
    x = sub(x, reduced(average, x, axes)) if centred else x
    variance = add(reduced(average, mul(x, x), axes), np.array(epsilon))
    y = mul(x, power(variance, np.array(-0.5)))
    return y.holding(y.forms.cast(dtype))


def _scaled(x: Tensor, scale: Value, bias: Value | None) -> Tensor:
    y = mul(x, scale) if bias is None else add(mul(x, scale), bias)
    if y.shape != x.shape:
        raise ValueError
    return y


def layer_normalization(
    x: Value,
    scale: Value,
    bias: Value | None = None,
    /,
    *,
    axis: int = -1,
    epsilon: float = _DEFAULT_EPSILON,
    stash_type: int = 1,
) -> Tensor:
    return _scaled(_standardized(signal(x), axis, epsilon), scale, bias)


def rms_normalization(
    x: Value,
    scale: Value,
    /,
    *,
    axis: int = -1,
    epsilon: float = _DEFAULT_EPSILON,
    stash_type: int = 1,
) -> Tensor:
    return _scaled(_standardized(signal(x), axis, epsilon, centred=False), scale, None)


def group_normalization(
    x: Value,
    scale: Value,
    bias: Value,
    /,
    *,
    epsilon: float = _DEFAULT_EPSILON,
    num_groups: int,
    stash_type: int = 1,
) -> Tensor:
    """There is a scale and a bias for each channel; before opset 21, for each group."""
    if stash_type != 1:
        raise InputError("its stash_type must be float32")
    return _in_groups(_from_moments, x, scale, bias, epsilon, num_groups)


def _from_moments(x: Tensor, first: int, epsilon: float) -> Tensor:
    """The standard defines it in float32, with a variance of E[x^2] - E[x]^2, where digits cancel."""
    axes, dtype = range(first, x.ndim), x.forms.dtype
    x = x.holding(x.forms.cast(FLOAT32))
    mean = reduced(average, x, axes)
    centred = sub(x, mean)
    variance, as_run = (
        reduced(average, mul(centred, centred), axes),
        sub(reduced(average, mul(x, x), axes), mul(mean, mean)),
    )
    variance = variance.holding(replace(as_run.forms, exact=variance.forms.exact))
    y = mul(centred, power(add(variance, np.array(epsilon)), np.array(-0.5)))
    return y.holding(y.forms.cast(dtype))


def _in_groups(
    standardized: Callable[[Tensor, int, float], Tensor],
    x: Value,
    scale: Value,
    bias: Value,
    epsilon: float,
    num_groups: int,
) -> Tensor:
    x, (samples, channels, *sizes) = signal(x), x.shape
    groups = x.holding(x.forms, (samples, num_groups, channels // num_groups, *sizes))
    if num_groups < 1 or groups.size != x.size:
        raise ValueError
    scale, bias = (
        constant(each).reshape(num_groups, -1, *[1] * len(sizes)) for each in (scale, bias)
    )
    return x.holding(_scaled(standardized(groups, 2, epsilon), scale, bias).forms)


def instance_normalization(
    x: Value, scale: Value, bias: Value, /, *, epsilon: float = _DEFAULT_EPSILON
) -> Tensor:
    return _in_groups(_standardized, x, scale, bias, epsilon, x.shape[1])


def lp_normalization(x: Value, /, *, axis: int = -1, p: int = 2) -> Tensor:
    if p == 2:
        return mul(x, power(reduced(total_of_squares, x, [axis]), np.array(-0.5)))
    if p != 1:
        raise ValueError
    # Sigmoids are positive, and without Abs it is plain to see that their sum is too.
    return div(x, reduced(total, x if signal(x).forms.gate_of else absolute(x), [axis]))


def softmax(x: Value, /, *, axis: int = -1) -> Tensor:
    """As the sigmoid of each entry's lead over all the others, it has no quotient to bound."""
    x, last = signal(x), np.moveaxis(signal(x).index, axis, -1)
    if last.shape[-1] == 1:
        return x.holding(x.spread(np.ones(()), x.shape))
    others = _of_the_others(x.take(last))
    return unit("sigmoid", sub(x, others.take(np.moveaxis(others.index, -1, axis))))


def _of_the_others(x: Tensor) -> Tensor:
    """For each entry, the log-sum-exp of the others on the last axis. It goes up a tree and down."""
    half, is_odd = divmod((picks := x.index).shape[-1], 2)
    if (half, is_odd) == (1, 0):
        return x.take(picks[..., ::-1])
    outside = _of_the_others(halved(log_add_exp, x, picks))
    fellows = x.take(np.roll(picks[..., : 2 * half], half, -1))
    paired = log_add_exp(fellows, outside.take(np.tile(outside.index[..., :half], 2)))
    return (
        signal(concat(paired, outside.take(outside.index[..., -1:]), axis=-1)) if is_odd else paired
    )


def log_softmax(x: Value, /, *, axis: int = -1) -> Tensor:
    return sub(x, reduced(lambda x, picks: in_pairs(log_add_exp, x, picks), x, [axis]))


def over_later_axes(how: Callable[[Value], Tensor], x: Value, /, *, axis: int = 1) -> Tensor:
    """Before opset 13, a softmax takes the axes from this one on as one."""
    x, axis = signal(x), normalize_axis_index(axis, x.ndim)
    return x.holding(how(x.take(x.index.reshape(*x.shape[:axis], -1))).forms)


OPERATIONS: Operations = {
    "BatchNormalization": batch_normalization,
    "GroupNormalization": group_normalization,
    "InstanceNormalization": instance_normalization,
    "LayerNormalization": layer_normalization,
    "LogSoftmax": log_softmax,
    "LpNormalization": lp_normalization,
    "RMSNormalization": rms_normalization,
    "Softmax": softmax,
}
