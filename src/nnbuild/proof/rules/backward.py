"""Bounds on a tape by backward substitution: the method for networks of many kinks.

A quantity and its guards are the atoms of a case. An atom is numbered as twice its result, plus 1 for
the negative. A case holds nowhere in a box if one mix of its atoms, with weights that are not
negative, is nowhere above the same mix of their goals.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nnbuild.core.layer import Floats, Integers
from nnbuild.proof.heuristics import cutting, tuning
from nnbuild.proof.rules import clipping, lines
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
    substitute,
)
from nnbuild.proof.rules.tape import Tape
from nnbuild.proof.rules.trimming import copy_box, include, is_empty, trim_side
from nnbuild.run.jit.compiling import in_parallel, inlined, kernel, spliced
from nnbuild.run.jit.lanes import spread, store, where_less

_AFRESH = -INF
"""In the last place of a state: its halves are to take nothing from it."""
_ALL_BUT_EXACT = 0.01
"""It only tunes: gaps that are this share of an excess cannot be what keeps a case open."""


class _Desk(NamedTuple):
    """What one thread needs for its cases."""

    planes: Floats
    tops: Floats
    """For each atom, the slopes of a plane above it and the most that that reaches."""
    wanted: Integers
    atoms: Integers
    floors: Floats
    excesses: Floats
    """The atoms of one case, each with its goal and its plane's excess over that."""
    box: Floats
    own: Floats
    """The part of the box in which that case is open, now and before the last substitution."""
    before: Floats
    plane: Floats
    """Its best plane, for clipping."""
    blame: Floats
    worst_blame: Floats


def _allocate(net: Blocks, tape: Tape) -> tuple[Memory, _Desk, tuning.Choices]:
    units, variables, atoms = len(net.ops), len(tape.box), 2 * len(net.results)
    most = int(np.diff(tape.guards.starts).max()) + 1
    desk = _Desk(
        planes=np.zeros((atoms, variables)),
        tops=np.zeros(atoms),
        wanted=np.zeros(atoms, np.int64),
        atoms=np.zeros(most, np.int64),
        floors=np.zeros(most),
        excesses=np.zeros(most),
        box=np.zeros((2, variables)),
        own=np.zeros((2, variables)),
        before=np.zeros((2, variables)),
        plane=np.zeros(STATE * variables + 1),
        blame=np.zeros(units),
        worst_blame=np.zeros(variables),
    )
    return Memory.room_for(net), desk, tuning.Choices.room_for(units, variables, most)


class Backward(Method):
    def __init__(self, tape: Tape) -> None:
        self.tape, self.net = tape, blocks_of(tape)
        self.state_size = STATE * len(self.net.ops) + 1
        self.cost = 1000 + 2 * len(tape.steps.weights)
        self._spare: list[tuple[Memory, _Desk, tuning.Choices]] = []

    def bound(self, parts: Parts, goals: Goals, states: Floats) -> Bounds:
        found, tape = Bounds.room_for(len(parts.boxes), self.tape), self.tape

        def task(part: slice) -> None:
            try:
                room = self._spare.pop()
            except IndexError:
                room = _allocate(self.net, tape)
            guide = goals, tape.guards, tape.box
            _bound(self.net, room, guide, parts, states, found, (part.start, part.stop))
            self._spare.append(room)

        in_parallel(task, len(parts.boxes), self.cost)
        return found


