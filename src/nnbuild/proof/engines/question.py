"""What a search is asked about, and the best points that have been found for it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnbuild.core.cases import Case
from nnbuild.core.formula.expression import Expr
from nnbuild.core.layer import Floats
from nnbuild.core.rational import ONE, Range, Rational, exact, float_below
from nnbuild.proof.engines.search import Search
from nnbuild.proof.heuristics.stopping import Aim
from nnbuild.proof.rules.formulas import Point
from nnbuild.proof.rules.tape import Guards

_BELOW_EVERYTHING = -(ONE * 2**2048)


@dataclass(frozen=True)
class Extreme:
    """`attained <= supremum <= bound`, and the value at `witness` is at least `attained`."""

    attained: Rational
    witness: Point
    bound: Rational | None


def largest(extremes: Sequence[Extreme]) -> Extreme:
    """The enclosure of the largest of several suprema."""
    best = max(extremes, key=lambda extreme: extreme.attained)
    bounds = [extreme.bound for extreme in extremes if extreme.bound is not None]
    return Extreme(
        best.attained, best.witness, max(bounds) if len(bounds) == len(extremes) else None
    )


@dataclass(frozen=True)
class Question:
    """The suprema of some quantities and of their negatives, each over the points of its own case."""

    quantities: Sequence[Expr]
    cases: Sequence[Case]
    firsts: Case = ()
    """If only a point is wanted: the comparisons whose values the quantities are. One must hold too."""

    @classmethod
    def whether_any(cls, cases: Sequence[Case]) -> "Question":
        firsts = tuple(case[0] for case in cases)
        return cls([each.value for each in firsts], [case[1:] for case in cases], firsts)

    @cached_property
    def floors(self) -> Floats:
        return np.array([each.floor for each in self.firsts])

    @cached_property
    def needs(self) -> Floats:
        return np.array([each.need for each in self.firsts])

    @cached_property
    def formulas(self) -> list[Expr]:
        """The quantities, and then the value of each comparison once."""
        return [*self.quantities, *dict.fromkeys(x.value for case in self.cases for x in case)]

    @cached_property
    def guards(self) -> Guards:
        count = len(self.quantities)
        places = {value: count + index for index, value in enumerate(self.formulas[count:])}
        # Of two comparisons of one value, the stricter says all.
        bounds: list[dict[int, tuple[float, float]]] = [{} for _ in self.cases]
        for own, case in zip(bounds, self.cases):
            for each in case:
                place, new = places[each.value], (each.floor, each.need)
                own[place] = max(own.get(place, new), new)
        floors, needs = np.array([x for own in bounds for x in own.values()]).reshape(-1, 2).T
        results = np.array([place for own in bounds for place in own], np.int64)
        return Guards(np.cumsum([0, *map(len, bounds)]), results, floors.copy(), needs.copy())

    @property
    def keeps_inputs(self) -> bool:
        """Whether a search must run on the inputs themselves, as its points must meet conditions."""
        return bool(self.firsts) or any(self.cases)


class Record:
    """The best points so far. The value at each is proved, exactly or by a search's own intervals."""

    def __init__(
        self, question: Question, values_at: Callable[[Sequence[Expr], Point], list[Range]]
    ) -> None:
        self.question, self._values_at = question, values_at
        self.attained = np.full((len(question.quantities), 2), -np.inf)
        self.best: dict[tuple[int, int], tuple[Rational, Point]] = {}

    def confirm(self, search: Search, aim: Aim) -> None:
        wanted: dict[Point, list[int]] = defaultdict(list)
        located: dict[bytes, Point] = {}
        for index in range(len(self.attained)):
            for side in aim.sides(search.attained[index]):
                if (key := search.points[index, side].tobytes()) not in located:
                    located[key] = search.witness(index, side)
                wanted[located[key]].append(index)
        self.add(wanted)

    def try_all(self, *points: Point) -> Floats:
        self.add(dict.fromkeys(points, range(len(self.attained))))
        return self.attained

    def add(self, wanted: Mapping[Point, Sequence[int]]) -> None:
        for point, indices in wanted.items():
            indices = [index for index in indices if self._meets(self.question.cases[index], point)]
            values = self._values_at([self.question.quantities[i] for i in indices], point)
            for index, (lo, hi) in zip(indices, values):
                self._keep((index, 0), lo, point)
                self._keep((index, 1), -hi, point)

    def _meets(self, case: Case, point: Point) -> bool:
        values = self._values_at([each.value for each in case], point) if case else []
        return all(lo > 0 or (lo == 0 and each.at_zero) for each, (lo, _) in zip(case, values))

    def take_over(self, search: Search, wanted: np.ndarray) -> None:
        """With the search's own intervals at its points. Its variables must be the inputs."""
        for index, side in np.argwhere(wanted & np.isfinite(search.best)).tolist():
            value = exact(float(search.best[index, side]))
            self._keep((index, side), value, search.witness(index, side))

    def _keep(self, key: tuple[int, int], value: Rational, point: Point) -> None:
        if key not in self.best or value > self.best[key][0]:
            self.best[key] = value, point
            self.attained[key] = float_below(value)

    def extremes(self, upper: Floats, corner: Point) -> list[list[Extreme]]:
        """Where no point is known to meet a case, nothing is attained, and the corner stands in."""
        return [
            [
                Extreme(
                    *self.best.get((index, side), (_BELOW_EVERYTHING, corner)),
                    exact(end) if abs(end) < np.inf else None,
                )
                for side, end in enumerate(ends)
            ]
            for index, ends in enumerate(upper.tolist())
        ]
