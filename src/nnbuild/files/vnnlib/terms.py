"""Exact arithmetic on a property's variables."""

import re
from collections.abc import Sequence
from functools import reduce

from gmpy2 import mpq

from nnbuild.core.errors import InputError, brief
from nnbuild.core.rational import ONE, ZERO, Rational

Sum = dict[int | None, Rational]
"""The factor of each quantity, none of them 0. The key None is for the constant."""
Terms = tuple[tuple[int, Rational], ...]

NUMBER = re.compile(r"[-+]?(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?\d++)?", re.ASCII)
_MOST_DIGITS, _MOST_EXPONENT = 1200, 400
"""Every float64 can be written out in fewer."""
_MOST_BITS = 6000
_LARGEST = mpq(10) ** 308


def value_of(text: str | Rational) -> Rational:
    """Of a text that `NUMBER` matches, or of a number that is worked out already."""
    if not isinstance(text, str):
        return text
    digits, _, exponent = text.lower().partition("e")
    if len(text) > _MOST_DIGITS or abs(int(exponent or 0)) > _MOST_EXPONENT:
        raise InputError(f"the number {brief(text)} has too many digits")
    whole, _, fraction = digits.partition(".")
    shift = int(exponent or 0) - len(fraction)
    value = int(whole + fraction)
    return mpq(value * 10**shift) if shift >= 0 else mpq(value, 10**-shift)


def usable(value: Rational) -> Rational:
    if abs(value) > _LARGEST:
        raise InputError("a number is too large: its size may be at most 1e308")
    if value.denominator.bit_length() > _MOST_BITS:
        raise InputError("the arithmetic gives a number with too many digits")
    return value


def scaled(term: Sum, factor: Rational) -> Sum:
    return {key: usable(factor * value) for key, value in term.items()} if factor else {}


def added(terms: Sequence[Sum]) -> Sum:
    found: Sum = {}
    for term in terms:
        for key, value in term.items():
            found[key] = usable(found[key] + value) if key in found else value
    return {key: value for key, value in found.items() if value}


class Quantities:
    """What comparisons bound. A variable has its own number, and the others count down from -1."""

    def __init__(self) -> None:
        self.compound: dict[Terms | tuple[int, int], int] = {}
        """A sum, or the product of two quantities. Each reads only those before it."""

    def split(self, term: Sum) -> tuple[Rational, int | None, Rational]:
        """The term as `factor * quantity + constant`."""
        constant = term.get(None, ZERO)
        parts = sorted((key, value) for key, value in term.items() if key is not None)
        if len(parts) < 2:
            return (parts[0][1], parts[0][0], constant) if parts else (ZERO, None, constant)
        sign = ONE if parts[0][1] > 0 else -ONE
        return sign, self._number(tuple((key, sign * value) for key, value in parts)), constant

    def apply(self, operation: str, terms: Sequence[Sum]) -> Sum:
        if operation == "+":
            return added(terms)
        if operation == "-":
            first = len(terms) > 1
            return added([*terms[:first], scaled(added(terms[first:]), -ONE)])
        if operation == "/":
            if len(terms) < 2 or any(term.keys() != {None} for term in terms[1:]):
                raise InputError("/ must divide by a number other than 0")
            return reduce(scaled, (1 / term[None] for term in terms[1:]), terms[0])
        return reduce(self._product, terms)

    def _product(self, left: Sum, right: Sum) -> Sum:
        for fixed, other in (left, right), (right, left):
            if fixed.keys() <= {None}:
                return scaled(other, fixed.get(None, ZERO))
        (a, x, b), (c, y, d) = self.split(left), self.split(right)
        assert x is not None and y is not None
        parts: list[Sum] = [{self._number((x, y)): a * c}, {x: a * d}, {y: b * c}, {None: b * d}]
        return scaled(added(parts), ONE)

    def _number(self, compound: Terms | tuple[int, int]) -> int:
        return self.compound.setdefault(compound, -1 - len(self.compound))
