"""The one builder of networks: sums of earlier values in, steps out.

Values are numbered in one sequence, the inputs first. Weights may be floats or rationals. Nothing is
rounded until a layer is made, and the layer keeps what was rounded.
"""

import numbers
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from nnbuild.core.errors import InputError
from nnbuild.core.layer import BIAS, Floats, Integers, Layer
from nnbuild.core.number_formats import FLOAT64, NumberFormat
from nnbuild.core.operations import LINEAR, RELU, Operation
from nnbuild.core.steps import Step, Steps, depths

Exact = NDArray[Any]
"""Floats, or objects that are floats or rationals. Each stands for exactly its value."""


class Sums(NamedTuple):
    """Term i adds `weights[i]` times value `columns[i]` to sum `rows[i]`. The column BIAS is 1."""

    size: int
    rows: Integers
    columns: Integers
    weights: Exact

    @classmethod
    def of(cls, layer: Layer, sources: Integers) -> "Sums":
        """A layer's own, exactly, where its inputs are these values."""
        rows = np.append(layer.rows, np.arange(layer.outputs))
        columns = np.append(layer.columns, np.full(layer.outputs, BIAS))
        weights = np.append(layer.weights, layer.bias)
        if layer.unrounded:
            terms = zip(zip(rows.tolist(), columns.tolist()), weights.tolist())
            weights = np.array([mpq(layer.unrounded.get(at, w)) for at, w in terms], object)
        return cls(layer.outputs, rows, np.append(sources, BIAS)[columns], weights)


def joined(parts: Sequence[Sums]) -> Sums:
    """The sums of each part in turn."""
    if len(parts) == 1:
        return parts[0]
    firsts = list(accumulate((part.size for part in parts), initial=0))
    return Sums(
        firsts[-1],
        np.concatenate([part.rows + first for part, first in zip(parts, firsts)]),
        np.concatenate([part.columns for part in parts]),
        np.concatenate([part.weights for part in parts]),
    )


class _Units(NamedTuple):
    values: Integers
    operands: Sequence[Sums]


class Builder:
    """Units of one depth and one operation become one step."""

    def __init__(self, inputs: int) -> None:
        self.inputs = self.count = inputs
        self._groups: dict[tuple[int, Operation], list[_Units]] = defaultdict(list)

    def add(self, depth: int, operation: Operation, *operands: Sums) -> Integers:
        """New units, which read only values of a smaller depth. Returns their numbers."""
        values = np.arange(self.count, self.count + operands[0].size)
        self.count += len(values)
        self._groups[depth, operation].append(_Units(values, operands))
        return values

    def include(self, steps: Steps, inputs: Integers, after: int = 0) -> Sums:
        """The units of a network that reads these values, and the sums that are its outputs."""
        results = [inputs]
        for step, depth in zip(steps, depths(steps)[1:]):
            sums = Sums.of(step.layer, np.concatenate([results[read] for read in step.reads]))
            if len(results) == len(steps):
                break
            shares = np.arange(sums.size) // step.outputs
            operands = (_only(sums, shares == share) for share in range(step.operation.arity))
            results.append(self.add(after + depth, step.operation, *operands))
        return sums

    def steps(self, outputs: Sums, depth: int = sys.maxsize, *, prune: bool = True) -> Steps:
        """With the units up to that depth; if `prune`, only those that the outputs depend on.

        A unit that may have no value always stays, as zero times NaN is NaN in a run.
        """
        needed = np.full(self.count + 1, not prune)
        stages = [(LINEAR, np.zeros(0, int), outputs := _nonzero(outputs))]
        needed[outputs.columns] = True
        for key in sorted((key for key in self._groups if key[0] <= depth), reverse=True):
            group, operation = self._groups[key], key[1]
            values = np.concatenate([units.values for units in group])
            if (kept := needed[values] | bool(operation.needs)).any():
                sums = joined([x.operands[i] for i in range(operation.arity) for x in group])
                sums = _nonzero(_only(sums, np.tile(kept, operation.arity)))
                needed[sums.columns] = True
                stages.append((operation, values[kept], sums))
        # Now the values are numbered anew, step by step.
        stages.reverse()
        edges = np.cumsum([0, self.inputs, *(len(values) for _, values, _ in stages)])
        places = np.full(self.count + 1, BIAS)
        places[np.concatenate([np.arange(self.inputs), *(x[1] for x in stages)])] = range(edges[-1])
        return tuple(
            _step(number, operation, sums._replace(columns=places[sums.columns]), edges)
            for number, (operation, _, sums) in enumerate(stages, start=1)
        )


def from_stages(
    inputs: int, stages: Sequence[Sequence[Mapping[int, Any]]], dtype: NumberFormat | None = None
) -> tuple[Layer, ...]:
    """Plain layers without their unused neurons. A row maps neurons of the stage before to weights.

    With a `dtype` the weights are floats, and are rounded to it. This way in is for the many thin
    layers of a search, where whole arrays would cost more than they save.
    """
    layers, rows = [], stages[-1]
    for number in range(len(stages), 0, -1):
        used = sorted({column for row in rows for column in row} - {BIAS}) if number > 1 else []
        places = {column: i for i, column in enumerate(used or range(inputs))} | {BIAS: BIAS}
        terms = [
            x
            for i, row in enumerate(rows)
            for j in sorted(row)
            for x in (i, places[j], row[j])
            if row[j]
        ]
        table = np.array(terms, float if dtype else object)
        sums = Sums(len(rows), table[::3].astype(int), table[1::3].astype(np.int32), table[2::3])
        if dtype and dtype != FLOAT64:
            sums = _nonzero(sums._replace(weights=dtype.rounded(sums.weights).astype(float)))
        layers.append(_layer(sums, len(places) - 1, number))
        if not used:
            break
        rows = [stages[number - 2][neuron] for neuron in used]
    return tuple(reversed(layers))


