"""Conditions in the one form that the prover takes, and what a search for them finds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from nnbuild.core.box import Box
from nnbuild.core.digits import above, rounded
from nnbuild.core.errors import brief
from nnbuild.core.formula.expression import Expr

_BELOW_ZERO = -math.ulp(0.0)


class Comparison(NamedTuple):
    """It holds where `value` is above 0, and not where it is below."""

    value: Expr
    at_zero: bool | None
    """Whether it holds at 0. With None that varies, so neither a proof nor a witness may rely on it."""

    @property
    def floor(self) -> float:
        """Where the value is at most this, it does not hold."""
        return 0.0 if self.at_zero is False else _BELOW_ZERO

    @property
    def need(self) -> float:
        """Where a float below the value is above this, it holds."""
        return _BELOW_ZERO if self.at_zero else 0.0

    def holds_at(self, value: Any) -> Any:
        """Whether it is sure to at that value, and so at any larger one. Arrays will do too."""
        return (value > 0) | ((value == 0) & bool(self.at_zero))

    def fails_at(self, value: Any) -> Any:
        """Whether it is sure not to at that value, and so at any smaller one."""
        return (value < 0) | ((value == 0) & (self.at_zero is False))


Case = tuple[Comparison, ...]
"""It holds where each of its comparisons does. A list of cases holds where any of them does."""


class Remainder(NamedTuple):
    """What a search left open."""

    share: float
    """Roughly, of the volume of the box."""
    hull: Box
    """Where the worst of the open boxes gather."""
    is_stalled: bool
    """Whether they can be split no further, so that more time would not help."""

    @property
    def is_next_to_nothing(self) -> bool:
        return self.share <= 1e-6

    def in_words(self, names: Sequence[str], box: Box) -> str:
        parts = (each for each, side in zip(zip(names, self.hull), box) if each[1] != side)
        sides = ", ".join(f"{name} in [{rounded(lo)}, {rounded(hi)}]" for name, (lo, hi) in parts)
        share = "under a millionth" if self.is_next_to_nothing else f"{above(100 * self.share, 2)}%"
        where = f", the worst with {brief(sides, 300)}" * bool(sides)
        return f"{share} of the domain is left open{where}"


@dataclass(frozen=True)
class Answer:
    """Whether there is a point at which some case holds."""

    result: Literal["sat", "unsat", "unknown"]
    point: tuple[float, ...]
    """For `sat`, it is proved to be such a point. Otherwise it is the nearest miss that was seen."""
    margin: float
    """Roughly, the least value there among the comparisons of the best case."""
    remainder: Remainder | None = None
    """For `unknown`."""
