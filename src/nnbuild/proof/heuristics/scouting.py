"""Which points a search tries. Only what is then proved of a point counts."""

import numpy as np

from nnbuild.core.layer import Floats
from nnbuild.proof.heuristics.ascent import Climber, Heights
from nnbuild.proof.rules.bounds import Bounds, Goals

_SHARE_OF_WORK, _FIRST_CREDIT = 0.1, 300_000
_WEARY = 4_000_000
"""After so much work of its own, its share begins to fall."""
_SAMPLES, _CLIMBERS, _STEPS = 256, 16, 12


class Scout:
    """It proposes a few points, where each costs as much as a box."""

    work = 0

    def __init__(self, box: Floats, cost: int) -> None:
        self._box, self._cost, self._random = box, cost, np.random.default_rng(0)

    def first(self) -> Floats:
        whole, count = self._box.T[None], min(max(1_000_000 // self._cost, 16), 96)
        return np.vstack([self._box.T, self._inside(whole.repeat(count, axis=0))])

    def after(self, boxes: Floats, found: Bounds, records: Goals, best: Floats) -> Floats:
        """Points that may beat the `records`, once these boxes are bounded. `best` are those so far."""
        if len(boxes) == 1:  # the whole box
            return best[:0]
        count = 3 + len(boxes) // 48
        chosen = np.argsort(-found.promise, kind="stable")[:count]
        points = found.hints[chosen], self._inside(boxes[chosen]), self._nearby(best, count)
        return np.concatenate(points)

    def deeper(self, point: Floats, goals: Goals) -> Floats:
        """Points that may pass the goals by more than this one does."""
        return self._nearby(point[None], 4 * _CLIMBERS, decades=3).clip(*self._box.T)

    def _inside(self, boxes: Floats, faces: float = 0.0) -> Floats:
        # Random, since a regular grid can fall on exactly the zeros of a sawtooth.
        share = ((self._random.random(boxes[:, 0].shape) - faces / 2) / (1 - faces)).clip(0, 1)
        return np.asarray(boxes[:, 0] * (1 - share) + boxes[:, 1] * share)

    def _nearby(self, best: Floats, count: int, decades: int = 10) -> Floats:
        """Points around the best so far, at all distances."""
        lo, hi = self._box.T
        draws = self._random.random((count, len(lo) + 2))
        steps = (draws[:, 2:] - 0.5) * (hi / 2 - lo / 2) * 10 ** (-decades * draws[:, :1])
        nearby: Floats = best[(draws[:, 1] * len(best)).astype(np.intp)] + steps
        return nearby


class ClimbingScout(Scout):
    """It spends a share of the search's work in plain floats, and proposes only what did well there."""

    def __init__(self, box: Floats, climber: Climber) -> None:
        super().__init__(box, climber.cost)
        self._climb, self._credit, self._record = climber, float(_FIRST_CREDIT), -np.inf

    def first(self) -> Floats:
        return np.asarray(self._box[None, :, 0] / 2 + self._box[None, :, 1] / 2)

    def after(self, boxes: Floats, found: Bounds, records: Goals, best: Floats) -> Floats:
        is_open = np.flatnonzero(found.promise > -np.inf)
        if not len(is_open):
            return best[:0]
        self._credit += _SHARE_OF_WORK / (1 + self.work / _WEARY) ** 0.5 * found.work.sum()
        points = found.hints[is_open]
        if len(points) > _SAMPLES:
            points = points[np.argpartition(-found.promise[is_open], _SAMPLES)[:_SAMPLES]]
        trip = self._cost * (_SAMPLES + 2 * _CLIMBERS * _STEPS)
        trips = max(int(self._credit // trip), int(len(boxes) == 1))
        if trips:
            count = trips * _SAMPLES // 2
            near = found.kept[self._random.choice(is_open, count)]
            anywhere = self._box.T[None].repeat(count, axis=0)
            points = np.vstack([points, self._inside(np.vstack([near, anywhere]), faces=1 / 3)])
        seen = self._climb(points, records)
        if trips:
            starts = np.argsort(-seen.heights, kind="stable")[: trips * _CLIMBERS]
            if len(boxes) == 1:
                starts = np.union1d(starts, _best_of_each(seen))
            reach = 10 ** (-2 * self._random.random() ** 3) if len(boxes) > 1 else 1.0
            climbed = self._climb(seen.points[starts], records, _STEPS, reach)
            seen = Heights._make(map(np.concatenate, zip(seen, climbed)))
        self._credit -= trips * trip
        self.work += trips * trip + min(len(is_open), _SAMPLES) * self._cost
        highest = int(seen.heights.argmax())
        if not seen.heights[highest] > min(self._record, 0.0):
            return best[:0]
        self._record, chosen = seen.heights[highest], _best_of_each(seen)
        return np.asarray(seen.points[chosen[(seen.heights[chosen] > 0) | (chosen == highest)]])

    def deeper(self, point: Floats, goals: Goals) -> Floats:
        starts = np.vstack([point, super().deeper(point, goals)[: _CLIMBERS // 2 - 1]])
        seen = self._climb(starts, goals, _STEPS, 0.1)
        return seen.points[np.argsort(-seen.heights)[:2]]


def _best_of_each(seen: Heights) -> np.ndarray:
    order = np.argsort(-seen.heights, kind="stable")
    return order[np.unique(seen.atoms[order], return_index=True)[1]]
