"""Closer bounds where only one case is open, from the plane that bounded it on the larger box.

The case can hold only where that plane is above its goal, which is often a small corner of the box.
So the units need to be bounded only there. The state keeps the plane in the places of the variables.
"""

from typing import Any

from nnbuild.proof.rules.blocks import LANES, load
from nnbuild.proof.rules.intervals import EPS, INF, TINY, down, up
from nnbuild.proof.rules.substitution import HIGH, LOW, STATE
from nnbuild.proof.rules.trimming import trim_side
from nnbuild.run.jit.compiling import inlined
from nnbuild.run.jit.lanes import absolute, is_zero, item, spread, store, where_less

_SLOPE, _END = LOW, HIGH
"""For each variable: the plane's slope, and the end at which it was highest. The state's last float
is how far it was above the goal at that corner, and is infinite if there is no such plane."""
_SEARCH = (4.0, 2.0, 1.41, 1.19, 1.09)


@inlined
def note_plane(plane: Any, slopes: Any, lane: int, excess: float, box: Any) -> None:
    """In the form of a state that has only variables."""
    for variable in range(box.shape[1]):
        slope = slopes[LANES * variable + lane]
        plane[STATE * variable + _SLOPE] = slope
        plane[STATE * variable + _END] = box[1, variable] if slope > 0 else box[0, variable]
    plane[-1] = excess


@inlined
def keep_plane(plane: Any, state: Any, variables: int) -> None:
    for at in range(0, STATE * variables, STATE):
        state[at + _SLOPE], state[at + _END] = plane[at + _SLOPE], plane[at + _END]
    state[-1] = plane[-1]


@inlined
def excess_on(state: Any, box: Any, kept: Any) -> float:
    """At most how far the plane passes its goal in a box. `kept` is cut down to where it may."""
    excess = float(state[-1])
    for variable in range(box.shape[1] if excess < INF else 0):
        slope, end = state[STATE * variable + _SLOPE], state[STATE * variable + _END]
        away = end - box[1, variable] if slope > 0 else box[0, variable] - end
        if away != 0:
            excess = up(excess - down(abs(slope) * down(away)))
    for variable in range(box.shape[1] if 0 < excess < INF else 0):
        trim_side(state[STATE * variable + _SLOPE], excess, box, variable, kept)
    return excess


@inlined
def lower_tops(memory: Any, state: Any, box: Any, excess: float) -> None:
    """After a substitution, by what each lane must give up to stay where the plane passes its goal.

    Adding m times the plane's excess to a lane cannot lower it there, for any m >= 0. Where the two
    slope against each other, the sum then rises by less than they do apart.
    """
    zero = own = against = spread(0.0, load(memory.tops, 0))
    variables, rises, falls = box.shape[1], memory.rises, memory.falls
    for variable in range(variables):
        slope, width = item(state, STATE * variable + _SLOPE), box[1, variable] - box[0, variable]
        slopes = load(memory.seen, LANES * variable)
        opposed = where_less(slopes * spread(slope, zero), zero, absolute(slopes), zero)
        rise, falls[variable] = opposed * spread(width, zero), abs(slope) * width
        store(rises, LANES * variable, rise)
        own, against = (
            own + rise,
            against + where_less(zero, rise, spread(falls[variable], zero), zero),
        )
    room = spread(excess, zero)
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
    memory.totals[1] += 8 * variables + 30
