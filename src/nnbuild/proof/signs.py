"""Which neurons are proved to be always off, or always on, in a box."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nnbuild.box import Box
from nnbuild.formula.expression import variable
from nnbuild.layer import Floats
from nnbuild.network import Network
from nnbuild.proof.aims import SPARE_WORK, NotPositive
from nnbuild.proof.prover import Prover
from nnbuild.proof.view import View


@dataclass(frozen=True)
class _EitherSign(NotPositive):
    """Show that each quantity keeps one sign, until it is seen to take both."""

    def goals(self, attained: Floats) -> tuple[Floats, Floats]:
        return np.where(attained > 0, np.inf, 0.0), np.abs(attained).max(axis=1)


def layer_ceilings(network: Network, box: Box) -> Iterator[Floats]:
    """For each hidden layer, of shape (neurons, 2): bounds on each sum, and on its negative."""
    prover = Prover(network)
    if prover.is_structured and (view := prover.view(box)).program is None:
        yield from map(view.sum_ceilings, range(network.depth - 1), network.layers)
        return
    aim = _EitherSign(insist=False, spare=2 * SPARE_WORK // network.depth)
    for depth in range(1, network.depth):
        front = Network(network.layers[:depth])
        sums = [variable(front.inputs + i) for i in range(front.outputs)]
        nothing = np.full((front.outputs, 2), -np.inf)
        with np.errstate(all="ignore"):
            yield (
                View(front.program, None, box, prover.clock)
                .search(sums, aim, nothing, -nothing)[0]
                .upper
            )
