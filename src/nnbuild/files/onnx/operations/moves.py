"""Operations that change no entry, and only choose, repeat or rearrange them."""

from dataclasses import replace
from itertools import accumulate, pairwise
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from onnx import TensorProto, helper

from nnbuild.core.errors import InputError, brief
from nnbuild.core.layer import Integers
from nnbuild.core.number_formats import FLOAT32, FLOAT64
from nnbuild.files.folding import exact, is_float, require_small
from nnbuild.files.onnx.sparse import Array, Sparse
from nnbuild.files.onnx.tensors import (
    FLOAT_TYPES,
    WHOLE_TYPES,
    Operations,
    Tensor,
    Value,
    constant,
    integers,
    move,
    signal,
)
from nnbuild.files.tracing import stack


def cast(x: Value, /, *, to: int, saturate: int = 1, round_mode: bytes = b"up") -> Value:
    dtype = FLOAT_TYPES.get(to)
    if isinstance(x, Tensor):
        # Rounding the input to float32 is part of running any float32 network.
        is_wide = dtype == FLOAT32 and (x.is_input or x.forms.dtype != FLOAT64)
        if dtype and (is_wide or x.is_whole or dtype in (FLOAT64, x.forms.dtype)):
            return replace(x, forms=x.forms.cast(dtype), is_whole=False, is_truth=False, lead=None)
        if to in WHOLE_TYPES and x.is_truth:
            return x
    elif dtype:
        return dtype.rounded(x).astype(dtype)
    elif to in WHOLE_TYPES:
        whole = x.astype(WHOLE_TYPES[to])
        # The standard leaves open what becomes of a float that is out of range.
        if to == TensorProto.BOOL or not is_float(x) or (whole == np.trunc(x)).all():
            return whole
    name = TensorProto.DataType.Name(to)
    raise InputError(f"a cast to {name} here may change the values; export the model in one type")


def cast_like(x: Value, like: Value, /, **attributes: Any) -> Value:
    if isinstance(like, Tensor) and like.is_whole:
        raise InputError("a cast to the type of a signal is supported only for floats")
    dtype = np.dtype(like.forms.dtype) if isinstance(like, Tensor) else like.dtype
    return cast(x, to=helper.np_dtype_to_tensor_dtype(dtype), **attributes)


def dropout(
    x: Value, /, ratio: Any = None, training: Any = None, *, seed: int = 0, is_test: int = 1
) -> Value:
    if not is_test or constant(training).any():
        raise InputError("it is random in training mode; export the model for inference")
    return x


def reshape(x: Value, shape: Value, /, *, allowzero: int = 0) -> Value:
    sizes = [n if n or allowzero else x.shape[axis] for axis, n in enumerate(integers(shape))]
    return move(x, lambda array: array.reshape(sizes))


def flatten(x: Value, /, *, axis: int = 1) -> Value:
    if abs(axis) > x.ndim:
        raise ValueError
    return move(x, lambda array: array.reshape(prod(x.shape[:axis]), -1))


def squeeze(x: Value, /, axes: Any = None) -> Value:
    chosen = None if axes is None else tuple(integers(axes))
    return move(x, lambda array: array.squeeze(chosen or None))


def unsqueeze(x: Value, /, axes: Any) -> Value:
    return move(x, lambda array: np.expand_dims(array, integers(axes)))


def transpose(x: Value | Sparse, /, *, perm: list[int] | None = None) -> Any:
    if isinstance(x, Sparse):
        return x if normalize_axis_tuple(perm or (1, 0), 2) == (0, 1) else x.transposed()
    return move(x, lambda array: array.transpose(perm))


