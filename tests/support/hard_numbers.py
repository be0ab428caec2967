"""Floats on which rounding does its worst, and ways to hold floats against exact rationals."""

import math
import sys

from gmpy2 import mpq

from nnbuild.proof.rules import ops
from tests.support import oracle
from tests.support.generators import pick
from tests.support.oracle import mp

SMOOTH = {op: oracle.FUNCTIONS.get(name, lambda x: 1 / x) for name, op in ops.BY_NAME.items()}
EVERYWHERE_DEFINED = (ops.EXP, ops.SIN, ops.COS, ops.ATAN, ops.ERF, ops.SIGMOID, ops.SOFTPLUS)


def moderate(rng):
    """Just above a power of two, a rounding is largest for the size of the number."""
    digits = pick(rng, 1.0, 1 + rng.random(), 1 + rng.random() / 64, 1 + 2.0**-52, 2 - 2.0**-52)
    return pick(rng, -1, 1) * math.ldexp(digits, int(rng.integers(-3, 3)))


def any_size(rng):
    """Sums and products of these overflow, underflow and absorb."""
    scaled = math.ldexp(moderate(rng), pick(rng, -1070, -1022, -530, -53, 0, 0, 0, 53, 512, 1020))
    end = pick(rng, -1, 1) * pick(rng, 0.0, 5e-324, sys.float_info.max)
    return pick(rng, *[scaled] * 7, end)


def rounds_to(rng, number):
    """A rational, as far as can be from the float that is nearest to it."""
    neighbour = math.nextafter(number, pick(rng, -math.inf, math.inf))
    return mpq(number) + (mpq(neighbour) - mpq(number)) * mpq(1023, 2048)


def between(rng, lo, hi):
    """An end of an interval, or a rational inside it."""
    return mpq(lo) + (mpq(hi) - mpq(lo)) * mpq(pick(rng, 0, 1, rng.random()))


def precisely(function, *arguments):
    """A function of rationals, to far more bits than any float has."""
    with mp.workprec(300):
        value = function(*(mp.mpf(x.numerator) / x.denominator for x in map(mpq, arguments)))
    sign, digits, exponent, _ = value._mpf_
    return (-1) ** sign * mpq(digits) * mpq(2) ** exponent


def contains(interval, truth):
    """False if an end is NaN."""
    lo, hi = (mpq(end) if math.isfinite(end) else float(end) for end in interval)
    return lo <= truth <= hi
