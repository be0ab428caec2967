"""Normalizations."""

import numpy as np

from nnbuild.core.errors import InputError
from nnbuild.files.onnx import constants
from nnbuild.files.onnx.operations.arithmetic import add, mul, sub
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


OPERATIONS: Operations = {"BatchNormalization": batch_normalization}
