"""The kernel for dense layers, whose lanes are neurons and not points.

It adds the same products in the same order as the sparse kernel, with exact zeros between them, so
the two agree to the last bit. It is the faster for wide layers, and for a few points.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnbuild.core.layer import Layer
from nnbuild.run.jit.compiling import inlined, kernel
from nnbuild.run.jit.lanes import load_like, loader, spread, store, zero_where_negative

CHUNK_BYTES = 256
POINTS = 48
BEYOND_ENDS, NOT_FINITE = 1, 2
"""What a run may find of an input, and of an output."""
_NARROW_BYTES = 64
_load, _load_narrow = loader(CHUNK_BYTES), loader(_NARROW_BYTES)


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


@inlined
def _one(weights: Any, at: int, inputs: int, values: Any, out: Any, hidden: bool) -> None:
    """One chunk of neurons, at one point."""
    a = zero = spread(0.0, _load(weights, 0))
    for i in range(np.uint64(inputs)):
        a = a + _load(weights, at) * spread(values[i], zero)
        at += CHUNK_BYTES // weights.itemsize
    _finish(out, 0, a, _load(weights, at), hidden)


@inlined
def _four(
    weights: Any, at: int, inputs: int, values: Any, out: Any, hidden: bool, stride: int, like: Any
) -> None:
    """The same at four points, which share each load of the weights."""
    a = b = c = d = zero = spread(0.0, like)
    step = np.uint64(stride)
    for i in range(np.uint64(inputs)):
        column = load_like(weights, at, like)
        a = a + column * spread(values[i], zero)
        b = b + column * spread(values[i + step], zero)
        c = c + column * spread(values[i + step + step], zero)
        d = d + column * spread(values[i + step + step + step], zero)
        at += CHUNK_BYTES // weights.itemsize
    bias = load_like(weights, at, like)
    _finish(out, 0, a, bias, hidden)
    _finish(out, stride, b, bias, hidden)
    _finish(out, 2 * stride, c, bias, hidden)
    _finish(out, 3 * stride, d, bias, hidden)


@kernel
def run(weights: Any, widths: Any, buffer: Any, ends: Any, points: Any, results: Any) -> int:
    """Returns the sum of its doubts. The buffer holds two layers of POINTS points."""
    lanes, stride = CHUNK_BYTES // weights.itemsize, len(buffer) // (2 * POINTS)
    inside = finite = True
    lows, highs = ends[0], ends[1]
    for first in range(0, len(points), POINTS):
        count = min(POINTS, len(points) - first)
        for point in range(count):
            given, into = points[first + point], buffer[point * stride :]
            for i in range(np.uint64(len(given))):
                into[i] = given[i]
                inside &= (lows[i] <= given[i]) & (given[i] <= highs[i])
        at, source, target = 0, 0, POINTS * stride
        for layer in range(1, len(widths)):
            hidden, inputs = layer < len(widths) - 1, widths[layer - 1]
            for neuron in range(target, target + widths[layer], lanes):
                # The chunk's weights stay in the cache for all the points.
                for row in range(0, count // 4 * 4 * stride, 4 * stride):
                    values, out = buffer[source + row :], buffer[neuron + row :]
                    if (target + widths[layer] - neuron) * weights.itemsize > _NARROW_BYTES:
                        _four(weights, at, inputs, values, out, hidden, stride, _load(weights, 0))
                    else:  # as for most output layers
                        like = _load_narrow(weights, 0)
                        _four(weights, at, inputs, values, out, hidden, stride, like)
                for row in range(count // 4 * 4 * stride, count * stride, stride):
                    _one(
                        weights, at, inputs, buffer[source + row :], buffer[neuron + row :], hidden
                    )
                at += lanes * (inputs + 1)
            source, target = target, source
        for point in range(count):
            for i in range(results.shape[1]):
                results[first + point, i] = buffer[source + point * stride + i] + 0.0
                finite &= abs(results[first + point, i]) < np.inf
    return BEYOND_ENDS * (not inside) + NOT_FINITE * (not finite)
