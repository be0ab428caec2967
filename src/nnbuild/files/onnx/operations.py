"""What each ONNX operation does to tensors of affine functions.

A function's parameters are the operation's inputs and attributes, under ONNX's own names. So an
attribute that is not listed is refused, and never ignored.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate, pairwise
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import TensorProto

from nnbuild.core.errors import InputError
from nnbuild.core.layer import Integers
from nnbuild.core.number_formats import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, NumberFormat
from nnbuild.files.folding import exact, is_float, require_small
from nnbuild.files.tracing import Traced, stack

Array = NDArray[Any]
Shape = tuple[int, ...]

FLOAT_TYPES: dict[int, NumberFormat] = {
    TensorProto.FLOAT16: FLOAT16,
    TensorProto.BFLOAT16: BFLOAT16,
    TensorProto.FLOAT: FLOAT32,
    TensorProto.DOUBLE: FLOAT64,
}
_INTEGER_TYPES: dict[int, str] = {TensorProto.INT32: "int32", TensorProto.INT64: "int64"}
_DEFAULT_LEAK = float(np.float32(0.01))


class NotABatchError(Exception):
    """A step does not treat the slices along the first axis separately and alike."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value that depends on the input. `forms` has the entries of one sample, in C order.

    If `batch` is above 1 it is the length of the first axis, and every step checks that the other
    samples fare as the first does.
    """

    forms: Traced
    shape: Shape
    batch: int
    is_input: bool = False

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def index(self) -> Integers:
        """Each entry's number. Moving these about tells where the entries go."""
        self.forms.circuit.spend(self.size)
        return np.arange(self.size).reshape(self.shape)

    def holding(self, forms: Traced, shape: Shape | None = None) -> "Tensor":
        return Tensor(forms, self.shape if shape is None else shape, self.batch)

    def take(self, picks: Integers) -> "Tensor":
        forms = self.forms.take(self._sample(picks, picks.shape, self.forms.size))
        return replace(self, forms=forms, shape=picks.shape)

    def weighted_sums(self, picks: Integers, weights: Array) -> "Tensor":
        """The sum over the last axis of `weights * self.flat[picks]`, with broadcasting."""
        shape = np.broadcast_shapes(picks.shape, weights.shape)
        if self.batch > 1 and len(shape) < 2:
            raise NotABatchError
        picks = self._sample(picks, shape, self.forms.size).reshape(-1, shape[-1])
        weights = self._sample(exact(weights), shape).reshape(-1, shape[-1])
        return self.holding(self.forms.transform(picks, weights), shape[:-1])

    def spread(self, value: "Value", shape: Shape) -> Traced:
        """This or another value, broadcast to a shape."""
        if not isinstance(value, Tensor):
            return self.forms.constant(self._sample(exact(value), shape))
        if value.shape == shape:
            return value.forms
        return value.forms.take(value._sample(value.index, shape, value.forms.size))

    def clip(self, low: Array, high: Array) -> "Tensor":
        shape = np.broadcast_shapes(self.shape, low.shape, high.shape)
        lows, highs = (self._sample(_limit(limit), shape) for limit in (low, high))
        return self.holding(self.spread(self, shape).clip(lows, highs), shape)

    def _sample(self, array: Array, shape: Shape, stride: int = 0) -> Array:
        """The first sample's part of a broadcast array. Picks must advance by `stride` a sample."""
        if 0 in shape:
            raise InputError("the result is empty")
        self.forms.circuit.spend(prod(shape) // self.batch)
        if self.batch == 1:
            return np.broadcast_to(array, shape).ravel()
        array = array.reshape((1,) * (len(shape) - array.ndim) + array.shape)
        if shape[:1] != (self.batch,) or (stride and len(array) != self.batch):
            raise NotABatchError
        samples = array.reshape(len(array), -1)
        expected = samples[0]
        if stride:
            expected = expected + np.outer(np.arange(self.batch) * stride, expected >= 0)
        if (samples != expected).any():
            raise NotABatchError
        return np.broadcast_to(array[:1], (1, *shape[1:])).ravel()


Value = Tensor | Array


def _limit(limit: Array) -> Array:
    floats = limit.astype(np.float64)
    if (floats != limit).any():
        raise InputError("a limit is NaN or not a float")
    return floats


def _variable(*values: Value | None) -> Tensor:
    for value in values:
        if isinstance(value, Tensor):
            return value
    raise InputError("not supported on constants alone")


def _constant(value: Any) -> Array:
    if isinstance(value, Tensor):
        raise InputError("needs a constant where it has a value that depends on the input")
    return np.asarray(value)


def _integers(value: Any) -> list[int]:
    return [operator.index(item) for item in _constant(value).ravel()]


def _move(x: Value, how: Callable[[Array], Array]) -> Value:
    """Rearrange the entries as `how` rearranges an array's."""
    return x.take(np.asarray(how(x.index))) if isinstance(x, Tensor) else np.asarray(how(x))


# Arithmetic. Up to opset 6, `broadcast` allowed a special case of what is now always allowed.


def add(a: Value, b: Value, /, *, broadcast: int = 0) -> Tensor:
    x, shape = _variable(a, b), np.broadcast_shapes(a.shape, b.shape)
    return x.holding(x.spread(a, shape) + x.spread(b, shape), shape)


def neg(x: Value, /) -> Value:
    return x.holding(-x.forms) if isinstance(x, Tensor) else np.asarray(-x)


def sub(a: Value, b: Value, /, *, broadcast: int = 0) -> Tensor:
    return add(a, neg(b))


def mul(a: Value, b: Value, /, *, broadcast: int = 0) -> Tensor:
    x = _variable(a, b)
    return x.weighted_sums(x.index[..., None], _constant(b if x is a else a)[..., None])


def div(a: Value, b: Value, /, *, broadcast: int = 0) -> Tensor:
    divisors, x = exact(_constant(b)), _variable(a)
    shape = np.broadcast_shapes(x.shape, divisors.shape)
    return x.holding(x.spread(x, shape).divide(x._sample(divisors, shape)), shape)


def scaler(x: Value, /, *, offset: list[float], scale: list[float]) -> Tensor:
    single = _variable(cast(x, to=TensorProto.FLOAT))
    scaled = mul(sub(single, np.array(offset)), np.array(scale))
    if scaled.shape != x.shape or x.ndim > 2:
        raise ValueError
    return scaled


# Linear maps.


def matmul(a: Value, b: Value, /) -> Tensor:
    x = _variable(a, b)
    left, right = (x.index, _constant(b)) if x is a else (_constant(a), x.index)
    # Line up rows and columns so that the sum runs over the last axis of both.
    if right.ndim > 1:
        right = right.swapaxes(-1, -2)
        if left.ndim > 1:
            left, right = left[..., None, :], right[..., None, :, :]
    if left.shape[-1] != right.shape[-1]:
        raise ValueError
    return x.weighted_sums(left, right) if x is a else x.weighted_sums(right, left)


def gemm(
    a: Value,
    b: Value,
    c: Value | None = None,
    /,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    broadcast: int = 0,
) -> Tensor:
    if not a.ndim or b.ndim != 2:
        raise ValueError
    if transA and a.ndim > 1:
        a = _move(a, lambda array: array.swapaxes(-1, -2))
    y = matmul(a, transpose(b) if transB else b)
    if alpha != 1:
        y = mul(y, np.array(alpha))
    if c is None:
        return y
    bias = y.holding(y.spread(c, y.shape))
    return add(y, bias if beta == 1 else mul(bias, np.array(beta)))


def as_matrix(a: Value, transposed: bool) -> Value:
    """Up to opset 28, Gemm takes only matrices. But MATLAB keeps a vector in the shape of an image."""
    if a.ndim > 2 and not transposed and prod(a.shape[1:]) == max(a.shape[1:]):
        return flatten(a)
    if a.ndim != 2:
        raise ValueError
    return a


def conv(
    x: Value,
    w: Value,
    bias: Value | None = None,
    /,
    *,
    auto_pad: bytes = b"NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    x, w = _variable(x), _constant(w)
    (samples, channels, *sizes), (filters, depth, *kernel) = x.shape, w.shape
    rank = len(sizes)
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    if (
        {len(kernel), len(strides), len(dilations)} != {rank}
        or min(*strides, *dilations) < 1
        or channels != depth * group
        or list(kernel_shape or kernel) != kernel
    ):
        raise ValueError
    spans = [(taps - 1) * gap + 1 for taps, gap in zip(kernel, dilations)]
    margins = _margins(auto_pad, pads, sizes, spans, strides)
    require_small(samples * channels * prod(n + sum(pair) for n, pair in zip(sizes, margins)))
    padded = np.pad(x.index, [(0, 0), (0, 0), *margins], constant_values=-1)
    windows = sliding_window_view(padded, tuple(spans), tuple(range(2, x.ndim)))
    windows = windows[:, :, *(slice(None, None, step) for step in (*strides, *dilations))]
    require_small(windows.size)
    places = windows.shape[2 : x.ndim]
    picks = windows.reshape(samples, group, depth, prod(places), -1).swapaxes(2, 3)
    y = x.weighted_sums(
        picks.reshape(samples, group, 1, prod(places), -1),
        w.reshape(group, filters // group, 1, depth * prod(kernel)),
    )
    y = y.holding(y.forms, (samples, filters, *places))
    return y if bias is None else add(y, _constant(bias).reshape(filters, *[1] * rank))


def _margins(
    mode: bytes, pads: Sequence[int], sizes: list[int], spans: list[int], strides: Sequence[int]
) -> list[tuple[int, int]]:
    rank = len(sizes)
    if mode == b"NOTSET" or (mode == b"VALID" and not any(pads)):
        pads = pads or [0] * (2 * rank)
        return list(zip(pads[:rank], pads[rank:], strict=True))
    totals = [span - 1 - (size - 1) % step for size, span, step in zip(sizes, spans, strides)]
    # ONNX does not say where the windows start if they leave more than one entry over.
    if mode not in (b"SAME_UPPER", b"SAME_LOWER") or any(pads) or min(totals) < -1:
        raise InputError("this use of auto_pad is not supported")
    halves = [(max(total, 0) // 2, (total + 1) // 2) for total in totals]
    return halves if mode == b"SAME_UPPER" else [(more, less) for less, more in halves]


# Piecewise-linear functions.


def relu(x: Value, /) -> Tensor:
    x = _variable(x)
    return x.holding(x.forms.relu())


def prelu(x: Value, slope: Value, /) -> Tensor:
    return sub(relu(x), mul(relu(neg(x)), slope))


def leaky_relu(x: Value, /, *, alpha: float = _DEFAULT_LEAK) -> Tensor:
    return prelu(x, np.array(alpha))


def clip(x: Value, /, min: Any = None, max: Any = None) -> Tensor:
    low, high = -np.inf if min is None else min, np.inf if max is None else max
    return _variable(x).clip(_constant(low).reshape(()), _constant(high).reshape(()))


def maximum(a: Value, b: Value, /) -> Value:
    x = _variable(a, b)
    other = b if x is a else a
    if isinstance(other, Tensor):
        shape = np.broadcast_shapes(x.shape, other.shape)
        return x.holding(x.spread(x, shape).larger(x.spread(other, shape)), shape)
    return x.clip(other, np.array(np.inf))


def minimum(a: Value, b: Value, /) -> Value:
    return neg(maximum(neg(a), neg(b)))


# Steps that change no entry.


def cast(x: Value, /, *, to: int, saturate: int = 1, round_mode: bytes = b"up") -> Value:
    dtype = FLOAT_TYPES.get(to)
    if isinstance(x, Tensor):
        # Rounding the input to float32 is part of running any float32 network.
        is_wide = dtype == FLOAT32 and (x.is_input or x.forms.dtype != FLOAT64)
        if dtype and (is_wide or dtype in (FLOAT64, x.forms.dtype)):
            return replace(x, forms=x.forms.cast(dtype))
    elif dtype and (is_float(x) or x.dtype.kind == "i"):
        return dtype.rounded(x).astype(dtype)
    elif to in _INTEGER_TYPES and x.dtype.kind == "i":
        return x.astype(_INTEGER_TYPES[to])
    raise InputError(f"a cast to {TensorProto.DataType.Name(to)} here would change the values")


def dropout(
    x: Value, /, ratio: Any = None, training: Any = None, *, seed: int = 0, is_test: int = 1
) -> Value:
    if not is_test or _constant(training).any():
        raise InputError("it is random in training mode; export the model for inference")
    return x


def reshape(x: Value, shape: Value, /, *, allowzero: int = 0) -> Value:
    sizes = [n if n or allowzero else x.shape[axis] for axis, n in enumerate(_integers(shape))]
    return _move(x, lambda array: array.reshape(sizes))


def flatten(x: Value, /, *, axis: int = 1) -> Value:
    if abs(axis) > x.ndim:
        raise ValueError
    return _move(x, lambda array: array.reshape(prod(x.shape[:axis]), -1))


def squeeze(x: Value, /, axes: Any = None) -> Value:
    chosen = None if axes is None else tuple(_integers(axes))
    return _move(x, lambda array: array.squeeze(chosen or None))


def unsqueeze(x: Value, /, axes: Any) -> Value:
    return _move(x, lambda array: np.expand_dims(array, _integers(axes)))


def transpose(x: Value, /, *, perm: list[int] | None = None) -> Value:
    return _move(x, lambda array: array.transpose(perm))


def gather(x: Value, indices: Value, /, *, axis: int = 0) -> Value:
    require_small(x.size // x.shape[axis] * indices.size)
    picks = _constant(indices).astype(np.int64, casting="safe")
    return _move(x, lambda array: array.take(picks, axis))


def slice_(x: Value, /, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Value:
    starts, ends = _integers(starts), _integers(ends)
    axes = normalize_axis_tuple(range(len(starts)) if axes is None else _integers(axes), x.ndim)
    steps = [1] * len(starts) if steps is None else _integers(steps)
    cuts = [slice(None)] * x.ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Going backward from before the first entry, ONNX takes that entry and Python none.
        cuts[axis] = slice(max(start, -x.shape[axis]), end, step)
    return _move(x, lambda array: array[tuple(cuts)])


def split(x: Value, /, split: Any = None, *, axis: int = 0, num_outputs: int) -> list[Value]:
    length = x.shape[axis]
    sizes = [-(-length // num_outputs)] * num_outputs if split is None else _integers(split)
    if split is not None and (sum(sizes) != length or min(sizes) < 0):
        raise ValueError
    return [slice_(x, [start], [end], [axis]) for start, end in pairwise([0, *accumulate(sizes)])]


def concat(*parts: Value, axis: int) -> Value:
    require_small(sum(part.size for part in parts))
    if not any(isinstance(part, Tensor) for part in parts):
        return np.concatenate([_constant(part) for part in parts], axis)
    x = _variable(*parts)
    forms = [x.spread(part, part.shape) for part in parts]
    joined = x.holding(stack(forms), (x.batch, sum(part.size for part in forms)))
    pieces = np.split(joined.index, np.cumsum([part.size for part in forms[:-1]], dtype=int), 1)
    picks = [piece.reshape(part.shape) for piece, part in zip(pieces, parts)]
    return joined.take(np.concatenate(picks, axis))


def shape_of(x: Value, /, *, start: int = 0, end: int | None = None) -> Array:
    return np.array(x.shape[start:end], dtype=np.int64)


def constant(**forms: Any) -> Array:
    ((form, value),) = forms.items()
    if form not in ("value", "value_float", "value_floats", "value_int", "value_ints"):
        raise InputError("only dense constants of numbers are supported")
    return np.asarray(value, np.float32 if form.startswith("value_float") else None)


def _each(step: Callable[[Value, Value], Value], *values: Value) -> Value:
    return reduce(step, values)


OPERATIONS: dict[str, Callable[..., Value | list[Value]]] = {
    "Abs": lambda x, /: prelu(x, np.array(-1.0)),
    "Add": add,
    "Cast": cast,
    "Clip": clip,
    "Concat": concat,
    "Constant": constant,
    "Conv": conv,
    "Div": div,
    "Dropout": dropout,
    "Flatten": flatten,
    "Gather": gather,
    "Gemm": gemm,
    "Identity": lambda x, /: x,
    "LeakyRelu": leaky_relu,
    "MatMul": matmul,
    "Max": partial(_each, maximum),
    "Min": partial(_each, minimum),
    "Mul": mul,
    "Neg": neg,
    "PRelu": prelu,
    "Relu": relu,
    "Reshape": reshape,
    "Shape": shape_of,
    "Slice": slice_,
    "Split": split,
    "Squeeze": squeeze,
    "Sub": sub,
    "Sum": partial(_each, add),
    "Transpose": transpose,
    "Unsqueeze": unsqueeze,
    "ai.onnx.ml.Scaler": scaler,
}
