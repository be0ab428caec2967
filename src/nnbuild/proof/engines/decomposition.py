"""What the compiler asks of the prover: a formula taken apart, and a lower bound on one.

The parts are sums of inputs, of products, and of functions of one value. Their numbers are rounded or
sampled, so they guide a construction and prove nothing of it. Only `least_value` is proved.
"""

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
from nnbuild.core.rational import float_below, nearest
from nnbuild.proof.engines.narrowing import Narrower
from nnbuild.proof.rules import ops
from nnbuild.proof.rules.formulas import Formulas, Point, satisfies
from nnbuild.proof.rules.graph import Graph, Node, Signal, Value, constant, shifted
from nnbuild.proof.rules.parts import UnivariateGraph
from nnbuild.proof.rules.squares import Rewriter

MAX_NESTING = 40


def least_value(formula: Expr, box: Box) -> tuple[float, Point | None]:
    """A proved lower bound; and, if it took a search to try it against 0, where it was least."""
    narrower = Narrower(Graph(box), Clock())
    (value,) = Formulas(Rewriter(narrower.graph), [], narrower.settle).values([formula])
    narrower.by_parts(value)
    doubt = None if satisfies(value, "positive") else narrower.settle(value, "positive")
    return float_below(value.range[0]), doubt[0] if doubt else None


@dataclass(frozen=True, eq=False)
class Combination:
    offset: float
    inputs: list[tuple[float, int]]
    parts: list[tuple[float, "Product | Univariate"]]
    lo: float
    hi: float

    @cached_property
    def count(self) -> int:
        """How many approximations add their errors to this value."""
        return sum(part.count for _, part in self.parts)


@dataclass(frozen=True, eq=False)
class Product:
    a: Combination
    b: Combination
    own_count = 1

    @property
    def range(self) -> tuple[float, float]:
        corners = [x * y for x in (self.a.lo, self.a.hi) for y in (self.b.lo, self.b.hi)]
        return min(corners), max(corners)

    @cached_property
    def count(self) -> int:
        return 1 + self.a.count + self.b.count


@dataclass(frozen=True, eq=False)
class Univariate:
    """A function of one value, its root."""

    root: Combination
    _curve: UnivariateGraph

    def __call__(self, x: Floats) -> Floats:
        return self._curve.sampled(x)

    @cached_property
    def range(self) -> tuple[float, float]:
        values = self(np.linspace(self.root.lo, self.root.hi, 8193))
        return float(values.min()), float(values.max())

    @cached_property
    def _bends(self) -> list[Node]:
        graph, value = self._curve
        return [node for i in graph.ancestors([value]) if (node := graph.nodes[i]).op != ops.INPUT]

    @property
    def is_straight(self) -> bool:
        return not self._bends

    @property
    def is_broken_line(self) -> bool:
        return all(node.op == ops.ABS for node in self._bends)

    @property
    def is_parabola(self) -> bool:
        return all(
            node.op in (ops.SQUARE, ops.PRODUCT)
            and all(x.terms.keys() == {0} for x in node.operands)
            for node in self._bends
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
        kinks: list[float] = []
        for node in (node for node in self._bends if node.op == ops.ABS):
            argument = self._curve._replace(value=node.operands[0])
            x = np.unique([*np.linspace(self.root.lo, self.root.hi, 2049), *kinks])
            signs = np.sign(argument.sampled(x))
            kinks += x[1:-1][(signs[1:-1] == 0) & (signs[:-2] != signs[2:])].tolist()
            crossed = signs[:-1] * signs[1:] < 0
            lo, hi, falls = x[:-1][crossed], x[1:][crossed], signs[:-1][crossed] > 0
            for _ in range(55 * bool(len(lo))):
                middle = lo / 2 + hi / 2
                before = (argument.sampled(middle) > 0) == falls
                lo, hi = np.where(before, middle, lo), np.where(before, hi, middle)
            kinks += [float(f"{x:.15g}") for x in hi]
        return tuple(sorted(set(kinks)))


class _Approximate(Formulas):
    """Irrational constants become rationals, so that `pi * x` is a linear step."""

    only_abs = True

    def _function(self, op: int, x: Value, power: Value | None = None) -> Value:
        value = super()._function(op, x, power)
        return value if x.signal else constant(sum(value.range) / 2)


class Decomposition:
    def __init__(self, targets: Sequence[Expr], box: Box) -> None:
        self.targets, self.box, self._graph = targets, box, Graph(box)
        self._narrower = Narrower(self._graph, Clock())
        formulas = _Approximate(Rewriter(self._graph), [], self._narrower.settle)
        self._values = formulas.values(targets)
        self._curves: dict[Signal, Univariate] = {}
        self._products: dict[int, Product] = {}
        self._sums: dict[Value, Combination] = {}
        self.readers: Counter[Product | Univariate] = Counter()

    @cached_property
    def outputs(self) -> list[Combination]:
        return [self._sum(value, 0) for value in self._values]

    @cached_property
    def curves(self) -> list[Univariate]:
        """With one input of some width: each output as a function of it."""
        x = self._sum(self._graph.inputs[0], 0)
        return [Univariate(x, UnivariateGraph(self._graph, value)) for value in self._values]

    def _sum(self, value: Value, depth: int) -> Combination:
        if depth > MAX_NESTING:
            raise InputError(f"functions of several inputs are nested more than {MAX_NESTING} deep")
        if value not in self._sums:
            if depth:
                self._narrower.by_parts(value)
            curves, rest = self._narrower.roots.split(value, balance=False)
            nodes, inputs = self._graph.nodes, []
            parts: list[tuple[float, Product | Univariate]] = [
                (nearest(curve.scale), self._univariate(root, curve, depth))
                for root, curve in curves
            ]
            for index, weight in rest.terms.items():
                if nodes[index].op == ops.INPUT:
                    inputs.append((nearest(weight), nodes[index].detail))
                elif nodes[index].op == ops.PRODUCT:
                    parts.append((nearest(weight), self._product(index, depth)))
                else:
                    rest = rest.times(1, weight * nodes[index].own.lo)  # as good as constant
            self.readers.update(part for _, part in parts)
            lo, hi = map(nearest, value.range)
            self._sums[value] = Combination(nearest(rest.offset), inputs, parts, lo, hi)
        return self._sums[value]

    def _univariate(self, root: Signal, value: Value, depth: int) -> Univariate:
        assert value.signal is not None
        if value.signal not in self._curves:
            inner = self._sum(shifted(root), depth + 1)
            if not (curve := self._narrower.roots.curve(root, shifted(value.signal))):
                raise InputError("a value inside the formula is too large for float64")
            self._curves[value.signal] = Univariate(inner, curve)
        return self._curves[value.signal]

    def _product(self, index: int, depth: int) -> Product:
        if index not in self._products:
            operands = self._graph.nodes[index].operands
            self._products[index] = Product(*(self._sum(each, depth + 1) for each in operands))
        return self._products[index]