@kernel
def _bound(net: Any, room: Any, guide: Any, parts: Any, states: Any, found: Any, span: Any) -> None:
    (memory, desk, choices), (goals, guards, whole), box = room, guide, room[1].box
    for index in range(*span):
        kept, ceilings, state = found.kept[index], found.ceilings[index], states[parts.slots[index]]
        memory.totals[1] = 100 + len(net.ops)
        is_new = _inherit(net, states, parts.parents[index], parts.cuts[index], state)
        copy_box(parts.boxes[index], box)
        clip = clipping.excess_on(state, parts.boxes[index], box)
        has_points = not clip <= 0 and relax(net, memory, state, box, is_new, clip)
        for result in range(len(ceilings)):
            for side in range(2):
                known = parts.ceilings[index, result, side] if result < len(goals.units) else INF
                ceilings[result, side] = known if has_points else -INF
        if has_points:
            _bound_atoms(net, memory, desk, state, goals.levels, guards, is_new, ceilings)
        copy_box(box, kept)
        worst, gaps, open_cases, has_guards = -INF, cutting.Gaps(-1, 0.0, 0.0, False), 0, False
        for atom in range(goals.levels.size):
            quantity, side = divmod(atom, 2)
            goal = goals.levels[quantity, side]
            if not ceilings[quantity, side] > goal:
                continue
            atoms = _list_atoms(desk, guards, ceilings, atom, goal)
            ceiling, excess, lane, weight = _close(net, memory, desk, choices, state, atoms)
            ceilings[quantity, side] = min(ceilings[quantity, side], ceiling)
            if not ceiling > goal:
                continue
            include(desk.own, kept, open_cases == 0)
            open_cases, has_guards = open_cases + 1, has_guards or atoms > 1
            if excess / goals.units[quantity] > worst or open_cases == 1:
                worst = excess / goals.units[quantity]
                gaps = cutting.share_out(net, memory, desk.blame, state, lane, excess * weight)
                clipping.keep_plane(desk.plane, state, len(whole))
                tuning.hand_on(choices, state, found.hints[index])
                for variable in range(len(whole)):
                    desk.worst_blame[variable] = desk.blame[variable]
        axis = cutting.best_axis(desk.worst_blame, gaps, box, kept, whole) if open_cases else -1
        if open_cases > 1:
            state[-1] = INF
        if axis < len(whole) and gaps.share < _ALL_BUT_EXACT and not gaps.has_cuts:
            # Only a range from a larger box, which may not hold all over this one, can keep it open.
            state[-1] = _AFRESH
            if is_new and gaps.share <= 0 and open_cases == 1 and not has_guards:
                axis = -1
        found.axes[index], found.work[index] = axis, memory.totals[1]
        found.promise[index] = found.urgency[index] = worst


@spliced
def _inherit(net: Any, states: Any, parent: int, cut: int, state: Any) -> bool:
    """Take over the larger box's state, and its cut if that was of a unit. True if there is none."""
    if parent < 0 or states[parent, -1] == _AFRESH:
        for unit in range(len(net.ops)):
            at = STATE * unit
            state[at + LOW], state[at + HIGH] = net.known[unit, 0], net.known[unit, 1]
            state[at + MULTIPLIER] = math.nan
        state[-1] = INF
        return True
    inherited, (unit, is_second) = states[parent], divmod(cut, 2)
    for index in range(np.uint64(len(state))):
        state[index] = inherited[index]
    if unit >= net.unit_starts[0]:
        at = STATE * unit
        end, start = lines.halves(net.ops[unit], (state[at + LOW], state[at + HIGH]))
        if lines.is_kink(net.ops[unit]) or math.isnan(state[at + MULTIPLIER]):
            state[at + MULTIPLIER] = 0.0
        if not math.isnan(end):
            state[at + (LOW if is_second else HIGH)] = start if is_second else end
    return False


