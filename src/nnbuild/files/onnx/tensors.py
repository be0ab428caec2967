"""The values that pass between an ONNX graph's nodes: signals, and constants."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from onnx import TensorProto

from nnbuild.core.errors import InputError
from nnbuild.core.layer import Integers
from nnbuild.core.number_formats import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, NumberFormat
from nnbuild.files.folding import exact
from nnbuild.files.onnx.sparse import Array, Shape
from nnbuild.files.tracing import Traced

FLOAT_TYPES: dict[int, NumberFormat] = {
    TensorProto.FLOAT16: FLOAT16,
    TensorProto.BFLOAT16: BFLOAT16,
    TensorProto.FLOAT: FLOAT32,
    TensorProto.DOUBLE: FLOAT64,
}
WHOLE_TYPES: dict[int, str] = {
    TensorProto.DataType.Value(name.upper()): name
    for name in ("bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
}

MISFITS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What NumPy and the operations raise when given shapes or attributes that make no sense."""


class NotABatchError(Exception):
    """A step does not treat the slices along the first axis separately and alike."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """A signal: a value that depends on the input. `forms` has the entries of one sample.

    If `batch` is above 1 it is the length of the first axis, and every step checks that the other
    samples fare as the first does.
    """

    forms: Traced
    shape: Shape
    batch: int
    is_input: bool = False
    is_whole: bool = False
    """Whether its type in the file is bool or an integer."""
    is_truth: bool = False
    """Whether it is the result of a comparison or of logic, and so 0 or 1."""
    lead: Traced | None = None
    """Of a comparison: it is true where this is positive, and false where this is negative."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def index(self) -> Integers:
        """Each entry's number. Moving these about tells where the entries go."""
        self.spend(self.size)
        return np.arange(self.size).reshape(self.shape)

    def spend(self, work: int) -> None:
        """Call before making an array whose size the file dictates."""
        self.forms.circuit.spend(work)

    def doubt(self, share: float) -> None:
        """Notes by what share of their sizes a runtime may have other constants than ours."""
        self.forms.trace.doubt += share

    def holding(self, forms: Traced, shape: Shape | None = None) -> "Tensor":
        return Tensor(forms, self.shape if shape is None else shape, self.batch)

    def take(self, picks: Integers) -> "Tensor":
        own = self.sample(picks, picks.shape, self.forms.size)
        lead = self.lead and self.lead.take(own)
        return replace(self, forms=self.forms.take(own), shape=picks.shape, lead=lead)

    def weighted_sums(self, picks: Integers, weights: Array) -> "Tensor":
        """The sum over the last axis of `weights * self.flat[picks]`, with broadcasting."""
        shape = np.broadcast_shapes(picks.shape, weights.shape)
        if self.batch > 1 and len(shape) < 2:
            raise NotABatchError
        picks = self.sample(picks, shape, self.forms.size).reshape(-1, shape[-1])
        weights = self.sample(exact(weights), shape).reshape(-1, shape[-1])
        return self.holding(self.forms.transform(picks, weights), shape[:-1])

    def spread(self, value: "Value", shape: Shape) -> Traced:
        """This or another value, broadcast to a shape."""
        if not isinstance(value, Tensor):
            return self.forms.constant(self.sample(exact(value), shape))
        if value.shape == shape:
            return value.forms
        return value.forms.take(value.sample(value.index, shape, value.forms.size))

    def clip(self, low: Array, high: Array) -> "Tensor":
        shape = np.broadcast_shapes(self.shape, low.shape, high.shape)
        lows, highs = (self.sample(_limit(limit), shape) for limit in (low, high))
        return self.holding(self.spread(self, shape).clip(lows, highs), shape)

    def sample(self, array: Array, shape: Shape, stride: int = 0) -> Array:
        """The first sample's part of a broadcast array. Picks must advance by `stride` a sample."""
        if 0 in shape:
            raise InputError("the result is empty")
        self.spend(prod(shape) // self.batch)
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
Operations = dict[str, Callable[..., Any]]
"""By name. Each gives a value, or a list with one for each output, or None where it has none."""


def _limit(limit: Array) -> Array:
    floats = limit.astype(np.float64)
    if (floats != limit).any():
        raise InputError("a limit is NaN or not a float")
    return floats


def signal(*values: Value | None) -> Tensor:
    """The first of these that is one."""
    for value in values:
        if isinstance(value, Tensor):
            return value
    raise InputError("needs a value that depends on the input where it has a constant")


def constant(value: Any) -> Array:
    if isinstance(value, Tensor):
        raise InputError("needs a constant where it has a value that depends on the input")
    return np.asarray(value)


def integers(value: Any) -> list[int]:
    return [operator.index(item) for item in constant(value).ravel()]


def move(x: Value, how: Callable[[Array], Array]) -> Value:
    """Rearrange the entries as `how` rearranges an array's."""
    return x.take(np.asarray(how(x.index))) if isinstance(x, Tensor) else np.asarray(how(x))
