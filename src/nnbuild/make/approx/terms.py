"""A formula taken apart: sums of inputs, of products, and of functions of one value."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnbuild.core.box import Box
from nnbuild.core.clock import Clock
from nnbuild.core.errors import InputError
from nnbuild.core.formula.expression import Expr
from nnbuild.core.layer import Floats
from nnbuild.core.rational import nearest
from nnbuild.proof import (
    Curve,
    Formulas,
    Graph,
    Narrower,
    Rewriter,
    Samples,
    Signal,
    Value,
    constant,
    ops,
    shifted,
)

MAX_NESTING = 40


@dataclass(frozen=True, eq=False)
class Sum:
    offset: float
    inputs: list[tuple[float, int]]
    parts: list[tuple[float, "Part"]]
    lo: float
    hi: float

    @cached_property
    def count(self) -> int:
        """How many approximations add their errors to this value."""
        return sum(part.count for _, part in self.parts)


@dataclass(frozen=True, eq=False)
class Product:
    a: Sum
    b: Sum
    lo: float
    hi: float
    own_count = 1

    @cached_property
    def count(self) -> int:
        return 1 + self.a.count + self.b.count


@dataclass(frozen=True, eq=False)
class Univariate:
    """A function of one value, its root."""

    root: Sum
    curve: Curve
    lo: float
    hi: float

    def function(self, x: Floats) -> Floats:
        return Samples(self.curve.graph, x[:, None]).of(self.curve.value)

    @cached_property
    def _bends(self) -> list[int]:
        graph = self.curve.graph
        return [i for i in graph.ancestors([self.curve.value]) if graph.nodes[i].op != ops.INPUT]

    @property
    def is_straight(self) -> bool:
        return not self._bends

    @property
    def is_broken_line(self) -> bool:
        return all(self.curve.graph.nodes[i].op == ops.ABS for i in self._bends)

    @property
    def is_parabola(self) -> bool:
        nodes = [self.curve.graph.nodes[i] for i in self._bends]
        return all(
            node.op in (ops.SQUARE, ops.PRODUCT)
            and all(x.terms.keys() == {0} for x in node.operands)
            for node in nodes
        )

    @property
    def own_count(self) -> int:
        return int(not self.is_broken_line)

    @cached_property
    def count(self) -> int:
        return self.own_count + self.root.count

    @cached_property
    def kinks(self) -> tuple[float, ...]:
        """Where the argument of an abs changes sign."""
        graph, kinks = self.curve.graph, list[float]()
        for node in (graph.nodes[i] for i in self._bends if graph.nodes[i].op == ops.ABS):
            x = np.unique([*np.linspace(self.root.lo, self.root.hi, 2049), *kinks])
            y = Samples(graph, x[:, None]).of(node.operands[0])
            signs = np.sign(y)
            kinks += x[1:-1][(signs[1:-1] == 0) & (signs[:-2] != signs[2:])].tolist()
            crossed = signs[:-1] * signs[1:] < 0
            lo, hi, falls = x[:-1][crossed], x[1:][crossed], y[:-1][crossed] > 0
            for _ in range(55 * bool(len(lo))):
                middle = lo / 2 + hi / 2
                before = (Samples(graph, middle[:, None]).of(node.operands[0]) > 0) == falls
                lo, hi = np.where(before, middle, lo), np.where(before, hi, middle)
            kinks += [float(f"{x:.15g}") for x in hi]
        return tuple(sorted(set(kinks)))

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The root's range, with a margin where the function goes on smoothly: proofs overshoot."""
        lo, hi = self.root.lo, self.root.hi
        margins, ends = (hi - lo) * 0.015 / 4.0 ** np.arange(12), []
        for end, way in ((lo, -1), (hi, 1)):
            outer, own, inner = (self.function(end + step * way * margins) for step in (1, 0, -1))
            spread = 1e-3 * (self.hi - self.lo) * margins / margins[0]
            smooth = np.abs(outer - 2 * own + inner) <= 0.3 * np.abs(own - inner) + spread
            ends.append(end + way * float(margins[smooth.argmax()]) if smooth.any() else end)
        return ends[0], ends[1]

    def steadiness(self, change: float) -> float:
        """How far the root may be off for the function to change by no more than this."""
        lo, hi = self.interval
        x, small, large = np.append(np.linspace(lo, hi, 2049), self.kinks), -130.0, 0.0
        values = self.function(x)
        for _ in range(14):
            guess = (small + large) / 2
            moved = (
                self.function((x + way * (hi - lo) * 2**guess).clip(lo, hi)) for way in (1, -1)
            )
            steady = max(np.abs(each - values).max() for each in moved) <= change
            small, large = (guess, large) if steady else (small, guess)
        return float((hi - lo) * 2**small)


