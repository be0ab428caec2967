"""Piecewise polynomials, with one set of multipliers for all the pieces.

Let u zigzag between -1 and 1 from knot to knot. Any continuous piecewise polynomial of degree d is
L0 + u (L1 + u (... + u L(d-1))) for broken lines Lk on the same knots. One hidden layer gives u and
every Lk, and Horner's rule takes d - 1 products. Each is of a much smaller quantity than the one
after it, and so needs fewer folds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from nnbuild.core.box import between
from nnbuild.core.layer import Floats
from nnbuild.make.approx import gadgets
from nnbuild.make.approx.band import ErrorBand, OutOfReachError
from nnbuild.make.approx.circuit import Circuit, Wire, add
from nnbuild.make.approx.gadgets import Factors, Fineness
from nnbuild.make.approx.lines import Tailed, broken_lines

_TURNS = 48
_U = np.cos(np.linspace(np.pi, 0, 65))


@cache
def _interpolation(degree: int) -> tuple[Floats, Floats, Floats]:
    """Nodes; and matrices from values there to coefficients, and to values at `_U`."""
    # Chebyshev's points, stretched to reach both ends: pieces join, and are all but minimax.
    nodes = -np.cos(np.pi * (np.arange(degree + 1) + 0.5) / (degree + 1))
    nodes /= nodes[-1]
    solve = np.linalg.inv(np.vander(nodes, increasing=True))
    return nodes, solve.T, (np.vander(_U, degree + 1, increasing=True) @ solve).T


def _try_pieces(
    band: ErrorBand, degree: int, starts: Floats, ends: Floats
) -> tuple[Floats, Floats, Floats]:
    """For each piece: its coefficients, its error at `_U`, and the band's half-width there."""
    nodes, to_coefficients, to_values = _interpolation(degree)
    share = (np.append(nodes, _U) + 1) / 2
    x = starts[:, None] * (1 - share) + ends[:, None] * share
    middle, half = (part.reshape(x.shape) for part in band.at(x.clip(band.lo, band.hi).ravel()))
    first, count = middle[:, :1], degree + 1
    coefficients = (middle[:, :count] - first) @ to_coefficients
    coefficients[:, :1] += first
    errors = np.abs((middle[:, :count] - first) @ to_values - (middle[:, count:] - first))
    return coefficients, errors, half[:, count:]


def _knots(band: ErrorBand, degree: int, share: float, most: int) -> Floats:
    """Few pieces, each with its error within that share of the band.

    Error falls with the length to the power `degree + 1`, so each piece tells how many it should
    have been. Knots are moved until all pieces ask for as many, as in de Boor's NEWNOT.
    """
    stops = band.cut_at(band.landmarks)
    even = between(band.lo, band.hi, np.linspace(0, 1, 33))
    knots, best = np.unique([*even, *stops, *band.overlooked]), None
    for turn in range(_TURNS):
        _, errors, half = _try_pieces(band, degree, knots[:-1], knots[1:])
        excess = np.nan_to_num((errors / (share * half)).max(axis=1), nan=np.inf)
        needs = excess ** (1 / (degree + 1))
        if needs.max() <= 1 and (best is None or len(knots) < len(best)):
            best = knots
        total = np.append(0, np.cumsum(needs.clip(1e-3, 16)))
        marks = np.interp(stops, knots, total)
        counts = np.ceil(np.diff(marks) * (1 + 0.002 * turn * (1 + turn / 8))).astype(int)
        if (best is not None and len(best) - 1 <= counts.sum()) or counts.sum() > 2 * most + 16:
            break
        wanted = [np.linspace(a, b, n + 1)[1:-1] for a, b, n in zip(marks, marks[1:], counts)]
        knots = np.union1d(np.interp(np.concatenate(wanted), total, knots), stops)
    if best is None or len(best) > most:
        raise OutOfReachError("it needs too many pieces")
    return best


