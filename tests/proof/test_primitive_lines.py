"""The backward method, step by step: each range, line and plane that it leaves must hold."""

import math
from dataclasses import replace

import numpy as np
import pytest
from gmpy2 import mpq
from scipy.optimize import linprog

from nnbuild.proof.heuristics import simplex
from nnbuild.proof.heuristics.copies import likes_in
from nnbuild.proof.rules import lines, ops, planes
from nnbuild.proof.rules.backward import Backward
from nnbuild.proof.rules.blocks import blocks_of
from nnbuild.proof.rules.bounds import Goals, Parts
from nnbuild.proof.rules.freezing import frozen
from nnbuild.proof.rules.intervals import down, up
from nnbuild.proof.rules.pairing import paired
from nnbuild.proof.rules.substitution import HIGH, LOW, STATE
from nnbuild.proof.rules.tape import Guards
from tests.proof.test_primitive_steps import EXACT, Recipe, random_recipe
from tests.support.generators import pick
from tests.support.hard_numbers import (
    EVERYWHERE_DEFINED,
    SMOOTH,
    any_size,
    between,
    contains,
    moderate,
    precisely,
)

JUMPS = {
    ops.ROUND: lambda z: {round(z)},
    ops.FLOOR: lambda z: {math.floor(z)},
    ops.STEP: lambda z: {int(z > 0)},
    ops.SLOPE: lambda z: {int(z > 0), int(z >= 0)},
}


def enclosure(tape):
    above, below = Backward(tape).enclose(tape.box.T[None].copy()).ceilings[0, 0].tolist()
    return -below, above


def hold(recipe):
    tape = recipe.tape()
    found = enclosure(tape), enclosure(frozen(tape))
    for _ in range(4):
        truth = recipe.values([between(recipe.rng, *side) for side in recipe.box.tolist()])[-1]
        assert all(contains(each, truth) for each in found)


def test_random_tapes():
    rng = np.random.default_rng(0)
    kinds = [*EXACT, ops.PRODUCT] * 4 + [*EVERYWHERE_DEFINED]
    for _ in range(300):
        hold(random_recipe(rng, moderate, kinds, pick(rng, 2, 6, 24)))


def test_tapes_that_overflow_and_underflow():
    rng = np.random.default_rng(0)
    for _ in range(600):
        hold(random_recipe(rng, any_size, [*EXACT, ops.PRODUCT], 3))


def test_weights_that_nearly_cancel():
    rng = np.random.default_rng(0)
    for _ in range(100):
        x, weight = 1 + rng.random(), 1 + rng.random()
        recipe = Recipe(rng, [pick(rng, [x, 2 * x], [x, math.nextafter(x, 9)]), [0.0, 1e-30]])
        recipe.add(ops.LINEAR, [(0, weight), (1, 1.0)])
        recipe.add(ops.LINEAR, [(0, weight)])
        recipe.add(ops.LINEAR, [(2, 1.0), (3, -1.0)])
        hold(recipe)


@pytest.mark.parametrize("is_exact", [True, False])
def test_a_bound_of_zero_stays_zero_only_for_exact_weights(is_exact):
    recipe = Recipe(np.random.default_rng(0), [[-1.0, 1.0]])
    recipe.add(ops.STEP, [(0, 1.0)])
    recipe.add(ops.LINEAR, [(1, -1.0)], 1.0)
    lo, _ = enclosure(replace(recipe.tape(), is_exact=np.full(3, is_exact)))
    assert lo == 0 if is_exact else -1e-14 < lo < 0


def test_a_sum_that_only_rounds_to_zero():
    recipe = Recipe(np.random.default_rng(0), [[1.0, 2.0], [-1.0, 1.0]])
    recipe.add(ops.STEP, [(1, 1.0)])
    recipe.add(ops.LINEAR, [(2, -(2.0**-60)), (0, 1.0), (2, -1.0)])
    assert enclosure(replace(recipe.tape(), is_exact=np.ones(4, bool)))[0] <= -(2.0**-60)


def test_blocks_hold_the_weights_of_the_tape():
    rng = np.random.default_rng(0)
    for _ in range(40):
        recipe, before = Recipe(rng, [[0.0, 1.0]] * 6), range(6)
        for width in (9, 12, 1):
            for _ in range(width):
                share = pick(rng, 0.2, 0.8, 1.0)
                sources = [x for x in before if rng.random() < share] + [before[0]] * pick(
                    rng, 0, 0, 2
                )
                recipe.add(ops.LINEAR, [(x, float(rng.integers(1, 9))) for x in sources], 1.0)
            before = range(len(recipe.steps) - width, len(recipe.steps))
        net, point = blocks_of(recipe.tape()), rng.integers(9, size=6).tolist()
        values = list(point)
        for block, (first, end) in enumerate(zip(net.unit_starts, net.unit_starts[1:])):
            read = [values[x] for x in net.sources[slice(*net.column_starts[block : block + 2])]]
            rows = (net.weights[net.rows[unit] :][: len(read)] for unit in range(first, end))
            values += [row @ read + 1 for row in rows]
        for _, terms, bias, _ in recipe.steps[6:]:
            point.append(bias + sum(weight * point[source] for source, weight in terms))
        assert values[net.results[0]] == point[-1]


