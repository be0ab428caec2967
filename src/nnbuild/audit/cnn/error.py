"""The error of one output of a CNN. Upper bounds come from the one prover, on a stand-in."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from nnbuild.audit.cnn.output import Output
from nnbuild.box import Box
from nnbuild.cnn.recover import EXACT_WITHIN
from nnbuild.cnn.ridge import Scaling, rationals
from nnbuild.formula.expression import Expr, variable
from nnbuild.formula.floats import sample
from nnbuild.layer import Floats
from nnbuild.proof.aims import Magnitude, NotPositive
from nnbuild.proof.exact.formulas import at_point
from nnbuild.proof.exact.graph import constant
from nnbuild.proof.exact.rational import ONE, ZERO, Rational, float_above, float_below
from nnbuild.proof.prover import Extreme, Prover, largest
from nnbuild.report import ClaimVerdict

ALWAYS_PROVED, PROVED_IF_ASKED = 4, 6
"""Counts of inputs that are free to vary. The prover's work grows about tenfold with each."""


def from_intended(output: Output, box: Box) -> Extreme:
    """The largest distance from the ridge function that the CNN was compiled from."""
    domain, scaling = Scaling(box), output.scaling

    def apart(points: Floats) -> Floats:
        x = domain.outward(points)
        return np.abs(output.guess(x) - output.intended_at(x))

    point = domain.outward(found := output.highest(apart)[None])[0]
    attained = Fraction(0)
    if value := output.enclose(point, insist=apart(found)[0] > EXACT_WITHIN * output.size):
        z = (rationals(point) - scaling.centre) / scaling.radius
        attained = max(abs(value[0] - output.intended(z[None])[0]) - value[1], attained)
    bounded = (
        output.proved and output.distance is not None and not scaling.outside(domain.box.T).any()
    )
    return Extreme(
        ONE * attained, tuple(point.tolist()), ONE * output.distance if bounded else None
    )


class Residual:
    """The output less a formula. Its quantities read the inputs and then this one output."""

    def __init__(self, output: Output, target: Expr, box: Box, *, asked: bool) -> None:
        self.output, self.box, self.domain = output, box, Scaling(box)
        self.quantity = variable(len(box)) - target
        few = sum(lo < hi for lo, hi in box) <= (PROVED_IF_ASKED if asked else ALWAYS_PROVED)
        stand_in = output.stand_in() if few else None
        self.prover = Prover(stand_in[0], output.clock) if stand_in else None
        self.distance = ONE * stand_in[1] if stand_in else ZERO
        self.floor = 2.0**-46 * output.size + 2 * float_above(self.distance)

    def supremum(self, gap: float, tol: Rational | None, *, insist: bool) -> Extreme:
        points, bound = [self._search([abs(self.quantity)])], None
        if self.prover:
            marks = () if tol is None else (float_below(tol - self.distance),)
            aim = Magnitude(0.99 * gap, self.floor, marks, insist)
            found = largest(self.prover.extremes([self.quantity], self.box, aim)[0])
            points.append(found.witness)
            bound = None if found.bound is None else found.bound + self.distance
        least, witness = max((self._least([abs(self.quantity)], each), each) for each in points)
        return Extreme(max(least, ZERO), witness, bound)

    def not_positive(
        self, excesses: Sequence[Expr], room: float
    ) -> tuple[ClaimVerdict, tuple[float, ...]]:
        """For quantities that change no faster than the output does. A proof leaves that much room."""
        point = self._search(excesses)
        if self._least(excesses, point) <= 0 and self.prover:
            margin = Fraction(float_above(self.distance)) + Fraction(room)
            aim = NotPositive()
            sides = self.prover.extremes([each + margin for each in excesses], self.box, aim)
            found = largest([high for high, _ in sides])
            point = found.witness
            if found.bound is not None and found.bound <= 0:
                return "holds", point
        return "fails" if self._least(excesses, point) > 0 else "undecided", point

    def _search(self, quantities: Sequence[Expr]) -> tuple[float, ...]:
        def height(points: Floats) -> Floats:
            x = self.domain.outward(points)
            values = sample(quantities, np.column_stack([x, self.output.guess(x)]))
            return np.asarray(values.max(axis=1))

        return tuple(self.domain.outward(self.output.highest(height)).tolist())

    def _least(self, quantities: Sequence[Expr], point: tuple[float, ...]) -> Rational:
        """A value that one of them is proved to reach at this point; 0 if time ran out."""
        if (value := self.output.enclose(np.array(point))) is None:
            return ZERO
        ranges = at_point(quantities, point, [constant(ONE * value[0])])
        return max(lo for lo, _ in ranges) - ONE * value[1]
