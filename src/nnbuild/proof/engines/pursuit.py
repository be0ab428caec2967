"""One question on one box: a race of searches; and where float64 cannot resolve a piece of the box,
the network simplified exactly on it, and then on each half.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from nnbuild.core.box import Box
from nnbuild.core.layer import Floats
from nnbuild.proof.engines.methods import LATER
from nnbuild.proof.engines.question import Question, Record
from nnbuild.proof.engines.race import Entry, race
from nnbuild.proof.engines.search import Search
from nnbuild.proof.engines.view import View
from nnbuild.proof.heuristics.stopping import Aim
from nnbuild.proof.rules.formulas import Point

if TYPE_CHECKING:
    from nnbuild.proof.engines.prover import Prover

_EXACT_STEP = 2000
"""The work of one exact operation, in the units of a search."""
_QUICKLY_EXACT = 200_000
"""So many exact products take about a tenth of a second."""


class Pursuit:
    def __init__(self, prover: "Prover", question: Question, box: Box, aim: Aim) -> None:
        self._prover, self.question, self.box, self.aim = prover, question, tuple(box), aim
        self.record = Record(question, prover.values_at)
        self.searches: list[Search] = []
        """Those on the whole box, and then those on the last piece that was searched."""
        self._whole: list[Search] = []

    @np.errstate(all="ignore")
    def run(self, work: float = np.inf) -> Floats:
        """Returns upper bounds on each quantity and on its negative."""
        aim, record, clock = self.aim, self.record, self._prover.clock
        upper = np.full(record.attained.shape, -np.inf)
        pending = [(np.full_like(upper, np.inf), self.box, False)]
        pieces = spent = 0
        while pending:
            pending.sort(key=lambda piece: piece[0].max())
            ceilings, piece, is_retry = pending.pop()
            is_done = pieces >= aim.pieces or clock.is_up() or spent > work
            if spent > aim.spare:
                highest = np.max([upper, ceilings, *(each[0] for each in pending)], axis=0)
                is_done |= aim.is_decided(record.attained, highest)
            if not is_retry or not (is_done or aim.is_met(record.attained, ceilings)):
                view = self._prover.exact_view(piece) if is_retry else self._prover.view(piece)
                ceilings, stalled = self._search(view, ceilings, work, is_retry)
                pieces += 1
                work -= sum(each.work for each in self.searches[len(self._whole) * is_retry :])
                spent += is_retry * _EXACT_STEP * (view.graph.work + len(view.program.bias))
                if stalled and not aim.is_met(record.attained, ceilings):
                    record.try_all(*zip(*piece))
                if stalled and not aim.is_met(record.attained, ceilings):
                    parts = _halves(piece, self.box) if is_retry or view.is_exact else [piece]
                    parts = [] if view.is_simplest else parts
                    pending += [(ceilings, part, True) for part in parts]
                    if parts:
                        continue
            upper = np.maximum(upper, ceilings)
        return upper

    def is_witness(self, point: Point) -> bool:
        """Whether, in exact arithmetic, one of the cases holds there."""
        attained = Record(self.question, self._prover.values_at).try_all(point)
        return bool((attained[:, 0] > self.question.needs).any())

    def _search(
        self, view: View, ceilings: Floats, work: float, is_retry: bool
    ) -> tuple[Floats, bool]:
        prover, record = self._prover, self.record
        asked = self.question, self.aim, record.attained, ceilings
        entries = view.entries(*asked)
        if not is_retry:
            entries += self._rivals(view, lambda other: other.entries(*asked)[0].start())
        searches, stalled = race(entries, prover.clock, work, record.try_all)
        self._whole = self._whole or searches
        self.searches = [*self._whole, *searches * is_retry]
        ceilings = np.min([search.upper for search in searches], axis=0)
        for search in searches:
            self._confirm(search, stalled and not searches[-1].has_met_goals)
        return ceilings, stalled and not prover.clock.is_up()

    def _rivals(self, view: View, start: Callable[[View], Search | None]) -> list[Entry]:
        """The same network in its other form, if that may do better."""
        prover, weights = self._prover, len(view.program.weights)
        if view.is_exact and len(self.box) > 1 and prover.may_do_better_as_layers:
            return [Entry(lambda: start(prover.layer_view(self.box)), LATER, False)]
        if view.is_exact or not prover.may_cancel:
            return []

        def start_exact() -> Search | None:
            other = prover.exact_view(self.box, allowed=100 * weights)
            return start(other) if other.is_exact else None

        return [Entry(start_exact, 400 * _EXACT_STEP * weights)]

    def _confirm(self, search: Search, is_stuck: bool) -> None:
        """In exact arithmetic, unless intervals will do and that would be slow."""
        question, record = self.question, self.record
        products = search.best.size * len(self._prover.network.program.weights)
        is_too_late = products > _QUICKLY_EXACT and self._prover.clock.is_up()
        if question.firsts:
            record.take_over(search, search.best >= [0.0, np.inf])
            if is_stuck:
                record.confirm(search, self.aim)
                record.try_all(tuple(search.tape.to_inputs(search.nearest[1]).tolist()))
        elif is_too_late and search.tape.runs_on_inputs and np.isfinite(search.best).all():
            record.take_over(search, np.isfinite(search.best))
        else:
            record.confirm(search, self.aim)


def _halves(piece: Box, whole: Box) -> list[Box]:
    """The piece cut across its relatively widest side; nothing, if no side has a float inside."""
    cuts = [
        ((hi - lo) / (whole[axis][1] - whole[axis][0]), axis, middle)
        for axis, (lo, hi) in enumerate(piece)
        if lo < (middle := lo / 2 + hi / 2) < hi
    ]
    if not cuts:
        return []
    _, axis, middle = max(cuts)
    sides = (piece[axis][0], middle), (middle, piece[axis][1])
    return [(*piece[:axis], side, *piece[axis + 1 :]) for side in sides]
