"""Branch and bound over boxes.

A box is only ever split, trimmed or retired, and the bounds of what goes are kept. So the largest
bound over all boxes holds at every moment, whatever the order of work. That order depends on nothing
but the tape and the aim: not on the time, and not on the number of threads. The bare numbers here
only steer it, so they are tuning.
"""

from typing import NamedTuple

import numpy as np

from nnbuild.core.clock import Clock, Overdue
from nnbuild.core.layer import Floats
from nnbuild.proof.heuristics.stopping import SPARE_WORK, Aim
from nnbuild.proof.rules.enclose import Encloser
from nnbuild.proof.rules.tape import Tape

_ROUND_WORK = 40_000_000
_LEAST_ROUND_WORK = 150_000
_FRONTIER_FLOATS = 1 << 22


def order_for(tape: Tape) -> int:
    """The degree of the models: as high as pays, since their size grows fast with the variables."""
    variables = len(tape.box)
    if not tape.curved or variables > 12:
        return 1
    return {1: 4, 2: 3, 3: 3}.get(variables, 2)


class _Frontier(NamedTuple):
    """The boxes that are still open, each with its upper bounds and the axis to split it along."""

    boxes: Floats
    ceilings: Floats
    axes: np.ndarray

    def where(self, kept: np.ndarray) -> "_Frontier":
        return _Frontier(*(part.compress(kept, axis=0) for part in self))


