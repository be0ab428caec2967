"""A bound on how far a run strays, for a graph, or a file whose steps are not its folded layers.

Between two kinks, each value is a sum of terms, and a run takes each term through at most n roundings.
So it is off by at most n u / (1 - n u) times the total size of the terms, for the unit roundoff u
(Higham, Accuracy and Stability of Numerical Algorithms, lemma 3.1). As that total allows for no
cancellation, the bound also holds where a runtime fuses a matrix product with a sum or a scaling.
Fusing multiplies a term's factors in another order, so any product of them may overflow or underflow.
"""

from typing import NamedTuple

import numpy as np

from nnbuild.core.box import Box
from nnbuild.core.layer import Floats, Layer
from nnbuild.core.number_formats import FLOAT64, ROUNDED_TWICE
from nnbuild.core.operations import LINEAR, MAX, SELECT, beyond_relu
from nnbuild.core.steps import Step, Steps, last_readers
from nnbuild.proof.rules.intervals import EPS, TINY
from nnbuild.proof.rules.models import SPARE_ROUNDINGS
from nnbuild.proof.rules.rounding import BEYOND_ADDITIONS

_DIVISION_ROUNDINGS = 3
"""A runtime may round the divisor and its reciprocal, and then the product."""


class _Values(NamedTuple):
    lo: Floats
    hi: Floats
    """The exact range."""
    settled: Floats
    """The error from before the last kink, and from underflow."""
    size: Floats
    """The total size of the terms since the last kink, in any run."""
    drift: Floats
    """The sum of the unit roundoffs of the roundings that a term may have passed since."""
    reach: Floats
    """Their total size if each factor under 1 were 1, which no part of a product exceeds."""

    @property
    def error(self) -> Floats:
        growth = np.where(self.drift < 0.5, self.drift / (1 - self.drift), np.inf)
        return _above(self.settled + ROUNDED_TWICE * growth * self.size)


@np.errstate(all="ignore")
def step_bounds(steps: Steps, box: Box) -> Floats:
    """For each output; infinite if a run may overflow, or if no standard says how a step rounds."""
    if beyond_relu(step.operation for step in steps) or any(step.blur for step in steps):
        return np.full(steps[-1].outputs, np.inf)
    lo, hi = np.array(box, np.float64).T
    results = {0: (_starting(lo, hi, 0 * lo), FLOAT64.unit)}
    last = last_readers(steps)
    for number, step in enumerate(steps, start=1):
        read = (results.pop(i) if last[i] == number else results[i] for i in step.reads)
        parts = [np.array(_taken_in(values, unit, step)) for values, unit in read]
        before = _Values(*np.hstack([np.empty((6, 0)), *parts]))
        values = _summed(step, before)
        if before.drift.max(initial=0.0) > step.dtype.unit:
            values = _in_any_order(values, step, number)
        # The inputs of a step count too, since infinity times a zero weight is NaN.
        sizes = (np.where(x.drift > 0, 2 * (x.size + x.error), x.size) for x in (before, values))
        if not all((size <= step.dtype.largest).all() for size in sizes):
            return np.full(steps[-1].outputs, np.inf)
        results[number] = (
            values if step.operation == LINEAR else _kinked(step, values),
            step.dtype.unit,
        )
    return results[len(steps)][0].error


def _starting(lo: Floats, hi: Floats, error: Floats) -> _Values:
    size = np.maximum(hi, -lo)
    size = np.where(error > 0, _above(size + error), size)
    return _Values(lo, hi, error, size, np.zeros(len(lo)), np.maximum(size, 1.0))


def _in_any_order(values: _Values, step: Step, number: int) -> _Values:
    """For a step that follows another with no kink between, so that the two may be fused."""
    tiny, largest = step.dtype.tiny, step.dtype.largest
    return values._replace(
        settled=_above(values.settled + 4 * number * tiny * values.reach),
        size=np.where(2 * values.reach <= largest, values.size, np.inf),
    )


def _above(values: Floats, roundings: Floats | int = 0) -> Floats:
    """Makes up for the rounding of this bound's own sums of nonnegative products."""
    count = roundings + SPARE_ROUNDINGS
    return np.asarray(values * (1 + count * EPS) + count * TINY)


