"""Looking for the largest error on [-1, 1] in each input. What it finds is only a lower bound."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from nnbuild.cnn.core.ridge import Ridge, Scaling
from nnbuild.core.errors import InputError, brief
from nnbuild.core.formula.expression import Expr
from nnbuild.core.formula.floats import sample
from nnbuild.core.layer import Floats

Function = Callable[[Floats], Floats]


def target_on(formula: Expr, scaling: Scaling, names: Sequence[str]) -> Function:
    """The formula as a function on [-1, 1]."""

    def values(points: Floats) -> Floats:
        found = sample([formula], x := scaling.outward(points))[:, 0]
        if not (usable := np.abs(found) < 1e150).all():
            where = ", ".join(f"{name} = {at:g}" for name, at in zip(names, x[usable.argmin()]))
            raise InputError(f"the formula is undefined or above 1e150 at {brief(where, 100)}")
        return found

    return values


def spokes(ridge: Ridge, count: int, random: Generator) -> Floats:
    """Points along the units' directions, out to the corners that uniform points never reach."""
    uniform = random.uniform(-1, 1, (count, ridge.inputs))
    if not ridge.units:
        return uniform
    directions = ridge.a[random.integers(ridge.units, size=count)]
    typical = np.abs(directions).mean(axis=1, keepdims=True) + 1e-300
    ends = np.clip(random.uniform(1, 4, (count, 1)) * (directions / typical), -1, 1)
    along = np.clip(random.uniform(-1.1, 1.1, (count, 1)), -1, 1)
    points: Floats = along * ends + (1 - np.abs(along)) * uniform
    return points


def probes(ridge: Ridge, count: int, random: Generator) -> Floats:
    """Uniform points; and an eighth each on faces, at corners, towards the centre and on spokes."""
    points, part = random.uniform(-1, 1, (count, ridge.inputs)), count // 8
    faces, corners, central, along = (points[i * part : (i + 1) * part] for i in range(4))
    faces[:] = np.clip(1.5 * faces, -1, 1)
    corners[:] = np.sign(corners)
    central *= random.random((part, 1))
    along[:] = spokes(ridge, part, random)
    return points


def climb(height: Function, points: Floats, rounds: int, random: Generator) -> Floats:
    """Each point moved uphill, by random steps that shrink from 1 to 0.005."""
    (count, inputs), tries = points.shape, 8
    points, heights, each = points.copy(), height(points), np.arange(count)
    for step in np.geomspace(1, 0.005, rounds):
        moves = step * random.standard_normal((count, tries, inputs))
        if inputs > 3:
            moves *= random.random(moves.shape) < 3 / inputs
        tried = np.clip(points[:, None] + moves, -1, 1)
        reached = height(tried.reshape(-1, inputs)).reshape(count, tries)
        best = reached.argmax(axis=1)
        higher = reached[each, best] > heights
        points[higher], heights[higher] = tried[each, best][higher], reached[each, best][higher]
    return points[np.argsort(-heights, kind="stable")]


def peaks(height: Function, ridge: Ridge, random: Generator, effort: int = 1) -> Floats:
    """Points where `height` is locally largest, the highest first."""
    points = probes(ridge, 8192 * effort, random)
    order = np.argsort(-height(points), kind="stable")
    # The highest points crowd on one peak, so half of the climbs start lower down.
    starts = np.append(order[:96], order[96 : 96 + 16 * 96 : 16])
    return climb(height, points[starts], 15 + 15 * effort, random)
