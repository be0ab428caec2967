"""A graph that is made unit by unit, with exact weights, and with each distinct unit once."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from nnbuild.core.builder import Builder, Sums, joined
from nnbuild.core.errors import InputError
from nnbuild.core.layer import BIAS
from nnbuild.core.network import Network
from nnbuild.core.operations import LINEAR, PRODUCT, RELU, Operation
from nnbuild.core.rational import ONE, ZERO, Rational, is_long, nearest
from nnbuild.core.steps import Steps
from nnbuild.proof import exact_units

MAX_WEIGHTS = 5_000_000

Signal = tuple[tuple[int, Rational], ...]
"""A sum of values, each with a weight that is not 0, in ascending order. The value BIAS is 1."""


class Unit(NamedTuple):
    operation: Operation
    operands: tuple[Signal, ...]


def single(value: int) -> Signal:
    return ((value, ONE),)


def constant_of(signal: Signal) -> Rational | None:
    return ZERO if not signal else signal[0][1] if signal[-1][0] == BIAS else None


class Wiring:
    """The `Algebra` of signals. Values are numbered in one sequence, the inputs first."""

    def __init__(self, inputs: int) -> None:
        self.units: dict[int, Unit] = {}
        self._builder, self._values = Builder(inputs), dict[Unit, int]()
        self._depths, self._weights = defaultdict[int, int](int), 0

    def unit(self, operation: Operation, *operands: Signal) -> Signal:
        if (value := self._values.get(unit := Unit(operation, operands))) is None:
            self._weights += sum(map(len, operands))
            self._require_room(0)
            depth = 1 + max((self._depths[read] for x in operands for read, _ in x), default=0)
            value = int(self._builder.add(depth, operation, *map(_sums, operands))[0])
            self._values[unit], self.units[value], self._depths[value] = value, unit, depth
        return single(value)

    def _require_room(self, more: int) -> None:
        if self._weights + more > MAX_WEIGHTS:
            raise InputError(
                f"with its calls and derivatives it has more than {MAX_WEIGHTS:,} weights"
            )

    def held(self, signal: Signal) -> Signal:
        """As one value, so that those who read it do not each repeat a long sum."""
        return self.unit(LINEAR, signal) if len(signal) > 3 else signal

    def include(self, network: Network, inputs: Sequence[Signal]) -> list[Signal]:
        """The outputs of a network that reads these."""
        self._require_room(network.nonzeros)
        program, values = network.program, [*map(self.held, inputs)]
        for (terms, bias), operation in zip(exact_units(program), program.operations):
            if operation == PRODUCT:
                values.append(self.multiply(*(values[source] for _, source in terms)))
                continue
            total = self.mix(*((weight, values[source]) for weight, source in terms), plus=bias)
            if len(values) < program.inputs + program.hidden:
                total = self.held(total) if operation == LINEAR else self.unit(operation, total)
            values.append(total)
        return values[-program.outputs :]

    def steps(self, outputs: Sequence[Signal]) -> Steps:
        return self._builder.steps(joined([*map(_sums, outputs)]))

    def number(self, value: Rational) -> Signal:
        return self.mix(plus=value)

    def mix(self, *terms: tuple[Rational, Signal], plus: Rational = 0) -> Signal:
        total = {BIAS: mpq(plus)}
        for factor, signal in terms:
            factor = mpq(factor)
            for value, weight in signal:
                total[value] = total.get(value, ZERO) + factor * weight
        return tuple(sorted(term for term in total.items() if term[1]))

    def multiply(self, a: Signal, b: Signal) -> Signal:
        for factor, other in ((constant_of(a), b), (constant_of(b), a)):
            # Powers of powers of a number would need more digits than any machine has.
            if factor is not None and not (factor and (is_long(factor) or is_long(1 / factor))):
                return self.mix((factor, other))
        return self.apply("square", a) if a == b else self.unit(PRODUCT, *sorted((a, b)))

    def larger(self, a: Signal, b: Signal) -> Signal:
        return self.mix((1, b), (1, self.apply("relu", self.mix((1, a), (-1, b)))))

    def power(self, base: Signal, exponent: Signal) -> Signal:
        if (count := constant_of(exponent)) is None or count != nearest(count):
            return self.apply("exp", self.multiply(exponent, self.apply("log", base)))
        if count.denominator > 1:
            return self.unit(Operation("power", float(count)), base)
        squares, count = [base if count >= 0 else self.apply("reciprocal", base)], abs(int(count))
        while count >> len(squares):
            squares.append(self.multiply(squares[-1], squares[-1]))
        factors = (square for bit, square in enumerate(squares) if count >> bit & 1)
        return reduce(self.multiply, factors, self.number(Fraction(1)))

    def apply(self, name: str, x: Signal) -> Signal:
        """A primitive, or any other operation of a unit."""
        if name == "abs":
            return self.larger(x, self.mix((-1, x)))
        if (number := constant_of(x)) is not None:
            if name == RELU.name:
                return x if number > 0 else ()
            if name == "reciprocal" and number:
                return self.number(1 / number)
        return self.unit(Operation(name), x)

    def tanh(self, x: Signal) -> Signal:
        return self.apply("tanh", x)


def _sums(signal: Signal) -> Sums:
    columns = np.array([value for value, _ in signal], int)
    return Sums(1, np.zeros_like(columns), columns, np.array([w for _, w in signal], object))
