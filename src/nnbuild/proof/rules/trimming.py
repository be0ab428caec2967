"""Cutting a box down to where a function may pass its goal, given a plane above the function."""

from typing import Any

from nnbuild.proof.rules.intervals import down, up
from nnbuild.run.jit.compiling import inlined


@inlined
def trim_side(slope: float, excess: float, box: Any, variable: int, kept: Any) -> None:
    """At its best corner of the box the plane is at most `excess` above the goal.

    Moving a variable away from its best end lowers the plane by `slope`, or by more.
    """
    room = up(excess / abs(slope))
    start, end = down(box[1, variable] - room), up(box[0, variable] + room)
    if slope > 0 and start > kept[0, variable]:
        kept[0, variable] = start
    if slope < 0 and end < kept[1, variable]:
        kept[1, variable] = end


@inlined
def is_empty(box: Any) -> bool:
    empty = False
    for variable in range(box.shape[1]):
        empty |= box[0, variable] > box[1, variable]
    return empty


@inlined
def copy_box(source: Any, target: Any) -> None:
    for variable in range(source.shape[1]):
        target[0, variable], target[1, variable] = source[0, variable], source[1, variable]


@inlined
def include(part: Any, hull: Any, is_first: bool) -> None:
    for variable in range(part.shape[1]):
        lo, hi = part[0, variable], part[1, variable]
        hull[0, variable] = lo if is_first else min(lo, hull[0, variable])
        hull[1, variable] = hi if is_first else max(hi, hull[1, variable])
