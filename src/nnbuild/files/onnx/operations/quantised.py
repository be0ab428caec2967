"""Quantisation. A quantised signal holds its whole numbers in float32 or a wider type."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from nnbuild.core.errors import InputError
from nnbuild.core.number_formats import FORMATS
from nnbuild.files.folding import is_float
from nnbuild.files.onnx.operations.arithmetic import add, div, mul, sub, unit
from nnbuild.files.onnx.operations.kinks import clip
from nnbuild.files.onnx.sparse import Array, Shape
from nnbuild.files.onnx.tensors import (
    FLOAT_TYPES,
    WHOLE_TYPES,
    Operations,
    Tensor,
    Value,
    constant,
    signal,
)

_KINDS = ("int8", "uint8", "int16", "uint16")


def _laid_out(values: Array, shape: Shape, axis: int, block_size: int) -> Array:
    """Scales or zero points, which may be one for all, one for each slice, or one for each block."""
    if values.size == 1 and not block_size:
        return values.reshape(())
    axis = normalize_axis_index(axis, len(shape))
    if not block_size:
        return values.reshape(shape[axis], *[1] * (len(shape) - axis - 1))
    if block_size < 0 or values.shape[axis] != -(-shape[axis] // block_size):
        raise ValueError
    return values.take(np.arange(shape[axis]) // block_size, axis).reshape(shape)


def quantize(
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    /,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    x, scale = signal(x), constant(scale)
    kind = WHOLE_TYPES.get(output_dtype) if output_dtype else "uint8"
    zero = np.zeros(scale.shape, kind) if zero_point is None else constant(zero_point)
    if zero.dtype.name not in _KINDS:
        raise InputError(f"it must give {', '.join(_KINDS)}")
    if x.forms.dtype != (FLOAT_TYPES[precision] if precision else scale.dtype.name):
        raise InputError("it must divide in the type of its input")
    scale, zero = (_laid_out(each, x.shape, axis, block_size) for each in (scale, zero))
    whole, least, most = unit("round", div(x, scale)), *_ends(zero.dtype)
    whole = whole.holding(whole.forms.cast(x.forms.dtype.working))
    # Counted from the least, they are saturated by two ReLUs and not four.
    return add(clip(add(whole, zero - least), 0.0, most - least), least)


def _ends(dtype: np.dtype) -> tuple[Array, Array]:
    return np.array(np.iinfo(dtype).min, float), np.array(np.iinfo(dtype).max, float)


def steps_and_scales(
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    /,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> tuple[Any, Array]:
    """The two factors of DequantizeLinear's result."""
    scale = _laid_out(constant(scale), x.shape, axis, block_size)
    if not is_float(scale) or (output_dtype and FLOAT_TYPES[output_dtype] != scale.dtype.name):
        raise InputError("it must give the type of its scale, which must be a float")
    zero = _laid_out(
        constant(0 if zero_point is None else zero_point),
        x.shape,
        axis,
        block_size * (zero_point is not None),
    )
    if isinstance(x, Tensor):
        return sub(x, zero.astype(np.float64)), scale
    return np.asarray(x.astype(np.int64, casting="safe") - zero), scale


def dequantize(*operands: Any, **attributes: Any) -> Tensor:
    steps, scale = steps_and_scales(*operands, **attributes)
    y = mul(steps, scale)
    return y.holding(y.forms.cast(FORMATS[scale.dtype.name]))


OPERATIONS: Operations = {"DequantizeLinear": dequantize, "QuantizeLinear": quantize}
