"""Bounds on a tape by backward substitution: the method for networks of many kinks.

A quantity and its guards are the atoms of a case. No point of a box is a counterexample if one mix
of the atoms, with weights that are not negative, is nowhere above the same mix of their goals.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nnbuild.core.layer import Floats, Integers
from nnbuild.proof.heuristics import cutting, tuning
from nnbuild.proof.rules import lines
from nnbuild.proof.rules.blocks import LANES, Blocks, blocks_of, load
from nnbuild.proof.rules.bounds import Bounds, Goals, Method, Parts
from nnbuild.proof.rules.intervals import INF, down, up
from nnbuild.proof.rules.relaxation import relax
from nnbuild.proof.rules.substitution import (
    HIGH,
    LINE,
    LOW,
    MULTIPLIER,
    SIZE,
    STATE,
    Memory,
    allocate,
    substitute,
)
from nnbuild.proof.rules.tape import Tape
from nnbuild.proof.rules.trimming import copy_box, include, is_empty, trim_side
from nnbuild.run.jit.compiling import aligned, in_parallel, inlined, kernel, spliced
from nnbuild.run.jit.lanes import spread, store, where_less

KNOBS = np.zeros(96)
KNOBS[0:8] = 0.5, 1, 2, 4, 0.5, 1, 2, 4
KNOBS[8:16] = 1e9, 1e9, 8, 8, 4, 1e9, 4, 2
KNOBS[16:24] = 0.5, 0.0, 0.3, 0.5, 0.5, 0.2, 1.0, 0.0
KNOBS[24:32] = 0, 0, 0, 0, 1, 1, 1, 1
KNOBS[32:40] = 0.25, 0.35, 0.5, 0.7, 1, 1.4, 2, 3
KNOBS[40:48] = 4 / KNOBS[32:40]
KNOBS[48:51] = 0.0, 1.0, 0.3
KNOBS[64:67] = 3, 20, 20


class _Desk(NamedTuple):
    """What one thread needs for its cases. An atom is twice a result's number, plus 1 for its negative."""

    planes: Floats
    """For each atom, its slopes."""
    tops: Floats
    """The most that those planes reach."""
    wanted: Integers
    atoms: Integers
    """Those of one case, with a goal and an excess over it for each."""
    floors: Floats
    excesses: Floats
    own: Floats
    """The part of the box in which that case is open."""
    before: Floats
    mix: Floats
    """A vector of weights for each of them. The rest only guides."""
    weights: Floats
    scales: Floats
    mixed: Floats
    tunable: Integers
    """Their number, and then the units that have something to choose."""
    spans: Floats
    gains: Floats
    best: Floats
    blame: Floats
    values: Floats
    sums: Floats
    point: Floats
    pulls: Floats
    blamed: Floats
    scratch: Floats
    ramp: Floats
    knobs: Floats


def _desk(net: Blocks, tape: Tape) -> _Desk:
    units, variables, atoms = len(net.ops), len(tape.box), 2 * len(net.results)
    most = int(np.diff(tape.guards.starts).max()) + 1
    return _Desk(
        np.zeros((atoms, variables)),
        np.zeros(atoms),
        np.zeros(atoms, np.int64),
        np.zeros(most, np.int64),
        *np.zeros((2, most)),
        *np.zeros((2, 2, variables)),
        np.zeros(LANES * most),
        *np.zeros((2, most)),
        np.zeros(variables + 1),
        np.zeros(units + 1, np.int64),
        *np.zeros((4, units)),
        *aligned(2 * LANES * units).reshape(2, -1),
        np.zeros(LANES * variables),
        *np.zeros((2, variables)),
        np.zeros(LANES * most),
        np.arange(LANES) / (LANES - 1),
        KNOBS,
    )


class Backward(Method):
    def __init__(self, tape: Tape) -> None:
        self.tape, self.net = tape, blocks_of(tape)
        self.state_size = STATE * len(self.net.ops)
        self.cost = 1000 + 2 * len(tape.steps.weights)
        self._spare: list[tuple[Memory, _Desk]] = []

    def bound(self, parts: Parts, goals: Goals, states: Floats) -> Bounds:
        found, tape = Bounds.room_for(len(parts.boxes), self.tape), self.tape

        def task(part: slice) -> None:
            try:
                memory, desk = self._spare.pop()
            except IndexError:
                memory, desk = allocate(self.net), _desk(self.net, tape)
            guide = goals, tape.guards, tape.box
            _bound(self.net, memory, desk, guide, parts, states, found, part.start, part.stop)
            self._spare.append((memory, desk))

        in_parallel(task, len(parts.boxes), self.cost)
        return found


