"""The one table of operations, each defined from a few primitives.

An `Algebra` supplies the primitives for one kind of value, such as floats or proved enclosures.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Protocol

from nnbuild.core.formula.expression import Expr


class Algebra(Protocol):
    """Values need not have operators: every step goes through these methods."""

    def number(self, value: Fraction) -> Any: ...
    def input(self, index: int) -> Any: ...
    def mix(self, *terms: tuple[Fraction | int, Any], plus: Fraction | int = 0) -> Any: ...
    def multiply(self, a: Any, b: Any) -> Any: ...
    def larger(self, a: Any, b: Any) -> Any: ...
    def power(self, base: Any, exponent: Any) -> Any: ...
    def apply(self, primitive: str, x: Any) -> Any: ...


@dataclass(frozen=True)
class Operation:
    define: Callable[..., Any]
    """Takes the algebra, then the arguments."""
    arity: int | None = 1
    """None stands for one or more."""


HALF = Fraction(1, 2)
PRIMITIVES = ("abs", "exp", "log", "sqrt", "sin", "cos", "atan", "erf", "sigmoid", "softplus")


def _primitive(name: str) -> Operation:
    return Operation(lambda m, x: m.apply(name, x))


def _of(m: Algebra, primitive: str, value: Fraction | int) -> Any:
    return m.apply(primitive, m.number(Fraction(value)))


def _divide(m: Algebra, a: Any, b: Any) -> Any:
    return m.multiply(a, m.apply("reciprocal", b))


def _asin(m: Algebra, x: Any) -> Any:
    # The half-angle form stays defined at both ends.
    cosine = m.apply("sqrt", m.multiply(m.mix((1, x), plus=1), m.mix((-1, x), plus=1)))
    return m.mix((2, m.apply("atan", _divide(m, x, m.mix((1, cosine), plus=1)))))


def _hyperbolic(sign: int) -> Operation:
    return Operation(
        lambda m, x: m.mix((HALF, m.apply("exp", x)), (sign * HALF, m.apply("exp", m.mix((-1, x)))))
    )


def _max(m: Algebra, *values: Any) -> Any:
    # Neighbours are paired as in the Mxm network, so that the two cancel exactly in a proof.
    while len(values) > 1:
        pairs = zip(values[::2], values[1::2])
        values = (*(m.larger(a, b) for a, b in pairs), *values[len(values) // 2 * 2 :])
    return values[0]


def _gelu(m: Algebra, x: Any) -> Any:
    erf = m.apply("erf", m.multiply(x, _of(m, "sqrt", HALF)))
    return m.multiply(x, m.mix((HALF, erf), plus=HALF))


OPERATIONS: dict[str, Operation] = {
    "+": Operation(lambda m, *terms: m.mix(*((1, term) for term in terms)), None),
    "neg": Operation(lambda m, x: m.mix((-1, x))),
    "*": Operation(lambda m, a, b: m.multiply(a, b), 2),
    "/": Operation(_divide, 2),
    "^": Operation(lambda m, a, b: m.power(a, b), 2),
    "pi": Operation(lambda m: m.mix((4, _of(m, "atan", 1))), 0),
    "e": Operation(lambda m: _of(m, "exp", 1), 0),
    **{name: _primitive(name) for name in PRIMITIVES},
    "ln": _primitive("log"),
    "log2": Operation(lambda m, x: _divide(m, m.apply("log", x), _of(m, "log", 2))),
    "log10": Operation(lambda m, x: _divide(m, m.apply("log", x), _of(m, "log", 10))),
    "tan": Operation(lambda m, x: _divide(m, m.apply("sin", x), m.apply("cos", x))),
    "asin": Operation(_asin),
    "acos": Operation(lambda m, x: m.mix((2, _of(m, "atan", 1)), (-1, _asin(m, x)))),
    "sinh": _hyperbolic(-1),
    "cosh": _hyperbolic(1),
    "tanh": Operation(lambda m, x: m.mix((2, m.apply("sigmoid", m.mix((2, x)))), plus=-1)),
    "min": Operation(lambda m, *xs: m.mix((-1, _max(m, *(m.mix((-1, x)) for x in xs)))), None),
    "max": Operation(_max, None),
    "relu": Operation(lambda m, x: m.larger(x, m.number(Fraction(0)))),
    "gelu": Operation(_gelu),
    "silu": Operation(lambda m, x: m.multiply(x, m.apply("sigmoid", x))),
}


def interpret(algebra: Algebra, part: Expr, args: Sequence[Any]) -> Any:
    """One step of a formula, given its arguments' values: a visitor for `fold`."""
    if part.op == "number":
        return algebra.number(Fraction(part.value))
    if part.op == "input":
        return algebra.input(int(part.value))
    return OPERATIONS[part.op].define(algebra, *args)
