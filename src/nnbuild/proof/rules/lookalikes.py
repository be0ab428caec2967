"""Matching a formula's kinks with the network's, where only a weight's rounding parts them."""

from functools import cached_property

from nnbuild.core.rational import ONE, ZERO, Rational, abs_range, nearest
from nnbuild.proof.rules import ops
from nnbuild.proof.rules.graph import Graph, Value, add_into, shifted

_NEGLIGIBLE = ONE / 2**44
"""Tuning: whatever is taken for the same at this share is still counted, as an unknown."""


class Lookalikes:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._network_nodes = len(graph.nodes)

    @cached_property
    def _kinks(self) -> dict[object, int]:
        nodes = enumerate(self.graph.nodes[: self._network_nodes])
        return {self._outline(node.operands[0])[0]: i for i, node in nodes if node.op == ops.ABS}

    def has_kink_at(self, value: Value) -> bool:
        """Whether `absolute` would find the network's own node, or no kink to speak of."""
        if value.signal is None or not self._kinks:
            return False
        lo, hi = value.range
        return self._outline(value)[0] in self._kinks or min(-lo, hi) < _NEGLIGIBLE * (hi - lo)

    def absolute(self, value: Value) -> Value:
        """|value|, through the network's own node where one is nearly the same."""
        graph = self.graph
        if value.signal is None or not self._kinks:
            return graph.absolute(value)
        lo, hi = value.range
        outline, lead = self._outline(value)
        if (index := self._kinks.get(outline)) is not None:
            # ||a| - |b|| <= |a - b|
            node = graph.nodes[index]
            other = node.operands[0].times(lead / self._outline(node.operands[0])[1])
            difference = value.terms
            add_into(difference, -ONE, other.terms)
            least, most = graph.loose_range(difference)
            shift = value.offset - other.offset
            near = shifted(node.own).times(abs(other.scale))
            miss = abs_range(least + shift, most + shift)[1]
            if miss > _NEGLIGIBLE * (hi - lo):
                return graph.absolute(value)
        elif 0 < min(-lo, hi) < _NEGLIGIBLE * (hi - lo):
            # |v| and +-v differ only where v dips across 0, and then by twice the dip.
            near, miss = value.times(ONE if hi > -lo else -ONE), 2 * min(-lo, hi)
        else:
            return graph.absolute(value)
        discrepancy = graph.node(ops.UNKNOWN, (), (-miss, miss), (value, near))
        return graph.combine([(ONE, near), (ONE, discrepancy)]).narrow(*abs_range(lo, hi))

    def _outline(self, value: Value) -> tuple[object, Rational]:
        """A key that survives scaling and rounding, and the coefficient that sets the scale."""
        terms, nodes = value.terms, self.graph.nodes
        sizes = {i: abs(c) * max(nodes[i].own.hi, -nodes[i].own.lo) for i, c in terms.items()}
        largest = max(sizes.values(), default=ZERO) or ONE
        kept = [i for i, size in sizes.items() if size > largest * _NEGLIGIBLE] or list(terms)
        lead = terms[kept[-1]]
        ratios = tuple(f"{nearest(terms[i] / lead):.8g}" for i in kept)
        offset = round(nearest(value.offset / largest if lead > 0 else -value.offset / largest), 9)
        return (tuple(kept), ratios, offset), lead
