"""Where the backward method splits a box: along the variable that most feeds the gaps between the
units' lines, or through the one unit whose gap is worth more than that.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nnbuild.proof.rules import lines, ops
from nnbuild.proof.rules.blocks import LANES
from nnbuild.proof.rules.intervals import TINY
from nnbuild.proof.rules.substitution import (
    CUT,
    HIGH,
    KINKED,
    LINE,
    LOW,
    LOW_LEVEL,
    MULTIPLYING,
    SIZE,
    STATE,
    STRAIGHT,
    UP_LEVEL,
    WEIGHT,
)
from nnbuild.run.jit.compiling import inlined, inner
from nnbuild.run.jit.lanes import item

_VAST, _TINY_SHARE = 1e280, 1e-6
_FOR_A_JUMP = 8.0
"""A smaller box leaves the gap of a jump as it is."""
_FOR_A_UNIT, _FROM_BELOW = 0.3, 0.2
"""What a unit's gap is worth beside a variable's; and beside that, if its lower line is the one used."""


class Gaps(NamedTuple):
    unit: int
    worth: float
    """The unit that is best to cut, or -1, and what that may gain."""
    share: float
    rounding: float
    """What all the gaps add to the bound, and what rounding does, as shares of its excess."""
    has_cuts: bool


@inner
def share_out(net: Any, memory: Any, blame: Any, state: Any, lane: int, excess: float) -> Gaps:
    """Blame the variables, which are first in `blame`, for the gaps of the last tuned substitution."""
    best, most, total, has_cuts, reaches = -1, 0.0, 0.0, False, memory.reaches
    rounding = 0.0
    for variable in range(net.unit_starts[0]):
        blame[variable] = 0.0
    for block in range(len(net.unit_starts) - 2, -1, -1):
        first = net.unit_starts[block]
        for index in range(first, first + memory.counts[2 * block]):
            unit = item(memory.live_units, index)
            at, role = LINE * unit, item(memory.roles, unit)
            factor = item(memory.seen, LANES * unit + lane)
            rounding += abs(factor) * item(memory.lines, at + WEIGHT) * net.rounding
            if role == STRAIGHT and item(blame, unit) == 0:
                continue
            height = item(memory.lines, at + UP_LEVEL) - item(memory.lines, at + LOW_LEVEL)
            if item(net.ops, unit) == ops.DIFFERENCE and role != MULTIPLYING:
                height = item(memory.lines, at + SIZE)
            own = abs(factor) * height if factor and height else 0.0
            own = own if own < _VAST else _VAST
            gap, blame[unit] = own + blame[unit], 0.0
            total, has_cuts = total + own, has_cuts or role == CUT
            if gap > 0 and role == MULTIPLYING:
                blame[net.factors[unit, 0]] += gap / 2
                blame[net.factors[unit, 1]] += gap / 2
            elif gap > 0 and not height > 0:
                _hand_on(net, memory, blame, block, unit, gap)
            elif gap > 0:
                reach = TINY
                for variable in range(np.uint64(reaches.shape[1])):
                    reach += reaches[np.uint64(unit), variable]
                z = item(state, STATE * unit + LOW), item(state, STATE * unit + HIGH)
                if item(net.ops, unit) == ops.DIFFERENCE:
                    z = 0.0, 0.0  # it is resolved with its ReLUs, and not by a cut
                if 8 * reach < z[1] - z[0]:  # it moves with the gaps before it, as with jumps
                    _hand_on(net, memory, blame, block, unit, gap)
                    gap /= 4
                for variable in range(np.uint64(reaches.shape[1] if reach < _VAST else 0)):
                    share = reaches[np.uint64(unit), variable] * (1 / reach)
                    blame[variable] += gap * share * (1 + 2 * share)
                worth = gap * (_FROM_BELOW if role == KINKED and factor < 0 else 1.0)
                worth *= _FOR_A_JUMP if item(net.ops, unit) in ops.JUMPS else 1.0
                if worth > most and not math.isnan(lines.halves(net.ops[unit], z)[0]):
                    best, most = unit, worth
    share = total / excess if excess < math.inf else math.inf
    if (
        share < 0.5
        and best >= 0
        and memory.roles[best] != KINKED
        and net.ops[best] not in ops.JUMPS
    ):
        most = 0.0  # a curve can be cut for ever, and here even no gaps would leave the case open
    return Gaps(best, most, share, rounding / excess, has_cuts)


@inlined
def _hand_on(net: Any, memory: Any, blame: Any, block: int, unit: int, gap: float) -> None:
    """To a straight unit's sources, by how far each moves it."""
    first, total = net.column_starts[block], TINY
    for is_summed in (False, True):
        for index in range(first, first + memory.counts[2 * block + 1]):
            source = item(memory.live_sources, index)
            move = abs(item(net.weights, net.rows[unit] + item(memory.live_columns, index)))
            move *= min(
                item(memory.values, 2 * source + 1) - item(memory.values, 2 * source), _VAST
            )
            if is_summed and move > 0:
                blame[source] += gap * (move / total)
            elif move > 0:
                total += move


@inlined
def is_at_its_limit(gaps: Gaps, box: Any, whole: Any) -> bool:
    """Whether it is rounding that keeps a box open, and a smaller box would have no less of it."""
    is_tiny = True
    for variable in range(len(whole)):
        width = box[1, variable] / 2 - box[0, variable] / 2
        is_tiny &= width <= _TINY_SHARE * (whole[variable, 1] / 2 - whole[variable, 0] / 2)
    return is_tiny and gaps.rounding > 0.5 and gaps.share < gaps.rounding


@inner
def best_axis(blame: Any, gaps: Gaps, box: Any, kept: Any, whole: Any) -> int:
    """The variable to split, or else the unit; -1 if neither can be.

    The more evenly the variables share the blame, the less does splitting one of them gain.
    """
    axis, best, total = -1, -1.0, 0.0
    for variable in range(box.shape[1]):
        lo, hi = kept[0, variable] / 2, kept[1, variable] / 2
        if kept[0, variable] < lo + hi < kept[1, variable]:
            share = (hi - lo) / (whole[variable, 1] / 2 - whole[variable, 0] / 2)
            left = (hi - lo) / (box[1, variable] / 2 - box[0, variable] / 2)
            score = left * blame[variable] + share / _VAST
            score = score if score < _VAST / 1e6 else share * _VAST * 1e6
            total += score
            if score > best:
                axis, best = variable, score
    is_better = _FOR_A_UNIT * gaps.worth * (total / best) > best
    return gaps.unit if gaps.unit >= 0 and (is_better or axis < 0) else axis
