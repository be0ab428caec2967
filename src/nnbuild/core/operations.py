"""What a unit of a network does to its sum."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any, NamedTuple

from nnbuild.core.formula.functions import OPERATIONS, Algebra

ACTIVATIONS = {name: each.activation for name, each in OPERATIONS.items() if each.activation}


def _primitive(name: str) -> Callable[[Algebra, Any], Any]:
    return lambda m, x: m.apply(name, x)


DEFINITIONS: dict[str, Callable[..., Any]] = {
    "linear": lambda m, x: x,
    "relu": OPERATIONS["relu"].define,
    "product": lambda m, a, b: m.multiply(a, b),
    "max": lambda m, a, b: m.larger(a, b),
    "gate": lambda m, a, b: m.multiply(a, b),
    "power": lambda m, x, exponent: m.power(x, exponent),
    "square": lambda m, x: m.multiply(x, x),
    **{
        name: _primitive(name)
        for name in ("reciprocal", "sqrt", "exp", "log", "sin", "cos", "atan")
    },
    # The first takes a tie to the even number, and the second is 1 above 0, and else 0.
    **{name: _primitive(name) for name in ("round", "step")},
    **{name: OPERATIONS[name].define for name in ACTIVATIONS},
}
CODES = {name: code for code, name in enumerate(DEFINITIONS)}
"""For kernels. Files hold the names."""
NEEDS = {"reciprocal": "nonzero", "sqrt": "nonnegative", "log": "positive"}
"""What the argument of a function must be, for it to have a value."""


class Operation(NamedTuple):
    """A key of `DEFINITIONS`.

    Two are only for a file's steps as written: `max`, and `gate`, which is a product whose first
    factor is 0 or 1. Where that is 0, so is the result, even if the other factor has overflowed.
    """

    name: str
    exponent: float = 0.0
    """Of a `power`, where it is not a whole number."""

    @property
    def arity(self) -> int:
        return 2 if self.name in ("product", "max", "gate") else 1

    @property
    def needs(self) -> str | None:
        if self.name == "power":
            return "nonnegative" if self.exponent > 0 else "positive"
        return NEEDS.get(self.name)

    def of(self, algebra: Algebra, *sums: Any) -> Any:
        exponents = [algebra.number(Fraction(self.exponent))] if self.name == "power" else []
        return DEFINITIONS[self.name](algebra, *sums, *exponents)


LINEAR, RELU, PRODUCT, MAX, GATE = map(Operation, ("linear", "relu", "product", "max", "gate"))


def beyond_relu(operations: Iterable[Operation]) -> list[str]:
    """The names of those that no plain ReLU layers can hold."""
    return sorted({each.name for each in operations} - {"linear", "relu", "max"})
