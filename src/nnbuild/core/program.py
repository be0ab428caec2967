"""Merging twins: a network as a list of distinct neurons."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from nnbuild.core.layer import BIAS, Floats, Integers, Layer

_TERM = np.dtype([("source", "<i8"), ("weight", "<f8")])
_Key = tuple[bytes, float]
_SIGN_BYTE = 15
_FLIP_SIGN = bytes(byte ^ 0x80 for byte in range(256))


@dataclass(frozen=True, eq=False)
class Program:
    """Values 0 .. inputs-1 are the inputs, and unit i computes value `inputs + i`.

    Unit i adds `weights[j] * value[sources[j]]` for j in `starts[i]:starts[i + 1]`, in that order,
    then `bias[i]`. A ReLU follows, except in the last `outputs` units. The result equals the
    network's both exactly and, summed in column order, in floating point.
    """

    inputs: int
    outputs: int
    starts: Integers
    sources: Integers
    weights: Floats
    bias: Floats
    unrounded: dict[int, dict[int, Fraction]]
    """For a unit, the exact values behind rounded ones, by index into `weights` (-1: the bias)."""
    mirrored: set[int]
    """The values relu(z) for which relu(-z) is computed too."""
    layer_values: list[Integers]
    """For each layer of the network, the value of each of its neurons."""

    @property
    def hidden(self) -> int:
        return len(self.bias) - self.outputs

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


def merge_twins(layers: Sequence[Layer]) -> Program:
    """Keep one of each set of neurons with equal rows over equal inputs, and skip tunnels."""
    inputs = layers[0].inputs
    rows: list[bytes] = []
    biases: list[float] = []
    unrounded: dict[int, dict[int, Fraction]] = {}
    known: dict[_Key, int] = {}
    mirrored: set[int] = set()
    values = np.arange(inputs)
    layer_values: list[Integers] = []
    term_count = 0
    for number, layer in enumerate(layers, start=1):
        terms = np.empty(len(layer.weights), _TERM)
        terms["source"], terms["weight"] = values[layer.columns], layer.weights
        packed, edges = terms.tobytes(), (layer.starts * _TERM.itemsize).tolist()
        keys = zip([packed[a:b] for a, b in zip(edges, edges[1:])], layer.bias.tolist())
        shared = number < len(layers) and not layer.unrounded
        if layer.unrounded:
            unrounded |= _place_unrounded(layer, len(rows), term_count)
        found = []
        for key in keys:
            value = known.get(key) if shared else None
            if value is None:
                value = inputs + len(rows)
                rows.append(key[0])
                biases.append(key[1])
                term_count += len(key[0]) // _TERM.itemsize
                if shared:
                    mirrored.update(_remember(known, key, value))
            found.append(value)
        layer_values.append(values := np.array(found))
    terms = np.frombuffer(b"".join(rows), _TERM)
    starts = np.cumsum([0, *map(len, rows)]) // _TERM.itemsize
    sources, weights = terms["source"].copy(), terms["weight"].copy()
    return Program(
        inputs,
        len(values),
        starts,
        sources,
        weights,
        np.array(biases),
        unrounded,
        mirrored,
        layer_values,
    )


def _remember(known: dict[_Key, int], key: _Key, value: int) -> tuple[int, ...]:
    """Record a new neuron and the rows that would only hand it on. Return it with its mirror."""
    known[key] = known[_term(value, 1.0), 0.0] = value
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


def _place_unrounded(
    layer: Layer, first_unit: int, first_term: int
) -> dict[int, dict[int, Fraction]]:
    placed: dict[int, dict[int, Fraction]] = {}
    positions = zip(layer.rows.tolist(), layer.columns.tolist())
    index = {position: first_term + i for i, position in enumerate(positions)}
    for (row, column), exact in layer.unrounded.items():
        placed.setdefault(first_unit + row, {})[BIAS if column == BIAS else index[row, column]] = (
            exact
        )
    return placed
