"""A network's graph as mixed-integer constraints in float64, with every rounding counted.

Each signal is a mix of two neighbouring corners, and its broken lines are the same mix of their
values there. Binaries choose the piece by its Gray code, so n pieces take log2(n) of them, and the
relaxation is the convex hull of the lines: Vielma and Nemhauser, "Modeling disjunctive constraints
with a logarithmic number of binary variables and constraints" (2011).
"""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

from nnbuild.core import rational
from nnbuild.core.box import Box
from nnbuild.core.errors import InputError
from nnbuild.core.network import Network
from nnbuild.core.rational import ONE, ZERO, Rational, exact, float_above, float_below, nearest
from nnbuild.files.milp.signals import LineSum, LpSignal, signals_and_outputs

_TWO = 2 * ONE
_SMALLEST, _LARGEST = _TWO**-28, 1e15
"""HiGHS ignores coefficients up to 1e-9, and refuses those from 1e15."""
_NEGLIGIBLE = _TWO**-52
"""No row is scaled up for a coefficient that is only this share of its largest."""
_SHORTEST_END = _TWO**-20
"""An end piece may be lengthened at no cost, so none is left a sliver."""
_LARGEST_WHOLE, _LARGEST_MAGNIFIED = 2.0**10, 2.0**24
"""Rows are magnified, but only while float64 resolves them far more finely than a solver does."""

_Terms = dict[str, Rational]


class Row(NamedTuple):
    terms: dict[str, float]
    relation: Literal["=", "<="]
    constant: float


class Mix(NamedTuple):
    """The corners, mixed in their shares, are within `error` of the network's signal."""

    corners: list[Rational]
    anchor: int
    shares: dict[str, int]
    """The corner of each variable. With one or two pieces, the anchor's share is what is left."""
    error: Rational
    scale: Rational
    """What its row is multiplied by, before all are magnified."""


class _Affine(NamedTuple):
    """Within `error` of a sum. It has a group of terms for each signal."""

    groups: list[_Terms]
    constant: Rational
    error: Rational

    @property
    def coefficients(self) -> list[Rational]:
        return [each for terms in self.groups for each in terms.values()]


