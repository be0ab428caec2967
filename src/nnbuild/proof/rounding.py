"""A bound on how far a floating-point run strays from the exact network, in any summation order.

A sum of n rounded products and a bias is off by at most gamma(n + 1) times the sum of their sizes
(Higham, Accuracy and Stability of Numerical Algorithms, section 3.1), fused or not.
"""

import numpy as np

from nnbuild.layer import Floats, Layer
from nnbuild.network import Network
from nnbuild.proof.graph import Box

_EPS = 2.0**-52
_TINY = 2.0**-1000


def rounding_bound(network: Network, box: Box, dtype: str) -> Floats:
    """For each output; infinite if a run may overflow. Inputs are numbers of that type."""
    kind = np.finfo(dtype)
    unit, flushed = float(kind.eps) / 2, float(kind.smallest_normal)
    lo, hi = np.array(box, dtype=np.float64).T
    error = np.zeros(len(lo))
    with np.errstate(all="ignore"):
        for number, layer in enumerate(network.layers):
            if number:
                error = np.where(hi + error < 0, 0.0, error)
                lo, hi = np.maximum(lo, 0.0), np.maximum(hi, 0.0)
            lo, hi, error, size = _step(layer, lo, hi, error, unit, flushed)
            if not (
                np.all(size + error < kind.max / 2) and np.all(np.abs(layer.weights) <= kind.max)
            ):
                return np.full(network.outputs, np.inf)
    return error


def _step(
    layer: Layer, lo: Floats, hi: Floats, error: Floats, unit: float, flushed: float
) -> tuple[Floats, ...]:
    """The range of a layer's exact outputs, the error of its run, and the size of its sums."""
    rows, columns, weights = layer.rows, layer.columns, layer.weights

    def by_row(terms: Floats) -> Floats:
        return np.bincount(rows, terms, layer.outputs).astype(np.float64, copy=False)

    reach = (np.maximum(-lo, hi) + error)[columns]
    count = by_row((reach > 0).astype(np.float64))  # adding an exact zero is exact
    ours = 1 + (count + 8) * _EPS  # makes up for the rounding of these lines themselves
    size = (by_row(np.abs(weights) * reach) + np.abs(layer.bias)) * ours + _TINY
    # Two more roundings: of an exact weight to float64, and of that to the run's type.
    steps = (count + 3) * unit
    gamma = np.where(steps < 0.5, steps / (1 - steps), np.inf)
    underflow = flushed * (by_row(reach + np.abs(weights)) + 2 * count + 2)
    error = (by_row(np.abs(weights) * error[columns]) + gamma * size + 2 * underflow) * ours
    ends = weights * lo[columns], weights * hi[columns]
    slack = (ours - 1) * size + _TINY
    return (
        by_row(np.minimum(*ends)) + layer.bias - slack,
        by_row(np.maximum(*ends)) + layer.bias + slack,
        error,
        size,
    )
