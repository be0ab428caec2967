"""A network's neurons in exact rationals, and its exact value at a point."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache, lru_cache

from gmpy2 import mpq

from nnbuild.core.layer import BIAS, Floats
from nnbuild.core.operations import LINEAR, PRODUCT, RELU
from nnbuild.core.program import Program
from nnbuild.core.rational import ZERO, Range, Rational, exact, product_range, shortened
from nnbuild.proof.rules import ops
from nnbuild.proof.rules.balls import function_range

Unit = tuple[list[tuple[Rational, int]], Rational]


def exact_units(program: Program) -> Iterator[Unit]:
    """Each unit's (weight, source) terms and its bias, as the exact numbers that they stand for."""
    convert = cache(exact)
    weights = list(map(convert, program.weights.tolist()))
    sources, starts = program.sources.tolist(), program.starts.tolist()
    for unit, bias in enumerate(map(convert, program.bias.tolist())):
        for index, value in program.unrounded.get(unit, {}).items():
            if index == BIAS:
                bias = mpq(value)
            else:
                weights[index] = mpq(value)
        row = slice(starts[unit], starts[unit + 1])
        yield list(zip(weights[row], sources[row])), bias


def run_exactly(program: Program, units: list[Unit], point: Floats) -> list[Range]:
    """The outputs at a point where they are defined: exact if rational, else to some 70 digits."""
    values = [exact(x) for x in point.tolist()]
    spans: dict[int, Rational] = {}  # a value that is not known exactly lies up to so far above
    for (terms, total), operation in zip(units, program.operations):
        for weight, source in terms:
            if value := values[source]:
                total += weight * value
        if not spans and operation in (RELU, LINEAR):
            values.append(ZERO if total < 0 and operation == RELU else total)
            continue
        if operation == PRODUCT:
            sums = [(values[i], values[i] + spans.get(i, ZERO)) for _, i in terms]
        else:
            moves = [weight * spans[source] for weight, source in terms if source in spans]
            fall = sum(move for move in moves if move < 0)
            sums = [(total + fall, total + sum(moves) - fall)]
        lo, hi = shortened(*operation.of(_RANGES, *sums))
        if lo < hi:
            spans[len(values)] = hi - lo
        values.append(lo)
    last = range(len(values) - program.outputs, len(values))
    return [(values[i], values[i] + spans.get(i, ZERO)) for i in last]


class _Ranges:
    """The `Algebra` of narrow rational ranges, around values at which each function is defined."""

    def number(self, value: Fraction) -> Range:
        return mpq(value), mpq(value)

    def mix(self, *terms: tuple[Fraction | int, Range], plus: Fraction | int = 0) -> Range:
        ends = [sorted(mpq(weight) * end for end in value) for weight, value in terms]
        return sum((lo for lo, _ in ends), mpq(plus)), sum((hi for _, hi in ends), mpq(plus))

    multiply = staticmethod(product_range)

    def larger(self, a: Range, b: Range) -> Range:
        return max(a[0], b[0]), max(a[1], b[1])

    def power(self, base: Range, exponent: Range) -> Range:
        return function_range(ops.POWER, self.larger(base, (ZERO, ZERO)), exponent)

    @staticmethod
    @lru_cache(64)  # for the constants in a definition
    def apply(primitive: str, x: Range) -> Range:
        if primitive == "reciprocal" and x[0] <= 0 <= x[1]:
            raise OverflowError
        x = _RANGES.larger(x, (ZERO, ZERO)) if primitive == "sqrt" else x
        return function_range(ops.PRIMITIVES[primitive], x)


_RANGES = _Ranges()
