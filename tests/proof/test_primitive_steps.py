"""The compiled kernel, step by step: each model and each interval that it leaves must hold."""

import math

import numpy as np
import pytest
from gmpy2 import mpq

from nnbuild.proof.rules import ops
from nnbuild.proof.rules.enclose import HALF, MIDDLE, RADIUS, SIZE, Encloser
from nnbuild.proof.rules.tape import Guards, Steps, Tape
from tests.proof.test_primitive_models import monomials, polynomial
from tests.support.generators import pick
from tests.support.hard_numbers import (
    EVERYWHERE_DEFINED,
    SMOOTH,
    any_size,
    between,
    contains,
    moderate,
    precisely,
    rounds_to,
)

EXACT = {
    ops.LINEAR: lambda z: z,
    ops.RELU: lambda z: max(z, 0),
    ops.ABS: abs,
    ops.SQUARE: lambda z: z * z,
}


class Recipe:
    """A tape, and exact weights that its floats might have been rounded from."""

    def __init__(self, rng, box):
        self.rng, self.box = rng, np.array(box)
        self.steps = [(ops.INPUT, [], 0.0, 0.0)] * len(box)
        self.sums = [None] * len(box)

    def add(self, op, terms=(), bias=0.0, slack=0.0):
        def exact(number):
            return rounds_to(self.rng, number) if 1e-300 < abs(number) < 1e308 else mpq(number)

        level = exact(bias) + pick(self.rng, -1, 1) * mpq(slack)
        self.steps.append((op, terms, bias, slack))
        self.sums.append(([(source, exact(weight)) for source, weight in terms], level))

    def values(self, point):
        values = list(point)
        for (op, *_), (terms, level) in zip(self.steps[len(point) :], self.sums[len(point) :]):
            z = level + sum(weight * values[source] for source, weight in terms)
            if op == ops.PRODUCT:
                values.append(values[-2] * values[-1])
            else:
                values.append(EXACT[op](z) if op in EXACT else precisely(SMOOTH[op], z))
        return values

    def tape(self):
        kinds, sums, bias, slack = zip(*self.steps)
        count, variables = len(kinds), len(self.box)
        steps = Steps(
            np.array(kinds),
            np.cumsum([0, *map(len, sums)]).astype(np.uint64),
            np.array([source for terms in sums for source, _ in terms], np.uint64),
            np.array([weight for terms in sums for _, weight in terms], float),
            np.array(bias),
            np.array(slack),
            np.tile([-np.inf, np.inf], (count, 1)),
            np.zeros((count, 2)),
            np.zeros((0, 4)),
            np.array([count - 1]),
        )
        moves = np.arange(variables), np.zeros(variables, bool)
        return Tape(steps, self.box, self.box, *moves, True, np.zeros(count, bool), Guards.none(1))


def hold(recipe, order=1):
    encloser = Encloser(recipe.tape(), order)
    found = encloser.enclose(recipe.box.T[None].copy())
    (above, below), (memory,) = found.ceilings[0, 0].tolist(), encloser._spare
    for _ in range(4):
        truths = recipe.values([between(recipe.rng, *side) for side in recipe.box.tolist()])
        assert contains((-below, above), truths[-1])
        hold_each_step(memory, encloser.basis, len(recipe.box), truths)


def hold_each_step(memory, basis, variables, truths):
    """Each symbol takes the value that its own step needs, and later steps must agree with it."""
    rows, summaries = memory.rows.reshape(-1, len(basis.reach)), memory.summaries.reshape(-1, 4)
    if not np.isfinite(summaries[:variables]).all():
        return
    point = [
        (x - mpq(middle)) / mpq(half or 1)
        for x, (middle, half) in zip(truths, summaries[:variables, [MIDDLE, HALF]].tolist())
    ]
    assert all(abs(t) <= 1 for t in point)
    columns = monomials(point, basis.order)
    for step, (truth, summary) in enumerate(zip(truths, summaries.tolist())):
        if summary[SIZE] == 0:
            assert truth == 0
            continue
        assert step < variables or contains(memory.ranges[step].tolist(), truth)
        row = rows[step, : memory.extents[step]]
        (symbol,) = row[len(columns) :][:1].tolist() or [0.0]
        if not all(map(math.isfinite, [*row, *summary])):
            columns += [0] * (symbol != 0)
            continue
        assert abs(truth) <= mpq(summary[SIZE])
        assert abs(truth - mpq(summary[MIDDLE])) <= mpq(summary[HALF])
        miss = truth - polynomial(row, columns)
        assert abs(miss) <= mpq(summary[RADIUS]) + mpq(symbol), step
        columns += [miss / mpq(symbol)] if symbol else []


def random_recipe(rng, number, kinds, length):
    ends = [number(rng) for _ in range(pick(rng, 1, 2))]
    box = [sorted([x, pick(rng, x, x * (1 - 1e-15), x * (1 - 1e-6), x / 2, -x)]) for x in ends]
    recipe = Recipe(rng, box)

    def add(op):
        sources = rng.integers(len(recipe.steps), size=pick(rng, 0, 1, 1, 1, 2, 3))
        terms = [(int(source), number(rng) / 8) for source in sources]
        if terms and rng.random() < 0.2:
            terms.append((terms[0][0], -terms[0][1]))
        recipe.add(op, terms, pick(rng, 0.0, number(rng) / 8), pick(rng, *[0.0] * 6, 1e-9))

    for op in rng.choice(kinds, length).tolist():
        if op == ops.PRODUCT:
            add(ops.LINEAR)
            add(ops.LINEAR)
            recipe.add(op)
        else:
            add(op)
    add(ops.LINEAR)
    return recipe


@pytest.mark.parametrize("order", [1, 2, 4])
def test_random_tapes(order):
    rng = np.random.default_rng(order)
    kinds = [*EXACT, ops.PRODUCT] * 4 + [*EVERYWHERE_DEFINED]
    for _ in range(100):
        hold(random_recipe(rng, moderate, kinds, pick(rng, 2, 6, 24)), order)


def test_tapes_that_overflow_and_underflow():
    rng = np.random.default_rng(0)
    for _ in range(400):
        hold(random_recipe(rng, any_size, [*EXACT, ops.PRODUCT], 3), pick(rng, 1, 2))


def test_a_sum_in_which_every_addition_rounds_down():
    recipe = Recipe(np.random.default_rng(0), [[1.0, 1.0]])
    recipe.add(ops.LINEAR, [(0, 1.0), *[(0, 2.0**-53)] * 100])
    hold(recipe)


def test_a_product_whose_weight_and_result_both_round():
    rng = np.random.default_rng(0)
    for _ in range(100):
        recipe = Recipe(rng, [[1 + rng.random() / 64] * 2])
        recipe.add(ops.LINEAR, [(0, 1 + rng.random() / 64)])
        hold(recipe)


def test_more_kinks_than_there_are_symbols():
    rng = np.random.default_rng(0)
    recipe = Recipe(rng, [[-1.0, 1.0]] * 2)
    for _ in range(540):
        recipe.add(ops.RELU, [(0, moderate(rng)), (1, moderate(rng))])
    recipe.add(ops.LINEAR, [(source, moderate(rng)) for source in range(500, 542)])
    hold(recipe)
