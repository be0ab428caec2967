"""What neurons can do: broken lines, squares and products."""

import math
from typing import NamedTuple

import numpy as np

from nnbuild.approx.circuit import Circuit, Wire, add, level, short_above
from nnbuild.layer import Floats


def broken_lines(
    circuit: Circuit,
    x: Wire,
    knots: Floats,
    values: Floats,
    *,
    care: tuple[float, float] = (1.0, 1.0),
    tails: str = "any",
) -> list[Wire]:
    """One hidden layer for the lines through `values[i]` at the knots: one neuron a piece.

    Hinges face away from one piece, so few are on at once and their sum rounds well. The first line
    picks that piece, with `care` for how much rounding matters at each end.
    """
    x = circuit.settled(x, len(knots) - 1)
    stored = knots.astype(circuit.dtype).astype(np.float64) if x.layer == 0 else knots.copy()
    stored[[0, -1]] = knots[[0, -1]]
    stored = np.unique(np.clip(stored, knots[0], knots[-1]))
    values, knots = np.array([np.interp(stored, knots, line) for line in values]), stored
    slopes = np.diff(values) / np.diff(knots)
    bends = np.diff(slopes)
    if tails == "flat":
        hinges = [(knot, 1.0) for knot in knots]
        weights, start = np.diff(slopes, prepend=0.0, append=0.0), values[:, 0]
    else:
        piece = _straight_piece(knots, slopes[0], bends[0], care)
        hinges = [(knot, -1.0 if i < piece else 1.0) for i, knot in enumerate(knots[1:-1])]
        slope, face = slopes[:, piece], 1.0 if care[0] >= care[1] else -1.0
        origin = knots[0 if face > 0 else -1]
        origin -= face * (
            abs(origin) * 2.0**-23 if np.dtype(circuit.dtype).type(origin) != origin else 0.0
        )
        origin = float(np.dtype(circuit.dtype).type(origin))
        straight = [face, -face] if tails == "linear" else [face]
        hinges += [(origin, way) for way in straight]
        weights = np.column_stack([bends, *(way * slope for way in straight)])
        start = values[:, piece] + slope * (origin - knots[piece])
    neurons = [
        next(iter(circuit.relu(x.times(way, -way * float(knot))).terms)) for knot, way in hinges
    ]
    wires = []
    for row, offset, line in zip(weights.tolist(), start.tolist(), values):
        terms: dict[int, float] = {}
        for neuron, weight in zip(neurons, row):
            if weight:
                terms[neuron] = terms.get(neuron, 0.0) + weight
        wires.append(Wire(x.layer + 1, terms, offset, float(line.min()), float(line.max())))
    return wires


def _straight_piece(knots: Floats, slopes: Floats, bends: Floats, care: tuple[float, float]) -> int:
    if not slopes.all():
        return int(np.argmin(np.abs(slopes)))  # a level piece needs no neuron at all
    inner, counts = knots[1:-1], np.arange(len(slopes))
    left = np.append(0, np.cumsum(np.abs(bends) * (inner - knots[0])))
    right = np.append(np.cumsum((np.abs(bends) * (knots[-1] - inner))[::-1])[::-1], 0)
    line = np.abs(slopes) * (knots[-1] - knots[0])
    left, right = (left, right + line) if care[0] >= care[1] else (left + line, right)
    return int(
        np.argmin(np.maximum(care[0] * left * (counts + 3), care[1] * right * (counts[::-1] + 3)))
    )


class Fineness(NamedTuple):
    """A square is folded `folds` times, and what is left is a broken line of `pieces`."""

    folds: int
    pieces: int = 1

    @classmethod
    def needed(cls, ratio: float, layers: int) -> "Fineness":
        """The cheapest within so many layers that divides the error of a straight line by `ratio`."""
        teeth = math.sqrt(max(ratio, 1.0))
        folds = math.ceil(math.log2(teeth) - 1e-12)
        return (
            cls(folds) if folds <= layers else cls(layers - 1, math.ceil(teeth / 2 ** (layers - 1)))
        )

    @property
    def gain(self) -> float:
        return float(self.pieces << self.folds) ** 2


def span(z: Wire) -> float:
    """The width that `square` works on."""
    width = z.hi - z.lo + 2 * z.margin
    return short_above(width, width / 128)


def square(circuit: Circuit, z: Wire, fineness: Fineness, slope: float = 0.0) -> list[Wire]:
    """Wires that add up to `z^2 + slope * z`, within `span(z)^2 / (8 * fineness.gain)`.

    For g in [0, M], g (M - g) = (M/2) g' + g' (M/2 - g'), where g' = g - 2 relu(g - M/2) is g folded.
    A fold takes two neurons and five weights, and a sixth adds it to the running total.
    """
    if not (width := span(z)):
        return [level(z.lo * (z.lo + slope))]
    bias = z.offset - z.lo + z.margin
    # On this grid, the bias less half the width is exact, and so the fold is exactly in the middle.
    bias = short_above(bias, 4 * float(np.finfo(circuit.dtype).eps) * (abs(bias) + width))
    start = z.offset - bias
    g, size = z._replace(offset=bias).within(0.0, width), width
    parts, weight = [level(start * (start + slope))], 2 * start + width + slope
    if abs(weight) < 1e-15 * width:
        weight = 0.0
    for _ in range(fineness.folds):
        whole, over = circuit.relu(g), circuit.relu(g.times(1.0, -size / 2))
        parts.append(whole.times(weight))
        size /= 2
        g, weight = add(whole, over.times(-2.0)).within(0.0, size), -size
    parts.append(level(-((size / fineness.pieces) ** 2) / 8))
    if fineness.pieces == 1:
        return [*parts, g.times(weight)]
    knots = np.linspace(0, size, fineness.pieces + 1)
    was_shallow, circuit.shallow = circuit.shallow, True
    parts += broken_lines(circuit, g, knots, (knots * (weight - size + knots))[None])
    circuit.shallow = was_shallow
    return parts


class Factors(NamedTuple):
    """`a * b` is `(plus^2 - minus^2) / (4 ratio)`, where plus and minus are `a +- ratio * b`."""

    plus: Wire
    minus: Wire
    ratio: float

    @property
    def error(self) -> float:
        """With a fineness that gains nothing."""
        return (span(self.plus) ** 2 + span(self.minus) ** 2) / (32 * self.ratio)


def balance(a_width: float, b_width: float) -> float:
    """A power of two, so that scaling rounds nothing and the two squares cancel exactly."""
    if not (0 < a_width < math.inf and 0 < b_width < math.inf):
        return 1.0
    return math.ldexp(1.0, min(max(round(math.log2(a_width) - math.log2(b_width)), -500), 500))


def factors(circuit: Circuit, a: Wire, b: Wire) -> Factors:
    a, b = circuit.settled(a, 4), circuit.settled(b, 4)
    # Stretching a factor that hardly varies would stretch its rounding too.
    widths = (max(z.hi - z.lo, 1e-3 * max(z.hi, -z.lo)) for z in (a, b))
    layer, ratio = max(a.layer, b.layer), balance(*widths)
    a, b = circuit.gather([a], layer), circuit.gather([b], layer)
    return Factors(add(a, b.times(ratio)), add(a, b.times(-ratio)), ratio)


def product(circuit: Circuit, pair: Factors, fineness: Fineness) -> list[Wire]:
    """Wires that add up to the product, within `pair.error / fineness.gain`."""
    signed = ((pair.plus, 0.25 / pair.ratio), (pair.minus, -0.25 / pair.ratio))
    return [wire.times(weight) for z, weight in signed for wire in square(circuit, z, fineness)]