Part = Product | Univariate


class _Approximate(Formulas):
    """Irrational constants become rationals, so that `pi * x` is a linear step."""

    only_abs = True

    def _function(self, op: int, x: Value, power: Value | None = None) -> Value:
        value = super()._function(op, x, power)
        return value if x.signal else constant(sum(value.range) / 2)


class Terms:
    def __init__(self, targets: Sequence[Expr], box: Box) -> None:
        self.targets, self.box, self._graph = targets, box, Graph(box)
        self._narrower = Narrower(self._graph, Clock())
        self._values = _Approximate(Rewriter(self._graph), [], self._narrower.settle).values(
            targets
        )
        self._parts: dict[Signal | None, Part] = {}
        self._sums: dict[Value, Sum] = {}
        self.readers: Counter[Part] = Counter()

    @cached_property
    def outputs(self) -> list[Sum]:
        return [self._sum(value, 0) for value in self._values]

    @cached_property
    def curves(self) -> list[Univariate]:
        """With one input of some width: each output as a function of it."""
        x = self._graph.inputs[0]
        return [
            Univariate(self._sum(x, 0), Curve(self._graph, value), 0.0, 0.0)
            for value in self._values
        ]

    def _sum(self, value: Value, depth: int) -> Sum:
        if depth > MAX_NESTING:
            raise InputError(f"functions of several inputs are nested more than {MAX_NESTING} deep")
        if value not in self._sums:
            if depth:
                self._narrower.by_parts(value)
            curves, rest = self._narrower.roots.split(value, balance=False)
            nodes, inputs, parts = self._graph.nodes, [], []
            for root, curve in curves:
                parts.append((nearest(curve.scale), self._univariate(root, curve, depth)))
            for index, weight in rest.terms.items():
                if nodes[index].op == ops.INPUT:
                    inputs.append((nearest(weight), nodes[index].detail))
                elif nodes[index].op == ops.PRODUCT:
                    parts.append((nearest(weight), self._product(index, depth)))
                else:
                    rest = rest.times(1, weight * nodes[index].own.lo)  # as good as constant
            self.readers.update(part for _, part in parts)
            self._sums[value] = Sum(nearest(rest.offset), inputs, parts, *map(nearest, value.range))
        return self._sums[value]

    def _univariate(self, root: Signal, value: Value, depth: int) -> Part:
        assert value.signal is not None
        if value.signal not in self._parts:
            inner, own = self._sum(shifted(root), depth + 1), shifted(value.signal)
            curve = self._narrower.roots.curve(root, own)
            if curve is None:
                raise InputError("a value inside the formula is too large for float64")
            values = Univariate(inner, curve, 0.0, 0.0).function(
                np.linspace(inner.lo, inner.hi, 8193)
            )
            self._parts[value.signal] = Univariate(
                inner, curve, float(values.min()), float(values.max())
            )
        return self._parts[value.signal]

    def _product(self, index: int, depth: int) -> Part:
        node = self._graph.nodes[index]
        if node.own not in self._parts:
            a, b = (self._sum(operand, depth + 1) for operand in node.operands)
            corners = [x * y for x in (a.lo, a.hi) for y in (b.lo, b.hi)]
            self._parts[node.own] = Product(a, b, min(corners), max(corners))
        return self._parts[node.own]
