"""From the end of a search for a case to its answer, with a witness that others can replay."""

import numpy as np

from nnbuild.core.box import Box
from nnbuild.core.cases import Answer
from nnbuild.core.layer import Floats
from nnbuild.core.number_formats import NumberFormat
from nnbuild.proof.engines.pursuit import Pursuit
from nnbuild.proof.engines.search import Search
from nnbuild.proof.rules.bounds import Goals


@np.errstate(all="ignore")
def answer(pursuit: Pursuit, upper: Floats, inner: Box, dtype: NumberFormat) -> Answer:
    record, searches = pursuit.record, pursuit.searches
    met = np.flatnonzero(record.attained[:, 0] > pursuit.question.needs).tolist()
    if met:
        point = np.array(record.best[met[0], 0][1])
        if found := _replayable(pursuit, point, np.array(inner).reshape(-1, 2), dtype):
            return found
    search = max(searches, key=lambda each: each.nearest[0])
    margin, nearest = search.nearest[0], tuple(search.tape.to_inputs(search.nearest[1]).tolist())
    if not met and (upper[:, 0] <= pursuit.question.floors).all():
        return Answer("unsat", nearest, margin)
    left = min((each.remainder() for each in searches), key=lambda each: each.share)
    is_stalled = bool(met) or all(each.remainder().is_stalled for each in searches)
    return Answer("unknown", nearest, margin, left._replace(is_stalled=is_stalled))


def _replayable(
    pursuit: Pursuit, point: Floats, inner: Floats, dtype: NumberFormat
) -> Answer | None:
    """The deepest point nearby that is proved to be a witness; in the type, if one of those is."""
    search, (lo, hi), outer = pursuit.searches[-1], inner.T, np.array(pursuit.box).reshape(-1, 2).T
    tape, has_none = search.tape, lo > hi
    goals = Goals(*pursuit.aim.goals(np.full(search.attained.shape, -np.inf)))
    deeper = search.team.scout.deeper(point[tape.follows >= 0], goals)
    points = np.tile(point, (len(deeper) + 1, 1))
    points[:-1, tape.follows >= 0] = deeper
    points = np.minimum(np.maximum(points, lo), hi)
    for candidates in (_in_type(points, lo, hi, dtype), points):
        cells = np.where(has_none, outer, candidates[:, None])
        margins = _margins(search, pursuit.question.needs, cells)
        shown = np.where(has_none, outer[0] / 2 + outer[1] / 2, candidates)
        if margins.max() > 0:
            return Answer("sat", tuple(shown[margins.argmax()].tolist()), float(margins.max()))
        if not has_none.any() and pursuit.is_witness(last := tuple(candidates[-1].tolist())):
            return Answer("sat", last, 0.0)
    return None


def _in_type(points: Floats, lo: Floats, hi: Floats, dtype: NumberFormat) -> Floats:
    """The nearest numbers of the type between the ends, on each side that has one."""
    moved = dtype.rounded(points).astype(np.float64)
    last_bit = np.maximum(np.abs(moved) * dtype.unit * 1.01, dtype.tiny * dtype.unit * 2)
    inward = dtype.rounded(moved + last_bit * ((moved < lo) * 1.0 - (moved > hi))).astype(
        np.float64
    )
    return np.where((lo <= inward) & (inward <= hi), inward, points)


def _margins(search: Search, needs: Floats, cells: Floats) -> Floats:
    """For each cell, a number that is above 0 only if some case holds all over it."""
    tape = search.tape
    found = search.team.on_points.enclose(np.ascontiguousarray(cells[:, :, tape.follows >= 0]))
    lows = -found.ceilings[:, :, 1]
    margins = np.minimum(lows[:, : tape.quantities] - needs, tape.guards.least(lows))
    lo, hi = tape.domain.T
    is_inside = ((lo <= cells) & (cells <= hi)).all(axis=(1, 2))
    return np.where(is_inside, np.nan_to_num(margins.max(axis=1), nan=-np.inf), -np.inf)
