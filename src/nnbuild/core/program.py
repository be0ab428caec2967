"""Merging twins: a network as a list of distinct units."""

import struct
from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from nnbuild.core.layer import BIAS, Floats, Integers, Layer
from nnbuild.core.operations import CODES, LINEAR, PRODUCT, RELU, Operation
from nnbuild.core.steps import Step, Steps

_TERM = np.dtype([("source", "<i8"), ("weight", "<f8")])
_Key = tuple[bytes, float]
_SIGN_BYTE = 15
_FLIP_SIGN = bytes(byte ^ 0x80 for byte in range(256))


@dataclass(frozen=True, eq=False)
class Program:
    """Values 0 .. inputs-1 are the inputs, and unit i computes value `inputs + i`.

    Unit i adds `weights[j] * value[sources[j]]` for j in `starts[i]:starts[i + 1]`, in that order,
    then `bias[i]`, and applies `operations[i]`; but a product multiplies its two sources, which are
    the two units before it. The last `outputs` units are linear. The result equals the network's
    both exactly and, summed in column order, in floating point.
    """

    inputs: int
    outputs: int
    starts: Integers
    sources: Integers
    weights: Floats
    bias: Floats
    operations: list[Operation]
    unrounded: dict[int, dict[int, Fraction]]
    """For a unit, the exact values behind rounded ones, by index into `weights` (-1: the bias)."""
    mirrored: set[int]
    """The values relu(z) for which relu(-z) is computed too."""
    layer_values: list[Integers]
    """For each step of the network, the value of each of its units."""

    @property
    def hidden(self) -> int:
        return len(self.bias) - self.outputs

    @cached_property
    def codes(self) -> Integers:
        """The number of each unit's operation."""
        return np.array([CODES[name] for name, _ in self.operations])

    @cached_property
    def only_relu(self) -> bool:
        """Whether each hidden unit is a ReLU."""
        return self.operations.count(RELU) == self.hidden

    @cached_property
    def slots(self) -> Integers:
        """For each value, a buffer to hold it. A buffer is reused after its value's last reader."""
        units = len(self.bias)
        last_read = np.full(self.inputs + units, -1)
        np.maximum.at(last_read, self.sources, np.repeat(np.arange(units), np.diff(self.starts)))
        last_read[self.inputs + self.hidden :] = units
        freed: list[list[int]] = [[] for _ in range(units + 1)]
        slots, free, count = [], list[int](), 0
        for unit, last in enumerate(last_read.tolist(), start=-self.inputs):
            if unit > 0:
                free += freed[unit - 1]
            slot = free.pop() if free else count
            count = max(count, slot + 1)
            slots.append(slot)
            freed[max(last, unit, 0)].append(slot)
        return np.array(slots)

    @cached_property
    def repeats(self) -> np.ndarray:
        """Whether each unit has the same terms as the one before, so that their sum can be kept."""
        return same_as_before(self.starts, self.sources, self.weights)


def same_as_before(starts: Integers, *fields: np.ndarray) -> np.ndarray:
    """Whether each row's entries in all these arrays equal those of the row before."""
    lengths = np.diff(starts)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    before = np.maximum(np.arange(len(rows)) - lengths[rows], 0)
    same: np.ndarray = np.diff(lengths, prepend=-1) == 0
    for field in fields:
        same[rows[field != field[before]]] = False
    return same


def merge_twins(steps: Steps) -> Program:
    """Keep one of each set of units with equal rows over equal inputs, and skip tunnels."""
    units = _Units(steps[0].layer.inputs)
    results: list[Integers] = [np.arange(units.inputs)]
    for number, step in enumerate(steps, start=1):
        read = [results[i] for i in step.reads]
        sources = read[0] if len(read) == 1 else np.concatenate(read)
        results.append(np.array(units.add(step, sources, number < len(steps))))
    terms = np.frombuffer(b"".join(units.rows), _TERM)
    starts = np.cumsum([0, *map(len, units.rows)]) // _TERM.itemsize
    return Program(
        units.inputs,
        len(results[-1]),
        starts,
        terms["source"].copy(),
        terms["weight"].copy(),
        np.array(units.biases),
        units.operations,
        {
            unit: {at if at == BIAS else int(starts[unit]) + at: exact for at, exact in row.items()}
            for unit, row in units.unrounded.items()
        },
        units.mirrored,
        results[1:],
    )


