"""The runs of a query that the exact networks never meet, with room for the rounding that is seen."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnbuild.core.box import Box
from nnbuild.core.clock import Clock
from nnbuild.core.layer import Floats
from nnbuild.core.number_formats import NumberFormat
from nnbuild.core.standing import Finding, Standing
from nnbuild.files.vnnlib.query import Query
from nnbuild.make import joining
from nnbuild.proof import SAFETY, Band, Exact, Gaps, Joint, Judge, NetworkRuntime, Point
from nnbuild.tasks.vnnlib.deciding import grouped
from nnbuild.tasks.vnnlib.networks import Joined


class _Runtime(NetworkRuntime):
    """A graph of several networks has lost the steps that their files have."""

    def __init__(self, joined: Joined) -> None:
        super().__init__(joined.network, in_any_order=True)
        self._joined, self._is_graph = joined, joined.network is not joined.parts[0].network

    def runs(self, points: Floats, dtype: NumberFormat) -> Iterator[Floats]:
        yield from super().runs(points, dtype)
        if self._is_graph:
            yield self._joined.run(points)[:, self._joined.inputs :]

    def bound(self, exact: Exact, box: Box, dtype: NumberFormat) -> Gaps | None:
        return None if self._is_graph else super().bound(exact, box, dtype)


def sampled_runs(query: Query, joined: Joined, near: Point, clock: Clock) -> Finding:
    """`near` is the nearest miss."""
    joint, runtime = Joint(joined.network, clock, joining), _Runtime(joined)
    worst = Finding("holds", runs=Standing.SAMPLED)
    for clauses in grouped(query, np.flatnonzero(query.box_of >= 0)):
        if clock.is_up():
            return replace(worst, outcome="undecided", note="there was no time to try its runs")
        box = query.floats_in(query.box_of[clauses[0]])
        band, start = Band.excluding(query.cases(clauses), box), np.clip(near, *np.transpose(box))
        judge = Judge(joint, runtime, box)
        finding = judge.runs.sampled(band, tuple(start.tolist()))
        if finding.outcome == "holds":
            # That rule excuses last bits and can step over a thin band, and `unsat` may do neither.
            gaps = Gaps(np.transpose(box)[None], np.array([SAFETY * judge.runs.worst]))
            if (room := judge.room_for(band, gaps)).outcome != "holds":
                finding = Finding("undecided", room.witness or near, runs=Standing.SAMPLED)
        if (worst := max(worst, finding, key=lambda each: each.severity)).outcome != "holds":
            break
    return worst
