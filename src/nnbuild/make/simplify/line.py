"""A network of one input, as one hidden layer with a neuron for each of its linear pieces."""

import numpy as np

from nnbuild.core.layer import Floats
from nnbuild.core.network import Network
from nnbuild.core.number_formats import FLOAT64
from nnbuild.core.rational import exact, float_above, nearest
from nnbuild.make.approx.circuit import Circuit
from nnbuild.make.approx.lines import broken_lines
from nnbuild.proof import broken_outputs


def as_one_layer(network: Network, lo: float, hi: float, most: int) -> tuple[Network, float] | None:
    """With its exact distance from the original. None if it needs far more than `most` neurons."""
    start, end = exact(lo), exact(hi)
    if (outputs := broken_outputs(network, start, end, 4 * most + 64)) is None:
        return None
    corners = [start, *sorted({knot for output in outputs for knot in output.gains}), end]
    table = np.array([[nearest(y) for y in output.values(corners)] for output in outputs]).T
    knots, first = np.unique([nearest(x) for x in corners], return_index=True)
    if not np.isfinite(table).all():
        return None
    kept = _bends(knots, table[first])
    circuit = Circuit([(lo, hi)], FLOAT64)
    wires = broken_lines(circuit, circuit.inputs[0], knots[kept], table[first][kept].T)
    if not all(np.isfinite([wire.offset, *wire.terms.values()]).all() for wire in wires):
        return None
    line = circuit.network([[wire] for wire in wires])
    if (stored := broken_outputs(line, start, end, len(knots))) is None:
        return None
    # Between the knots of both, the difference is linear.
    both = sorted({*corners, *(knot for output in stored for knot in output.gains)})
    pairs = (pair for a, b in zip(outputs, stored) for pair in zip(a.values(both), b.values(both)))
    return line, float_above(max(abs(a - b) for a, b in pairs))


def _bends(knots: Floats, values: Floats) -> list[int]:
    """The knots at which some output really bends, by more than rounding could make it seem to."""
    kept, noise = [0], 8 * np.finfo(float).eps * np.abs(values).max(axis=0)
    for i in range(1, len(knots) - 1):
        share = (knots[i] - knots[kept[-1]]) / (knots[i + 1] - knots[kept[-1]])
        if (
            np.abs(values[kept[-1]] * (1 - share) + values[i + 1] * share - values[i]) > noise
        ).any():
            kept.append(i)
    return [*kept, len(knots) - 1]