class _Units:
    def __init__(self, inputs: int) -> None:
        self.inputs = inputs
        self.rows: list[bytes] = []
        self.biases: list[float] = []
        self.operations: list[Operation] = []
        self.unrounded: dict[int, dict[int, Fraction]] = {}
        self.mirrored: set[int] = set()
        self._known: dict[Operation, dict[_Key, int]] = defaultdict(dict)

    def add(self, step: Step, sources: Integers, is_hidden: bool) -> list[int]:
        """Returns the value of each of the step's units."""
        layer, operation, first = step.layer, step.operation, len(self.rows)
        terms = np.empty(len(layer.weights), _TERM)
        terms["source"], terms["weight"] = sources[layer.columns], layer.weights
        packed, edges = terms.tobytes(), (layer.starts * _TERM.itemsize).tolist()
        keys = list(zip([packed[a:b] for a, b in zip(edges, edges[1:])], layer.bias.tolist()))
        if operation == PRODUCT:
            for row, exact in _unrounded_rows(layer).items():
                factor, place = divmod(row, step.outputs)
                self.unrounded[first + 3 * place + factor] = exact
            return [*map(self._product, keys[: step.outputs], keys[step.outputs :])]
        if layer.unrounded or not is_hidden:
            self.unrounded |= {first + row: x for row, x in _unrounded_rows(layer).items()}
            return [self._new(key, operation) for key in keys]
        found, known, is_relu = [], self._known[operation], operation == RELU
        for key in keys:
            if (value := known.get(key)) is None:
                known[key] = value = self._new(key, operation)
                if is_relu:
                    self.mirrored.update(_remember(known, key, value))
            found.append(value)
        return found

    def _new(self, key: _Key, operation: Operation) -> int:
        self.rows.append(key[0])
        self.biases.append(key[1])
        self.operations.append(operation)
        return self.inputs + len(self.rows) - 1

    def _product(self, left: _Key, right: _Key) -> int:
        factors = _term(self._new(left, LINEAR), 1.0) + _term(self._new(right, LINEAR), 1.0)
        return self._new((factors, 0.0), PRODUCT)


def _remember(known: dict[_Key, int], key: _Key, value: int) -> tuple[int, ...]:
    """Record the rows that would only hand a new ReLU on. Return it with its mirror."""
    known[_term(value, 1.0), 0.0] = value
    row, bias = key
    mirror = known.get((_negated(row), -bias))
    if mirror is None or mirror == value:
        return ()
    # relu(relu(z) - relu(-z)) is relu(z), and one of the two terms is always zero.
    for kept, other in ((value, mirror), (mirror, value)):
        plus, minus = _term(kept, 1.0), _term(other, -1.0)
        known[plus + minus, 0.0] = known[minus + plus, 0.0] = kept
    return value, mirror


def _term(source: int, weight: float) -> bytes:
    return struct.pack("<qd", source, weight)


def _negated(row: bytes) -> bytes:
    signs = slice(_SIGN_BYTE, None, _TERM.itemsize)
    flipped = bytearray(row)
    flipped[signs] = row[signs].translate(_FLIP_SIGN)
    return bytes(flipped)


def _unrounded_rows(layer: Layer) -> dict[int, dict[int, Fraction]]:
    """By row, and then by place in the row."""
    if not layer.unrounded:
        return {}
    rows: dict[int, dict[int, Fraction]] = defaultdict(dict)
    places = (np.arange(len(layer.weights)) - layer.starts[layer.rows]).tolist()
    index = dict(zip(zip(layer.rows.tolist(), layer.columns.tolist()), places))
    for (row, column), exact in layer.unrounded.items():
        rows[row][BIAS if column == BIAS else index[row, column]] = exact
    return rows
