"""The ways to bound a tape, and which of them to try first. Any of them gives true bounds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nnbuild.proof.heuristics.ascent import Climber
from nnbuild.proof.heuristics.scouting import ClimbingScout, Scout
from nnbuild.proof.rules import ops
from nnbuild.proof.rules.backward import Backward
from nnbuild.proof.rules.bounds import Method
from nnbuild.proof.rules.enclose import Encloser
from nnbuild.proof.rules.tape import Tape

_FEW_VARIABLES = 6


class Team(NamedTuple):
    on_boxes: Method
    on_points: Method
    scout: Scout


def taylor(tape: Tape) -> Team:
    """Models of a degree as high as pays, since their size grows fast with the variables."""
    variables = len(tape.box)
    order = {1: 4, 2: 3, 3: 3}.get(variables, 2) if tape.curved and variables <= 12 else 1
    on_points = Encloser(tape, 1)
    return Team(Encloser(tape, order), on_points, Scout(tape.box, on_points.cost))


def backward(tape: Tape) -> Team:
    method = Backward(tape)
    return Team(method, method, ClimbingScout(tape.box, Climber(tape, method.net)))


def for_layers(tape: Tape) -> tuple[list[Callable[[Tape], Team]], list[Callable[[Tape], Team]]]:
    """Those that race, the likeliest first; and those that are tried only if these stall."""
    if len(tape.steps.pieces):
        return [taylor], []
    if len(tape.box) == 1 or (_is_mostly_smooth(tape) and len(tape.box) <= _FEW_VARIABLES):
        return [taylor, backward], []
    return ([backward, taylor], []) if _is_mostly_smooth(tape) else ([backward], [taylor])


def _is_mostly_smooth(tape: Tape) -> bool:
    kinks = np.isin(tape.steps.ops, (ops.RELU, ops.ABS, *ops.JUMPS)).sum()
    return bool(np.count_nonzero(tape.steps.ops > ops.PRODUCT) > 2 * kinks)
