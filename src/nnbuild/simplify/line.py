"""A network of one input, as one hidden layer with a neuron for each of its linear regions."""

import numpy as np

from nnbuild.approx.circuit import Circuit
from nnbuild.approx.gadgets import broken_lines
from nnbuild.layer import Floats
from nnbuild.network import Network
from nnbuild.runtime.evaluate import evaluate_twofold

_MAX_VALUES = 60_000_000


def as_one_layer(network: Network, lo: float, hi: float, most: int) -> Network | None:
    """None if it has many more regions than `most`. Floats find the knots, so this needs a proof."""
    knots = _crossings(network, lo, hi, min(4 * most + 64, _MAX_VALUES // max(network.widths)))
    if (
        knots is None
        or not np.isfinite(values := evaluate_twofold(network.program, knots[:, None])[0]).all()
    ):
        return None
    kept = _bends(knots, values)
    circuit = Circuit([(lo, hi)], "float64")
    return circuit.network(
        [[wire] for wire in broken_lines(circuit, circuit.inputs[0], knots[kept], values[kept].T)]
    )


def _crossings(network: Network, lo: float, hi: float, most: int) -> Floats | None:
    """The ends, and each point where a neuron's sum changes sign."""
    x, values = np.array([lo, hi]), np.array([[lo, hi]])
    with np.errstate(all="ignore"):
        for layer in network.layers[:-1]:
            sums = layer.sparse() @ values + layer.bias[:, None]
            neurons, cells = np.nonzero(np.sign(sums[:, :-1]) * np.sign(sums[:, 1:]) < 0)
            left, right = sums[neurons, cells], sums[neurons, cells + 1]
            cells, shares = np.unique([cells, np.nan_to_num(left / (left - right))], axis=1)
            if len(x) + len(cells) > most:
                return None
            cells, table = cells.astype(np.intp), np.vstack([x, sums])
            table = np.insert(
                table,
                cells + 1,
                table[:, cells] + shares * (table[:, cells + 1] - table[:, cells]),
                axis=1,
            )
            x, values = table[0], np.maximum(table[1:], 0)
    return np.unique(x.clip(lo, hi))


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
