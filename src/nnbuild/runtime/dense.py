"""The kernel for dense layers, whose lanes are neurons and not points.

It adds the same products in the same order as the sparse kernel, with exact zeros between them, so
the two agree to the last bit. It is the faster for wide layers, and for a few points.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnbuild.jit import inlined, kernel
from nnbuild.jit.lanes import loader, spread, store, zero_where_negative
from nnbuild.layer import Layer

CHUNK_BYTES = 256
POINTS = 4
_load = loader(CHUNK_BYTES)


def padded_size(widths: Sequence[int], lanes: int) -> int:
    return sum(
        -(-outputs // lanes) * lanes * (inputs + 1) for inputs, outputs in zip(widths, widths[1:])
    )


def pack(layers: Sequence[Layer], into: np.ndarray) -> None:
    """For each chunk of a layer's neurons: their weights input by input, and then their biases."""
    lanes, at = CHUNK_BYTES // into.itemsize, 0
    for layer in layers:
        table = np.zeros((-(-layer.outputs // lanes) * lanes, layer.inputs + 1))
        table[layer.rows, layer.columns], table[: layer.outputs, -1] = layer.weights, layer.bias
        into[at : at + table.size] = (
            table.reshape(-1, lanes, layer.inputs + 1).swapaxes(1, 2).ravel()
        )
        at += table.size


@inlined
def _finish(buffer: Any, at: int, total: Any, bias: Any, hidden: bool) -> None:
    value = total + bias
    store(buffer, at, zero_where_negative(value, value) if hidden else value)


@kernel
def run(weights: Any, widths: Any, buffer: Any, points: Any, results: Any) -> bool:
    """False if an input or output is not finite. The buffer holds two layers of POINTS points."""
    lanes, stride = CHUNK_BYTES // weights.itemsize, len(buffer) // (2 * POINTS)
    zero, first, finite = spread(0.0, _load(weights, 0)), 0, True
    while first < len(points):
        count = POINTS if len(points) - first >= POINTS else 1
        for point in range(np.uint64(count)):
            row, into = points[first + point], buffer[point * np.uint64(stride) :]
            for i in range(np.uint64(len(row))):
                into[i] = row[i]
                finite &= abs(row[i]) < np.inf
        at, source, target = 0, 0, POINTS * stride
        for layer in range(1, len(widths)):
            hidden, values = layer < len(widths) - 1, buffer[source:]
            for neuron in range(target, target + widths[layer], lanes):
                a = b = c = d = zero
                if count == 1:
                    for i in range(np.uint64(widths[layer - 1])):
                        a = a + _load(weights, at) * spread(values[i], zero)
                        at += lanes
                else:
                    step = np.uint64(stride)
                    for i in range(np.uint64(widths[layer - 1])):
                        column = _load(weights, at)
                        a = a + column * spread(values[i], zero)
                        b = b + column * spread(values[i + step], zero)
                        c = c + column * spread(values[i + step + step], zero)
                        d = d + column * spread(values[i + step + step + step], zero)
                        at += lanes
                    _finish(buffer, neuron + stride, b, _load(weights, at), hidden)
                    _finish(buffer, neuron + 2 * stride, c, _load(weights, at), hidden)
                    _finish(buffer, neuron + 3 * stride, d, _load(weights, at), hidden)
                _finish(buffer, neuron, a, _load(weights, at), hidden)
                at += lanes
            source, target = target, source
        for point in range(count):
            for i in range(results.shape[1]):
                results[first + point, i] = buffer[source + point * stride + i] + 0.0
                finite &= abs(results[first + point, i]) < np.inf
        first += count
    return finite