@pytest.mark.parametrize("op", [ops.SQUARE, *SMOOTH.keys() - {ops.POWER}, *JUMPS])
def test_lines_around_a_function(op):
    rng = np.random.default_rng(op)
    for _ in range(25):
        start = (
            moderate(rng)
            if op in (ops.SQUARE, *EVERYWHERE_DEFINED, *JUMPS)
            else abs(moderate(rng)) + 0.01
        )
        z = start, start + pick(rng, 0.0, 1e-12, 1e-3, 0.7, 3.0)
        slope, offsets, values = lines.around(op, z, (0.0, 0.0), None, np.zeros((3, 2)))
        for x in (*map(mpq, z), mpq(z[0]) / 2 + mpq(z[1]) / 2, between(rng, *z)):
            truths = (
                JUMPS[op](x)
                if op in JUMPS
                else [x * x if op == ops.SQUARE else precisely(SMOOTH[op], x)]
            )
            assert all(
                contains(values, y) and contains(offsets, y - mpq(slope) * x) for y in truths
            )


@pytest.mark.parametrize("op", JUMPS)
def test_the_halves_of_a_jump_lose_no_value(op):
    tiny = mpq(1, 2**1100)
    for z in (
        (-1.0, 1.0),
        (-1.0, 0.0),
        (-2.6, 0.5),
        (0.0, 3.0),
        (1.5, 2.5),
        (-0.7, 1e-300),
        (1e15, 1e15 + 4),
    ):
        end, start = lines.halves(op, z)
        halves = [z] if math.isnan(end) else [(z[0], end), (start, z[1])]
        values = [lines.around(op, half, half, None, None)[2] for half in halves]
        assert len(values) == 1 or values[0][1] < values[1][0]
        for x in (mpq(at) + step for at in (z[0], *np.ravel(halves)) for step in (-tiny, 0, tiny)):
            near = [half for half in halves if down(half[0]) <= x <= up(half[1])]
            ranges = [lines.around(op, half, half, None, None)[2] for half in near]
            for y in JUMPS[op](x) if z[0] <= x <= z[1] else ():
                assert any(contains(each, y) for each in ranges)


def test_a_half_keeps_every_point_that_passes_the_goal():
    """With ranges that hold there, though cuts and clipping have narrowed them."""
    rng, clipped = np.random.default_rng(0), 0
    for _ in range(40):
        recipe = Recipe(rng, [[-1.0, 1.0]] * 5)
        for op in [ops.RELU] * 10 + [ops.ABS, ops.SQUARE]:
            recipe.add(op, [(x, rng.normal()) for x in range(5)], rng.normal())
        recipe.add(ops.LINEAR, [(x, rng.normal()) for x in range(17)])
        method, points = (
            Backward(recipe.tape()),
            np.sign(rng.normal(size=(60, 5))) * rng.random((60, 5)) ** 0.1,
        )
        truths = [recipe.values([*map(mpq, point)]) for point in points]
        goal = float(np.quantile([float(each[-1]) for each in truths], 0.95))
        goals, states = (
            Goals(np.array([[goal, np.inf]]), np.ones(1)),
            np.empty((2, method.state_size)),
        )
        truth = max(truths, key=lambda each: each[-1] if each[-1] > goal else -99)
        sums = [level + sum(w * truth[x] for x, w in terms) for terms, level in recipe.sums[5:]]
        box, parent, cut = recipe.box.T.copy(), -1, 0
        for turn in range(8):
            numbers = (np.array([x]) for x in (parent, cut, turn % 2))
            found = method.bound(
                Parts(box[None], np.full((1, 1, 2), np.inf), *numbers), goals, states
            )
            box, parent, state = (
                found.kept[0].copy(),
                turn % 2,
                states[turn % 2, :-6].reshape(-1, STATE),
            )
            assert found.ceilings[0, 0, 0] >= truth[-1]
            assert all(map(contains, box.T.tolist(), truth[:5]))
            assert all(map(contains, state[5:, [LOW, HIGH]].tolist(), sums))
            clipped += states[parent, -1] < np.inf
            unit = int(rng.integers(5, 16))
            cut = 2 * unit + (sums[unit - 5] > 0) if state[unit, LOW] < 0 < state[unit, HIGH] else 0
    assert clipped > 100


def test_a_fixed_side_counts_from_end_to_end():
    recipe = Recipe(np.random.default_rng(0), [[0.0, 5e-324], [0.0, 1e-30]])
    recipe.add(ops.LINEAR, [(0, 1e300), (1, 1.0)])
    assert enclosure(frozen(recipe.tape()))[1] >= 4.9e-24


