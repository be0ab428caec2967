"""Running the convolutions. The result does not depend on the batch or on the threads."""

import numpy as np

from nnbuild.cnn.core.model import ConvNet
from nnbuild.core.layer import Floats
from nnbuild.run.jit.compiling import in_parallel, inner, kernel

_BLOCK = 50_000  # units of one layer, over the points that are run together


def run(net: ConvNet, signals: Floats) -> Floats:
    """Map (points, channels, length) to (points,), in the arithmetic of the signals' type."""
    signals = np.ascontiguousarray(signals)
    kind, values = signals.dtype, np.empty(len(signals))
    widest = max(layer.bias.size for layer in net.layers)
    block = max(4, _BLOCK // widest)
    with np.errstate(over="ignore"):
        layers = [[array.astype(kind, copy=False) for array in layer] for layer in net.layers]

    def run_part(part: slice) -> None:
        spare, other = np.empty((2, block * widest), kind)
        for start in range(part.start, part.stop, block):
            h = signals[start : min(start + block, part.stop)]
            for filters, bias in layers:
                after = spare[: len(h) * bias.size].reshape(len(h), *bias.shape)
                _convolve(filters, bias, h, after)
                h, spare, other = after, other, spare
            with np.errstate(all="ignore"):
                terms = h[:, 0] * net.readout.astype(kind)
                values[start : start + len(h)] = terms.sum(axis=1) + kind.type(net.offset)

    work = sum(bias.size * filters.shape[2] for filters, bias in layers)
    in_parallel(run_part, len(signals), work / 8)
    return values


@kernel
def _convolve(filters: Floats, bias: Floats, before: Floats, after: Floats) -> None:
    for point in range(before.shape[0]):
        for o in range(filters.shape[0]):
            for position in range(after.shape[2]):
                after[point, o, position] = -bias[o, position]
            for i in range(filters.shape[1]):
                for k in range(filters.shape[2]):
                    if filters[o, i, k] != 0:
                        _add_multiple(filters[o, i, k], before[point, i], after[point, o, k:])
            for position in range(after.shape[2]):
                value = after[point, o, position]
                after[point, o, position] = 0 if value < 0 else value


@inner
def _add_multiple(tap: float, signal: Floats, sums: Floats) -> None:
    for position in range(len(signal)):
        sums[position] += tap * signal[position]