def _taken_in(values: _Values, unit: float, step: Step) -> _Values:
    own = step.dtype
    if own.unit <= unit:
        return values
    return values._replace(settled=_above(values.settled + own.tiny), drift=values.drift + own.unit)


def _summed(step: Step, before: _Values) -> _Values:
    layer, unit, tiny = step.layer, step.dtype.unit, step.dtype.tiny
    rows, counts, weights = layer.rows, np.diff(layer.starts), np.abs(layer.weights)
    lo, hi, settled, size, drift, reach = (part[layer.columns] for part in before)

    def total(terms: Floats) -> Floats:
        return np.bincount(rows, terms, layer.outputs).astype(np.float64)

    ends = layer.weights * lo, layer.weights * hi
    sizes = _above(total(weights * size) + np.abs(layer.bias), counts)
    slack = _above((counts + BEYOND_ADDITIONS) * EPS * sizes)
    # Underflow may take any weight, value, product or partial sum to zero.
    lost = 2 * tiny * (2 + total(size + weights + 2))
    roundings = _roundings(layer, step)
    values = _Values(
        total(np.minimum(*ends)) + layer.bias - slack,
        total(np.maximum(*ends)) + layer.bias + slack,
        _above(total(weights * settled) + lost, counts),
        np.where(roundings > 0, sizes, total(size) + np.abs(layer.bias)),
        # Two sums that are added may be summed as one, so that a term passes the roundings of both.
        np.where(counts <= 2, total(drift), drift.max(initial=0.0)) + unit * roundings + step.doubt,
        _above(
            total(np.maximum(weights, 1.0) * reach) + np.maximum(np.abs(layer.bias), 1.0), counts
        ),
    )
    if weights.max(initial=0.0) > step.dtype.largest:
        return values._replace(size=np.full(layer.outputs, np.inf))
    return values if step.divisors is None else _divided(values, step.divisors, step)


def _roundings(layer: Layer, step: Step) -> Floats:
    """Of a term in each row: one for its weight, one for its product, and one for each addition."""
    terms = np.diff(layer.starts) + (layer.bias != 0)
    is_copy = (terms <= 1) & (step.dtype.rounded(layer.bias) == layer.bias)
    is_copy[layer.rows[np.abs(layer.weights) != 1]] = False
    is_copy[[row for row, _ in layer.unrounded]] = False
    return np.where(is_copy, 0.0, terms + 1.0)


def _divided(values: _Values, divisors: Floats, step: Step) -> _Values:
    unit, tiny = step.dtype.unit, step.dtype.tiny
    sizes, ends = np.abs(divisors), (values.lo / divisors, values.hi / divisors)
    return _Values(
        np.nextafter(np.minimum(*ends), -np.inf),
        np.nextafter(np.maximum(*ends), np.inf),
        _above(values.settled / sizes + 2 * tiny),
        np.where((tiny <= sizes) & (sizes <= 1 / tiny), _above(values.size / sizes), np.inf),
        values.drift + _DIVISION_ROUNDINGS * unit,
        _above(values.reach * np.maximum(sizes, 1 / sizes)),
    )


def _kinked(step: Step, values: _Values) -> _Values:
    """A maximum rounds nothing, and moves by no more than the operands that can be the larger."""
    own = np.array([values.lo, values.hi, values.error])
    if step.operation == SELECT:
        # A run takes the other branch only if its test is within its error of 0, and so are they.
        test, a, b = np.split(own, 3, axis=1)
        return _starting(
            np.minimum(a, b)[0], np.maximum(a, b)[1], _above(np.maximum(a, b)[2] + test[2])
        )
    a, b = np.split(own, 2, axis=1) if step.operation == MAX else (own, np.zeros_like(own))
    lo, hi, error = np.maximum(a, b)
    for one, other in ((a, b), (b, a)):
        never_larger = np.nextafter(other[1] + other[2], np.inf) < np.nextafter(
            one[0] - one[2], -np.inf
        )
        error = np.where(never_larger, one[2], error)
    return _starting(lo, hi, error)