@dataclass(frozen=True)
class Spline:
    knots: Floats
    lines: Floats
    """The values at the knots of u, L0, L1, ..."""
    room: float
    """What is left of the band for the error of the products."""

    @classmethod
    def fit(cls, band: ErrorBand, degree: int, share: float, most: int) -> "Spline":
        knots = _knots(band, degree, share, most)
        coefficients, errors, half = _try_pieces(band, degree, knots[:-1], knots[1:])
        way = (-1.0) ** np.arange(len(knots) - 1)
        coefficients *= way[:, None] ** np.arange(degree + 1)
        # On a piece Lk = mean + slope * u, so the coefficient of u^k is Lk's mean plus L(k-1)'s slope.
        lines, mean = [], np.zeros(len(way))
        for k in range(degree, 1, -1):
            line = np.append(0, np.cumsum(2 * way * (coefficients[:, k] - mean)))
            line -= (line.min() + line.max()) / 2
            mean = (line[:-1] + line[1:]) / 2
            lines.append(line)
        u = np.append(-1.0, way)
        higher = sum(u ** (degree - 1 - i) * line for i, line in enumerate(lines))
        first = band.at(knots)[0] - higher
        return cls(knots, np.array([u, first, *lines[::-1]]), float((half - 1.02 * errors).min()))

    def build(
        self, circuit: Circuit, x: Wire, layers: int, widest: float, tailed: Tailed | None
    ) -> list[Wire]:
        """The tails are L0's, as all else stays level outside."""
        tailed = tailed and tailed._replace(line=1)
        wires = broken_lines(circuit, x, self.knots, self.lines, tailed=tailed)
        (u, *lines), tails = wires[: len(self.lines)], wires[len(self.lines) :]
        steps = self._steps(u)
        each = (layers - (1 if circuit.shallow else 1 + len(steps))) // len(steps)
        if each < 1:
            raise OutOfReachError("it is too deep")
        finenesses = _share_out([pair.error for pair in steps], self.room, each)
        if sum(fineness.pieces for fineness in finenesses) > widest:
            raise OutOfReachError("it is too wide")
        total, noise = [lines[-1]], 0.0
        for pair, fineness, line in zip(steps, finenesses, lines[-2::-1]):
            if (blur := noise * pair.ratio) > 1e6:  # each further product would square it
                raise OutOfReachError("the error of one product swamps the next")
            inner = circuit.gather(total)
            if not circuit.shallow:
                inner = circuit.settled(inner, 8)
            u = circuit.gather([u], inner.layer)
            plus, minus = (
                add(u, inner.times(sign * pair.ratio)).within(z.lo - blur, z.hi + blur)
                for sign, z in ((1, pair.plus), (-1, pair.minus))
            )
            actual = Factors(plus, minus, pair.ratio)
            total = [line, *gadgets.product(circuit, actual, fineness)]
            noise += actual.error / fineness.gain
        return total + tails

    def _steps(self, u: Wire) -> list[Factors]:
        """The ranges of the factors of each product, from the innermost outward."""
        share = (_U + 1) / 2
        dense = self.lines[:, :-1, None] * (1 - share) + self.lines[:, 1:, None] * share
        steps, inner = [], dense[-1]
        for line in dense[-2:0:-1]:
            ratio = gadgets.balance(2.0, float(np.ptp(inner)))
            plus, minus = (
                u.within(float(z.min()), float(z.max()))
                for z in (dense[0] + ratio * inner, dense[0] - ratio * inner)
            )
            steps.append(Factors(plus, minus, ratio))
            inner = line + dense[0] * inner
        return steps


def _share_out(errors: Sequence[float], room: float, layers: int) -> list[Fineness]:
    """The fewest folds in all that bring the sum of the errors within the room."""
    if not (room > 0 and sum(errors) < 1e100 * room):
        raise OutOfReachError("no room is left for the products")
    errors, folds = [1.1 * error for error in errors], [2] * len(errors)
    while sum(left := [error / 4**k for error, k in zip(errors, folds)]) > room:
        folds[int(np.argmax(left))] += 1
    if max(folds) <= layers:
        return [Fineness(k) for k in folds]
    return [Fineness.needed(max(error * len(errors) / room, 16), layers) for error in errors]