class Milp:
    """Each point of the box is feasible, and only with outputs within `distance` of the network's."""

    def __init__(self, network: Network, box: Box) -> None:
        self.inputs = [f"in_{index + 1}" for index in range(network.inputs)]
        self.outputs = [f"out_{index + 1}" for index in range(network.outputs)]
        self.shares: list[str] = []
        """Variables from 0 to `whole`."""
        self.binaries: list[str] = []
        self.rows: list[Row] = []
        self.mixes: dict[LpSignal, Mix] = {}
        self.output_rows: list[tuple[LineSum, Rational]] = []
        """Each output's sum, and the scale of its row."""
        signals, sums = signals_and_outputs(network, box)
        for index, signal in enumerate(signals):
            if signal.sum:
                total = self._affine(signal.sum)
            else:
                total = _Affine([{self.inputs[index]: ONE}], ZERO, ZERO)
            self._add_signal(f"s{index + 1}", signal, total)
        errors = map(self._add_output, self.outputs, sums)
        self.distance = _storable(float_above(max(errors)))
        self.whole = self._magnify()
        """What the shares of a signal add up to."""

    def _magnify(self) -> float:
        """Multiply the rows and the shares by a power of two, which is exact, and return it.

        A solver's tolerances are absolute, so a row or a share can then slip that much less.
        """
        largest = max(abs(x) for row in self.rows for x in (*row.terms.values(), row.constant))
        room = 2.0 ** math.floor(math.log2(_LARGEST_MAGNIFIED / largest))
        whole, shares = min(max(room, 1.0), _LARGEST_WHOLE), set(self.shares)
        self.rows = [
            Row({v: w if v in shares else w * whole for v, w in terms.items()}, kind, side * whole)
            for terms, kind, side in self.rows
        ]
        return whole

    def _affine(self, total: LineSum) -> _Affine:
        groups, constant, error = [], total.constant, ZERO
        for signal, line in total.lines.items():
            mix = self.mixes[signal]
            values = line.values(mix.corners)
            base = values[mix.anchor]
            if len(mix.shares) == len(values):
                # They add up to 1, so any base will do. This one leaves no tiny coefficient.
                base = min(values) - (max(values) - min(values)) / 64
            groups.append({share: values[corner] - base for share, corner in mix.shares.items()})
            constant += base
            error += mix.error * max(abs(slope) for slope, _ in line.lines(mix.corners))
        return _Affine(groups, constant, error)

    def _add_output(self, name: str, output: LineSum) -> Rational:
        """Returns how far the variable can be from the network's output."""
        total = self._affine(output)
        scale = _outer_scale(total.coefficients, total.constant)
        self.output_rows.append((output, scale))
        terms, rounding = _rounded([{name: -ONE}, *total.groups], scale)
        side = nearest(-scale * total.constant)
        self._add_equation(terms, side)
        return total.error + rounding + abs(exact(side) / scale + total.constant)

    def _add_signal(self, name: str, signal: LpSignal, total: _Affine) -> None:
        knots = sorted(signal.knots)
        sizes = [signal.hi - signal.lo, *(knot - knots[0] for knot in knots)]
        if signal.sum:
            scale = _scale(sizes + total.coefficients, total.error)
        else:
            scale = _outer_scale(sizes, signal.lo)
        terms, rounding = _rounded(total.groups, scale)
        # The ends reach past all that the rounded sum can be, so that no input becomes infeasible.
        error = total.error + rounding
        lo, hi = signal.lo - error, signal.hi + error
        anchor = knots[0] if knots else lo
        side = _storable(float_below(scale * (anchor - total.constant)))
        start = total.constant + exact(side) / scale

        def beyond(distance: Rational) -> Rational:
            return exact(_storable(float_above(max(scale * distance, _SHORTEST_END)))) / scale

        corners = [anchor - beyond(start - lo), *knots] if knots else [anchor]
        corners.append(anchor + beyond(hi - start))
        shares = {
            f"{name}_at{index}": index
            for index, corner in enumerate(corners)
            if corner != anchor or len(knots) > 1
        }
        own, rounding = _rounded([{s: anchor - corners[i] for s, i in shares.items()}], scale)
        self._add_equation(terms | own, side)
        error = exact(_storable(float_above(error + rounding + anchor - start)))
        self.mixes[signal] = Mix(corners, corners.index(anchor), shares, error, scale)
        self._keep_to_one_piece(name, shares, len(knots) + 1)

    def _keep_to_one_piece(self, name: str, shares: dict[str, int], pieces: int) -> None:
        self.shares += shares
        if pieces > 2:
            self._add_equation(dict.fromkeys(shares, 1.0), 1.0)
        codes = [piece ^ (piece >> 1) for piece in range(pieces)]
        for bit in range((pieces - 1).bit_length()):
            self.binaries.append(binary := f"{name}_bit{bit}")
            needs: list[dict[str, float]] = [{}, {}]
            for share, corner in shares.items():
                left, right = codes[max(corner - 1, 0)], codes[min(corner, pieces - 1)]
                if (value := left >> bit & 1) == right >> bit & 1:
                    needs[value][share] = 1.0
            self.rows.append(Row(needs[0] | {binary: 1.0}, "<=", 1.0))
            self.rows.append(Row(needs[1] | {binary: -1.0}, "<=", 0.0))

    def _add_equation(self, terms: dict[str, float], side: float) -> None:
        self.rows.append(Row(terms, "=", _storable(side)))


def _scale(coefficients: Iterable[Rational], offset: Rational) -> Rational:
    """A power of two that brings a row near 1, or higher if a solver would ignore a coefficient."""
    sizes = [abs(each) for each in coefficients]
    largest = max([*sizes, abs(offset)]) or ONE
    least = min((size for size in sizes if size > _NEGLIGIBLE * largest), default=largest)
    return _TWO ** max(-rational.exponent(largest), rational.exponent(_SMALLEST / least) + 1)


def _outer_scale(coefficients: Iterable[Rational], offset: Rational) -> Rational:
    """For the row of an input or output, where the scale is that variable's own coefficient."""
    return min(max(_scale(coefficients, offset), ONE), _TWO**30)


def _rounded(groups: Iterable[_Terms], scale: Rational) -> tuple[dict[str, float], Rational]:
    """The terms times `scale`, as a solver will hold them, and what that can change their sum by."""
    stored, error = {}, ZERO
    for terms in groups:
        slips = [ZERO]
        for name, coefficient in terms.items():
            if abs(scale * coefficient) >= _SMALLEST:
                stored[name] = _storable(nearest(scale * coefficient))
            slips.append(exact(stored.get(name, 0.0)) / scale - coefficient)
        error += max(map(abs, slips))  # as a signal's shares add up to 1 at most
    return stored, error


def _storable(number: float) -> float:
    if not abs(number) < _LARGEST:
        raise InputError(
            f"a MILP of it needs numbers of {_LARGEST:g} or more, which solvers refuse; "
            "narrow the --domain, or rescale the inputs and outputs"
        )
    return number
