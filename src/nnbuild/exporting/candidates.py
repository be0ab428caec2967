"""What a file would hold, and how its consumers would run it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nnbuild.box import Box
from nnbuild.layer import Floats, Layer
from nnbuild.network import FloatType, Network
from nnbuild.runtime.blas import blas_run
from nnbuild.runtime.evaluate import evaluate

_BATCH_WORK, _BATCH_NUMBERS = 4_000_000_000, 10_000_000
_SHUFFLES = 2


class BrokenError(Exception):
    """Why a file would lose the guarantee. `needed` is a tol that it might keep."""

    def __init__(self, cause: str, needed: float | None = None) -> None:
        super().__init__(cause)
        self.needed = needed


def rounded(values: Floats, dtype: FloatType) -> Floats:
    with np.errstate(over="ignore"):
        result = values.astype(dtype).astype(np.float64)
    if not np.isfinite(result).all():
        raise BrokenError(f"its numbers overflow {dtype}")
    return result


def _in_type(network: Network, dtype: FloatType) -> Network:
    """The same object if no weight changes, so that what is proved of it can be kept."""
    layers, changed = [], dtype != network.dtype
    for layer in network.layers:
        weights, bias = rounded(layer.weights, dtype), rounded(layer.bias, dtype)
        same = np.array_equal(weights, layer.weights) and np.array_equal(bias, layer.bias)
        if layer.unrounded or not same:
            changed = True
            layer = Layer.from_sparse(replace(layer, weights=weights).sparse().copy(), bias)
        layers.append(layer)
    return Network(tuple(layers), dtype) if changed else network


class Gaps(NamedTuple):
    """Boxes that cover the domain, and on each, proved bounds on a distance from the network."""

    cells: Floats
    """Of shape (count, 2, inputs)."""
    exactly: Floats
    in_a_run: Floats


class Candidate:
    """Dense layers, which each runtime sums in an order of its own."""

    orders = "in batches, point by point and in shuffled orders"
    layout = "neurons"
    gaps: Gaps | None = None
    """For a file that does not hold `network` itself."""

    def __init__(self, network: Network, box: Box | None, dtype: FloatType) -> None:
        self.network, self.dtype = _in_type(network, dtype), dtype

    @property
    def affordable(self) -> int:
        """How many points can be run in about a second."""
        network = self.network
        most = min(_BATCH_WORK // network.params, _BATCH_NUMBERS // max(network.widths))
        return int(np.clip(most, 64, 20_000))

    def runs(self, points: Floats) -> Iterator[Floats]:
        """The outputs in each order of summation, at all of the points or at the first few."""
        yield blas_run(self.network.layers, points, self.network.dtype)
        few = points[: max(len(points) // 8, 32)]
        yield blas_run(self.network.layers, few, self.network.dtype, singly=True)
        for seed in range(_SHUFFLES):
            yield self._shuffled_run(points, np.random.default_rng(seed))

    def _shuffled_run(self, points: Floats, random: np.random.Generator) -> Floats:
        """Each neuron sums in an order of its own, so a kind BLAS here hides nothing."""
        values = points.T.astype(self.dtype)
        for number, layer in enumerate(self.network.layers):
            order = np.lexsort((random.random(len(layer.weights)), layer.rows))
            parts = (layer.weights[order].astype(self.dtype), layer.columns[order], layer.starts)
            weights = csr_array(parts, shape=(layer.outputs, layer.inputs))
            values = weights @ (np.maximum(values, 0) if number else values)
            values += layer.bias.astype(self.dtype)[:, None]
        return values.T


class Ordered(Candidate):
    """A file that fixes its order of summation to be that of `nnbuild eval`."""

    orders = "in the order that the file fixes"

    def runs(self, points: Floats) -> Iterator[Floats]:
        yield evaluate(self.network.program, points, self.dtype)
