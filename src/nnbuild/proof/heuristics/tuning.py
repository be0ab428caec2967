"""Choosing lower slopes, multipliers and the weights of a mix. Any choice gives a true bound.

The best choice solves the dual of a linear program. A few primal-dual steps go towards it: a point
climbs the relaxed network, and each choice moves against what it does there. Each of the eight
lanes takes steps of its own lengths.
"""

import math
from typing import Any

import numpy as np

from nnbuild.proof.rules.blocks import LANES, load, multiply
from nnbuild.proof.rules.intervals import TINY
from nnbuild.proof.rules.lines import left_slope
from nnbuild.proof.rules.substitution import (
    BIAS,
    CUT,
    HIGH,
    KINKED,
    LINE,
    LOW,
    LOW_LEVEL,
    LOW_SLOPE,
    MULTIPLIER,
    MULTIPLYING,
    STATE,
    UP_LEVEL,
    UP_SLOPE,
)
from nnbuild.run.jit.compiling import inlined, inner
from nnbuild.run.jit.lanes import absolute, item, multiply_add, spread, store, where_less

_LEAST_WEIGHT = 1e-6


@inlined
def _clip(value: Any, lo: float, hi: float) -> Any:
    least, most = spread(lo, value), spread(hi, value)
    return where_less(least, value, where_less(value, most, value, most), least)


@inner
def first_mix(desk: Any, box: Any, atoms: int) -> None:
    """Weights for the atoms whose planes, mixed, stay lowest over the box. One line search for each."""
    variables, best, mixed = box.shape[1], 0, desk.mixed
    for atom in range(atoms):
        plane, scale = desk.planes[desk.atoms[atom]], TINY
        for variable in range(variables):
            scale += abs(plane[variable]) * (box[1, variable] - box[0, variable])
        desk.scales[atom] = 1 / (scale + 0.1 * abs(desk.excesses[atom]))
        desk.weights[atom] = 0.0
        if desk.excesses[atom] * desk.scales[atom] < desk.excesses[best] * desk.scales[best]:
            best = atom
    for variable in range(variables + 1):
        mixed[variable] = 0.0
    for turn in range(1 + (2 * atoms if atoms > 2 else atoms - 1)):
        atom = (best + turn) % atoms
        plane, scale = desk.planes[desk.atoms[atom]], desk.scales[atom]
        middle = desk.excesses[atom]
        for variable in range(variables):
            middle -= abs(plane[variable]) * (box[1, variable] - box[0, variable]) / 2
        share, lo, hi = 1.0, -min(desk.weights[atom] / (1 - desk.weights[atom] + TINY), 1.0), 1.0
        for _ in range(3 if turn else 0):
            shares = multiply_add(
                load(desk.ramp, 0),
                spread(hi - lo, load(desk.ramp, 0)),
                spread(lo, load(desk.ramp, 0)),
            )
            top = spread(mixed[variables], shares) + shares * spread(
                middle * scale - mixed[variables], shares
            )
            for variable in range(variables):
                own = plane[variable] * scale * (box[1, variable] - box[0, variable]) / 2
                top = top + absolute(
                    spread(mixed[variable], top) + shares * spread(own - mixed[variable], top)
                )
            store(desk.scratch, 0, top)
            lowest = 0
            for index in range(LANES):
                lowest = index if desk.scratch[index] < desk.scratch[lowest] else lowest
            share, step = lo + desk.ramp[lowest] * (hi - lo), (hi - lo) / (LANES - 1)
            lo, hi = max(lo, share - step), min(hi, share + step)
        for variable in range(variables):
            own = plane[variable] * scale * (box[1, variable] - box[0, variable]) / 2
            mixed[variable] += share * (own - mixed[variable])
        mixed[variables] += share * (middle * scale - mixed[variables])
        for other in range(atoms):
            desk.weights[other] += share * ((other == atom) - desk.weights[other])
    for atom in range(atoms):
        weight = max(desk.weights[atom], _LEAST_WEIGHT) * desk.scales[atom] if atoms > 1 else 1.0
        store(desk.mix, LANES * atom, spread(weight, load(desk.mix, 0)))


@inner
def start(net: Any, memory: Any, desk: Any, state: Any, box: Any) -> None:
    """From the choices that the larger box ended with."""
    zero, desk.tunable[0] = spread(0.0, load(desk.ramp, 0)), 0
    for block in range(len(net.unit_starts) - 1):
        for index in range(
            net.unit_starts[block], net.unit_starts[block] + memory.counts[2 * block]
        ):
            unit = item(memory.live_units, index)
            role = item(memory.roles, unit)
            if role == KINKED or role == CUT:
                last, usual = (
                    state[STATE * unit + MULTIPLIER],
                    memory.lines[LINE * unit + LOW_SLOPE],
                )
                chosen = spread(usual if math.isnan(last) else last, zero)
                if role == KINKED:
                    chosen = where_less(
                        load(desk.knobs, 24), spread(0.5, zero), spread(usual, zero), chosen
                    )
                store(memory.tuned, LANES * unit, chosen)
                desk.tunable[0] += 1
                desk.tunable[desk.tunable[0]] = unit
    for variable in range(box.shape[1]):
        lo, hi = box[0, variable], box[1, variable]
        last = state[STATE * variable + MULTIPLIER]
        last = lo / 2 + hi / 2 if math.isnan(last) else last
        store(desk.point, LANES * variable, _clip(spread(last, zero), lo, hi))


