"""A claim about values, in the one form that the judge takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from nnbuild.core.box import Box
from nnbuild.core.formula.expression import Expr


@dataclass(frozen=True, eq=False)
class Band:
    """All over the box, no quantity is above the ceiling. They read the inputs and then the outputs.

    One that is tried in runs must read one output, and change no faster than that does.
    """

    quantities: Sequence[Expr]
    ceiling: Expr
    box: Box
    both_ways: bool = True
    """Whether the same holds of their negatives."""
    unit: Expr | None = None
    """A tolerance, of which rounding may be given a share."""
    slack: float | None = None
    """For a bound of the theory: how much of the ceiling is not the bound itself."""

    @cached_property
    def edges(self) -> list[Expr]:
        signed = ((each, -each) if self.both_ways else (each,) for each in self.quantities)
        return [edge for pair in signed for edge in pair]

    @cached_property
    def excesses(self) -> list[Expr]:
        return [edge - self.ceiling for edge in self.edges]
