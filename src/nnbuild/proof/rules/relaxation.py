"""Each unit's range and lines on a box, level by level, starting from the ranges of a larger box.

Only units that still bend are bounded again: by intervals, and by substitution. Those that are
exactly 0 are left out of every later sum.
"""

import math
from typing import Any

import numpy as np

from nnbuild.proof.rules import clipping, intervals, lines, ops
from nnbuild.proof.rules.blocks import LANES, load
from nnbuild.proof.rules.intervals import EPS, TINY, Interval, down, meet, up
from nnbuild.proof.rules.models import inflate
from nnbuild.proof.rules.substitution import (
    BIAS,
    CURVED,
    CUT,
    HIGH,
    KINKED,
    LINE,
    LOW,
    LOW_LEVEL,
    LOW_SLOPE,
    MASS,
    MULTIPLIER,
    MULTIPLYING,
    SIZE,
    STATE,
    STRAIGHT,
    UP_LEVEL,
    UP_SLOPE,
    WEIGHT,
    substitute,
)
from nnbuild.run.jit.compiling import inlined, inner, spliced
from nnbuild.run.jit.lanes import item, lane

_AT_ONCE = LANES // 2
_FAR_FROM_UNDERFLOW = 2.0**-900
_ALL_OF = 1.001
"""The slack is counted with the roundings, and must outlast their own."""


@inner
def relax(net: Any, memory: Any, state: Any, box: Any, is_new: bool, excess: float) -> bool:
    """False if no point of the box meets the cuts. A new state has had no ranges worked out yet."""
    memory.totals[0] = len(net.ops)
    for variable in range(box.shape[1]):
        _set_value(memory, variable, (box[0, variable], box[1, variable]))
    for level in range(len(net.level_starts) - 1):
        first, end, waiting = net.level_starts[level], net.level_starts[level + 1], 0
        for block in range(first, end):
            count, largest = _list_columns(net, memory, block), 0.0
            for index in range(net.column_starts[block], net.column_starts[block] + count):
                size = item(memory.lines, LINE * item(memory.live_sources, index) + SIZE)
                largest = size if not size <= largest else largest
            start, live = net.unit_starts[block], 0
            for unit in range(start, net.unit_starts[block + 1]):
                if _is_off(net, state, unit) and not is_new:
                    memory.lines[np.uint64(LINE * unit + SIZE)] = 0.0
                    continue
                memory.live_units[np.uint64(start + live)] = unit
                live += 1
                if _start(net, memory, state, block, unit, largest, is_new):
                    memory.live_units[len(net.ops) + waiting] = unit
                    memory.live_rows[len(net.ops) + waiting] = block
                    waiting += 1
                    if waiting == _AT_ONCE:
                        _narrow(net, memory, state, box, excess, first, waiting)
                        waiting = 0
            memory.counts[2 * block] = live
        if waiting:
            _narrow(net, memory, state, box, excess, first, waiting)
        for block in range(first, end):
            start, live = net.unit_starts[block], 0
            for index in range(start, start + memory.counts[2 * block]):
                unit = item(memory.live_units, index)
                if item(state, STATE * unit + LOW) > item(state, STATE * unit + HIGH):
                    return False
                _draw_lines(net, memory, state, unit)
                memory.live_units[np.uint64(start + live)] = unit
                memory.live_rows[np.uint64(start + live)] = item(net.rows, unit)
                live += (
                    item(memory.lines, LINE * unit + SIZE) != 0 or item(memory.roles, unit) == CUT
                )
            memory.totals[1] += 8 * memory.counts[2 * block] + net.unit_starts[block + 1] - start
            memory.counts[2 * block] = live
    return True


@inlined
def _is_off(net: Any, state: Any, unit: int) -> bool:
    is_dead = item(net.ops, unit) == ops.RELU and item(state, STATE * unit + HIGH) <= 0
    return bool(is_dead and math.isnan(item(state, STATE * unit + MULTIPLIER)))


@inlined
def _list_columns(net: Any, memory: Any, block: int) -> int:
    """List those whose source is not exactly 0, by position and by source, and count them."""
    first, count = net.column_starts[block], 0
    for column in range(net.column_starts[block + 1] - first):
        source, at = item(net.sources, first + column), np.uint64(first + count)
        memory.live_columns[at], memory.live_sources[at] = column, source
        count += item(memory.lines, LINE * source + SIZE) != 0
    memory.counts[2 * block + 1] = count
    return count


