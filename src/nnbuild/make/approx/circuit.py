"""A network under construction: neurons wired freely, and carried between layers as needed."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from nnbuild.core.builder import from_stages
from nnbuild.core.layer import BIAS
from nnbuild.core.network import Network
from nnbuild.core.number_formats import NumberFormat
from nnbuild.make.approx.band import OutOfReachError
from nnbuild.make.approx.request import Cost

_MAX_WEIGHTS = 2_000_000
MARGIN = 0.03
"""Ranges are widened by this share, so that a proof can show that carriers stay on."""
_SIZE_CLASSES = (1 / 6, 1 / 100)
_Row = tuple[tuple[int, float], ...]
"""Pairs of a neuron and its weight."""


class Wire(NamedTuple):
    """A value in [lo, hi], affine in the neurons of one layer. Layer 0 is the inputs."""

    layer: int
    terms: dict[int, float]
    offset: float
    lo: float
    hi: float
    is_tail: bool = False
    """Whether it is 0 on the domain, and may grow without limit beyond it."""

    def times(self, factor: float, plus: float = 0.0) -> "Wire":
        lo, hi = sorted((factor * self.lo + plus, factor * self.hi + plus))
        terms = {neuron: factor * weight for neuron, weight in self.terms.items() if factor}
        return Wire(self.layer, terms, factor * self.offset + plus, lo, hi, self.is_tail)

    def within(self, lo: float, hi: float) -> "Wire":
        return self._replace(lo=lo, hi=hi)

    @property
    def margin(self) -> float:
        """None is needed on the inputs, whose ranges are exact."""
        return (self.hi - self.lo) * (
            MARGIN if self.layer else 0.0 if len(self.terms) == 1 else 1e-6
        )


def level(value: float) -> Wire:
    return Wire(0, {}, value, value, value)


def add(*wires: Wire) -> Wire:
    """The sum of wires of one layer, and of constants."""
    terms: dict[int, float] = defaultdict(float)
    for wire in wires:
        for neuron, weight in wire.terms.items():
            terms[neuron] += weight
    offset, lo, hi = (math.fsum(wire[field] for wire in wires) for field in (2, 3, 4))  # type: ignore[misc]
    layer = max((wire.layer for wire in wires), default=0)
    return Wire(
        layer, {neuron: weight for neuron, weight in terms.items() if weight}, offset, lo, hi
    )


def short_above(value: float, step: float) -> float:
    """The value rounded up to a multiple of the largest power of two within `step`."""
    if not math.isfinite(value + step):
        raise OutOfReachError("its weights overflow")
    unit = 2.0 ** (math.frexp(step)[1] - 1)
    return math.ceil(value / unit) * unit if abs(value) < step * 2**60 else value


class Circuit:
    def __init__(
        self,
        box: Sequence[tuple[float, float]],
        dtype: NumberFormat,
        *,
        shallow: bool = False,
        by_size: bool = False,
        ceiling: float = math.inf,
        minimize: Cost = "nonzeros",
    ) -> None:
        """`shallow` forbids spending a layer only to save weights. With `by_size`, small terms are
        added up apart from large ones, so that a large total is rounded only a few times.

        It gives up once it is sure to cost more than `ceiling`.
        """
        self._left, self._weights_left, self._counts_weights = (
            ceiling,
            _MAX_WEIGHTS,
            minimize != "neurons",
        )
        self.dtype, self.shallow, self._by_size = dtype, shallow, by_size
        # Proofs see less well how parts of several inputs move together. But a high total rounds more.
        self._headroom = 0.0 if len(box) == 1 else 0.125 if by_size else 2.0
        self.inputs = [Wire(0, {i: 1.0}, 0.0, lo, hi) for i, (lo, hi) in enumerate(box)]
        self._layers: dict[int, dict[_Row, int]] = defaultdict(dict)

    def relu(self, wire: Wire) -> Wire:
        """A neuron in the next layer. Equal ones are made once."""
        neurons = self._layers[wire.layer + 1]
        row = ((BIAS, wire.offset), *sorted(wire.terms.items()))
        if row not in neurons:
            self._spend(len(wire.terms))
        neuron = neurons.setdefault(row, len(neurons))
        return Wire(wire.layer + 1, {neuron: 1.0}, 0.0, max(wire.lo, 0.0), max(wire.hi, 0.0))

    def _spend(self, weights: int) -> None:
        self._left -= weights if self._counts_weights else 1
        self._weights_left -= weights
        if self._left < 0 or self._weights_left < 0:
            raise OutOfReachError("it is too large")

    def gather(self, wires: Sequence[Wire], layer: int = 0) -> Wire:
        """The sum of wires of any layers, at the last of those or at `layer`."""
        last = max([layer, *(wire.layer for wire in wires if wire.terms)])
        wires = self._with_falling_tails_at(wires, last)
        if not self._by_size:
            return self._carried(wires, last)
        widest, classes = max(wire.hi - wire.lo for wire in wires), defaultdict(list)
        for wire in wires:
            classes[sum(0 < wire.hi - wire.lo < share * widest for share in _SIZE_CLASSES)].append(
                wire
            )
        return add(*(self._carried(group, last) for group in classes.values()))

    def _carried(self, wires: Sequence[Wire], last: int) -> Wire:
        """One neuron a layer carries the running total, shifted once so that it is never negative."""
        by_layer: dict[int, list[Wire]] = defaultdict(list)
        for wire in wires:
            if wire.terms:
                by_layer[wire.layer].append(wire.times(1.0, -wire.offset))
        joining = {at: add(*group) for at, group in sorted(by_layer.items())}
        offset = math.fsum(wire.offset for wire in wires)
        total, is_shifted = level(0.0), False
        for at in range(min(joining, default=last), last):
            total = add(total, joining[at]) if at in joining else total
            if not total.terms:
                continue
            if at and len(total.terms) == 1 and not is_shifted:
                ((neuron, weight),) = total.terms.items()
                held = self.relu(Wire(at, {neuron: 1.0}, 0.0, 0.0, 0.0))
                total = held.times(weight).within(total.lo, total.hi)
                continue
            later = [wire for to, wire in joining.items() if at < to < last]
            bias = 0.0 if is_shifted else _shift(total, later, self._headroom)
            total, offset, is_shifted = self.relu(total.times(1.0, bias)), offset - bias, True
        return add(total, joining.get(last, level(0.0)), level(offset))._replace(layer=last)

    def _with_falling_tails_at(self, wires: Sequence[Wire], last: int) -> list[Wire]:
        """No shift keeps a total above 0 under those, so one more neuron a layer carries them."""
        kept = [wire for wire in wires if not wire.is_tail]
        falling: dict[int, list[Wire]] = defaultdict(list)
        for wire in (wire for wire in wires if wire.is_tail):
            for neuron, weight in wire.terms.items():
                term = Wire(wire.layer, {neuron: weight}, 0.0, 0.0, 0.0)
                (kept if weight > 0 else falling[wire.layer]).append(term)
        total = level(0.0)
        for at in range(min(falling, default=last), last):
            total = self.relu(add(total, *falling[at]).times(-1.0)).times(-1.0)
        return [*kept, total, *falling[last]]

    def settled(self, wire: Wire, readers: int) -> Wire:
        """The wire, as a neuron of its own if that saves weights."""
        if self.shallow or (len(wire.terms) - 1) * readers <= len(wire.terms) + 4:
            return wire
        return self.gather([wire], wire.layer + 1)

    def network(self, outputs: Sequence[Sequence[Wire]]) -> Network:
        """The network whose outputs are these sums. Neurons that none of them needs are left out."""
        depth = max(
            wire.layer for wires in outputs for wire in wires if wire.terms or wire is wires[0]
        )
        ends = [self.gather(wires, depth) for wires in outputs]
        stages = [self._layers[at] for at in range(1, depth + 1)]
        last = [((BIAS, end.offset), *end.terms.items()) for end in ends]
        rows = [[dict(row) for row in stage] for stage in (*stages, last)]
        return Network(from_stages(len(self.inputs), rows, self.dtype), self.dtype)


def _shift(total: Wire, later: Sequence[Wire], headroom: float) -> float:
    """A bias that keeps a running total above 0, whatever joins it."""
    least = min(accumulate((wire.lo for wire in later), initial=total.lo))
    width = sum(wire.hi - wire.lo for wire in (total, *later))
    needed = sum(wire.margin for wire in (total, *later)) - least
    if total.layer or later:
        needed += headroom * width
    return 0.0 if -2 * width <= needed <= 0 else short_above(needed, width / 64)