@kernel
def _bound(
    net: Any,
    memory: Any,
    desk: Any,
    guide: Any,
    parts: Any,
    states: Any,
    found: Any,
    first: int,
    end: int,
) -> None:
    goals, guards, whole = guide
    for index in range(first, end):
        box, kept, ceilings = parts.boxes[index], found.kept[index], found.ceilings[index]
        state, is_new, variables = states[parts.slots[index]], parts.parents[index] < 0, len(whole)
        memory.totals[1] = 100 + len(net.ops)
        mode = _inherit(net, states, parts.parents[index], parts.cuts[index], variables, state)
        has_points = relax(net, memory, state, box, is_new)
        for result in range(len(ceilings)):
            for side in range(2):
                known = parts.ceilings[index, result, side] if result < len(goals.units) else INF
                ceilings[result, side] = known if has_points else -INF
        if has_points:
            _bound_atoms(net, memory, desk, state, box, goals.levels, guards, is_new, ceilings)
        copy_box(box, kept)
        for variable in range(variables):
            found.hints[index, variable] = box[0, variable] / 2 + box[1, variable] / 2
        worst, unit, worth, is_open, may_gain = -INF, -1, 0.0, False, False
        for atom in range(2 * len(goals.units)):
            quantity, side = divmod(atom, 2)
            goal = goals.levels[quantity, side]
            if not ceilings[quantity, side] > goal:
                continue
            atoms = _list_atoms(desk, guards, ceilings, atom, goal)
            ceiling, excess, lane = _close(net, memory, desk, state, box, atoms, mode)
            if ceiling < ceilings[quantity, side]:
                ceilings[quantity, side] = ceiling
            if not ceilings[quantity, side] > goal:
                continue
            include(desk.own, kept, not is_open)
            excess = excess / goals.units[quantity] if excess < INF else INF
            if excess > worst or not is_open:
                unit, worth, gaps = cutting.note_gaps(net, memory, desk, state, lane, variables)
                worst, may_gain = (
                    excess,
                    may_gain or atoms > 1 or desk.tunable[0] > 0 or not gaps <= 0,
                )
                _hand_on(desk, state, found.hints[index])
            elif not may_gain:
                may_gain = True
            is_open = True
        axis = cutting.best_axis(desk, unit, worth, box, kept, whole) if is_open else -1
        found.axes[index] = axis if may_gain else -1
        found.promise[index] = found.urgency[index] = worst
        found.work[index] = memory.totals[1]


@spliced
def _inherit(net: Any, states: Any, parent: int, cut: int, variables: int, state: Any) -> int:
    """Returns 2 for a box with no parent, 1 for one that comes of cutting a unit, and else 0."""
    if parent < 0:
        for unit in range(len(net.ops)):
            at = STATE * unit
            state[at + LOW], state[at + HIGH] = net.known[unit, 0], net.known[unit, 1]
            state[at + MULTIPLIER] = math.nan
        return 2
    inherited, (unit, is_second) = states[parent], divmod(cut, 2)
    for index in range(np.uint64(len(state))):
        state[index] = inherited[index]
    if unit < variables:
        return 0
    at = STATE * unit
    end, start = lines.halves(net.ops[unit], (state[at + LOW], state[at + HIGH]))
    if lines.is_kink(net.ops[unit]) or math.isnan(state[at + MULTIPLIER]):
        state[at + MULTIPLIER] = 0.0
    if not math.isnan(end):
        state[at + (LOW if is_second else HIGH)] = start if is_second else end
    return 1


