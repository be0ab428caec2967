"""A network of one input as a CSV of its linear pieces, which are found in exact arithmetic."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from nnbuild.claims import Box
from nnbuild.errors import InputError
from nnbuild.export.candidates import Candidate, rounded
from nnbuild.export.job import Files, Job, encoded
from nnbuild.layer import Floats
from nnbuild.network import FloatType, Network
from nnbuild.proof.rational import ONE, ZERO, Rational, exact, float_above, nearest
from nnbuild.proof.simplify import exact_units

MAX_KNOTS, _MAX_WORK = 100_000, 10_000_000

Line = tuple[Rational, Rational]
"""Slope and intercept."""


class _Broken(NamedTuple):
    """A broken line: its first piece, and what the slope gains at each knot."""

    slope: Rational
    intercept: Rational
    gains: dict[Rational, Rational]

    def lines(self, knots: Iterable[Rational]) -> Iterator[Line]:
        """The piece to the right of each of these ascending knots, which include its own."""
        slope, intercept = self.slope, self.intercept
        for knot in knots:
            if gain := self.gains.get(knot):
                slope, intercept = slope + gain, intercept - gain * knot
            yield slope, intercept

    def relu(self, lo: Rational, hi: Rational) -> "_Broken":
        knots = [lo, *sorted(self.gains), hi]
        pieces: list[tuple[Rational, Line]] = []
        for start, end, line in zip(knots, knots[1:], self.lines(knots)):
            left, right = (line[0] * x + line[1] for x in (start, end))
            pieces.append((start, line if (left or right) > 0 else (ZERO, ZERO)))
            if left < 0 < right or right < 0 < left:
                pieces.append((-line[1] / line[0], line if right > 0 else (ZERO, ZERO)))
        steps = zip(pieces, pieces[1:])
        gains = {knot: new[0] - old[0] for (_, old), (knot, new) in steps if new[0] != old[0]}
        return _Broken(*pieces[0][1], gains)


def _outputs(network: Network, lo: Rational, hi: Rational) -> list[_Broken]:
    program, work = network.program, 0
    slots = program.slots.tolist()
    values = {slots[0]: _Broken(ONE, ZERO, {})}
    for unit, (terms, intercept) in enumerate(exact_units(program)):
        slope, gains = ZERO, dict[Rational, Rational]()
        for weight, source in terms:
            term = values[slots[source]]
            slope, intercept = slope + weight * term.slope, intercept + weight * term.intercept
            for knot, gain in term.gains.items():
                gains[knot] = gains.get(knot, ZERO) + weight * gain
            work += len(term.gains)
            if len(gains) > MAX_KNOTS or work > _MAX_WORK:
                raise InputError(
                    f"too many knots for a table: {len(gains):,} in one neuron, with more to come; "
                    "narrow the --domain"
                )
        total = _Broken(slope, intercept, {knot: gain for knot, gain in gains.items() if gain})
        values[slots[unit + 1]] = total.relu(lo, hi) if unit < program.hidden else total
    return [values[slot] for slot in slots[-program.outputs :]]


class Table(Candidate):
    """On `[knots[i], knots[i + 1]]`, output j is `lines[i, j, 0] * x + lines[i, j, 1]`."""

    orders = "as slope * x + intercept"

    def __init__(self, network: Network, box: Box | None, dtype: FloatType) -> None:
        if box is None:
            raise InputError("a table of knots needs a domain; give one, as in --domain '[-1, 1]'")
        self.network, self.dtype, ((lo, hi),) = network, dtype, box
        outputs = _outputs(network, exact(lo), exact(hi))
        starts = [exact(lo), *sorted({knot for output in outputs for knot in output.gains})]
        pieces = list(zip(*(output.lines(starts) for output in outputs)))
        inner = rounded(np.array([nearest(knot) for knot in starts[1:]]), dtype)
        self.knots = np.array([lo, *np.unique(inner[(lo < inner) & (inner < hi)]), hi])
        ends = [exact(knot) for knot in self.knots.tolist()]
        chosen = [pieces[bisect_right(starts, (a + b) / 2) - 1] for a, b in zip(ends, ends[1:])]
        self.lines = rounded(np.vectorize(nearest, [float])(np.array(chosen, object)), dtype)
        # Between the knots of both, the difference is linear, so it is largest at one of them.
        distance = ZERO
        for a, b, row in zip(ends, ends[1:], self.lines.tolist()):
            for x in (a, *starts[bisect_right(starts, a) : bisect_right(starts, b)], b):
                for (slope, intercept), true in zip(row, pieces[bisect_right(starts, x) - 1]):
                    apart = (exact(slope) - true[0]) * x + exact(intercept) - true[1]
                    distance = max(distance, abs(apart))
        self.distance = float_above(distance)

    def runs(self, points: Floats) -> Iterator[Floats]:
        lines = self.lines[np.searchsorted(self.knots[1:-1], points[:, 0], "right")]
        slopes, intercepts = np.moveaxis(lines.astype(self.dtype), 2, 0)
        yield slopes * points.astype(self.dtype) + intercepts


CANDIDATE = Table


def files(job: Job) -> Files:
    table, count = job.candidate, job.network.outputs
    assert isinstance(table, Table)
    tags = [str(i + 1) for i in range(count)] if count > 1 else [""]
    header = ["knot", "end", *(name + tag for tag in tags for name in ("slope", "intercept"))]
    rows = np.column_stack([table.knots[:-1], table.knots[1:], table.lines.reshape(-1, 2 * count)])
    job.evidence.lines.append(("pieces", f"{len(rows):,}"))
    return {job.path: encoded([",".join(header), *(",".join(map(repr, r)) for r in rows.tolist())])}