def layered(steps: Steps) -> Steps:
    """The same piecewise-linear function as plain layers, where neurons carry what skips a layer."""
    builder, levels = Builder(steps[0].layer.inputs), depths(steps)
    # For each step, by depth: values that are never negative, and that add up to its results.
    held: list[dict[int, list[tuple[float, Integers]]]] = [{0: [(1.0, np.arange(builder.inputs))]}]

    def parts(read: int, depth: int) -> list[tuple[float, Integers]]:
        for at in range(max(held[read]), depth):
            held[read][at + 1] = [
                (sign * way, builder.add(at + 1, RELU, _copies(values, way)))
                for sign, values in held[read][at]
                for way in ((1.0,) if at else (1.0, -1.0))
            ]
        return held[read][depth]

    for step, depth in zip(steps, levels[1:]):
        read = [parts(number, depth - 1) for number in step.reads]
        sums = Sums.of(step.layer, np.concatenate([each[0][1] for each in read]))
        # A value that can be negative has a second part, which takes the opposite weight.
        seconds = [each[1][1] if len(each) > 1 else np.full_like(each[0][1], BIAS) for each in read]
        rest = Sums.of(step.layer, np.concatenate(seconds))
        rest = Sums(sums.size, *(x[rest.columns != BIAS] for x in (*rest[1:3], -rest.weights)))
        sums = Sums(sums.size, *map(np.concatenate, zip(sums[1:], rest[1:])))
        if len(held) < len(steps):
            ways = (1.0,) if step.operation == RELU else (1.0, -1.0)
            signed = (
                (way, sums if way > 0 else sums._replace(weights=-sums.weights)) for way in ways
            )
            held.append({depth: [(way, builder.add(depth, RELU, each)) for way, each in signed]})
    return builder.steps(sums)


def _copies(values: Integers, weight: float) -> Sums:
    return Sums(len(values), np.arange(len(values)), values, np.full(len(values), weight))


def _only(sums: Sums, kept: NDArray[np.bool_]) -> Sums:
    if kept.all():
        return sums
    terms, places = kept[sums.rows], np.cumsum(kept) - 1
    return Sums(int(kept.sum()), places[sums.rows[terms]], sums.columns[terms], sums.weights[terms])


def _nonzero(sums: Sums) -> Sums:
    terms = sums.weights.astype(bool)
    return sums if terms.all() else Sums(sums.size, *(part[terms] for part in sums[1:]))


def _step(number: int, operation: Operation, sums: Sums, edges: Integers) -> Step:
    """Step i has the values from `edges[i]` up to the next edge."""
    is_weight, columns = sums.columns != BIAS, np.full(len(sums.columns), BIAS, np.int32)
    reads, columns[is_weight], inputs = reading(
        sums.columns[is_weight], edges[: number + 1], number - 1
    )
    keys = sums.rows * (inputs + 1) + columns
    order = np.argsort(keys, kind="stable") if (np.diff(keys) < 0).any() else slice(None)
    sums = Sums(sums.size, sums.rows[order], columns[order], sums.weights[order])
    return Step(reads, _layer(sums, inputs, number), operation)


def _layer(sums: Sums, inputs: int, number: int) -> Layer:
    """From nonzero terms, sorted by row and then by column."""
    values, unrounded = _nearest(sums, number)
    is_weight, bias = sums.columns != BIAS, np.zeros(sums.size)
    bias[sums.rows[~is_weight]] = values[~is_weight]
    starts = np.searchsorted(sums.rows[is_weight], np.arange(sums.size + 1))
    return Layer(inputs, starts, sums.columns[is_weight], values[is_weight], bias, unrounded)


def reading(
    values: Integers, edges: Integers, *usual: int
) -> tuple[tuple[int, ...], Integers, int]:
    """The steps that have these values, or else the usual one; and their places among all of theirs."""
    if usual and values.min(initial=edges[usual[0]]) >= edges[usual[0]]:
        start, end = edges[usual[0] : usual[0] + 2]
        return usual, (values - start).astype(np.int32), int(end - start)
    reads, which = np.unique(np.searchsorted(edges, values, "right") - 1, return_inverse=True)
    firsts = np.append(0, np.cumsum(edges[reads + 1] - edges[reads]))
    places = values + (firsts[:-1] - edges[reads])[which]
    return tuple(reads.tolist()), places.astype(np.int32), int(firsts[-1])


@numbers.Rational.register
@dataclass(slots=True)
class _LowestTerms:
    """Spares Fraction its gcd, which takes quadratic time."""

    numerator: int
    denominator: int


def _nearest(sums: Sums, number: int) -> tuple[Floats, dict[tuple[int, int], Fraction]]:
    if sums.weights.dtype != object:
        return sums.weights, {}
    floats, unrounded = [], {}
    for place, value in zip(zip(sums.rows.tolist(), sums.columns.tolist()), sums.weights):
        if not isinstance(value, float):
            ratio = int(value.numerator), int(value.denominator)
            try:
                value = ratio[0] / ratio[1]  # Python rounds this correctly.
            except OverflowError:
                raise InputError(f"layer {number} overflows float64 when folded") from None
            if value.as_integer_ratio() != ratio:
                if abs(value) <= sys.float_info.min:
                    raise InputError(f"layer {number} underflows float64 when folded")
                unrounded[place] = Fraction(_LowestTerms(*ratio))  # type: ignore[call-overload]
        floats.append(value)
    return np.array(floats), unrounded
