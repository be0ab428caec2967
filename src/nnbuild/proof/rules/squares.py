"""Rewriting chains of folds as the squares and products that they approximate.

A network squares by folding a value again and again: a' = |a - t|. Then a'^2 = (a - t)^2 exactly,
so a sum over the folds telescopes into one square of the first value and one small square of the
last. Every step here is such an identity. The result is the same function, in a form whose
enclosures are tight on boxes that hold millions of linear regions.
"""

from collections import defaultdict
from heapq import heapify, heappop, heappush

from gmpy2 import mpq

from nnbuild.core.rational import HALF, ONE, ZERO, Rational, exponent
from nnbuild.proof.rules import ops
from nnbuild.proof.rules.graph import Graph, Signal, Value, add_into, constant, shifted
from nnbuild.proof.rules.ranges import tighten


class Rewriter:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._halves: dict[Signal | None, tuple[Value, Value]] = {}
        self._roots: dict[int, Signal | None] = {}
        self._centres: dict[Signal, Rational] = {}
        self._folded: dict[Signal, Value] = {}
        self._tidied: dict[Signal, Value] = {}

    def relu(self, value: Value) -> Value:
        graph = self.graph
        lo, hi = value.range
        if lo >= 0 or hi <= 0:
            return value if lo >= 0 else constant(ZERO)
        half = graph.combine([(HALF, value), (HALF, graph.absolute(value))]).narrow(ZERO, hi)
        if half.signal:
            self._halves.setdefault(half.signal, (half, value))
        return half

    def learn_range(self, value: Value) -> Value:
        """Narrow a value's range by what a rewritten form of it shows, and return that form."""
        if (signal := value.signal) is None:
            return value
        if signal not in self._folded:
            whole = tighten(self.graph, shifted(signal))
            self._folded[signal] = self._fold(whole).narrow(*whole.range)
            whole.narrow(*self._folded[signal].range)
        return self._folded[signal].times(value.scale, value.offset)

    def tidy(self, value: Value) -> Value:
        """An equal value with its chains rewritten. Later sums use it in place of the original."""
        if (signal := value.signal) is None:
            return value
        if signal not in self._tidied:
            whole = tighten(self.graph, shifted(signal))
            tidied = self._fold(self._join_halves(whole)).narrow(*whole.range)
            if tidied.signal is not signal:
                tidied = self.graph.combine([(ONE, tidied)])  # follows any alias
            if tidied.signal is not signal:
                signal.alias = tidied
                if tidied.signal:
                    self._tidied[tidied.signal] = shifted(tidied.signal)
            self._tidied[signal] = tidied
        return self._tidied[signal].times(value.scale, value.offset)

    def centred(self, signal: Signal) -> Value:
        """The signal less a short number near its middle: the one form in which it is multiplied."""
        if signal not in self._centres:
            step = mpq(2) ** (exponent(signal.hi - signal.lo or ONE) - 6)
            self._centres[signal] = step * round((signal.lo + signal.hi) / (2 * step))
        return shifted(signal, self._centres[signal])

    def multiply(self, a: Value, b: Value) -> Value:
        """`a * b`, through the centred product if the network has it, so that the two can cancel."""
        natural = self.graph.product(a, b)
        if a.signal in self._centres and b.signal in self._centres:
            return self.graph.combine(self._expand(a, b)).narrow(*natural.range)
        return natural

    def _expand(self, a: Value, b: Value) -> list[tuple[Rational, Value]]:
        """`a * b` as a centred product and linear parts."""
        if a.signal is None or b.signal is None:
            return [(ONE, self.graph.product(a, b))]
        u, w = self.centred(a.signal), self.centred(b.signal)
        p, q = a.offset - a.scale * u.offset, b.offset - b.scale * w.offset
        product = self.graph.product(u, w)
        return [
            (a.scale * b.scale, product),
            (a.scale * q, u),
            (b.scale * p, w),
            (p * q, constant(ONE)),
        ]

    def _parent(self, index: int) -> int | None:
        """The fold that this one folds again, if any."""
        signal = self.graph.nodes[index].operands[0].signal
        if signal and len(signal.terms) == 1 and self.graph.nodes[signal.pivot].op == ops.ABS:
            return signal.pivot
        return None

    def _root(self, index: int) -> Signal | None:
        """The signal that a chain of folds starts from."""
        chain: list[int] = []
        while index not in self._roots:
            node = self.graph.nodes[index]
            if node.op != ops.ABS:
                self._roots[index] = None
            elif (parent := self._parent(index)) is None:
                self._roots[index] = node.operands[0].signal
            else:
                chain.append(index)
                index = parent
        self._roots |= dict.fromkeys(chain, self._roots[index])
        return self._roots[index]

    def _join_halves(self, value: Value) -> Value:
        """Use F(relu(z)) + F(relu(-z)) = F(|z|) + F(0), which holds for any F, to halve the chains."""
        graph, terms = self.graph, value.terms
        chains: dict[Signal | None, list[int]] = defaultdict(list)
        for index in terms:
            if (root := self._root(index)) in self._halves:
                chains[root].append(index)
        offset = value.offset
        for root, chain in chains.items():
            members = {index: terms[index] for index in chain if index in terms}
            half, whole = self._halves[root]
            mirror = self.relu(whole.times(-ONE))
            if not members or len(chains.get(mirror.signal, ())) > len(chain):
                continue
            trial, shift = dict(terms), ZERO
            add_into(trial, -ONE, members)
            for sign, at in ((1, graph.absolute(whole)), (1, constant(ZERO)), (-1, mirror)):
                start = at.times(1 / half.scale, -half.offset / half.scale)
                for weight, part in self._replay(members, start):
                    add_into(trial, sign * weight, part.terms)
                    shift += sign * weight * part.offset
            if len(trial) <= len(terms) and mirror.signal not in map(self._root, trial):
                terms, offset = trial, offset + shift
        return graph.value(terms, offset)

    def _replay(self, members: dict[int, Rational], start: Value) -> list[tuple[Rational, Value]]:
        """The weighted folds of one chain, with `start` in place of its root."""
        needed = set(members)
        for index in members:
            while (parent := self._parent(index)) is not None and parent not in needed:
                needed.add(index := parent)
        replayed: dict[int | None, Value] = {None: start}
        for index in sorted(needed):
            offset = self.graph.nodes[index].operands[0].offset
            replayed[index] = self.graph.absolute(replayed[self._parent(index)].times(ONE, offset))
        return [(weight, replayed[index]) for index, weight in members.items()]

    def _fold(self, value: Value) -> Value:
        """Telescope each chain, from its last fold to its first."""
        graph, terms, offset = self.graph, value.terms, value.offset
        carried: dict[int, Rational] = {}  # coefficients of the squares of folds
        squares: dict[Signal, Rational] = defaultdict(mpq)
        parts: list[tuple[Rational, Value]] = []
        pending = [-index for index in terms if graph.nodes[index].op == ops.ABS]
        heapify(pending)
        queued = set(pending)
        while pending:
            index = -heappop(pending)
            signal, _, shift = graph.nodes[index].operands[0]
            linear, weight = terms.get(index, ZERO), carried.pop(index, ZERO)
            parent = self._parent(index)
            if linear and shift and parent in terms:
                # Hand on the square that cancels the parent's term, if what stays is a small bump.
                wanted = -terms[parent] / (2 * shift)
                vertex = linear / (2 * (wanted - weight)) if wanted != weight else ZERO
                if -shift / 8 <= vertex <= -shift:
                    parts.append(
                        (weight - wanted, graph.square(shifted(graph.nodes[index].own, vertex)))
                    )
                    offset -= (weight - wanted) * vertex**2
                    weight = wanted
                    del terms[index]
            if not weight or signal is None:
                continue
            offset += weight * shift**2
            if parent is None:
                squares[signal] += weight
            else:
                if -parent not in queued:
                    queued.add(-parent)
                    heappush(pending, -parent)
                carried[parent] = carried.get(parent, ZERO) + weight
            add_into(terms, 2 * weight * shift, signal.terms)
        if not parts:
            return value
        parts += self._multiply_out(squares)
        for weight, part in parts:
            add_into(terms, weight, part.terms)
            offset += weight * part.offset
        return tighten(graph, graph.value(terms, offset))

    def _multiply_out(self, squares: dict[Signal, Rational]) -> list[tuple[Rational, Value]]:
        """The sum of these squares, with each difference of two written as a product."""
        parts: list[tuple[Rational, Value]] = []
        alike: dict[int, list[Signal]] = defaultdict(list)
        for signal in squares:
            alike[signal.pivot].append(signal)
        for pivot in sorted(alike, reverse=True):
            for v, w in zip(alike[pivot], alike[pivot][1:]):
                ratio = v.terms[pivot] / w.terms[pivot]
                if squares[w] and abs(squares[v] * ratio**2 + squares[w]) < abs(squares[w]) / 1000:
                    parts += self._difference(squares, v, w)
        for signal, weight in squares.items():
            if weight:
                parts += self._expand(shifted(signal).times(weight), shifted(signal))
        return parts

    def _difference(
        self, squares: dict[Signal, Rational], v: Signal, w: Signal
    ) -> list[tuple[Rational, Value]]:
        """Take the squares of v and of w out of `squares`, and return the product that they leave."""
        ratio = v.terms[v.pivot] / w.terms[w.pivot]
        gap = self._plus(v, -ratio, w)
        assert gap.signal is not None
        if squares.get(gap.signal, ZERO) * squares[v] > 0:
            v, w, ratio, gap = w, v, 1 / ratio, gap.times(-1 / ratio)
        # v^2 = ratio^2 w^2 + gap^2 + 2 ratio gap w, where w = other + share * d and gap = scale * d
        d, weight = gap.signal, squares[v]
        assert d is not None
        cross = 2 * weight * ratio * gap.scale
        # Either way no square of d is left: it cancels one that is there, or is never made.
        share = ZERO if d in squares else -gap.scale / (2 * ratio)
        squares[v] = ZERO
        squares[w] += weight * ratio**2
        squares[d] += weight * gap.scale**2 + cross * share
        return self._expand(shifted(d).times(cross), self._plus(w, -share, d))

    def _plus(self, a: Signal, weight: Rational, b: Signal) -> Value:
        terms = dict(a.terms)
        add_into(terms, weight, b.terms)
        return tighten(self.graph, self.graph.value(terms))
