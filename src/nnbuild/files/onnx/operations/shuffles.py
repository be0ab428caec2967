"""Rarer ways of moving entries. onnx's own evaluator moves their numbers, which tells where they go."""

from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from onnx import defs

from nnbuild.core.errors import InputError
from nnbuild.files.folding import require_small
from nnbuild.files.onnx import reference
from nnbuild.files.onnx.operations.moves import concat, filled, flatten
from nnbuild.files.onnx.tensors import (
    Operations,
    Tensor,
    Value,
    constant,
    integers,
    signal,
)

_OPSET = defs.onnx_opset_version()
"""Later opsets have only added to these operations, and one too new is refused before."""
_REPEATING = {
    (b"asymmetric", b"floor"),
    *(
        (centres, b"round_prefer_" + tie)
        for centres in (b"half_pixel", b"half_pixel_symmetric", b"pytorch_half_pixel")
        for tie in (b"floor", b"ceil")
    ),
    (b"tf_half_pixel_for_nn", b"floor"),
}
"""The ways of finding the nearest entry that repeat each one, if the scale is a whole number."""


def shuffle(name: str, x: Value, /, *others: Value | None, **attributes: Any) -> Tensor:
    """The entries are numbered from 1, so that a 0 in the result is a zero."""
    x, fixed = signal(x), [None if each is None else constant(each) for each in others]
    (numbers,) = reference.run(name, _OPSET, [x.index + 1, *fixed], attributes)
    return filled(x, numbers - 1, np.zeros(()))


def scatter(name: str, x: Value, indices: Value, updates: Value, /, **attributes: Any) -> Tensor:
    if attributes.get("reduction", b"none") != b"none":
        raise InputError("it is supported only with no reduction")
    axis = int(signal(x, updates).batch > 1)
    both = signal(concat(flatten(x, axis=axis), flatten(updates, axis=axis), axis=1))
    old, new = np.split(both.index, [x.size // both.batch], axis=1)
    operands = [old.reshape(x.shape), constant(indices), new.reshape(updates.shape)]
    (picks,) = reference.run(name, _OPSET, operands, attributes)
    if not np.isin(new, picks).all():
        raise InputError("it writes twice to one place, so runtimes disagree on the result")
    return both.take(picks)


def resize(
    x: Value,
    roi: Value | None = None,
    scales: Value | None = None,
    sizes: Value | None = None,
    /,
    *,
    antialias: int = 0,
    axes: Any = None,
    coordinate_transformation_mode: bytes = b"half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: bytes = b"stretch",
    mode: bytes = b"nearest",
    nearest_mode: bytes = b"round_prefer_floor",
) -> Tensor:
    x, axes = signal(x), normalize_axis_tuple(range(x.ndim) if axes is None else axes, x.ndim)
    if sizes is not None and sizes.size:
        scales = np.array(
            [size / x.shape[a] for size, a in zip(integers(sizes), axes, strict=True)]
        )
    counts = constant(scales).astype(np.float64)
    if (
        (mode, keep_aspect_ratio_policy) != (b"nearest", b"stretch")
        or (coordinate_transformation_mode, nearest_mode) not in _REPEATING
        or not ((counts >= 1) & (counts % 1 == 0)).all()
    ):
        raise InputError("it is supported only where it repeats each entry a whole number of times")
    require_small(x.size * prod(map(int, counts)))
    picks = x.index
    for axis, count in zip(axes, counts, strict=True):
        picks = picks.repeat(int(count), axis)
    return x.take(picks)


def upsample(x: Value, /, scales: Any, *, mode: bytes = b"nearest") -> Tensor:
    """Also Resize, in opset 10."""
    return resize(x, None, constant(scales), mode=mode)


OPERATIONS: Operations = {
    **{
        name: partial(shuffle, name)
        for name in ("Compress", "DepthToSpace", "GatherND", "SpaceToDepth", "Trilu")
    },
    **{name: partial(scatter, name) for name in ("ScatterElements", "ScatterND")},
    "Resize": resize,
    "Upsample": upsample,
}
