"""A network's neurons in exact rationals, and its exact value at a point."""

from collections.abc import Iterator
from functools import cache

from gmpy2 import mpq

from nnbuild.core.layer import BIAS, Floats
from nnbuild.core.program import Program
from nnbuild.core.rational import ZERO, Rational, exact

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


def run_exactly(units: list[Unit], outputs: int, point: Floats) -> list[Rational]:
    """The network's outputs at one point, with no rounding at all."""
    values = [exact(x) for x in point.tolist()]
    hidden = len(units) - outputs
    for unit, (terms, total) in enumerate(units):
        for weight, source in terms:
            if value := values[source]:
                total += weight * value
        values.append(ZERO if unit < hidden and total < 0 else total)
    return values[-outputs:]