def test_a_network_and_its_copy_in_pairs():
    rng = np.random.default_rng(0)
    for noise in (1e-3, 0.05) * 15:
        centre, reach = rng.normal(size=2), pick(rng, 0.0, 0.05, 1.0)
        recipe, ends = Recipe(rng, np.c_[centre - reach, centre + reach]), []
        layers = [rng.normal(size=shape) for shape in ((6, 3), (6, 7), (1, 7))]
        for scale in (0, noise):
            before = range(2)
            for rows in layers:
                for *weights, bias in (rows + scale * rng.normal(size=rows.shape)).tolist():
                    recipe.add(
                        ops.RELU if len(rows) > 1 else ops.LINEAR, [*zip(before, weights)], bias
                    )
                before = range(len(recipe.steps) - len(rows), len(recipe.steps))
            ends += before
        recipe.add(ops.LINEAR, [(ends[0], 1.0), (ends[1], -1.0)])
        likes = likes_in((tape := recipe.tape()).steps)
        lo, hi = found = enclosure(paired(tape, likes))
        assert noise > 1e-3 or (len(likes) == 12 and hi - lo < 0.3)
        for _ in range(8):
            point = [between(rng, *side) for side in recipe.box.tolist()]
            assert contains(found, recipe.values(point)[-1])


def test_the_lines_of_a_difference():
    for z in ((-1.0, 3.0), (-0.3, 0.1), (0.5, 2.0), (-2.0, -1.0), (0.0, 0.0)):
        high, low, (below, above) = lines.around_difference(z)
        for x in map(mpq, (*z, min(max(0.0, z[0]), z[1]))):
            assert mpq(low) * x + mpq(below) <= min(x, 0) <= max(x, 0) <= mpq(high) * x + mpq(above)


def height(plane, box, point):
    ends = [hi if slope > 0 else lo for slope, (lo, hi) in zip(plane, box.T.tolist())]
    drops = (mpq(slope) * (mpq(end) - mpq(x)) for slope, end, x in zip(plane, ends, point))
    return mpq(plane[-1]) - sum(drops)


def test_the_best_mix_of_planes_is_true_and_as_low_as_a_linear_program_says():
    rng = np.random.default_rng(0)
    for _ in range(60):
        count, variables = rng.integers(1, 7), rng.integers(1, 6)
        box, pool = (
            np.sort(rng.normal(size=(2, variables)), axis=0),
            rng.normal(size=(count, variables + 1)),
        )
        pool[:, -1] = rng.random(count) * (np.abs(pool[:, :-1]) @ np.diff(box, axis=0)[0])
        table, mixed = simplex.Tableau.room_for(count, variables), np.empty(variables + 1)
        simplex.solve(table, pool, count, box)
        planes.mix(pool, table.weights, count, box, mixed)
        for point in (table.point, *box):
            truths = (mpq(max(w, 0.0)) * height(x, box, point) for w, x in zip(table.weights, pool))
            assert height(mixed, box, point) >= sum(truths)
        levels = np.array([float(height(plane, box, 0 * box[0])) for plane in pool])
        rows = np.c_[-pool[:, :-1], 1 / table.scales]
        best = linprog([0] * variables + [-1], rows, levels, bounds=[*box.T, (None, None)])
        assert mixed[-1] == pytest.approx(-best.fun, abs=1e-9)


def test_a_plane_that_is_moved_to_a_part_is_no_lower_there():
    rng = np.random.default_rng(0)
    for _ in range(50):
        ends, plane = np.sort(rng.normal(size=(4, 3)), axis=0), rng.normal(size=4)
        box, part, moved = ends[[0, 3]], ends[1:3], np.empty(4)
        planes.move(plane, box, part, moved)
        assert 0 <= height(moved, part, part[0]) - height(plane, box, part[0]) < 1e-13


@pytest.mark.parametrize("scale", [1e-3, 1.0, 1e3])
@pytest.mark.parametrize("guard", [[(0, -1.0), (1, -1.0)], []], ids=["a line", "exactly 0"])
def test_a_case_stays_open_where_its_guard_holds_and_its_goal_is_passed(scale, guard):
    recipe = Recipe(np.random.default_rng(0), [[-1.0, 1.0]] * 2)
    recipe.add(ops.LINEAR, [(0, scale), (1, scale / 2)], 5 * scale)
    recipe.add(ops.LINEAR, guard)
    tape, at_zero = recipe.tape(), np.array([-5e-324])
    steps = tape.steps._replace(results=np.array([2, 3]))
    guards = Guards(np.array([0, 1]), np.array([1]), at_zero, at_zero)
    method = Backward(replace(tape, steps=steps, guards=guards))
    parts = Parts(tape.box.T[None].copy(), np.full((1, 1, 2), np.inf), *np.array([[-1], [0], [0]]))
    goals = Goals(np.array([[5.4 * scale, np.inf]]), np.ones(1))
    found = method.bound(parts, goals, np.empty((1, method.state_size)))
    assert found.ceilings[0, 0, 0] >= 5.5 * scale
    assert all(map(contains, found.kept[0].T.tolist(), (1, -1)))
