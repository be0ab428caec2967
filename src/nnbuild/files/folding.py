"""Exact folding: affine steps and ReLUs in, layers out.

Numbers stay float64 while that is known to be exact, and become rationals otherwise. Nothing is
rounded until a layer is made, and the layer keeps what was rounded.
"""

import numbers
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate
from typing import Any

import numpy as np
from gmpy2 import mpq  # type: ignore[import-untyped, unused-ignore]
from numpy.typing import NDArray

from nnbuild.core.errors import InputError
from nnbuild.core.layer import BIAS, Floats, Integers, Layer
from nnbuild.core.network import MAX_DEPTH, MAX_NEURONS, MAX_NONZEROS
from nnbuild.core.number_formats import BFLOAT16, FLOAT32, FLOAT64, NumberFormat
from nnbuild.files.disk import require_few_ends

Exact = NDArray[Any]
"""Floats, or objects that are floats or rationals. Each stands for exactly its value."""

_MAX_BITS = 2**20
# Work is counted in units of one float term.
_RATIONAL_COST = 4
_STEP_COST = 50
_NEAR_ZERO = {FLOAT32: 2.0**3, FLOAT64: 2.0**16}
# gmpy2 takes a ratio three times faster than it takes a float.
_to_rational = np.frompyfunc(lambda x: x if type(x) is mpq else mpq(*x.as_integer_ratio()), 1, 1)


def is_float(array: NDArray[Any]) -> bool:
    return array.dtype.kind == "f" or array.dtype.name == BFLOAT16


def require_small(size: int) -> None:
    """Call before making an array whose size a file dictates."""
    if size > MAX_NEURONS:
        raise InputError(f"too large: one step needs more than {MAX_NEURONS:,} numbers")


def exact(values: Any) -> Floats:
    """Finite numbers from a file, widened without change."""
    array = np.asarray(values)
    if not is_float(array):
        raise InputError(f"weights must be floats, not {array.dtype}")
    if not np.isfinite(array).all():
        raise InputError("a weight is NaN or infinite")
    return array.astype(np.float64, copy=False)


