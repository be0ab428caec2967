"""Where the enclosure kernel says to split and to look. Nothing here can change what is proved.

Each noise symbol records how much each variable is to blame for it. A box is split along the
variable that is most to blame for the noise in its worst result.
"""

import math
from typing import Any

import numpy as np

from nnbuild.proof.rules.intervals import EPS, HUGE, TINY
from nnbuild.run.jit.compiling import inlined


@inlined
def clear(blame: Any, row: int) -> None:
    for variable in range(np.uint64(blame.shape[1])):
        blame[np.uint64(row), variable] = 0.0


@inlined
def _add_noise(blame: Any, into: int, rows: Any, at: int, used: int, basis: Any) -> None:
    """Add each variable's part in the model's higher terms and symbols."""
    starts, row = basis.degree_starts, np.uint64(into)
    for shares, first, end in ((basis.shares, starts[2], starts[-1]), (blame, starts[-1], used)):
        for column in range(np.uint64(end - first)):
            size = abs(rows[np.uint64(at + first) + column])
            if size > 0:
                for variable in range(np.uint64(blame.shape[1])):
                    blame[row, variable] += size * shares[column, variable]


@inlined
def add_cause(blame: Any, symbol: int, rows: Any, at: int, used: int, basis: Any) -> None:
    """Blame a symbol on whatever makes this model vary. Its shares then add up to 1."""
    _add_noise(blame, symbol, rows, at, used, basis)
    row, total = np.uint64(symbol), TINY
    for variable in range(np.uint64(blame.shape[1])):
        blame[row, variable] += abs(rows[np.uint64(at + 1) + variable])
        total += blame[row, variable]
    for variable in range(np.uint64(blame.shape[1])):
        blame[row, variable] *= 1 / total


@inlined
def best_axis(
    blame: Any,
    rows: Any,
    at: int,
    used: int,
    basis: Any,
    unexplained: float,
    box: Any,
    kept: Any,
    whole: Any,
) -> int:
    """The variable along which to split the kept part of a box; -1 if no side can be split."""
    last, axis, best = len(blame) - 1, -1, -1.0
    clear(blame, last)
    if box.shape[1] > 1:
        _add_noise(blame, last, rows, at, used, basis)
    for variable in range(box.shape[1]):
        lo, hi = kept[0, variable] / 2, kept[1, variable] / 2
        if kept[0, variable] < lo + hi < kept[1, variable]:
            share = (hi - lo) / (whole[variable, 1] / 2 - whole[variable, 0] / 2)
            left = (hi - lo) / (box[1, variable] / 2 - box[0, variable] / 2)
            blamed = left * blame[last, variable] * math.sqrt(share)
            score = blamed + share * (unexplained + TINY / EPS)
            score = score if score <= HUGE else min(share, 1.0) * HUGE
            if not score <= best:
                axis, best = variable, score
    return axis


@inlined
def best_corner(rows: Any, at: int, sign: float, box: Any, hint: Any) -> float:
    """Write the corner where the model's linear part is largest, and return that value."""
    guess = sign * rows[at]
    for variable in range(box.shape[1]):
        lo, hi, slope = box[0, variable], box[1, variable], sign * rows[at + 1 + variable]
        hint[variable] = hi if slope > 0 else lo if slope < 0 else lo / 2 + hi / 2
        guess += abs(slope)
    return float(guess)
