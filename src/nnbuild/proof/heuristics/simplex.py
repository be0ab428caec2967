"""The best mix of some planes over a box, by the dual simplex method. Any mix gives a true bound.

It solves a small linear program: the point of the box at which the lowest plane is highest. Every
step has weights for the planes, so it may stop early.
"""

from typing import Any, NamedTuple

import numpy as np

from nnbuild.core.layer import Floats, Integers
from nnbuild.proof.rules.intervals import INF, TINY
from nnbuild.run.jit.compiling import inlined, inner

_TOLERANCE, _LEAST_PIVOT = 1e-13, 1e-9


class Tableau(NamedTuple):
    """Unknowns are the variables, scaled to [-1, 1], and then each plane's height over the lowest."""

    rows: Floats
    """How the lowest height, and then each basic unknown, moves with those that are not basic."""
    values: Floats
    basic: Integers
    others: Integers
    settings: Floats
    """The values of those others."""
    scales: Floats
    weights: Floats
    point: Floats

    @classmethod
    def room_for(cls, planes: int, variables: int) -> "Tableau":
        return cls(
            rows=np.zeros((planes, variables + 1)),
            values=np.zeros(planes),
            basic=np.zeros(planes, np.int64),
            others=np.zeros(variables + 1, np.int64),
            settings=np.zeros(variables + 1),
            scales=np.zeros(planes),
            weights=np.zeros(planes),
            point=np.zeros(variables),
        )


@inner
def solve(table: Any, planes: Any, count: int, box: Any) -> int:
    """Each plane has its slopes, and then its top. Writes `weights` and `point`; returns its work."""
    rows = table.rows
    values = table.values
    variables = box.shape[1]
    first = _fill(table, planes, count, box)
    steps = 0
    while steps < 4 * count + 2 * min(variables, 32):
        steps, row, miss, end = steps + 1, -1, _TOLERANCE, 0.0
        for index in range(count):
            lo, hi = (-1.0, 1.0) if table.basic[index] < variables else (0.0, INF)
            nearest = min(max(values[index], lo), hi)
            if index != first and abs(nearest - values[index]) > miss:
                row, miss, end = index, abs(nearest - values[index]), nearest
        if row < 0:
            break
        column, least, way = -1, INF, 1.0 if end > values[row] else -1.0
        for index in range(variables + 1):
            gain = way * rows[row, index] * (-1.0 if table.settings[index] > 0 else 1.0)
            if gain > _LEAST_PIVOT and abs(rows[first, index]) + 1e-15 < least * gain:
                column, least = index, (abs(rows[first, index]) + 1e-15) / gain
        if column < 0:
            break
        _pivot(table, count, row, column, end)
    for index in range(count):
        table.weights[index] = 0.0
        if index != first and table.basic[index] < variables:
            table.point[table.basic[index]] = min(max(values[index], -1.0), 1.0)
    for index, unknown in enumerate(table.others):
        if unknown < variables:
            table.point[unknown] = table.settings[index]
        else:
            table.weights[unknown - variables] = (
                -rows[first, index] * table.scales[unknown - variables]
            )
    for variable in range(variables):
        share = (1 + table.point[variable]) / 2
        table.point[variable] = box[0, variable] * (1 - share) + box[1, variable] * share
    return int((steps + 2) * count * (variables + 12) // 4)


@inlined
def _fill(table: Any, planes: Any, count: int, box: Any) -> int:
    """At the best corner of the plane that is lowest there. That one's row is for the lowest height."""
    rows, values, variables, first = table.rows, table.values, box.shape[1], 0
    for index in range(count):
        reach = 0.0
        for variable in range(variables):
            rows[index, variable] = (
                planes[index, variable] * (box[1, variable] - box[0, variable]) / 2
            )
            reach += abs(rows[index, variable])
        table.scales[index] = scale = 1 / (
            reach + 0.1 * abs(planes[index, variables]) + TINY * 2**60
        )
        for variable in range(variables):
            rows[index, variable] *= scale
        values[index] = (planes[index, variables] - reach) * scale
        table.basic[index] = variables + index
        if planes[index, variables] * scale < planes[first, variables] * table.scales[first]:
            first = index
    for variable in range(variables):
        table.others[variable] = variable
        table.settings[variable] = 1.0 if rows[first, variable] > 0 else -1.0
        for index in range(count):
            values[index] += rows[index, variable] * table.settings[variable]
    table.others[variables] = variables + first
    table.settings[variables] = 0.0
    rows[first, variables] = -1.0
    for index in range(count):
        if index != first:
            values[index], rows[index, variables] = values[index] - values[first], 0.0
            for column in range(variables + 1):
                rows[index, column] -= rows[first, column]
    return first


@inlined
def _pivot(table: Any, count: int, row: int, column: int, end: float) -> None:
    """The row's unknown goes to `end` and stays there, and the column's takes its place."""
    rows, inverse = table.rows, 1 / table.rows[row, column]
    move, width = (end - table.values[row]) * inverse, np.uint64(rows.shape[1])
    rows[row, column] = -1.0
    for place in range(width):
        rows[np.uint64(row), place] *= -inverse
    for index in range(count):
        factor = rows[index, column]
        if index != row and factor != 0:
            table.values[index] += factor * move
            rows[index, column] = 0.0
            for place in range(width):
                rows[np.uint64(index), place] += factor * rows[np.uint64(row), place]
    table.values[row], table.settings[column] = table.settings[column] + move, end
    table.basic[row], table.others[column] = table.others[column], table.basic[row]