def gather(x: Value, indices: Value, /, *, axis: int = 0) -> Value:
    require_small(x.size // x.shape[axis] * indices.size)
    picks = constant(indices).astype(np.int64, casting="safe")
    return move(x, lambda array: array.take(picks, axis))


def slice_(x: Value, /, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Value:
    starts, ends = integers(starts), integers(ends)
    axes = normalize_axis_tuple(range(len(starts)) if axes is None else integers(axes), x.ndim)
    steps = [1] * len(starts) if steps is None else integers(steps)
    cuts = [slice(None)] * x.ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Going backward from before the first entry, ONNX takes that entry and Python none.
        cuts[axis] = slice(max(start, -x.shape[axis]), end, step)
    return move(x, lambda array: array[tuple(cuts)])


def split(x: Value, /, split: Any = None, *, axis: int = 0, num_outputs: int) -> list[Value]:
    length = x.shape[axis]
    sizes = [-(-length // num_outputs)] * num_outputs if split is None else integers(split)
    if split is not None and (sum(sizes) != length or min(sizes) < 0):
        raise ValueError
    return [slice_(x, [start], [end], [axis]) for start, end in pairwise([0, *accumulate(sizes)])]


def concat(*parts: Value, axis: int) -> Value:
    require_small(sum(part.size for part in parts))
    if not any(isinstance(part, Tensor) for part in parts):
        return np.concatenate([constant(part) for part in parts], axis)
    x = signal(*parts)
    forms = [x.spread(part, part.shape) for part in parts]
    joined = x.holding(stack(forms), (x.batch, sum(part.size for part in forms)))
    pieces = np.split(joined.index, np.cumsum([part.size for part in forms[:-1]], dtype=int), 1)
    picks = [piece.reshape(part.shape) for piece, part in zip(pieces, parts)]
    return joined.take(np.concatenate(picks, axis))


def expand(x: Value, shape: Value, /) -> Value:
    full = np.broadcast_shapes(x.shape, tuple(integers(shape)))
    require_small(prod(full))
    return move(x, lambda array: np.broadcast_to(array, full))


def tile(x: Value, repeats: Value, /) -> Value:
    counts = integers(repeats)
    if len(counts) != x.ndim or min(counts, default=0) < 0:
        raise ValueError
    require_small(max(x.size, 1) * prod(max(count, 1) for count in counts))
    return move(x, lambda array: np.tile(array, counts))


def pad(
    x: Value,
    /,
    pads: Any,
    value: Any = None,
    axes: Any = None,
    *,
    mode: bytes = b"constant",
) -> Value:
    """A negative pad cuts entries off, before any are added."""
    widths, margins = integers(pads), [(0, 0)] * x.ndim
    axes = normalize_axis_tuple(range(x.ndim) if axes is None else integers(axes), x.ndim)
    for axis, before, after in zip(axes, widths[: len(axes)], widths[len(axes) :], strict=True):
        margins[axis] = before, after
    cuts = [slice(max(-a, 0), size + min(b, 0)) for size, (a, b) in zip(x.shape, margins)]
    margins = [(max(a, 0), max(b, 0)) for a, b in margins]
    if any(cut.start > cut.stop for cut in cuts):
        raise ValueError
    require_small(prod(max(size + sum(pair), 1) for size, pair in zip(x.shape, margins)))
    if mode in (b"edge", b"reflect", b"wrap"):
        how: Any = mode.decode()
        return move(x, lambda array: np.pad(array[*cuts], margins, how))
    if mode != b"constant":
        raise InputError(f"mode '{brief(mode.decode())}' is not supported")
    filling = constant(0.0 if value is None else value).reshape(())
    if not isinstance(x, Tensor):
        return np.pad(x[*cuts], margins, constant_values=filling)
    return filled(x, np.pad(x.index[*cuts], margins, constant_values=-1), filling)


def filled(x: Tensor, picks: Integers, filling: Array) -> Tensor:
    """`x.flat[picks]`, with the filling where a pick is -1."""
    if (picks >= 0).all():
        return x.take(picks)
    own = x.forms.size
    sample = x.sample(picks, picks.shape, own)
    forms = stack([x.forms, x.forms.constant(exact(filling).reshape(1))])
    return x.holding(forms.take(np.where(sample < 0, own, sample)), picks.shape)


def gather_elements(x: Value, indices: Value, /, *, axis: int = 0) -> Value:
    picks = constant(indices).astype(np.int64, casting="safe")
    places: list[Any] = list(np.indices(picks.shape, sparse=True))
    places[axis] = picks
    if picks.ndim != x.ndim:
        raise ValueError
    return move(x, lambda array: array[*places])


def shape_of(x: Value, /, *, start: int = 0, end: int | None = None) -> Array:
    return np.array(x.shape[start:end], dtype=np.int64)


def constant_node(**forms: Any) -> Array:
    ((form, value),) = forms.items()
    if form not in (
        "value",
        "sparse_value",
        "value_float",
        "value_floats",
        "value_int",
        "value_ints",
    ):
        raise InputError("only constants of numbers are supported")
    return np.asarray(value, np.float32 if form.startswith("value_float") else None)


OPERATIONS: Operations = {
    "Cast": cast,
    "CastLike": cast_like,
    "Concat": concat,
    "Constant": constant_node,
    "Dropout": dropout,
    "Expand": expand,
    "Flatten": flatten,
    "Gather": gather,
    "GatherElements": gather_elements,
    "Identity": lambda x, /: x,
    "Pad": pad,
    "Reshape": reshape,
    "Shape": shape_of,
    "Size": lambda x, /: np.array(x.size, np.int64),
    "Slice": slice_,
    "Split": split,
    "Squeeze": squeeze,
    "Tile": tile,
    "Transpose": transpose,
    "Unsqueeze": unsqueeze,
}
"""These take constants as well as signals."""
