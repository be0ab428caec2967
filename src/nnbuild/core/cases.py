"""Conditions in the one form that the prover takes, and what a search for them finds."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from nnbuild.core.box import Box
from nnbuild.core.formula.expression import Expr
from nnbuild.core.rational import Range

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

    def holds_in(self, values: Range) -> bool:
        """Whether it is sure to, if its value lies in that range."""
        return bool(values[0] > 0 or (values[0] == 0 and self.at_zero))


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
