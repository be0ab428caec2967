"""Writing a target in terms of the network's own signals, so that the two can be compared by parts.

A compiled network computes the formula's inner values, each with a small error. Where the target
applies a function to such a value, this finds the network's version S of it, proves that they differ
by some small U, and applies the function to S + U instead. Samples find S; only the proof bounds U.
"""

from collections.abc import Sequence

from nnbuild.core.rational import ONE, ZERO, abs_range, product_range
from nnbuild.proof.engines.narrowing import Narrower
from nnbuild.proof.heuristics.likeness import Likeness
from nnbuild.proof.rules import ops
from nnbuild.proof.rules.formulas import Formulas
from nnbuild.proof.rules.graph import Signal, Value, constant, shifted
from nnbuild.proof.rules.squares import Rewriter


class MatchedFormulas(Formulas):
    only_abs = True

    def __init__(self, rewriter: Rewriter, outputs: Sequence[Value], narrower: Narrower) -> None:
        super().__init__(rewriter, outputs, narrower.settle)
        self._roots, self._narrower = narrower.roots, narrower
        self._likeness = Likeness(narrower.roots, outputs)
        self._matches: dict[Signal, tuple[Value, Value]] = {}

    def _match(self, value: Value) -> tuple[Value, Value]:
        """The network's version of a value, and the unknown that makes up the difference."""
        if (signal := value.signal) is None:
            return value, constant(ZERO)
        if signal not in self._matches:
            self._matches[signal] = self._find(shifted(signal))
        near, unknown = self._matches[signal]
        return near.times(value.scale, value.offset), unknown.times(value.scale)

    def _find(self, value: Value) -> tuple[Value, Value]:
        if (near := self._likeness.version_of(value)) is None:
            return value, constant(ZERO)
        difference = self.graph.combine([(ONE, value), (-ONE, near)])
        lo, hi = self._narrower.by_parts(difference, closely=True)
        near, miss = near.times(ONE, (lo + hi) / 2), (hi - lo) / 2
        least, most = self._narrower.by_parts(value)
        near.narrow(least - miss, most + miss)
        value.narrow(near.range[0] - miss, near.range[1] + miss)
        return near, self.graph.node(ops.UNKNOWN, (), (-miss, miss), (value, near))

    def _through_network(self, value: Value) -> Value:
        root = self._roots.of_signal(value.signal)
        if root is None or self._roots.is_input(root) or root in self._likeness.signals:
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
        if ratio := self._likeness.squares_ratio(a, b):
            sums = [self.graph.combine([(ONE, a), (sign * ratio, b)]) for sign in (1, -1)]
            plus, minus = (self.graph.square(self._through_network(each)) for each in sums)
            total = self.graph.combine([(1 / (4 * ratio), plus), (-1 / (4 * ratio), minus)])
            return total.narrow(*product_range(a.range, b.range))
        # a b = near_a near_b + (a - near_a) b + near_a (b - near_b)
        (near_a, off_a), (near_b, off_b) = self._match(a), self._match(b)
        cross_terms = ((off_a, b), (near_a, off_b))
        miss = sum(abs_range(*product_range(x.range, y.range))[1] for x, y in cross_terms)
        unknown = self.graph.node(ops.UNKNOWN, (), (-miss, miss), (a, b, near_a, near_b))
        total = self.graph.combine([(ONE, super().multiply(near_a, near_b)), (ONE, unknown)])
        return total.narrow(*product_range(a.range, b.range))
