"""A network on a box, as an exact graph. It reads the weights, never how they were made."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from gmpy2 import mpq

from nnbuild.layer import BIAS, Floats
from nnbuild.proof import ops
from nnbuild.proof.graph import Value, constant
from nnbuild.proof.rational import ONE, ZERO, Rational, exact, nearest
from nnbuild.proof.squares import Rewriter
from nnbuild.runtime.program import Program

Unit = tuple[list[tuple[Rational, int]], Rational]


def exact_units(program: Program) -> Iterator[Unit]:
    """Each unit's (weight, source) terms and its bias, as the exact numbers that they stand for."""
    convert = cache(exact)
    weights = list(map(convert, program.weights.tolist()))
    sources, starts = program.sources.tolist(), program.starts.tolist()
    for unit, bias in enumerate(map(convert, program.bias.tolist())):
        for index, value in program.unrounded.get(unit, {}).items():
            if index == BIAS:
                bias = mpq(value)
            else:
                weights[index] = mpq(value)
        row = slice(starts[unit], starts[unit + 1])
        yield list(zip(weights[row], sources[row])), bias


def run_exactly(units: list[Unit], outputs: int, point: Floats) -> list[Rational]:
    """The network's outputs at one point, with no rounding at all."""
    values = [exact(x) for x in point.tolist()]
    hidden = len(units) - outputs
    for unit, (terms, total) in enumerate(units):
        for weight, source in terms:
            if value := values[source]:
                total += weight * value
        values.append(ZERO if unit < hidden and total < 0 else total)
    return values[-outputs:]


def simplify(
    program: Program, units: list[Unit], rewriter: Rewriter, give_up: Callable[[], bool]
) -> list[Value] | None:
    """The network's outputs in the rewriter's graph, or None once `give_up` says so."""
    graph, samples = rewriter.graph, _Samples(rewriter)
    values = list(graph.inputs)
    for unit, (terms, bias) in enumerate(units):
        if give_up():
            return None
        value = graph.combine([(weight, values[source]) for weight, source in terms], bias)
        if unit >= program.hidden:
            values.append(rewriter.tidy(value))
        else:
            values.append(_relu(value, rewriter, samples, len(values) in program.mirrored))
    return values[-program.outputs :]


def _relu(value: Value, rewriter: Rewriter, samples: "_Samples", mirrored: bool) -> Value:
    graph = rewriter.graph
    lo, hi = value.range
    if lo < 0 < hi and not mirrored:
        folded = rewriter.learn_range(value)
        lo, hi = value.range
        if lo < 0 < hi and samples.suggest_carrier(folded):
            # Probably always on, though that is not proved. relu(z) = z + relu(-z) keeps z whole.
            spill = graph.node(ops.RELU, (folded.times(-ONE),), (ZERO, -lo))
            return graph.combine([(ONE, value), (ONE, spill)]).narrow(ZERO, hi)
    if lo < 0 < hi:
        return rewriter.relu(rewriter.tidy(value))
    return value if lo >= 0 else constant(ZERO)


class _Samples:
    """Float values of the nodes at a few points. They choose between equal forms, and no more."""

    COUNT = 256

    def __init__(self, rewriter: Rewriter) -> None:
        self.graph = rewriter.graph
        self.random = np.random.default_rng(0)
        self.columns: list[Floats] = []

    def suggest_carrier(self, value: Value) -> bool:
        """Whether a value made of squares is never seen to be negative."""
        if not any(self.graph.nodes[node].op in (ops.SQUARE, ops.PRODUCT) for node in value.terms):
            return False
        with np.errstate(all="ignore"):
            while len(self.columns) < len(self.graph.nodes):
                self.columns.append(self._next())
            seen = self._of(value)
            return bool(seen.min() >= -1e-12 * seen.max())

    def _of(self, value: Value) -> Floats:
        terms = (nearest(weight) * self.columns[node] for node, weight in value.terms.items())
        return sum(terms, start=np.full(self.COUNT, nearest(value.offset)))

    def _next(self) -> Floats:
        node = self.graph.nodes[len(self.columns)]
        operands = [self._of(operand) for operand in node.operands]
        if node.op == ops.INPUT:
            share = np.clip(self.random.uniform(-0.05, 1.05, self.COUNT), 0, 1)
            return nearest(node.own.lo) * (1 - share) + nearest(node.own.hi) * share
        if node.op in (ops.SQUARE, ops.PRODUCT):
            return operands[0] * operands[-1]
        return np.abs(operands[0]) if node.op == ops.ABS else np.maximum(operands[0], 0)