@spliced
def _bound_atoms(
    net: Any,
    memory: Any,
    desk: Any,
    state: Any,
    box: Any,
    levels: Any,
    guards: Any,
    is_new: bool,
    ceilings: Any,
) -> None:
    """A plane and a ceiling for each open quantity and for its guards, or for all if the box is new."""
    count = 0
    for atom in range(len(desk.tops)):
        desk.tops[atom] = INF if is_new else -INF
    for atom in range(levels.size):
        if ceilings[atom // 2, atom % 2] > levels[atom // 2, atom % 2]:
            desk.tops[atom] = INF
            for guard in range(guards.starts[atom // 2], guards.starts[atom // 2 + 1]):
                desk.tops[2 * guards.results[guard]] = INF
    for atom in range(len(desk.tops)):
        desk.wanted[count] = atom
        count += desk.tops[atom] > 0
    for first in range(0, count, LANES):
        atoms = desk.wanted[first : min(first + LANES, count)]
        for lane, atom in enumerate(atoms):
            unit = net.results[atom // 2]
            if memory.lines[LINE * unit + SIZE] != 0:
                memory.coefficients[LANES * unit + lane] = 1.0 - 2 * (atom % 2)
        substitute(net, memory, state, box, len(net.unit_starts) - 1, np.int64(0), np.bool_(False))
        for lane, atom in enumerate(atoms):
            result, side = divmod(atom, 2)
            at, top = STATE * net.results[result], memory.tops[lane]
            desk.tops[atom] = top if top < INF else INF
            for variable in range(box.shape[1]):
                desk.planes[atom, variable] = memory.seen[LANES * variable + lane]
            by_intervals = -state[at + LOW] if side else state[at + HIGH]
            ceilings[result, side] = min(ceilings[result, side], by_intervals, desk.tops[atom])


@inlined
def _list_atoms(desk: Any, guards: Any, ceilings: Any, atom: int, goal: float) -> int:
    """Those of a quantity's case, and their number. That is 0 if a guard fails all over the box."""
    desk.atoms[0], desk.floors[0], count = atom, goal, 1
    for guard in range(guards.starts[atom // 2], guards.starts[atom // 2 + 1]):
        result = guards.results[guard]
        if ceilings[result, 0] <= guards.floors[guard]:
            return 0
        desk.atoms[count], desk.floors[count] = 2 * result, guards.floors[guard]
        count += 1
    return count


@spliced
def _close(
    net: Any, memory: Any, desk: Any, state: Any, box: Any, atoms: int, mode: int
) -> tuple[float, float, int]:
    """Try to close one case. Returns a ceiling, and the last substitution's least excess and its lane."""
    own, goal, variables = desk.own, desk.floors[0], box.shape[1]
    copy_box(box, own)
    for index in range(atoms):
        atom = desk.atoms[index]
        desk.excesses[index] = excess = up(desk.tops[atom] - desk.floors[index])
        for variable in range(variables if excess < INF else 0):
            trim_side(desk.planes[atom, variable], max(excess, 0.0), box, variable, own)
    if atoms == 0 or is_empty(own):
        return goal, 0.0, 0
    tuning.first_mix(desk, box, atoms)
    tuning.start(net, memory, desk, state, own)
    turns = int(desk.knobs[64 + mode]) if desk.tunable[0] or atoms > 1 else 0
    ceiling, record, least, best = INF, INF, INF, 0
    for turn in range(turns + 1):
        for index in range(atoms):
            unit, weights = net.results[desk.atoms[index] // 2], load(desk.mix, LANES * index)
            zero = spread(0.0, weights)
            weights = where_less(zero, weights, weights, zero)
            store(desk.mix, LANES * index, weights)
            if memory.lines[LINE * unit + SIZE] != 0:
                store(
                    memory.coefficients,
                    LANES * unit,
                    zero - weights if desk.atoms[index] % 2 else weights,
                )
        copy_box(own, desk.before)
        substitute(net, memory, state, own, len(net.unit_starts) - 1, np.int64(0), np.bool_(True))
        least, best = INF, 0
        for lane in range(LANES):
            # The guards are not negative, so the quantity is at most the mix over its own weight.
            top, weight, total = memory.tops[lane], desk.mix[lane], 0.0
            excess = up(top - down(weight * goal))
            if not (excess < INF and 0 < weight < INF):
                continue
            ceiling = min(ceiling, top if weight == 1 else up(top / weight))
            if ceiling <= goal or excess <= 0:
                return (
                    goal if atoms > 1 or _is_trimmed(desk.before, box) else min(ceiling, goal),
                    0.0,
                    0,
                )
            for variable in range(variables):
                trim_side(memory.seen[LANES * variable + lane], excess, desk.before, variable, own)
            for index in range(atoms):
                total += desk.mix[LANES * index + lane]
            if excess / total < least:
                least, best = excess / total, lane
        if is_empty(own):
            return goal, 0.0, 0
        if least < record or turn == 0:
            record = least
            tuning.keep(memory, desk, best, variables)
        if turn == 0:
            tuning.measure(memory, desk, state, best)
        if turn < turns:
            tuning.improve(net, memory, desk, state, own, atoms, turn, min(mode, 1))
    if turns == 0 or record == INF:
        for variable in range(variables):
            desk.best[variable] = own[int(memory.seen[LANES * variable + best] > 0), variable]
    return ceiling, record, best


@inlined
def _is_trimmed(part: Any, box: Any) -> bool:
    trimmed = False
    for variable in range(box.shape[1]):
        trimmed |= part[0, variable] != box[0, variable] or part[1, variable] != box[1, variable]
    return trimmed


@inlined
def _hand_on(desk: Any, state: Any, hint: Any) -> None:
    """The choices, the point and the blame of the case that is worst so far."""
    for index in range(1, desk.tunable[0] + 1):
        unit = desk.tunable[index]
        state[STATE * unit + MULTIPLIER] = 0.0 if math.isnan(desk.best[unit]) else desk.best[unit]
    for variable in range(len(hint)):
        hint[variable] = state[STATE * variable + MULTIPLIER] = desk.best[variable]
        desk.blamed[variable] = desk.blame[variable]
