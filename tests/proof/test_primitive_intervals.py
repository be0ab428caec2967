"""Each interval operation and each rounding of a rational, held against exact values to the last bit.

The kernel's functions run here as plain Python, which rounds as the compiled code does.
"""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

from nnbuild.core import digits, rational
from nnbuild.proof.rules import balls, intervals, ops
from tests.support.generators import pick
from tests.support.hard_numbers import (
    SMOOTH,
    any_size,
    between,
    contains,
    moderate,
    precisely,
    rounds_to,
)
from tests.support.oracle import mp


def interval(rng):
    end = any_size(rng)
    return tuple(sorted([end, pick(rng, end, any_size(rng))]))


@pytest.mark.parametrize(
    ("enclose", "exactly"),
    [
        (intervals.add, operator.add),
        (intervals.subtract, operator.sub),
        (intervals.multiply, operator.mul),
        (lambda a, _: intervals.square(a), lambda x, _: x * x),
        (lambda a, _: intervals.reciprocal(a), lambda x, _: 1 / x),
        (lambda a, _: intervals.over(a, 3.0), lambda x, _: x / 3),
    ],
    ids=["add", "subtract", "multiply", "square", "reciprocal", "over"],
)
def test_arithmetic(enclose, exactly):
    rng = np.random.default_rng(0)
    for _ in range(400):
        a, b = interval(rng), interval(rng)
        unbounded = (-math.inf, b[1]), (b[0], math.inf)
        found = enclose(a, pick(rng, b, b, *unbounded))
        for x in filter(None, (*map(mpq, a), between(rng, *a))):
            assert all(contains(found, exactly(x, mpq(y))) for y in b), (a, b)


@pytest.mark.parametrize(
    ("coefficients", "reach", "function"),
    [
        (intervals._EXP_TAIL, (-0.35, 0.35), lambda x: (mp.exp(x) - 1 - x) / x**2),
        (intervals._SIN_TAIL, (0, 1), lambda x: (1 - mp.sinc(mp.sqrt(x))) / x),
        (intervals._COS_TAIL, (0, 1), lambda x: (1 - mp.cos(mp.sqrt(x))) / x),
        (intervals._ATANH_TAIL, (0, 1 / 16), lambda x: (mp.atanh(x**0.5) / x**0.5 - 1) / x),
    ],
    ids=["exp", "sin", "cos", "atanh"],
)
def test_series(coefficients, reach, function):
    rng = np.random.default_rng(0)
    for _ in range(200):
        hi = pick(rng, reach[1], rng.uniform(*reach))
        lo = hi - abs(hi) * pick(rng, 0, 0, 1e-15, 1e-9)
        found = intervals._series(coefficients, (lo, hi))
        assert all(contains(found, precisely(function, x)) for x in {lo, hi}), (lo, hi)


def argument(rng, op):
    """Where the reduction of the argument cancels most, or where the result is nearly constant."""
    if op in (ops.SIN, ops.COS):
        return pick(rng, -1, 1) * float(int(2 ** rng.uniform(0, 48)) * mp.pi / 2)
    if op in (ops.LOG, ops.SQRT, ops.RECIPROCAL):
        return pick(rng, abs(any_size(rng)) or 1.0, 1 + moderate(rng) * 2.0 ** -rng.integers(4, 53))
    return pick(rng, int(rng.integers(-1080, 1000)) * math.log(2), moderate(rng) * 1e-17, -800.0)


@pytest.mark.parametrize("name", ops.BY_NAME)
def test_functions(name):
    op, rng = ops.BY_NAME[name], np.random.default_rng(0)
    for _ in range(120):
        lo = pick(rng, argument(rng, op), abs(moderate(rng)))
        lo = max(lo, -700.0) if op in (ops.SIGMOID, ops.SOFTPLUS) else lo  # Python's ldexp raises
        lo = min(max(lo, -10.0), 10.0) if op == ops.ERF else lo  # or 300 bits would make it 1
        hi = lo + pick(rng, 0, 0, 1e-9, 3)
        found = intervals.image(op, (lo, hi), (0.0, 0.0))
        for x in {lo, hi, between(rng, lo, hi)}:
            assert contains(found, precisely(SMOOTH[op], x)), (lo, hi)


def test_powers_hold_for_each_exponent_in_a_range():
    rng = np.random.default_rng(0)
    for _ in range(60):
        bases = sorted(abs(moderate(rng)) for _ in range(2))
        powers = sorted(moderate(rng) for _ in range(2))
        found = intervals.image(ops.POWER, bases, powers)
        lo, hi = balls.function_range(ops.POWER, tuple(map(mpq, bases)), tuple(map(mpq, powers)))
        for _ in range(4):
            truth = precisely(operator.pow, between(rng, *bases), between(rng, *powers))
            assert contains(found, truth)
            assert lo <= truth * (1 + mpq(1, 2**290)) and truth * (1 - mpq(1, 2**290)) <= hi


@pytest.mark.parametrize("name", ops.BY_NAME)
def test_balls_hold_to_their_last_bit(name):
    op, rng = ops.BY_NAME[name], np.random.default_rng(0)
    for _ in range(10):
        x = mpq(abs(moderate(rng))) * mpq(10, 11)
        lo, hi = balls.function_range(op, (x, x))
        assert lo <= (1 / x if op == ops.RECIPROCAL else precisely(SMOOTH[op], x)) <= hi


def test_a_ball_too_small_to_write_down_is_not_taken_for_zero():
    lo, hi = balls.function_range(ops.EXP, (mpq(-20_000), mpq(-20_000)))
    assert lo <= precisely(mp.exp, -20_000) <= hi


def test_rationals_round_the_way_they_say():
    rng = np.random.default_rng(0)
    for _ in range(1000):
        number = any_size(rng) / 2
        value = rounds_to(rng, number)
        assert rational.nearest(value) == number
        value *= pick(rng, 1, 1, mpq(1, 3), 2**70, mpq(1, 2**70))
        assert contains((rational.float_below(value), rational.float_above(value)), value)


def test_a_shortened_range_holds_the_long_one():
    rng = np.random.default_rng(0)
    for _ in range(60):
        value = mpq(moderate(rng)) * mpq(3001, 3000) ** 500 * mpq(2) ** pick(rng, 0, 9000, -20_000)
        lo, hi = rational.shortened(value, value)
        assert lo <= value <= hi


def test_a_printed_bound_is_still_a_bound():
    rng = np.random.default_rng(0)
    for number in (any_size(rng) for _ in range(200)):
        assert Fraction(digits.below(number)) <= number <= Fraction(digits.above(number))
