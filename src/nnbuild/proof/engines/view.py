"""A network on one box, as a graph in which formulas can be written and bounded."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from nnbuild.core.box import Box
from nnbuild.core.clock import Clock
from nnbuild.core.formula.expression import Expr
from nnbuild.core.layer import Floats, Layer
from nnbuild.core.program import Program
from nnbuild.core.rational import ONE, Rational, exact_biases, exact_weights, nearest
from nnbuild.proof.engines.matching import MatchedFormulas
from nnbuild.proof.engines.narrowing import Narrower, known_ceilings
from nnbuild.proof.engines.networks import simplify
from nnbuild.proof.engines.search import Search
from nnbuild.proof.heuristics.stopping import Aim
from nnbuild.proof.rules import ops
from nnbuild.proof.rules.formulas import Formulas, UndefinedError
from nnbuild.proof.rules.graph import Graph, Value
from nnbuild.proof.rules.squares import Rewriter
from nnbuild.proof.rules.tape import Tape, record
from nnbuild.proof.rules.units import Unit

_SIMPLER_IN_PIECES = (ops.OUTPUT, ops.ABS, ops.RELU, ops.ROUND, ops.FLOOR, ops.STEP)
_BEFORE_PARTS = 30_000_000
"""A search in several variables that has not ended after this much work tries bounding by parts."""


class View:
    """With `units` the network is simplified into the graph. Without, its outputs are opaque."""

    def __init__(self, program: Program, units: list[Unit] | None, box: Box, clock: Clock) -> None:
        self.clock, self._layer_values = clock, program.layer_values
        self._only_relu = program.only_relu
        self._start(box)
        self._values = None
        if units is not None:
            allowed = 10_000_000 + 500 * len(program.weights)
            self._values = simplify(
                program,
                units,
                self._rewriter,
                self._narrower,
                lambda: self.graph.work > allowed or clock.is_up(),
            )
        self.program = None if self._values else program
        """The program to put on a tape, if it is not in the graph."""
        if self._values:
            self._outputs = self._values[-program.outputs :]
        else:
            self._start(box)
            vast = _beyond_every_value(program)
            self._outputs = [
                self.graph.node(ops.OUTPUT, (), (-vast, vast), i) for i in range(program.outputs)
            ]
        self.formulas = Formulas(self._rewriter, self._outputs, self._narrower.settle)

    def _start(self, box: Box) -> None:
        self.graph = Graph(box)
        self._rewriter, self._narrower = Rewriter(self.graph), Narrower(self.graph, self.clock)

    @cached_property
    def _matched(self) -> MatchedFormulas:
        return MatchedFormulas(self._rewriter, self._outputs, self._narrower)

    @property
    def is_simplest(self) -> bool:
        """If so, no smaller box would make the network any simpler."""
        nodes = self.graph.nodes
        if self._only_relu:  # its squares and products stand for folds
            return all(nodes[i].op == ops.INPUT for value in self._outputs for i in value.terms)
        return not any(
            nodes[i].op in _SIMPLER_IN_PIECES for i in self.graph.ancestors(self._outputs)
        )

    def tape(self, values: Sequence[Value], *, merge: bool = True) -> Tape:
        nodes = self.graph.nodes
        reads_network = self.program and any(
            nodes[i].op == ops.OUTPUT for i in self.graph.ancestors(values)
        )
        return record(self.graph, values, self.program if reads_network else None, merge=merge)

    def layer_ranges(self, layer: int) -> tuple[Floats, Floats]:
        """Proved ranges of one layer's outputs."""
        distinct, places = np.unique(self._layer_values[layer], return_inverse=True)
        if not self._values:
            return np.full(len(places), -np.inf), np.full(len(places), np.inf)
        ranges = (self._values[value].range for value in distinct)
        ends = [
            (math.nextafter(nearest(lo), -math.inf), hi and math.nextafter(nearest(hi), math.inf))
            for lo, hi in ranges
        ]
        lo, hi = np.array(ends, dtype=np.float64)[places].T
        return lo, hi

    def sum_ceilings(self, number: int, layer: Layer) -> Floats:
        """Bounds on the sums in one layer of a simplified network, and on their negatives."""
        assert self._values
        sources = self._layer_values[number - 1][layer.columns] if number else layer.columns
        terms = [
            (weight, self._values[source]) for weight, source in zip(exact_weights(layer), sources)
        ]
        rows = zip(layer.starts, layer.starts[1:], exact_biases(layer))
        return known_ceilings([self.graph.combine(terms[a:b], bias) for a, b, bias in rows])

    def independent_groups(self, values: Sequence[Value]) -> list[list[int]]:
        """Values that read different inputs are searched apart, each in fewer dimensions."""
        groups: dict[object, list[int]] = defaultdict(list)
        for index, value in enumerate(values):
            reads = () if self.program or len(values) == 1 else self.graph.ancestors([value])
            groups[tuple(i for i in reads if self.graph.nodes[i].op == ops.INPUT)].append(index)
        return list(groups.values())

    def search(
        self, quantities: Sequence[Expr], aim: Aim, attained: Floats, ceilings: Floats
    ) -> tuple[Search, bool]:
        """A finished search, and whether it ended only because no box was worth splitting."""
        values = self.formulas.values(quantities)
        search = Search(
            self.tape(values), aim, attained, np.minimum(ceilings, known_ceilings(values))
        )
        if not self.program and len(search.tape.box) > 1:
            if search.run(self.clock, pause_at=_BEFORE_PARTS):
                return search, True
            self._bound_by_parts(quantities, values)
            search.cap(known_ceilings(values))
        return search, search.run(self.clock)

    def _bound_by_parts(self, quantities: Sequence[Expr], values: Sequence[Value]) -> None:
        try:
            for matched, value in zip(self._matched.values(quantities), values):
                value.narrow(*self._narrower.by_parts(matched, closely=True))
        except UndefinedError:
            pass  # only in the looser, matched form: the plain one is known to be defined


def _beyond_every_value(program: Program) -> Rational:
    """A power of two that no output passes on any box: no step multiplies a size by more.

    A network with an operation that can do so is proved to stay within float64 before it is viewed.
    """
    largest = max(np.abs(program.weights).max(initial=1.0), np.abs(program.bias).max())
    per_layer = math.frexp(largest)[1] + 2 + len(program.weights).bit_length()
    return ONE * 2 ** (1024 + len(program.layer_values) * per_layer)