class Circuit:
    """The hidden neurons so far, by depth, and the work that is still allowed."""

    def __init__(self, inputs: int) -> None:
        require_few_ends(inputs)
        self.widths = [inputs]
        self.hidden: list[list[Affine]] = []
        self.allowance = MAX_NONZEROS

    def spend(self, work: int) -> None:
        """A tiny file can ask for any amount of work, so all of it is counted."""
        require_small(work)
        self.allowance -= _STEP_COST + work
        if self.allowance < 0:
            raise InputError("too large to read exactly")

    def rational(self, values: Exact) -> Exact:
        """Every operand comes through here, because a rational times a float would round."""
        self.spend(_RATIONAL_COST * values.size)
        rationals = np.asarray(_to_rational(values), dtype=object)
        if values.dtype == object:
            bits = [q.numerator.bit_length() + q.denominator.bit_length() for q in rationals.flat]
            if max(bits, default=0) > _MAX_BITS:
                raise InputError("the folded weights have too many digits")
            self.spend(sum(bits) // 64)
        return rationals

    def product(self, left: Exact, right: Exact) -> Exact:
        if left.dtype == right.dtype == np.float64 and (
            _all_signs(right) or _all_signs(left) or (_all_float32(left) and _all_float32(right))
        ):
            return left * right
        return self.rational(left) * self.rational(right)

    def reciprocal(self, values: Exact) -> Exact:
        if (values == 0).any():
            raise InputError("division by zero")
        return np.asarray(1 / self.rational(values), dtype=object)

    def neurons(self, depth: int, columns: Integers) -> "Affine":
        size = len(columns)
        return Affine(self, depth, size, np.arange(size), columns, np.ones(size))

    def constant(self, values: Exact) -> "Affine":
        rows = np.flatnonzero(values)
        return Affine(self, 0, len(values), rows, np.full(len(rows), BIAS), values[rows])

    def layers(self, outputs: "Affine") -> tuple[Layer, ...]:
        levels = [*map(stack, self.hidden[: outputs.depth]), outputs]
        return tuple(map(_rounded_layer, levels, self.widths))


@dataclass(frozen=True, eq=False)
class Affine:
    """`size` affine functions of the neurons at one depth; depth 0 is the inputs.

    The terms are nonzero and sorted by row, then column. The column BIAS holds the constant.
    """

    circuit: Circuit
    depth: int
    size: int
    rows: Integers
    columns: Integers
    values: Exact

    def combine(self, size: int, rows: Integers, picks: Integers, weights: Exact) -> "Affine":
        """A sparse matrix times this: `weights[i] * self[picks[i]]` adds to row `rows[i]`."""
        starts = np.searchsorted(self.rows, np.arange(self.size + 1))
        counts = (starts[1:] - starts[:-1])[picks]
        self.circuit.spend(max(self.size, int(counts.sum())))
        entries = np.repeat(np.arange(len(picks)), counts)
        terms = np.arange(len(entries)) + (starts[picks + 1] - counts.cumsum())[entries]
        values = self.circuit.product(weights[entries], self.values[terms])
        return self._collect(size, rows[entries], self.columns[terms], values)

    def transform(self, picks: Integers, weights: Exact) -> "Affine":
        """Row r is the sum over k of `weights[r, k] * self[picks[r, k]]`. A pick of -1 is zero."""
        kept = (weights != 0) & (picks >= 0)
        return self.combine(len(picks), np.nonzero(kept)[0], picks[kept], weights[kept])

    def take(self, picks: Integers) -> "Affine":
        if np.array_equal(picks, np.arange(self.size)):
            return self
        return self.transform(picks[:, None], np.ones((len(picks), 1)))

    def scale(self, factors: Exact) -> "Affine":
        return self.transform(np.arange(self.size)[:, None], factors[:, None])

    def shift(self, offsets: Exact) -> "Affine":
        return self + self.circuit.constant(offsets)

    def __add__(self, other: "Affine") -> "Affine":
        both = stack([self, other])
        return both._collect(self.size, both.rows % self.size, both.columns, both.values)

    def __neg__(self) -> "Affine":
        self.circuit.spend(len(self.values))
        return replace(self, values=-self.values)

    def __sub__(self, other: "Affine") -> "Affine":
        return self + -other

    def relu(self) -> "Affine":
        circuit, depth = self.circuit, self.depth + 1
        if depth >= MAX_DEPTH:
            raise InputError(f"too deep: more than {MAX_DEPTH:,} layers")
        circuit.spend(self.size)
        if depth == len(circuit.widths):
            circuit.widths.append(0)
            circuit.hidden.append([])
        first = circuit.widths[depth]
        circuit.widths[depth] += self.size
        circuit.hidden[self.depth].append(self)
        return circuit.neurons(depth, first + np.arange(self.size))

    def larger(self, other: "Affine", dtype: NumberFormat) -> "Affine":
        """One of the two plus a ramp. It is not the one with a far constant, such as a mask's."""
        lead, far = self - other, np.maximum(self._constant_sizes(), _NEAR_ZERO[dtype])
        if not (swapped := (other._constant_sizes() > far) * 1.0).any():
            return other + lead.relu()
        return other + lead.scale(swapped) + lead.scale(1 - 2 * swapped).relu()

    def _constant_sizes(self) -> Exact:
        sizes, constant = np.zeros(self.size, self.values.dtype), self.columns == BIAS
        sizes[self.rows[constant]] = abs(self.values[constant])
        return sizes

    def clip(self, lows: Floats, highs: Floats, dtype: NumberFormat) -> "Affine":
        """`min(max(self, lows), highs)`, where a limit may be infinite."""
        lows = np.minimum(lows, highs)
        if (lows == -np.inf).all() and (highs == np.inf).all():
            return self
        # Ramps lead up and down from an anchor. The lower limit needs the fewest, but if it is
        # far below zero, adding it back would cancel most digits when the network runs.
        anchors = np.where(lows >= -_NEAR_ZERO[dtype], lows, np.minimum(highs, 0.0))
        clipped = self.circuit.constant(exact(anchors))
        for side, limits in ((1.0, highs), (-1.0, lows)):
            for sign, knots in ((side, anchors), (-side, limits)):
                rows = np.flatnonzero((limits != anchors) & np.isfinite(knots))
                if size := len(rows):
                    ramp = self.take(rows).shift(-knots[rows]).scale(np.full(size, side)).relu()
                    clipped += ramp.combine(self.size, rows, np.arange(size), np.full(size, sign))
        return clipped

    def at_depth(self, depth: int) -> "Affine":
        """The same functions, with the neurons that they read handed on to a later layer."""
        if depth == self.depth:
            return self
        if (self.columns == BIAS).all():
            return replace(self, depth=depth)
        read = np.unique(self.columns[self.columns != BIAS])
        neurons = self.circuit.neurons(self.depth, read)
        carried = neurons._positive_part(depth)
        if self.depth == 0:  # Only the inputs can be negative.
            carried -= (-neurons)._positive_part(depth)
        sources = stack([self.circuit.constant(np.ones(1)), carried])
        picks = np.searchsorted(read, self.columns, side="right")
        return sources.combine(self.size, self.rows, picks, self.values)

    def _positive_part(self, depth: int) -> "Affine":
        part = self
        while part.depth < depth:
            part = part.relu()
        return part

    def _collect(self, size: int, rows: Integers, columns: Integers, values: Exact) -> "Affine":
        """Sort the terms and add like ones, in pairs so that long sums of rationals stay fast."""
        keys = rows * (self.circuit.widths[self.depth] + 1) + columns
        order = np.argsort(keys, kind="stable")
        keys, values = keys[order], values[order]
        while len(alike := np.flatnonzero(keys[1:] == keys[:-1])):
            self.circuit.spend(len(keys) // _RATIONAL_COST)
            left = max(alike[alike % 2 == 0], alike[alike % 2 == 1], key=len)
            values = values.astype(object, copy=False)
            values[left] = _to_rational(values[left]) + _to_rational(values[left + 1])
            keys, values, order = (np.delete(array, left + 1) for array in (keys, values, order))
        nonzero = values.astype(bool)
        order = order[nonzero]
        return Affine(self.circuit, self.depth, size, rows[order], columns[order], values[nonzero])


def stack(parts: Sequence[Affine]) -> Affine:
    """The rows of each part in turn."""
    if len(parts) == 1:
        return parts[0]
    circuit, depth = parts[0].circuit, max(part.depth for part in parts)
    parts = [part.at_depth(depth) for part in parts]
    circuit.spend(sum(len(part.values) for part in parts))
    firsts = list(accumulate((part.size for part in parts), initial=0))
    return Affine(
        circuit,
        depth,
        firsts[-1],
        np.concatenate([part.rows + first for part, first in zip(parts, firsts)]),
        np.concatenate([part.columns for part in parts]),
        np.concatenate([part.values for part in parts]),
    )


def _all_signs(values: Floats) -> bool:
    return bool((np.abs(values) == 1).all())


def _all_float32(values: Floats) -> bool:
    """The product of two float32 numbers is always a float64."""
    with np.errstate(over="ignore", under="ignore"):
        return bool((values.astype(np.float32) == values).all())


@numbers.Rational.register
@dataclass(slots=True)
class _LowestTerms:
    """Spares Fraction its gcd, which takes quadratic time."""

    numerator: int
    denominator: int


def _rounded_layer(forms: Affine, inputs: int) -> Layer:
    values, unrounded = _nearest_floats(forms)
    weight = forms.columns != BIAS
    bias = np.zeros(forms.size)
    bias[forms.rows[~weight]] = values[~weight]
    starts = np.searchsorted(forms.rows[weight], np.arange(forms.size + 1))
    columns = forms.columns[weight].astype(np.int32)
    return Layer(inputs, starts, columns, values[weight], bias, unrounded)


def _nearest_floats(forms: Affine) -> tuple[Floats, dict[tuple[int, int], Fraction]]:
    if forms.values.dtype != object:
        return forms.values, {}
    floats, unrounded = [], {}
    for place, value in zip(zip(forms.rows.tolist(), forms.columns.tolist()), forms.values):
        if not isinstance(value, float):
            ratio = int(value.numerator), int(value.denominator)
            try:
                value = ratio[0] / ratio[1]  # Python rounds this correctly.
            except OverflowError:
                raise InputError(f"layer {forms.depth + 1} overflows float64 when folded") from None
            if value.as_integer_ratio() != ratio:
                if abs(value) <= sys.float_info.min:
                    raise InputError(f"layer {forms.depth + 1} underflows float64 when folded")
                unrounded[place] = Fraction(_LowestTerms(*ratio))  # type: ignore[call-overload]
        floats.append(value)
    return np.array(floats), unrounded