class Search:
    def __init__(
        self, tape: Tape, aim: Aim, attained: Floats, ceilings: Floats, *, relaxed: bool = False
    ) -> None:
        """`attained` and `ceilings` are what is known already, from below and from above.

        A `relaxed` search wants only the upper bounds, and counts an unknown's worst case as attained.
        """
        self._relaxed = relaxed
        self.tape, self.aim = tape, aim
        self.attained = attained.copy()
        self.points = np.full((*attained.shape, len(tape.box)), np.nan)
        """Where this search found the largest values; NaN until it has looked."""
        self.work = 0
        self._on_boxes, self._on_points = Encloser(tape, order_for(tape)), Encloser(tape, 1)
        self._random = np.random.default_rng(0)
        self.best = np.full(attained.shape, -np.inf)
        """Lower bounds on the values at those points."""
        self._blur = np.full(attained.shape, -np.inf)  # no splitting gets bounds below this
        self._retired = np.full(attained.shape, -np.inf)

        whole, count = tape.box.T[None].copy(), min(max(1_000_000 // self._on_points.cost, 16), 96)
        self._try(np.vstack([tape.box.T, self._inside(whole.repeat(count, axis=0))]))
        self._open = self._enclose(whole, ceilings[None], explore=False)

    @property
    def upper(self) -> Floats:
        return np.asarray(np.maximum(self._retired, _highest(self._open.ceilings)))

    def witness(self, quantity: int, side: int) -> tuple[float, ...]:
        return tuple(self.tape.to_inputs(self.points[quantity, side]).tolist())

    def cap(self, ceilings: Floats) -> None:
        """Take in upper bounds that were proved some other way."""
        self._open = self._open._replace(ceilings=np.minimum(self._open.ceilings, ceilings))
        self._retired = np.minimum(self._retired, ceilings)

    def run(self, clock: Clock, pause_at: float = np.inf) -> bool:
        """Refine until the aim or the clock says stop. True if no box was left worth splitting."""
        aim, stop_at = self.aim, np.inf
        while not clock.is_up() and self.work <= min(stop_at, pause_at):
            try:
                if not self._refine():
                    return True
            except Overdue:  # the bounds hold at every moment, so a long round may be dropped
                if not clock.is_up():
                    raise
                return False
            may_stop = stop_at == np.inf and self.work > aim.spare // 8
            if may_stop and aim.is_decided(self.attained, self.upper):
                stop_at = self.work + aim.spare
            if clock.progress and self.work > SPARE_WORK:
                clock.progress(aim.gap(self.attained, self.upper), aim.wanted)
        return False

    def _refine(self) -> bool:
        """Do one round of work. False means that there was none left to do."""
        (boxes, ceilings, axes), (goals, units) = self._open, self._goals()
        columns, goal = _by_column(ceilings), goals[..., None]
        excess = np.where(columns > goal, (columns - goal) / units[:, None, None], -1.0)
        excess = excess.max(axis=(0, 1), initial=-1.0)
        alive = (excess >= 0) & (axes >= 0)
        self._retired = np.maximum(self._retired, _highest(ceilings[~alive]))
        if not alive.any():
            self._open = self._open.where(alive)
            return False
        chosen = self._choose(np.flatnonzero(alive), excess)
        alive[chosen] = False
        is_cheap = len(chosen) * self._on_boxes.cost < _LEAST_ROUND_WORK / 4
        pieces = 8 if len(self.tape.box) == 1 and is_cheap else 2
        children = _split(boxes[chosen], axes[chosen], pieces)
        new = self._enclose(children, ceilings[chosen].repeat(pieces, axis=0), explore=True)
        self._open = _Frontier(*map(np.concatenate, zip(self._open.where(alive), new)))
        return True

    def _goals(self) -> tuple[Floats, Floats]:
        goals, units = self.aim.goals(self.attained)
        return np.fmax(goals, self._blur), np.clip(units, 1e-150, 1e150)

    def _choose(self, alive: np.ndarray, excess: Floats) -> np.ndarray:
        """The worst boxes; or, when memory is short, the newest, which finishes subtrees."""
        cost = 2 * self._on_boxes.cost
        count = max(min(max(len(alive) // 3, _LEAST_ROUND_WORK // cost, 8), _ROUND_WORK // cost), 2)
        size = self.tape.box.size + self.attained.size
        if count >= len(alive) or len(alive) * size > _FRONTIER_FLOATS:
            return alive[-count:]
        cut = np.partition(excess[alive], -count)[-count]
        worse, tied = alive[excess[alive] > cut], alive[excess[alive] == cut]
        return np.concatenate([tied[len(worse) - count :], worse])

    def _enclose(self, boxes: Floats, ceilings: Floats, *, explore: bool) -> _Frontier:
        goals, units = self._goals()
        found = self._on_boxes(boxes, goals, units)
        self.work += len(boxes) * self._on_boxes.cost + _LEAST_ROUND_WORK
        if explore:
            count = 3 + len(boxes) // 48
            best = np.argsort(-found.promise, kind="stable")[:count]
            points = found.hints[best], self._inside(boxes[best]), self._nearby(count)
            self._try(np.concatenate(points))
        ceilings = np.minimum(found.ceilings, ceilings)
        trimmed = (found.kept != boxes).any(axis=(1, 2))
        cut_off = np.minimum(ceilings[trimmed].max(axis=0, initial=-np.inf), goals)
        self._retired = np.maximum(self._retired, cut_off)
        return _Frontier(found.kept, ceilings, found.axes)

    def _inside(self, boxes: Floats) -> Floats:
        # Random, since a regular grid can fall on exactly the zeros of a sawtooth.
        share = self._random.random(boxes[:, 0].shape)
        return boxes[:, 0] * (1 - share) + boxes[:, 1] * share

    def _nearby(self, count: int) -> Floats:
        """Points around the best so far, at all distances."""
        best = self.points.reshape(self.attained.size, -1)
        lo, hi = self.tape.box.T
        draws = self._random.random((count, len(lo) + 2))
        steps = (draws[:, 2:] - 0.5) * (hi / 2 - lo / 2) * 10 ** (-10 * draws[:, :1])
        nearby: Floats = best[(draws[:, 1] * len(best)).astype(np.intp)] + steps
        return nearby

    def _try(self, points: Floats) -> None:
        points = np.minimum(np.maximum(points, self.tape.box[:, 0]), self.tape.box[:, 1])
        boxes = points[:, None].repeat(2, axis=1)
        above = self._on_points(boxes, self.attained, np.ones(len(self.attained))).ceilings
        self.work += len(points) * self._on_points.cost
        below = above if self._relaxed else -above[:, :, ::-1]
        highest = below.max(axis=0)
        better = ~(highest <= self.best) | np.isinf(self.best)
        self.points[better] = points[below.argmax(axis=0)[better]]
        self.best = np.maximum(self.best, highest)
        self.attained = np.maximum(self.attained, highest)
        self._blur = np.fmax(self._blur, (2 * above - below).max(axis=0))


def _by_column(ceilings: Floats) -> Floats:
    """With the boxes last. NumPy is many times slower along a short last axis."""
    return np.ascontiguousarray(ceilings.transpose(1, 2, 0))


def _highest(ceilings: Floats) -> Floats:
    return np.asarray(_by_column(ceilings).max(axis=2, initial=-np.inf))


def _split(boxes: Floats, axes: np.ndarray, pieces: int) -> Floats:
    """Each box cut along its axis into pieces that share their faces."""
    rows = np.arange(len(boxes))
    lo, hi = boxes[rows, 0, axes, None], boxes[rows, 1, axes, None]
    share = np.arange(pieces + 1) / pieces
    cuts = np.maximum.accumulate(np.minimum(lo * (1 - share) + hi * share, hi), axis=1)
    children, axes = boxes.repeat(pieces, axis=0), axes.repeat(pieces)
    rows = np.arange(len(children))
    children[rows, 0, axes], children[rows, 1, axes] = cuts[:, :-1].ravel(), cuts[:, 1:].ravel()
    return children