@spliced
def _start(
    net: Any, memory: Any, state: Any, block: int, unit: int, largest: float, is_new: bool
) -> bool:
    """Bound a unit's sum by intervals, and say whether a substitution might do better.

    Its lines are left as those of the sum itself.
    """
    at, own, op = np.uint64(LINE * unit), np.uint64(STATE * unit), item(net.ops, unit)
    bias, slack, line = item(net.bias, unit), item(net.slack, unit), memory.lines[at:]
    mass = inflate(abs(bias) + item(net.norms, unit) * largest + _ALL_OF * slack / net.rounding, 0)
    line[UP_SLOPE], line[UP_LEVEL], line[LOW_SLOPE], line[LOW_LEVEL] = 1.0, 0.0, 1.0, 0.0
    line[BIAS], line[MASS], line[WEIGHT] = bias, mass, mass
    memory.totals[0] += mass
    z = item(state, own + LOW), item(state, own + HIGH)
    is_cut = not math.isnan(item(state, own + MULTIPLIER)) and not (
        lines.is_kink(op) and z[0] < 0 < z[1]
    )
    memory.roles[np.uint64(unit)] = CUT if is_cut else STRAIGHT
    if op == ops.PRODUCT or not (is_new or is_cut or op == ops.LINEAR or _bends(op, z)):
        return False
    lo, hi = _sum_range(net, memory, block, unit)
    if op == ops.SLOPE:  # a sum of exactly 0 belongs to both halves of a cut
        lo, hi = down(lo), up(hi)
    z = meet(z, lo, hi)
    state[own + np.uint64(LOW)], state[own + np.uint64(HIGH)] = z
    is_wide_factor = net.is_factor[unit] and memory.counts[2 * block + 1] > 1
    return bool(is_cut or is_wide_factor or _bends(op, z))


@inlined
def _bends(op: int, z: Interval) -> bool:
    if lines.is_kink(op):
        return z[0] < 0 < z[1]
    if op == ops.STEP or op == ops.SLOPE:
        return z[0] <= 0 < z[1] or (z[1] == 0 and op == ops.SLOPE)
    return op != ops.LINEAR


@inlined
def _sum_range(net: Any, memory: Any, block: int, unit: int) -> Interval:
    first, count, row = net.column_starts[block], memory.counts[2 * block + 1], net.rows[unit]
    lo = hi = net.bias[unit]
    size = abs(lo)
    for index in range(first, first + count):
        source = item(memory.live_sources, index)
        weight = item(net.weights, row + item(memory.live_columns, index))
        a, b = (
            weight * item(memory.values, 2 * source),
            weight * item(memory.values, 2 * source + 1),
        )
        lo, hi, size = lo + min(a, b), hi + max(a, b), size + (abs(a) + abs(b))
    memory.totals[1] += count
    error = inflate((count + 3) * EPS * size + net.slack[unit] + TINY * memory.totals[0], count)
    least, most = down(lo - error), up(hi + error)
    if abs(lo) <= error:
        least = max(least, -_highest(net, memory, block, unit, -1.0))
    if abs(hi) <= error:
        most = min(most, _highest(net, memory, block, unit, 1.0))
    return least, most


@inner
def _highest(net: Any, memory: Any, block: int, unit: int, sign: float) -> float:
    """A bound on `sign` times a sum, rounded up only where it must be. So a bound of 0 stays 0."""
    first, total = net.column_starts[block], 0.0
    for index in range(first - 1, first + memory.counts[2 * block + 1]):
        weight, value = sign * net.bias[unit], 1.0
        if index >= first:
            weight = sign * net.weights[net.rows[unit] + memory.live_columns[index]]
            value = memory.values[2 * memory.live_sources[index] + (weight > 0)]
        if weight != 0 and value != 0:
            term = weight * value
            if not (net.is_exact[unit] and (abs(weight) == 1 or abs(value) == 1)):
                term = up(up(term)) if abs(weight) > _FAR_FROM_UNDERFLOW else intervals.INF
            new = total + term
            is_exact = new - total == term and new - term == total
            total = new if is_exact else up(new)
    return up(total + net.slack[unit]) if net.slack[unit] else total


