"""What a search is for, and so when it may stop. An aim never affects whether a bound is true.

Arrays have shape (quantities, 2): a column for each quantity, and one for its negative. `attained`
holds values that are reached somewhere, and `upper` bounds that are never passed.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from nnbuild.core.layer import Floats

SPARE_WORK = 400_000_000
"""Under a second."""
FEW_PIECES, _MANY_PIECES = 150, 3000
_LEAST_FLOAT = math.ulp(0.0)


class Aim(ABC):
    wanted: float
    """The gap to reach, as a share. Goals are a little nearer, so that meeting them decides the aim."""
    floor: float
    """A gap so small that it is not worth real effort."""
    pieces: int
    """How often the network may be simplified anew, on parts that float64 cannot resolve."""
    spare: int
    """The work still spent on the goals once the aim is decided."""

    @abstractmethod
    def goals(self, attained: Floats) -> tuple[Floats, Floats]:
        """Upper bounds that would be good enough, and each quantity's natural size."""

    @abstractmethod
    def is_decided(self, attained: Floats, upper: Floats) -> bool:
        """Whether only a little more work should be spent on the goals."""

    @abstractmethod
    def gap(self, attained: Floats, upper: Floats) -> float:
        """What is still open, from 0 to 1, for a progress bar."""

    def is_met(self, attained: Floats, upper: Floats) -> bool:
        """Whether no bound is worth any more work."""
        return not np.any(upper > np.maximum(self.goals(attained)[0], attained + self.floor / 2))

    def sides(self, attained: Floats) -> tuple[int, ...]:
        """Which of one quantity's two columns need a witness."""
        return (0, 1)


@dataclass(frozen=True)
class Magnitude(Aim):
    """Enclose the largest absolute value, closely enough to compare it with each mark."""

    wanted: float
    floor: float = 0.0
    marks: tuple[float, ...] = ()
    insist: bool = True
    spare: int = SPARE_WORK
    pieces: int = _MANY_PIECES

    def goals(self, attained: Floats) -> tuple[Floats, Floats]:
        lower = np.maximum(attained.max(axis=1), 0.0)
        goal = lower * (1 + 0.999 * self.wanted)
        for mark in self.marks:
            goal = np.where(lower <= mark, np.minimum(goal, mark), goal)
        return np.column_stack([goal, goal]), lower

    def is_decided(self, attained: Floats, upper: Floats) -> bool:
        lower, highest = np.maximum(attained.max(axis=1), 0.0), upper.max(axis=1)
        if not all(highest.max() <= mark or lower.max() > mark for mark in self.marks):
            return False
        allowed = np.maximum(self.wanted * highest, self.floor)
        return not self.insist or _is_within(highest - lower, allowed)

    def sides(self, attained: Floats) -> tuple[int, ...]:
        return (int(attained.argmax()),) if attained.max() > 0 else (0, 1)

    def gap(self, attained: Floats, upper: Floats) -> float:
        return _share(upper.max(axis=1) - attained.max(axis=1), upper.max(axis=1))


@dataclass(frozen=True)
class Extent(Aim):
    """Enclose the range, with both ends together off by a given share of its length."""

    wanted: float
    floor: float = 0.0
    insist: bool = True
    spare: int = SPARE_WORK
    pieces: int = _MANY_PIECES

    def goals(self, attained: Floats) -> tuple[Floats, Floats]:
        length = np.maximum(attained.sum(axis=1), 0.0)
        return attained + 0.499 * self.wanted * length[:, None], length

    def is_decided(self, attained: Floats, upper: Floats) -> bool:
        allowed = np.maximum(self.wanted * upper.sum(axis=1), self.floor)
        return not self.insist or _is_within((upper - attained).sum(axis=1), allowed)

    def gap(self, attained: Floats, upper: Floats) -> float:
        return _share((upper - attained).sum(axis=1), upper.sum(axis=1))


@dataclass(frozen=True)
class NotPositive(Aim):
    """Show that no quantity is above 0 (or, if strict, that each is below), or find one that is."""

    strict: bool = False
    insist: bool = True
    spare: int = 0
    pieces: int = FEW_PIECES
    wanted = floor = 0.0

    def goals(self, attained: Floats) -> tuple[Floats, Floats]:
        goals = np.full_like(attained, np.inf)
        if not attained[:, 0].max() > 0:
            goals[:, 0] = -_LEAST_FLOAT if self.strict else 0.0
        return goals, np.ones(len(attained))

    def is_decided(self, attained: Floats, upper: Floats) -> bool:
        return not self.insist

    def sides(self, attained: Floats) -> tuple[int, ...]:
        return (0,)

    def gap(self, attained: Floats, upper: Floats) -> float:
        return _share(upper[:, 0], upper[:, 0] - attained[:, 0])


@dataclass(frozen=True, kw_only=True)
class AnyCase(NotPositive):
    """Show that no quantity is above its floor, or find one that is above its need."""

    floors: Floats
    needs: Floats

    def goals(self, attained: Floats) -> tuple[Floats, Floats]:
        goals = np.full(attained.shape, np.inf)
        if not (attained[:, 0] > self.needs).any():
            goals[:, 0] = self.floors
        return goals, np.ones(len(attained))


def _is_within(gaps: Floats, allowed: Floats) -> bool:
    """An infinite bound is no share of itself."""
    return bool(np.all((gaps <= allowed) & (gaps < np.inf)))


def _share(part: Floats, whole: Floats) -> float:
    return float(np.clip(np.nan_to_num(part / (whole + _LEAST_FLOAT), nan=1.0).max(), 0, 1))