@spliced
def _bound_atoms(
    net: Any,
    memory: Any,
    desk: Any,
    state: Any,
    levels: Any,
    guards: Any,
    is_new: bool,
    ceilings: Any,
) -> None:
    """A ceiling for each open quantity and for its guards, or for all if the box is new."""
    count, blocks = 0, len(net.unit_starts) - 1
    for atom in range(len(desk.tops)):
        desk.tops[atom] = INF if is_new else -INF
    for atom in range(levels.size):
        if ceilings[atom // 2, atom % 2] > levels[atom // 2, atom % 2]:
            desk.tops[atom] = INF
            for guard in range(guards.starts[atom // 2], guards.starts[atom // 2 + 1]):
                desk.tops[2 * guards.results[guard]] = INF
    for atom in range(len(desk.tops)):
        if desk.tops[atom] > 0:
            (result, side), at = divmod(atom, 2), STATE * net.results[atom // 2]
            by_intervals = -state[at + LOW] if side else state[at + HIGH]
            ceilings[result, side] = min(ceilings[result, side], by_intervals)
            desk.wanted[count] = atom
            count += 1
    if count < 3 and not (is_new or len(guards.results)):  # each is about to get a closer plane
        return
    for first in range(0, count, LANES):
        atoms = desk.wanted[first : min(first + LANES, count)]
        for lane, atom in enumerate(atoms):
            unit = net.results[atom // 2]
            if memory.lines[LINE * unit + SIZE] != 0:
                memory.coefficients[LANES * unit + lane] = 1.0 - 2 * (atom % 2)
        substitute(net, memory, state, desk.box, (blocks, 0), is_tuned=False)
        for lane, atom in enumerate(atoms):
            desk.tops[atom] = top = memory.tops[lane] if memory.tops[lane] < INF else INF
            ceilings[atom // 2, atom % 2] = min(ceilings[atom // 2, atom % 2], top)
            for variable in range(desk.planes.shape[1]):
                desk.planes[atom, variable] = memory.seen[LANES * variable + lane]


@inlined
def _list_atoms(desk: Any, guards: Any, ceilings: Any, atom: int, goal: float) -> int:
    """Those of a quantity's case, and their number. That is 0 if a guard fails all over the box."""
    desk.atoms[0], desk.floors[0], count = atom, goal, 1
    for guard in range(guards.starts[atom // 2], guards.starts[atom // 2 + 1]):
        result = guards.results[guard]
        if ceilings[result, 0] <= guards.floors[guard]:
            return 0
        if desk.tops[2 * result] < INF:  # one with no plane would spoil every mix
            desk.atoms[count], desk.floors[count] = 2 * result, guards.floors[guard]
            count += 1
    return count


@spliced
def _close(
    net: Any, memory: Any, desk: Any, choices: Any, state: Any, count: int
) -> tuple[float, float, int, float]:
    """Try to close one case. Returns a ceiling; the least excess of a mix whose weights add up to 1;
    and the last substitution's best lane, with the sum of its weights.

    What is trimmed away is at most the goal, so the ceiling is never below that.
    """
    box, own, goal, atoms = desk.box, desk.own, desk.floors[0], desk.atoms[:count]
    copy_box(box, own)
    for index, atom in enumerate(atoms):
        desk.excesses[index] = excess = up(desk.tops[atom] - desk.floors[index])
        for variable in range(box.shape[1] if excess < INF else 0):
            trim_side(desk.planes[atom, variable], max(excess, 0.0), box, variable, own)
    if count == 0 or is_empty(own):
        return goal, 0.0, 0, 1.0
    store(choices.mix, 0, spread(1.0, load(choices.mix, 0)))
    if count > 1:
        tuning.first_mix(choices, desk.planes, atoms, desk.excesses, box)
    tuning.start(net, memory, choices, state, own)
    ceiling, record, best, best_total, desk.plane[-1] = INF, INF, 0, 1.0, INF
    for turn in range(tuning.MOST_STEPS + 1):
        _set_mix(net, memory, choices.mix, atoms)
        copy_box(own, desk.before)
        substitute(net, memory, state, own, (len(net.unit_starts) - 1, 0), is_tuned=True)
        least, best, best_excess, best_total = INF, 0, INF, 1.0
        for lane in range(LANES):
            # The guards are not negative, so the quantity is at most the mix over its own weight.
            top, weight, total = memory.tops[lane], choices.mix[lane], 0.0
            excess = up(top - down(weight * goal))
            if not (excess < INF and 0 < weight < INF):
                continue
            ceiling = min(ceiling, top if weight == 1 else up(top / weight))
            if ceiling <= goal or excess <= 0:
                return goal, 0.0, 0, 1.0
            for variable in range(box.shape[1]):
                trim_side(memory.seen[LANES * variable + lane], excess, desk.before, variable, own)
            for index in range(count):
                total += choices.mix[LANES * index + lane]
            if excess / total < least:
                least, best, best_excess, best_total = excess / total, lane, excess, total
        if is_empty(own):
            return goal, 0.0, 0, 1.0
        gain = record - least
        if least < record or turn == 0:
            record = least
            tuning.keep(memory, choices, best, own)
            clipping.note_plane(desk.plane, memory.seen, best, best_excess, desk.before)
        has_choices = choices.units[0] > 0 or count > 1
        if turn == tuning.MOST_STEPS or not (has_choices and tuning.PATIENCE * gain > record):
            break
        tuning.improve(net, memory, choices, state, own, turn)
        if count > 1:
            tuning.shift_mix(net.results, choices, atoms, desk.floors, turn)
    return ceiling, record, best, best_total


@inlined
def _set_mix(net: Any, memory: Any, mix: Any, atoms: Any) -> None:
    """Whatever was chosen, no weight is negative. A result that is exactly 0 has no part in it."""
    for index, atom in enumerate(atoms):
        unit, weights = net.results[atom // 2], load(mix, LANES * index)
        zero = spread(0.0, weights)
        weights = where_less(zero, weights, weights, zero)
        store(mix, LANES * index, weights)
        if memory.lines[LINE * unit + SIZE] != 0:
            store(memory.coefficients, LANES * unit, zero - weights if atom % 2 else weights)
