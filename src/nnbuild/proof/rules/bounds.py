"""What the search asks of a way to bound a tape on boxes, and what it gets back."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from nnbuild.core.layer import Floats, Integers
from nnbuild.proof.rules.tape import Tape


class Parts(NamedTuple):
    """Parts of a tape's box. Each comes from a larger one, whose bounds hold in it too."""

    boxes: Floats
    """Of shape (count, 2, variables)."""
    ceilings: Floats
    """Of shape (count, quantities, 2): upper bounds on each quantity and on its negative."""
    parents: Integers
    """The row of `states` that the larger one left, or -1 if there is none."""
    cuts: Integers
    """Twice the axis along which it was split, plus 1 for the second half."""
    slots: Integers
    """The row of `states` to leave for its own halves."""


class Goals(NamedTuple):
    """A quantity is done with in a part where it is not above its level, or where a guard fails."""

    levels: Floats
    """Of shape (quantities, 2)."""
    units: Floats
    """Each quantity's natural size. It only guides."""


class Bounds(NamedTuple):
    ceilings: Floats
    """Of shape (count, results, 2). Those of a quantity hold wherever its guards do."""
    kept: Floats
    """The part of each box outside which no quantity passes its goal."""
    axes: Integers
    """For the quantity that most exceeds its goal: the variable, or else the unit, to split;"""
    hints: Floats
    """a point where it may be largest;"""
    promise: Floats
    """a guess at how far it exceeds the goal there;"""
    urgency: Floats
    """and at most how far it can, if its guards say more of that than its ceiling does."""
    work: Floats

    @classmethod
    def room_for(cls, count: int, tape: Tape) -> "Bounds":
        variables = len(tape.box)
        return cls(
            np.empty((count, len(tape.steps.results), 2)),
            np.empty((count, 2, variables)),
            np.empty(count, np.int64),
            np.empty((count, variables)),
            *np.empty((3, count)),
        )


class Method(ABC):
    tape: Tape
    cost: int
    """The work of one box, in units of very roughly a nanosecond."""
    state_size = 0
    """How many floats a box hands on to its halves."""

    @abstractmethod
    def bound(self, parts: Parts, goals: Goals, states: Floats) -> Bounds: ...

    def enclose(self, boxes: Floats) -> Bounds:
        """Every result on each of these boxes alone, whatever the guards say."""
        count, shape = len(boxes), (self.tape.quantities, 2)
        nowhere, slots = np.full(count, -1), np.arange(count)
        parts = Parts(boxes, np.full((count, *shape), np.inf), nowhere, nowhere, slots)
        goals = Goals(np.full(shape, np.inf), np.ones(shape[0]))
        return self.bound(parts, goals, np.empty((count, self.state_size)))
