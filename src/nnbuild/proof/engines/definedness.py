"""The premise of every bound on a network with logarithms, roots or quotients: that it has a value."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nnbuild.core.box import Box
from nnbuild.core.errors import InputError, brief
from nnbuild.core.formula.expression import Expr, number, variable
from nnbuild.core.layer import Integers
from nnbuild.core.network import Network
from nnbuild.core.operations import ACTIVATIONS, JUMPS, LINEAR
from nnbuild.core.steps import Step
from nnbuild.proof.heuristics.stopping import NotPositive

if TYPE_CHECKING:
    from nnbuild.proof.engines.prover import Prover

_ANY, _NONNEGATIVE, _POSITIVE = range(3)
_ALWAYS = dict.fromkeys(("relu", "square", "step", "slope"), _NONNEGATIVE)
_ALWAYS |= dict.fromkeys(("exp", "sigmoid", "softplus"), _POSITIVE)
_KEEP_THE_SIGN = ("linear", "reciprocal", "sqrt", "power")
_TAME = {*ACTIVATIONS, "sqrt", "sin", "cos", "atan", *JUMPS}
"""No value of these is more than 1 larger than its argument, in size."""
_LARGEST = 10**300
_FAULTS = {"nonzero": "zero", "positive": "zero or negative", "nonnegative": "negative"}


def spelled(point: Sequence[float]) -> str:
    return brief(f"({', '.join(f'{x + 0.0:.17g}' for x in point)})", 120)


def require_values(network: Network, box: Box, prover_of: Callable[[Network], "Prover"]) -> None:
    """Step by step, so that each proof is about units that are already known to be defined."""
    signs = [np.array([(lo >= 0) + (lo > 0) for lo, _ in box])]
    for number_before, step in enumerate(network.steps):
        sums = _signs_of_sums(step, np.concatenate([signs[read] for read in step.reads]))
        name, needs = step.operation.name, step.operation.needs
        enough = _NONNEGATIVE if needs == "nonnegative" else _POSITIVE
        if needs and len(unknown := np.flatnonzero(sums < enough)):
            front = Network((*network.steps[:number_before], replace(step, operation=LINEAR)))
            prover, wrong = prover_of(front), [-variable(len(box) + i) for i in unknown.tolist()]
            if needs == "nonzero":  # it must then keep the sign that it has at one point
                values = prover.values_at(wrong, next(zip(*box)))
                wrong = [each if hi <= 0 else -each for each, (_, hi) in zip(wrong, values)]
            cause = f"the argument of a {name} in the network"
            _require_below_zero(prover, wrong, box, needs != "nonnegative", cause, _FAULTS[needs])
        kept = sums if name in _KEEP_THE_SIGN else _ALWAYS.get(name, _ANY)
        kept = np.minimum(*np.split(sums, 2)) if name == "product" else kept
        signs.append(np.broadcast_to(kept, step.outputs))
    if not _TAME.issuperset(network.curves):
        sizes = [abs(variable(len(box) + i)) - number(_LARGEST) for i in range(network.outputs)]
        _require_below_zero(prover_of(network), sizes, box, False, "the network", "over 1e300")


def _signs_of_sums(step: Step, sources: Integers) -> Integers:
    """What follows from the signs of the terms alone. A rounded weight keeps its sign."""
    layer = step.layer
    terms = np.where(layer.weights > 0, sources[layer.columns], _ANY)
    least = np.where(layer.bias >= 0, _POSITIVE, _ANY)
    most = np.where(layer.bias > 0, _POSITIVE, _NONNEGATIVE)
    np.minimum.at(least, layer.rows, terms)
    np.maximum.at(most, layer.rows, terms)
    return np.where(least == _ANY, _ANY, most)


def _require_below_zero(
    prover: "Prover", quantities: list[Expr], box: Box, strict: bool, subject: str, fault: str
) -> None:
    highs = [high for high, _ in prover.extremes(quantities, box, NotPositive(strict))]
    open_ones = [x for x in highs if x.bound is None or x.bound > 0 or (strict and x.bound == 0)]
    if not open_ones:
        return
    worst = max(open_ones, key=lambda each: each.attained)
    where = spelled(worst.witness)
    if worst.attained > 0 and fault == "zero":
        raise InputError(f"{subject} takes both signs, so it divides by zero; narrow the domain")
    if worst.attained > 0 or (strict and worst.attained == 0):
        raise InputError(f"{subject} is {fault} at {where}; narrow the domain")
    if prover.clock.is_up():
        raise prover.clock.time_up("the network was shown to be defined")
    raise InputError(f"{subject} may be {fault} near {where}; narrow the domain")
