"""Where samples look. Even ones miss whatever is narrow, and that is where rounding does most harm."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from nnbuild.core.box import Box, between
from nnbuild.core.layer import Floats, Layer
from nnbuild.core.network import Network
from nnbuild.core.number_formats import FLOAT64
from nnbuild.core.operations import RELU
from nnbuild.core.steps import steps_of
from nnbuild.run.stepwise import run_steps

_DECADES = 17
_LINES = 4
_MOST_VALUES = 1 << 21
_MOST_LAYERS = 24
_CLIMBERS, _ROUNDS = 16, 4


def all_over(box: Box, count: int, random: Generator) -> Floats:
    """The two ends of the box, even points, and points at every distance from the ends and from 0."""
    lo, hi = np.array(box).T
    shares = random.uniform(-0.03, 1.03, (count // 2, len(lo))).clip(0, 1)
    anchors = np.array([lo, hi, np.clip(0.0, lo, hi), np.clip(0.0, lo, hi)])
    return np.vstack(
        [anchors[:3], between(lo, hi, shares), around(anchors, box, count // 8, random)]
    )


def around(centres: Floats, box: Box, each: int, random: Generator) -> Floats:
    """For each centre, so many points at all distances from it: from its last bit to the whole box."""
    (lo, hi), centres = np.array(box).T, centres.repeat(each, axis=0)
    with np.errstate(all="ignore"):
        reach = hi / 2 - lo / 2
        # A small centre in a wide box has neighbours at more scales than a float has digits.
        sizes = np.nan_to_num(np.log10(reach / np.abs(centres)), posinf=_DECADES / 2).clip(0)
        decades = random.random((len(centres), 1)) * (sizes.min(axis=1, keepdims=True) + _DECADES)
        moves = random.uniform(-2, 2, centres.shape) * 10**-decades * reach
        return np.asarray(np.clip(centres + moves, lo, hi))


def first_layers(network: Network) -> Sequence[Layer]:
    """Plain layers with its knots; or if it has curves, with the zeros of the sums before the first."""
    if not network.curves:
        return network.layers
    layers = []
    for number, step in enumerate(network.steps):
        layers += [step.layer] * (step.reads == (number,))
        if step.reads != (number,) or step.operation != RELU:
            break
    return [*layers, layers[-1]]


def in_every_piece(
    layers: Sequence[Layer], box: Box, count: int, most: int, random: Generator
) -> Floats:
    """Each knot, and a point between each two, along the whole box or a few lines across it.

    The first layer of a network of one input may have `most` points. All else is kept to `count`.
    """
    lo, hi = np.array(box).T
    lines = [np.array([lo, hi])]
    if len(lo) > 1:
        corners = random.random((_LINES, len(lo))) < 0.5
        lines = [np.array([np.where(each, lo, hi), np.where(each, hi, lo)]) for each in corners]
    groups = []
    for line in lines:
        share = count // (2 * len(lines))
        knots = knots_along(
            layers, line, [most // 2 if len(lo) == 1 else share, *[share] * _MOST_LAYERS], random
        )
        inside = (
            knots[:-1] + random.random((len(knots) - 1, 1)) * (knots[1:] / 2 - knots[:-1] / 2) * 2
        )
        groups += [knots, inside]
    return np.asarray(np.clip(np.vstack(groups), lo, hi))


@np.errstate(all="ignore")
def knots_along(
    layers: Sequence[Layer], points: Floats, limits: Sequence[int], random: Generator
) -> Floats:
    """The ends of a line, and between them, in order, the points where some neuron switches."""
    values = points
    for layer, most in zip(layers[:-1], limits):
        if len(points) >= most or len(points) * layer.outputs > _MOST_VALUES:
            break
        sums = run_steps(steps_of([layer], FLOAT64), values)
        pieces, neurons = np.nonzero(np.sign(sums[:-1]) * np.sign(sums[1:]) < 0)
        left, right = sums[pieces, neurons], sums[pieces + 1, neurons]
        # Each share is taken from its own end, as 1 less a tiny one would lose it.
        found = np.column_stack([pieces, left / (left - right), right / (right - left)])
        found = np.unique(found[np.isfinite(found).all(axis=1)], axis=0)
        found = found[np.sort(random.permutation(len(found))[: most - len(points)])]
        at, later, earlier = found[:, 0].astype(np.intp), found[:, 1:2], found[:, 2:]
        points = np.insert(points, at + 1, earlier * points[at] + later * points[at + 1], axis=0)
        if len(points) * layer.outputs > _MOST_VALUES:
            break
        values = np.insert(sums, at + 1, earlier * sums[at] + later * sums[at + 1], axis=0).clip(0)
    return points


def climb(
    height: Callable[[Floats], Floats],
    points: Floats,
    heights: Floats,
    box: Box,
    effort: int,
    random: Generator,
) -> Floats:
    """The highest points that a local search finds from these, the highest first.

    It asks for about `effort` heights. Rounding is not smooth, so it steps at random, at all scales.
    """
    climbers = min(_CLIMBERS, max(effort // 32, 2))
    for turn in range(_ROUNDS + 1):
        best = np.argsort(-np.nan_to_num(heights, nan=-np.inf), kind="stable")[:climbers]
        points, heights = points[best], heights[best]
        if turn < _ROUNDS:
            tried = around(points, box, max(effort // (_ROUNDS * climbers), 2), random)
            points, heights = np.vstack([points, tried]), np.append(heights, height(tried))
    return points
