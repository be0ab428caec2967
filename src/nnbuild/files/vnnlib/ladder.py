"""A property's numbers in their exact order, so that whole arrays of bounds compare as integers."""

import math
from collections.abc import Sequence

import numpy as np

from nnbuild.core.layer import Floats, Integers
from nnbuild.core.rational import Rational, exact
from nnbuild.files.vnnlib.terms import value_of


class Ladder:
    """Rung 3k is the k-th number. The rungs next to it are just below and just above, for < and >.

    The lowest rung is minus infinity, and `top` is infinity.
    """

    def __init__(self, numbers: Sequence[str | Rational]) -> None:
        nearest = np.array([*map(float, numbers), -math.inf, math.inf])
        order = nearest.argsort()
        is_new = np.append(True, nearest[order[1:]] != nearest[order[:-1]])
        if not is_new.all():  # only numbers with the same nearest float need their digits
            tied = np.flatnonzero(~(is_new & np.append(is_new[1:], True)))
            values = sorted((value_of(numbers[each]), each) for each in order[tied].tolist())
            order[tied] = [each for _, each in values]
            is_new[tied[1:]] = [a != b for (a, _), (b, _) in zip(values, values[1:])]
        self.rungs = np.empty(len(order), np.int32)
        """That of each of the numbers."""
        self.rungs[order] = 3 * (is_new.cumsum() - 1)
        self.top = int(self.rungs[-1])
        self._numbers, self._places = numbers, order[is_new]
        self._nearest: Floats = nearest[self._places]
        self._ends: dict[int, tuple[float, float]] = {}

    def nearest(self, rungs: Integers) -> Floats:
        return self._nearest[(rungs + 1) // 3]

    def value(self, rung: int) -> Rational:
        return value_of(self._numbers[self._places[(rung + 1) // 3]])

    def ends(self, rung: int) -> tuple[float, float]:
        """The greatest float that is not above the rung, and the least that is not below it."""
        if rung not in self._ends:
            near, value = float(self._nearest[(rung + 1) // 3]), self.value(rung)
            excess = value - exact(near) or (rung + 1) % 3 - 1
            self._ends[rung] = (
                math.nextafter(near, -math.inf) if excess < 0 else near,
                math.nextafter(near, math.inf) if excess > 0 else near,
            )
        return self._ends[rung]
