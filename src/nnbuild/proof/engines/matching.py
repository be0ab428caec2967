"""Writing a target in terms of the network's own signals, so that the two can be compared by parts.

A compiled network computes the formula's inner values, each with a small error. Where the target
applies a function to such a value, this finds the network's version S of it, proves that they differ
by some small U, and applies the function to S + U instead. Samples find S; only the proof bounds U.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from nnbuild.core.layer import Floats
from nnbuild.core.rational import ONE, ZERO, Rational, abs_range, exact, nearest, product_range
from nnbuild.proof.engines.narrowing import Narrower
from nnbuild.proof.heuristics.samples import Samples
from nnbuild.proof.rules import ops
from nnbuild.proof.rules.formulas import Formulas
from nnbuild.proof.rules.graph import Signal, Value, constant, shifted
from nnbuild.proof.rules.squares import Rewriter

_COUNT = 2048
_ALIKE = 0.98
_MAX_CANDIDATES = 4000


class MatchedFormulas(Formulas):
    only_abs = True

    def __init__(self, rewriter: Rewriter, outputs: Sequence[Value], narrower: Narrower) -> None:
        super().__init__(rewriter, outputs, narrower.settle)
        self._outputs, self._roots, self._narrower = outputs, narrower.roots, narrower
        self._samples = Samples(self.graph, _COUNT)
        self._matches: dict[Signal, tuple[Value, Value]] = {}

    @cached_property
    def _candidates(self) -> tuple[list[Signal], Floats]:
        """The signals that the network applies functions to, and their samples, standardised."""
        found: dict[Signal | None, None] = {}
        for index in self.graph.ancestors(self._outputs):
            node = self.graph.nodes[index]
            found |= dict.fromkeys(
                [x.signal for x in node.operands]
                if node.op == ops.PRODUCT
                else [self._roots.of_node(index)]
            )
        signals = list(filter(None, found))[:_MAX_CANDIDATES]
        return signals, np.array(
            [_standardised(self._samples.of(shifted(signal))) for signal in signals]
        ).reshape(-1, _COUNT)

    def _match(self, value: Value) -> tuple[Value, Value]:
        """The network's version of a value, and the unknown that makes up the difference."""
        if (signal := value.signal) is None:
            return value, constant(ZERO)
        if signal not in self._matches:
            self._matches[signal] = self._find(shifted(signal))
        near, unknown = self._matches[signal]
        return near.times(value.scale, value.offset), unknown.times(value.scale)

    def _most_like(self, values: Floats) -> tuple[float, Signal | None]:
        signals, table = self._candidates
        likeness = np.nan_to_num(np.abs(table @ _standardised(values)))
        best = float(likeness.max(initial=0))
        return best, signals[int(likeness.argmax())] if best > _ALIKE else None

    def _squares_ratio(self, a: Value, b: Value) -> Rational | None:
        """The r, if the network multiplies by squaring `a + r b` and `a - r b` and they stayed apart."""
        x, y = (self._samples.of(value.times(1 / value.scale)) for value in (a, b))
        operands = {self._most_like(x)[1], self._most_like(y)[1]}
        nodes = (self.graph.nodes[i] for i in self.graph.ancestors(self._outputs))
        if any(
            node.op == ops.PRODUCT and {each.signal for each in node.operands} == operands
            for node in nodes
        ):
            return None
        if not 0 < (spread := float(np.std(x) / np.std(y))) < 1e100:
            return None
        ratios = 2.0 ** (round(math.log2(spread)) + np.arange(-5, 6))
        likeness, ratio = max(
            (min(self._most_like(x + sign * r * y)[0] for sign in (1, -1)), r) for r in ratios
        )
        return exact(float(ratio)) * a.scale / b.scale if likeness > _ALIKE else None

    def _find(self, value: Value) -> tuple[Value, Value]:
        wanted = self._samples.of(value)
        signal = self._most_like(wanted)[1]
        if signal is None or value.signal in self._candidates[0]:
            return value, constant(ZERO)
        best = shifted(signal)
        own = self._samples.of(best)
        ratio = float(np.cov(wanted, own)[0, 1] / np.var(own, ddof=1))
        if not 0 < abs(ratio) < math.inf:
            return value, constant(ZERO)
        # Samples leave the ratio a little off, so an exact one that fits about as well is better.
        shared = [weight / best.terms[i] for i, weight in value.terms.items() if i in best.terms]
        guesses = [*shared[-1:], exact(math.copysign(2.0 ** round(math.log2(abs(ratio))), ratio))]
        noise = 1.5 * np.std(wanted - ratio * own) + 1e-15 * np.std(wanted)
        fitting = (guess for guess in guesses if np.std(wanted - nearest(guess) * own) <= noise)
        near = best.times(next(fitting, exact(ratio)))
        lo, hi = self._narrower.by_parts(
            self.graph.combine([(ONE, value), (-ONE, near)]), closely=True
        )
        near, miss = near.times(ONE, (lo + hi) / 2), (hi - lo) / 2
        least, most = self._narrower.by_parts(value)
        near.narrow(least - miss, most + miss)
        value.narrow(near.range[0] - miss, near.range[1] + miss)
        return near, self.graph.node(ops.UNKNOWN, (), (-miss, miss), (value, near))

    def _through_network(self, value: Value) -> Value:
        root = self._roots.of_signal(value.signal)
        if root is None or self._roots.is_input(root) or root in self._candidates[0]:
            return value
        near, unknown = self._match(value)
        return self.graph.combine([(ONE, near), (ONE, unknown)]).narrow(*value.range)

    def apply(self, primitive: str, x: Value) -> Value:
        return super().apply(primitive, self._through_network(x))

    def power(self, base: Value, power: Value) -> Value:
        return super().power(self._through_network(base), power)

    def multiply(self, a: Value, b: Value) -> Value:
        roots = {self._roots.of_signal(a.signal), self._roots.of_signal(b.signal)}
        if None in roots or len(roots) == 1:
            return super().multiply(self._through_network(a), self._through_network(b))
        if ratio := self._squares_ratio(a, b):
            sums = [self.graph.combine([(ONE, a), (sign * ratio, b)]) for sign in (1, -1)]
            plus, minus = (self.graph.square(self._through_network(each)) for each in sums)
            total = self.graph.combine([(1 / (4 * ratio), plus), (-1 / (4 * ratio), minus)])
            return total.narrow(*product_range(a.range, b.range))
        # a b = near_a near_b + (a - near_a) b + near_a (b - near_b)
        (near_a, off_a), (near_b, off_b) = self._match(a), self._match(b)
        miss = sum(
            abs_range(*product_range(x.range, y.range))[1] for x, y in ((off_a, b), (near_a, off_b))
        )
        unknown = self.graph.node(ops.UNKNOWN, (), (-miss, miss), (a, b, near_a, near_b))
        total = self.graph.combine([(ONE, super().multiply(near_a, near_b)), (ONE, unknown)])
        return total.narrow(*product_range(a.range, b.range))


def _standardised(values: Floats) -> Floats:
    with np.errstate(all="ignore"):
        centred = values - values.mean()
        return np.asarray(centred / np.linalg.norm(centred))