@inner
def _narrow(
    net: Any, memory: Any, state: Any, box: Any, excess: float, blocks: int, count: int
) -> None:
    """Bound the sums of the units that wait, from above and from below."""
    for index in range(count):
        at = LANES * memory.live_units[len(net.ops) + index] + 2 * index
        memory.coefficients[at], memory.coefficients[at + 1] = 1.0, -1.0
    substitute(net, memory, state, box, (blocks, count), is_tuned=False)
    unaided = load(memory.tops, 0)
    if excess < intervals.INF:
        clipping.lower_tops(memory, state, box, excess)
    for index in range(count):
        unit = memory.live_units[len(net.ops) + index]
        at, op = STATE * unit, net.ops[unit]
        z = meet(
            (state[at + LOW], state[at + HIGH]), -memory.tops[2 * index + 1], memory.tops[2 * index]
        )
        state[at + LOW], state[at + HIGH] = z
        if lines.is_kink(op) or op == ops.STEP or op == ops.SLOPE:
            # A sign that rests on a cut or on clipping must be kept in view, or it would be taken
            # to hold in parts of the box where it does not, and those could never be closed.
            own = -lane(unaided, 2 * index + 1), lane(unaided, 2 * index)
            is_assumed = not _bends(op, z) and (_bends(op, own) or (own[1] > 0) != (z[1] > 0))
            if is_assumed and memory.roles[unit] != CUT:
                state[at + MULTIPLIER] = 0.0
            memory.roles[unit] = CUT if is_assumed else STRAIGHT
        for variable in range(memory.reaches.shape[1]):
            at = LANES * variable + 2 * index
            steepness = abs(item(memory.seen, at)) + abs(item(memory.seen, at + 1))
            memory.reaches[unit, variable] = steepness * (box[1, variable] - box[0, variable]) / 4


@spliced
def _draw_lines(net: Any, memory: Any, state: Any, unit: int) -> None:
    op, role, line = (
        item(net.ops, unit),
        item(memory.roles, unit),
        memory.lines[np.uint64(LINE * unit) :],
    )
    z = value = item(state, STATE * unit + LOW), item(state, STATE * unit + HIGH)
    high = low = 1.0
    levels = 0.0, 0.0
    if lines.is_kink(op):
        left = lines.left_slope(op)
        if z[1] <= 0:
            high, low, value = left, left, (-z[1], -z[0]) if left else (0.0, 0.0)
        elif z[0] < 0:
            high, height = lines.over_kink(z, left)
            low = high if left else 1.0 * (z[1] > -z[0])
            role, levels, value = KINKED, (0.0, height), (0.0, max(z[1], -z[0]) if left else z[1])
    elif op == ops.PRODUCT:
        a, b = net.factors[unit, 0], net.factors[unit, 1]
        high, low, levels, value = lines.around_product(
            (memory.values[2 * a], memory.values[2 * a + 1]),
            (memory.values[2 * b], memory.values[2 * b + 1]),
        )
        role = MULTIPLYING
        sizes = memory.lines[LINE * a + SIZE], memory.lines[LINE * b + SIZE]
        line[MASS] = inflate(abs(high) * sizes[0] + abs(low) * sizes[1], 0)
        value = value if sizes[0] != 0 and sizes[1] != 0 else (0.0, 0.0)
    elif op != ops.LINEAR:
        details = net.details[unit, 0], net.details[unit, 1]
        high, levels, value = lines.around(op, z, details, net.tables, memory.table)
        low, role = high, CUT if role == CUT else CURVED
        memory.totals[1] += 80 if op >= ops.ACTIVATION or op == ops.SQUARE else 600
    if role != CUT and role != KINKED:
        state[np.uint64(STATE * unit + MULTIPLIER)] = math.nan
    steepest = 1.0 if role == MULTIPLYING or lines.is_kink(op) else abs(high)
    line[WEIGHT] = steepest * line[MASS] + (abs(levels[0]) + abs(levels[1]))
    line[UP_SLOPE], line[UP_LEVEL], line[LOW_SLOPE], line[LOW_LEVEL] = (
        high,
        levels[1],
        low,
        levels[0],
    )
    memory.roles[np.uint64(unit)] = role
    _set_value(memory, unit, value)


@inlined
def _set_value(memory: Any, unit: int, value: Interval) -> None:
    size = max(-value[0], value[1])
    memory.values[np.uint64(2 * unit)], memory.values[np.uint64(2 * unit + 1)] = value
    memory.lines[np.uint64(LINE * unit + SIZE)] = size
    memory.totals[0] += size
