"""Planes that are not below 0 wherever a case holds, and what follows from them.

A plane is written for a box: as its slopes, and then a bound on its top there. Moving a variable
away from its best end lowers it by that slope.
"""

from typing import Any

from nnbuild.proof.rules.blocks import LANES, load
from nnbuild.proof.rules.intervals import EPS, INF, TINY, down, up
from nnbuild.proof.rules.models import inflate
from nnbuild.proof.rules.trimming import trim_side
from nnbuild.run.jit.compiling import inlined, inner
from nnbuild.run.jit.lanes import absolute, is_zero, item, spread, store, where_less

_SEARCH = (4.0, 2.0, 1.41, 1.19, 1.09)


@inlined
def write(plane: Any, slopes: Any, lane: int, top: float) -> None:
    """From one lane of a substitution."""
    for variable in range(len(plane) - 1):
        plane[variable] = item(slopes, LANES * variable + lane)
    plane[-1] = top


@inner
def move(plane: Any, box: Any, part: Any, moved: Any) -> None:
    """Write it for a part of its box."""
    top = plane[-1]
    for variable in range(box.shape[1]):
        moved[variable] = slope = plane[variable]
        above, below = box[1, variable] - part[1, variable], part[0, variable] - box[0, variable]
        away = above if slope > 0 else below
        if away > 0 and top < INF:
            top = up(top - down(abs(slope) * down(away)))
    moved[-1] = top


@inner
def trim(plane: Any, box: Any, kept: Any) -> None:
    for variable in range(box.shape[1] if plane[-1] < INF else 0):
        if abs(plane[variable]) * (box[1, variable] - box[0, variable]) > plane[-1]:
            trim_side(plane[variable], max(plane[-1], 0.0), box, variable, kept)


@inner
def mix(planes: Any, weights: Any, count: int, box: Any, mixed: Any) -> None:
    """Their sum with those weights that are positive. Its top may be NaN.

    Where they slope against each other, they cannot all be at their best end.
    """
    top = size = 0.0
    for index in range(count):
        if weights[index] > 0:
            top += weights[index] * planes[index, -1]
            size += weights[index] * abs(planes[index, -1])
    spanned = 1.0
    for variable in range(box.shape[1]):
        rising, falling, width = 0.0, 0.0, box[1, variable] - box[0, variable]
        for index in range(count):
            if weights[index] > 0:
                slope = weights[index] * planes[index, variable]
                rising, falling = rising + max(slope, 0.0), falling + max(-slope, 0.0)
        mixed[variable], top = rising - falling, top - min(rising, falling) * width
        size, spanned = size + (rising + falling) * width, spanned + width
    mixed[-1] = up(top + inflate((2 * count + box.shape[1] + 4) * EPS * size + TINY * spanned, 0))


@inlined
def lower_tops(memory: Any, plane: Any, box: Any) -> None:
    """After a substitution, by what each lane must give up to stay where the plane is not below 0.

    Adding m times the plane to a lane cannot lower it there, for any m >= 0. Where the two
    slope against each other, the sum then rises by less than they do apart.
    """
    zero = own = against = spread(0.0, load(memory.tops, 0))
    variables, rises, falls = box.shape[1], memory.rises, memory.falls
    for variable in range(variables):
        slope, width = item(plane, variable), box[1, variable] - box[0, variable]
        slopes = load(memory.seen, LANES * variable)
        opposed = where_less(slopes * spread(slope, zero), zero, absolute(slopes), zero)
        rise, falls[variable] = opposed * spread(width, zero), abs(slope) * width
        store(rises, LANES * variable, rise)
        own = own + rise
        against = against + where_less(zero, rise, spread(falls[variable], zero), zero)
    room = spread(plane[-1], zero)
    if is_zero(where_less(room, against, against, zero)):
        return
    multiple = own / against
    for factor in _SEARCH:
        against = zero
        for variable in range(variables):
            fall = spread(item(falls, variable), zero)
            against = against + where_less(
                multiple * fall, load(rises, LANES * variable), fall, zero
            )
        multiple = multiple * where_less(
            room, against, spread(factor, zero), spread(1 / factor, zero)
        )
    saved = zero
    for variable in range(variables):
        rise, fall = load(rises, LANES * variable), multiple * spread(item(falls, variable), zero)
        saved = saved + where_less(rise, fall, rise, fall)
    tops, paid = load(memory.tops, 0), multiple * room
    rounding = spread((variables + 8) * EPS, zero) * (absolute(tops) + saved + paid)
    lowered = tops - saved + paid + (rounding + spread(TINY, zero) * (multiple + spread(1.0, zero)))
    store(memory.tops, 0, where_less(lowered, tops, lowered, tops))
    memory.work[0] += 8 * variables + 30
