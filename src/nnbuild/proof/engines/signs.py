"""Bounds on each neuron's sum in a box, and so which neurons are always off, or always on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nnbuild.core.box import Box
from nnbuild.core.formula.expression import variable
from nnbuild.core.layer import Floats
from nnbuild.core.network import Network
from nnbuild.proof.engines.prover import Prover
from nnbuild.proof.engines.question import Question
from nnbuild.proof.engines.race import race
from nnbuild.proof.engines.view import View
from nnbuild.proof.heuristics.stopping import SPARE_WORK, Aim, Extent, NotPositive


@dataclass(frozen=True)
class _EitherSign(NotPositive):
    """Show that each quantity keeps one sign, until it is seen to take both."""

    def goals(self, attained: Floats) -> tuple[Floats, Floats]:
        return np.where(attained > 0, np.inf, 0.0), np.abs(attained).max(axis=1)


def layer_ceilings(network: Network, box: Box, *, closely: bool = False) -> Iterator[Floats]:
    """For each hidden layer, of shape (neurons, 2): bounds on each sum, and on its negative.

    Unless `closely`, no search is spent on a sum that is seen to take both signs.
    """
    prover = Prover(network := network.as_plain())
    if prover.is_structured and (view := prover.view(box)).is_exact:
        yield from map(view.sum_ceilings, range(network.depth - 1), network.layers)
        return
    spare = 2 * SPARE_WORK // network.depth
    aim: Aim = _EitherSign(insist=False, spare=spare)
    if closely:
        aim = Extent(0.02, insist=False, spare=spare)
    for depth in range(1, network.depth):
        front = Network(network.layers[:depth])
        sums = [variable(front.inputs + i) for i in range(front.outputs)]
        nothing = np.full((front.outputs, 2), -np.inf)
        question, clock = Question(sums, [()] * len(sums)), prover.clock
        with np.errstate(all="ignore"):
            entries = View(front.program, box, clock).entries(question, aim, nothing, -nothing)
            upper = race(entries[:1], clock)[0][-1].upper
        yield upper
