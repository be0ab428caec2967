"""A bound on how far a floating-point run strays from the exact network, in any summation order.

Each product is rounded at most once, and so is each of the n sums. In any order, a partial sum lies
between the total of the negative terms and that of the positive ones. See Higham, Accuracy and
Stability of Numerical Algorithms, chapter 4. Fused operations only leave roundings out.
"""

from collections.abc import Callable

import numpy as np

from nnbuild.box import Box
from nnbuild.layer import Floats, Layer
from nnbuild.network import Network

_EPS = 2.0**-52
_TINY = 2.0**-1000
_SLICES = 32

Known = Callable[[int], tuple[Floats, Floats]]
"""Proved ranges of the outputs of one hidden layer, counted from 0."""


def slices(network: Network, box: Box) -> list[Box]:
    """Parts that cover the box. With one hidden layer on one input, few neurons are on in each."""
    if (network.inputs, network.depth) != (1, 2):
        return [box]
    ((lo, hi),) = box
    share = np.arange(_SLICES + 1) / _SLICES
    cuts = np.maximum.accumulate(np.minimum(lo * (1 - share) + hi * share, hi)).tolist()
    return [(side,) for side in zip(cuts, cuts[1:])]


def rounding_bounds(
    network: Network, boxes: list[Box], dtype: str, known: Known | None = None
) -> Floats:
    """Of shape (boxes, outputs); infinite if of no use. A run first rounds its float64 inputs."""
    kind = np.finfo(dtype)
    lo, hi = np.array(boxes, dtype=np.float64).T
    error = np.zeros_like(lo)
    if dtype != "float64":
        error = np.maximum(np.maximum(-lo, hi) * (float(kind.eps) / 2), float(kind.smallest_normal))
    hopeless = np.full((len(boxes), network.outputs), np.inf)
    with np.errstate(all="ignore"):
        for number, layer in enumerate(network.layers):
            if number:
                on = hi + error > 0
                error, lo, hi = error * on, np.maximum(lo, 0.0), np.maximum(hi, 0.0)
                if known:
                    least, most = known(number - 1)
                    lo, hi = np.maximum(lo, least[:, None]), np.minimum(hi, most[:, None])
                if number > 1 and error.max() > 1e3 * hi.max() > 0:  # it grows layer by layer
                    return hopeless
            elif np.maximum(-lo, hi).max() > kind.max:
                return hopeless
            lo, hi, error, size = _step(layer, lo, hi, error, kind)
            overflows = (
                not (size + error).max() < kind.max / 2
                or np.abs(layer.weights).max(initial=0) > kind.max
            )
            if overflows:
                return hopeless
    return np.transpose(error)


def _step(
    layer: Layer, lo: Floats, hi: Floats, error: Floats, kind: np.finfo[np.floating]
) -> tuple[Floats, ...]:
    """The range of a layer's exact outputs, the error of its run, and the size of its sums."""
    unit, flushed = float(kind.eps) / 2, float(kind.smallest_normal)
    weights = (
        layer.dense()
        if layer.inputs * layer.outputs < 8 * len(layer.weights) + 4096
        else layer.sparse()
    )
    sizes, bias = abs(weights), layer.bias[:, None]
    plus, minus = (weights > 0) * weights, (weights < 0) * -weights
    above, below = np.maximum(hi + error, 0.0), np.maximum(error - lo, 0.0)
    reach = np.maximum(above, below)
    count = (sizes > 0) @ (reach > 0).astype(np.float64)  # adding an exact zero is exact
    ours = 1 + (count + 16) * _EPS  # makes up for the rounding of these lines themselves
    size = (sizes @ reach + np.abs(bias)) * ours + _TINY
    rising, falling = (
        plus @ above + minus @ below + np.maximum(bias, 0),
        plus @ below + minus @ above - np.minimum(bias, 0),
    )

    with_kind = np.concatenate([layer.weights, layer.bias])
    roundings = (
        1 + bool(layer.unrounded) + (not np.array_equal(with_kind.astype(kind.dtype), with_kind))
    )
    growth = np.where((count + 4) * unit < 0.5, 1 / (1 - (count + 4) * unit), np.inf)
    own = unit * growth * (roundings * size + count * np.maximum(rising, falling))
    underflow = (
        2 * flushed * ((sizes > 0) @ reach + sizes @ np.ones((layer.inputs, 1)) + 2 * count + 2)
    )
    error = (sizes @ error + own + underflow) * ours
    slack = (ours - 1) * size + _TINY
    return plus @ lo - minus @ hi + bias - slack, plus @ hi - minus @ lo + bias + slack, error, size