@inner
def measure(memory: Any, desk: Any, state: Any, lane: int) -> None:
    """How hard the choices pull on each variable, which says how long a step may be."""
    variables, total, count = len(desk.pulls), 0.0, 0
    for index in range(1, desk.tunable[0] + 1):
        unit = desk.tunable[index]
        half = TINY
        for variable in range(memory.reaches.shape[1]):
            half += memory.reaches[unit, variable]
        span = (state[STATE * unit + HIGH] - state[STATE * unit + LOW]) / 2
        desk.spans[unit] = max(half, span)
        total += abs(memory.seen[LANES * unit + lane]) * desk.spans[unit]
        count += memory.seen[LANES * unit + lane] != 0
    typical = total / max(count, 1)
    for variable in range(variables):
        desk.pulls[variable] = TINY + (0.0 if memory.reaches.shape[1] else total / variables)
    for index in range(1, desk.tunable[0] + 1):
        unit = desk.tunable[index]
        factor = memory.seen[LANES * unit + lane]
        weight = max(-factor, 0.0)
        if memory.roles[unit] == CUT:
            weight = (abs(factor) + typical / desk.spans[unit]) / 2
        desk.gains[unit] = weight
        for variable in range(memory.reaches.shape[1]):
            desk.pulls[variable] += weight * memory.reaches[unit, variable]


@inner
def improve(
    net: Any, memory: Any, desk: Any, state: Any, box: Any, atoms: int, turn: int, mode: int
) -> None:
    """One step, after a tuned substitution."""
    knobs = desk.knobs[32 * mode :]
    decay = 1 / (1 + knobs[16] * turn)
    dual, primal = load(knobs, 0), load(knobs, 8)
    zero, values = spread(0.0, dual), desk.values
    dual = dual * spread(decay, zero)
    for variable in range(box.shape[1]):
        at, lo, hi = LANES * variable, box[0, variable], box[1, variable]
        old, gain = load(desk.point, at), (hi - lo) * (hi - lo) / 4 / desk.pulls[variable] * decay
        new = _clip(multiply_add(load(memory.seen, at) * primal, spread(gain, zero), old), lo, hi)
        store(desk.point, at, new)
        store(values, at, multiply_add(new - old, spread(knobs[17], zero), new))
    for block in range(len(net.unit_starts) - 1):
        first, count = item(net.unit_starts, block), item(memory.counts, 2 * block)
        columns = item(memory.counts, 2 * block + 1)
        inner = memory.live_columns, memory.live_sources, item(net.column_starts, block), columns
        multiply(net.weights, (memory.live_rows, first, count), inner, values, memory.sums)
        memory.totals[1] += 2 + (count + 4) * (columns + 12) // 4 if count else 1
        for index in range(count):
            unit = item(memory.live_units, first + index)
            at, role, line = (
                LANES * unit,
                item(memory.roles, unit),
                memory.lines[np.uint64(LINE * unit) :],
            )
            z = load(memory.sums, LANES * index) + spread(line[BIAS], zero)
            high, low = spread(line[UP_SLOPE], zero), spread(line[LOW_SLOPE], zero)
            above, below = spread(line[UP_LEVEL], zero), spread(line[LOW_LEVEL], zero)
            factor = load(memory.seen, at)
            if role == MULTIPLYING:
                a, b = (
                    load(values, LANES * net.factors[unit, 0]),
                    load(values, LANES * net.factors[unit, 1]),
                )
                store(values, at, high * a + low * b + where_less(zero, factor, above, below))
                continue
            if role == KINKED:
                low = load(memory.tuned, at)
                step = dual * z * spread(1 / item(desk.spans, unit), zero)
                store(memory.tuned, at, _clip(low + step, left_slope(item(net.ops, unit)), 1.0))
                store(desk.sums, at, z)
            elif role == CUT:
                pace = dual * spread(item(desk.gains, unit) / item(desk.spans, unit), zero)
                old = load(memory.tuned, at)
                rising = old - pace * (z - spread(state[STATE * unit + LOW], zero))
                falling = old - pace * (z - spread(state[STATE * unit + HIGH], zero))
                new = where_less(zero, rising, rising, where_less(falling, zero, falling, zero))
                store(memory.tuned, at, new)
            store(
                values,
                at,
                where_less(zero, factor, multiply_add(high, z, above), multiply_add(low, z, below)),
            )
    if atoms > 1:
        _shift_mix(net, memory, desk, atoms, dual * spread(knobs[18], zero))


@inlined
def _shift_mix(net: Any, memory: Any, desk: Any, atoms: int, pace: Any) -> None:
    """Towards the atoms that are lowest at the point."""
    mean = total = spread(0.0, pace)
    for atom in range(atoms):
        result, side = divmod(desk.atoms[atom], 2)
        value = load(desk.values, LANES * net.results[result]) * spread(1.0 - 2 * side, pace)
        value = (value - spread(desk.floors[atom], pace)) * spread(desk.scales[atom], pace)
        store(desk.scratch, LANES * atom, value)
        mean = mean + value * spread(desk.weights[atom], pace)
    for atom in range(atoms):
        weight = load(desk.mix, LANES * atom) * spread(1 / desk.scales[atom], pace)
        weight = _clip(
            weight - pace * (load(desk.scratch, LANES * atom) - mean), _LEAST_WEIGHT, 2.0
        )
        store(desk.mix, LANES * atom, weight * spread(desk.scales[atom], pace))


@inner
def keep(memory: Any, desk: Any, lane: int, variables: int) -> None:
    """Note one lane's choices as the best so far."""
    for index in range(1, desk.tunable[0] + 1):
        unit = item(desk.tunable, index)
        desk.best[np.uint64(unit)] = item(memory.tuned, LANES * unit + lane)
    for variable in range(variables):
        desk.best[variable] = desk.point[LANES * variable + lane]
