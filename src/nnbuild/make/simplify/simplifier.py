"""The same function on a box with fewer neurons, and a proof of how nearly it is the same."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from nnbuild.core.box import Box, spread
from nnbuild.core.errors import InputError
from nnbuild.core.network import Network
from nnbuild.core.number_formats import FLOAT64
from nnbuild.make.approx.band import OutOfReachError
from nnbuild.make.simplify.layers import prune
from nnbuild.make.simplify.line import as_one_layer
from nnbuild.proof import Prover, layer_ceilings

CLOSENESS = 2.0**-42
"""How near one hidden layer must be proved to the original, relative to the largest output."""
FOLDED_CLOSENESS = 2.0**-30
"""The same for folded layers, where the proof is far looser than the truth."""


@dataclass(frozen=True)
class Simplified:
    network: Network
    distance: float
    """Proved, on the box."""
    how: str


def simplify(network: Network, box: Box) -> Simplified:
    network, (lo, hi) = network.as_plain(), np.array(box).T
    points = spread(box, 256)
    scale = float(np.nan_to_num(np.abs(network.run(points, FLOAT64))).max())
    best = _pruned(network, box, scale)
    if network.inputs == 1 and lo[0] < hi[0]:
        with suppress(OutOfReachError), np.errstate(all="ignore"):
            same = network if best.distance else best.network
            found = as_one_layer(same, lo[0], hi[0], best.network.params // 3)
            if found and found[0].params < best.network.params and found[1] <= CLOSENESS * scale:
                return Simplified(*found, "one hidden layer, a neuron for each linear piece")
    return best


def _pruned(network: Network, box: Box, scale: float) -> Simplified:
    ceilings = list(layer_ceilings(network, box))
    for may_fold, how in (
        (True, "twins merged, dead neurons dropped, active ones folded"),
        (False, "twins merged, dead neurons dropped"),
    ):
        with suppress(InputError):  # a folded weight may leave the range of float64
            result = _stored(prune(network, box, ceilings, may_fold=may_fold), box, how)
            if (
                result.network.params < network.params
                and result.distance <= FOLDED_CLOSENESS * scale
            ):
                return result
    return _stored(network, box, "nothing could be taken out")


def _stored(exact: Network, box: Box, how: str) -> Simplified:
    """The network as a file would hold it, with any weight that float64 cannot hold rounded."""
    if not any(layer.unrounded for layer in exact.layers):
        return Simplified(Network(exact.layers), 0.0, how)
    # The rounded weights, run with no further rounding, are one of the runs that this bounds.
    distance = float(Prover(exact).rounding(box, FLOAT64).bounds.max())
    return Simplified(Network(exact.as_stored().layers), distance, how)
