"""Where the backward method splits a box: along the variable that most feeds the gaps between the
units' lines, or through the one unit whose gap is worth more than that.
"""

import math
from typing import Any

from nnbuild.proof.rules import lines
from nnbuild.proof.rules.blocks import LANES
from nnbuild.proof.rules.intervals import TINY
from nnbuild.proof.rules.substitution import (
    HIGH,
    KINKED,
    LINE,
    LOW,
    LOW_LEVEL,
    MULTIPLYING,
    STATE,
    STRAIGHT,
    UP_LEVEL,
    UP_SLOPE,
    WEIGHT,
)
from nnbuild.run.jit.compiling import inlined, inner
from nnbuild.run.jit.lanes import item


@inner
def note_gaps(
    net: Any, memory: Any, desk: Any, state: Any, lane: int, variables: int
) -> tuple[int, float, float]:
    """Share the gaps of the last tuned substitution out to the variables, in `desk.blame`.

    Returns the unit that is best to cut, what that is worth, and the share of the bound that is rounding.
    """
    blame, best, most, total, rounding = desk.blame, -1, 0.0, 0.0, 0.0
    for variable in range(variables):
        blame[variable] = 0.0
    for block in range(len(net.unit_starts) - 2, -1, -1):
        for index in range(
            net.unit_starts[block], net.unit_starts[block] + memory.counts[2 * block]
        ):
            unit = item(memory.live_units, index)
            at, factor = LINE * unit, item(memory.seen, LANES * unit + lane)
            rounding += abs(factor) * item(memory.lines, at + WEIGHT)
            if item(memory.roles, unit) == STRAIGHT and item(blame, unit) == 0:
                continue
            height = item(memory.lines, at + UP_LEVEL) - item(memory.lines, at + LOW_LEVEL)
            own = min(abs(factor) * height, 1e300) if factor else 0.0
            total += own
            gap, blame[unit] = own + blame[unit], 0.0
            if not gap > 0:
                continue
            if memory.roles[unit] == MULTIPLYING:
                blame[net.factors[unit, 0]] += gap / 2
                blame[net.factors[unit, 1]] += gap / 2
            elif not height > 0:
                _hand_on(net, memory, blame, block, unit, gap)
            else:
                reach = TINY
                for variable in range(memory.reaches.shape[1]):
                    reach += memory.reaches[unit, variable]
                for variable in range(memory.reaches.shape[1]):
                    blame[variable] += gap * (memory.reaches[unit, variable] / reach)
                z = state[STATE * unit + LOW], state[STATE * unit + HIGH]
                worth = gap
                if memory.roles[unit] == KINKED:
                    seen = min(max(desk.sums[LANES * unit + lane], z[0]), z[1])
                    slope = memory.lines[at + UP_SLOPE]
                    over = slope * seen + height - max(seen, lines.left_slope(net.ops[unit]) * seen)
                    worth = gap * (
                        desk.knobs[19] + desk.knobs[20] * over / height
                        if factor > 0
                        else desk.knobs[21]
                    )
                if worth > most and not math.isnan(lines.halves(net.ops[unit], z)[0]):
                    best, most = unit, worth
    return best, most, total - rounding * net.rounding


@inlined
def _hand_on(net: Any, memory: Any, blame: Any, block: int, unit: int, gap: float) -> None:
    """To a straight unit's sources, by how far each moves it."""
    first, total = net.column_starts[block], TINY
    for is_summed in (False, True):
        for index in range(first, first + memory.counts[2 * block + 1]):
            source = memory.live_sources[index]
            move = abs(net.weights[net.rows[unit] + memory.live_columns[index]])
            move = min(move * (memory.values[2 * source + 1] - memory.values[2 * source]), 1e300)
            if is_summed and move > 0:
                blame[source] += gap * (move / total)
            elif move > 0:
                total += move


@inner
def best_axis(desk: Any, unit: int, worth: float, box: Any, kept: Any, whole: Any) -> int:
    """The variable to split, or else the unit; -1 if neither can be."""
    axis, best = -1, -1.0
    for variable in range(box.shape[1]):
        lo, hi = kept[0, variable] / 2, kept[1, variable] / 2
        if kept[0, variable] < lo + hi < kept[1, variable]:
            share = (hi - lo) / (whole[variable, 1] / 2 - whole[variable, 0] / 2)
            left = (hi - lo) / (box[1, variable] / 2 - box[0, variable] / 2)
            score = left * desk.blamed[variable] * share ** desk.knobs[23] + share * 1e-200
            score = score if score <= 1e290 else share * 1e290
            if score > best:
                axis, best = variable, score
    return unit if unit >= 0 and (axis < 0 or worth * desk.knobs[22] > best) else axis
