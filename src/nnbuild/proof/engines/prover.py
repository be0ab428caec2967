"""Proved extremes of formulas in a network's inputs and outputs: the way into this package."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from nnbuild.core.box import Box
from nnbuild.core.cases import Answer, Case, Remainder
from nnbuild.core.clock import Clock
from nnbuild.core.errors import InputError
from nnbuild.core.formula.expression import Expr, call, inputs_read, number
from nnbuild.core.layer import Floats, Layer
from nnbuild.core.network import Network
from nnbuild.core.number_formats import FLOAT64, NumberFormat, require_standard_arithmetic
from nnbuild.core.operations import RELU
from nnbuild.core.rational import Range, Rational, exact, float_below
from nnbuild.core.standing import Standing
from nnbuild.core.steps import retyped
from nnbuild.proof.engines.definedness import require_values, spelled
from nnbuild.proof.engines.search import Search
from nnbuild.proof.engines.view import View
from nnbuild.proof.heuristics.stopping import Aim, NotPositive
from nnbuild.proof.rules.enclose import Encloser
from nnbuild.proof.rules.formulas import Point, at_point
from nnbuild.proof.rules.ranges import tighten
from nnbuild.proof.rules.rounding import Gaps, rounding_bounds, slices
from nnbuild.proof.rules.step_rounding import step_bounds
from nnbuild.proof.rules.units import Unit, exact_units, run_exactly

_EXACT_STEP = 2000
"""The work of one exact operation, in the units of a search."""
_FEW_CURVES = 4
_QUICKLY_EXACT = 200_000
"""So many exact products take about a tenth of a second."""


@dataclass(frozen=True)
class Extreme:
    """`attained <= supremum <= bound`, and the value at `witness` is at least `attained`."""

    attained: Rational
    witness: Point
    bound: Rational | None


def largest(extremes: Sequence[Extreme]) -> Extreme:
    """The enclosure of the largest of several suprema."""
    best = max(extremes, key=lambda extreme: extreme.attained)
    bounds = [extreme.bound for extreme in extremes if extreme.bound is not None]
    return Extreme(
        best.attained, best.witness, max(bounds) if len(bounds) == len(extremes) else None
    )


class Prover:
    """In the formulas given to it, the inputs come first and then the network's outputs."""

    standing, blur = Standing.PROVED, 0.0

    def __init__(
        self, network: Network, clock: Clock | None = None, *, defined_on: Box = ()
    ) -> None:
        require_standard_arithmetic()
        self.network, self.clock = network, clock or Clock()
        self._views: dict[object, View] = {}
        self._roundings: dict[object, Gaps] = {}
        self._outputs: dict[Point, list[Range]] = {}
        self._defined_on = {tuple(defined_on)}

    @classmethod
    def of_formulas(cls, inputs: int, clock: Clock | None = None) -> "Prover":
        """For formulas that read no network."""
        return cls(Network((Layer.from_dense(np.zeros((1, inputs))),)), clock)

    @cached_property
    def _units(self) -> list[Unit]:
        return list(exact_units(self.network.program))

    @cached_property
    def is_structured(self) -> bool:
        """Whether exact simplification is likely to pay. Trained layers have nothing to cancel."""
        program = self.network.program
        count = len(program.weights)
        if self.network.curves and program.hidden - program.operations.count(RELU) > _FEW_CURVES:
            return count <= max(24, 1.5 * len(program.bias))
        if (self.network.inputs, self.network.depth) == (1, 2):
            return count <= 24 or count > 400  # many kinks in one input become one table
        folds = np.count_nonzero(program.repeats & (np.diff(program.starts) > 1))
        return bool(
            count <= max(24, 6 * len(program.bias))
            or folds >= 8
            or len(np.unique(np.abs(program.weights))) <= count / 2
        )

    def method(self, box: Box) -> str:
        simplified = self.view(box).program is None
        return "branch and bound on the " + ("exact signal graph" if simplified else "layers")

    def rounding(self, box: Box, dtype: NumberFormat) -> Gaps:
        """How far any run strays: of the layers, and of the steps that a file has in their place."""
        if (key := (tuple(box), dtype)) not in self._roundings:
            network, parts = self.network, [box]
            if network.is_plain:
                parts, bounds = self._layer_rounding(box, dtype)
            else:
                bounds = step_bounds(retyped(network.steps, dtype), box).max(keepdims=True)
            if not network.runs_as_layers:
                bounds = np.maximum(bounds, step_bounds(network.steps_in(dtype), box).max())
            self._roundings[key] = Gaps(np.swapaxes(parts, 1, 2), bounds)
        return self._roundings[key]

    def _layer_rounding(self, box: Box, dtype: NumberFormat) -> tuple[list[Box], Floats]:
        network, known = self.network, None
        parts = slices(network, box) if self.is_structured or network.depth == 2 else [box]
        if self.is_structured and network.depth > 2:
            known = cache(self._view(box, True).layer_ranges)
        return parts, rounding_bounds(network, parts, dtype, known).max(axis=1)

    def require_defined(self, formulas: Sequence[Expr], box: Box) -> None:
        """Raises `UndefinedError` unless each formula is proved to have a value all over the box."""
        self.view(box).formulas.values(formulas)

    def values_at(self, quantities: Sequence[Expr], point: Point) -> list[Range]:
        """The quantities at one point, from the weights themselves in exact arithmetic."""
        if point not in self._outputs:
            try:
                outputs = run_exactly(self.network.program, self._units, np.array(point))
            except OverflowError:
                cause = (
                    f"a value in the network is too vast or tiny to work with at {spelled(point)}"
                )
                raise InputError(f"{cause}; narrow the domain") from None
            self._outputs[point] = outputs
        return at_point(quantities, point, self._outputs[point])

    def ceilings(self, quantities: Sequence[Expr], box: Box, parts: Floats) -> Floats:
        """Upper bounds on each quantity and its negative, in parts of shape (count, 2, inputs)."""
        view = self.view(box)
        tape = view.tape(view.formulas.values(quantities), merge=False)
        guide = np.ones((len(quantities), 2))
        return Encloser(tape, 1)(np.ascontiguousarray(parts), guide, guide[:, 0].copy()).ceilings

    def sample(self, quantities: Sequence[Expr], box: Box, points: Floats) -> Floats:
        """The quantities at points of the box, with the cancellation done before any rounding."""
        ceilings = self.ceilings(quantities, box, points[:, None].repeat(2, axis=1))
        with np.errstate(invalid="ignore"):
            return ceilings[:, :, 0] / 2 - ceilings[:, :, 1] / 2

    def extremes(
        self, quantities: Sequence[Expr], box: Box, aim: Aim
    ) -> list[tuple[Extreme, Extreme]]:
        """For each quantity, enclose its supremum on the box, and that of its negative."""
        require_standard_arithmetic()
        if self.network.depth > 1 and inputs_read(quantities) <= len(box):
            return Prover.of_formulas(len(box), self.clock).extremes(quantities, box, aim)
        view = self.view(box)
        values = [tighten(view.graph, value) for value in view.formulas.values(quantities)]
        found: dict[int, tuple[Extreme, Extreme]] = {}
        for group in view.independent_groups(values):
            with np.errstate(all="ignore"):
                pursued = self._pursue([quantities[i] for i in group], box, aim)
            for index, (high, low) in zip(group, pursued):
                lo, hi = values[index].range
                found[index] = _capped(high, hi), _capped(low, -lo)
        return [found[index] for index in range(len(quantities))]

    def find(
        self,
        cases: Sequence[Case],
        box: Box,
        *,
        inner: Box | None = None,
        dtype: NumberFormat = FLOAT64,
        work: float = np.inf,
    ) -> Answer:
        """Prove that no case holds anywhere in the box, or find a point at which one does."""
        least = [
            call("min", *(each.value for each in case)) if case else number(1) for case in cases
        ]
        is_strict = all(each.at_zero is False for case in cases for each in case)
        highs = [
            x for x, _ in self.extremes(least or [number(-1)], box, NotPositive(not is_strict))
        ]
        worst = largest(highs)
        margin = float_below(worst.attained)
        if worst.attained > 0:
            return Answer("sat", worst.witness, margin)
        if worst.bound is not None and (worst.bound < 0 or (is_strict and worst.bound == 0)):
            return Answer("unsat", worst.witness, margin)
        return Answer("unknown", worst.witness, margin, Remainder(1.0, box, not self.clock.is_up()))

    def _pursue(self, quantities: Sequence[Expr], box: Box, aim: Aim) -> list[list[Extreme]]:
        """Search; where float64 cannot resolve a piece, simplify it exactly, then on each half."""
        record = _Record(self, quantities)
        upper = np.full((len(quantities), 2), -np.inf)
        pending = [(np.full_like(upper, np.inf), tuple(box), self.is_structured)]
        pieces = spent = 0
        while pending:
            pending.sort(key=lambda piece: piece[0].max())
            ceilings, piece, simplified = pending.pop()
            is_done = pieces >= aim.pieces or self.clock.is_up()
            if spent > aim.spare:
                highest = np.max([upper, ceilings, *(each[0] for each in pending)], axis=0)
                is_done |= aim.is_decided(record.attained, highest)
            if pieces == 0 or (not is_done and record.wants(aim, ceilings)):
                view = self._view(piece, simplified, keep=piece == tuple(box))
                search, stalled = view.search(quantities, aim, record.attained, ceilings)
                ceilings, pieces = search.upper, pieces + 1
                spent += (
                    (pieces > 1) * _EXACT_STEP * (view.graph.work + len(self.network.program.bias))
                )
                if self._is_too_late_to_confirm(view, search):
                    record.take_over(search)
                    return record.extremes(
                        np.max([upper, ceilings, *(x[0] for x in pending)], axis=0)
                    )
                record.confirm(search, aim)
                if stalled and record.wants(aim, ceilings):
                    record.add(dict.fromkeys(zip(*piece), range(len(quantities))))
                if stalled and record.wants(aim, ceilings):
                    parts = (
                        [] if view.is_simplest else _halves(piece, box) if simplified else [piece]
                    )
                    pending += [(ceilings, part, True) for part in parts]
                    if parts:
                        continue
            upper = np.maximum(upper, ceilings)
        return record.extremes(upper)

    def _is_too_late_to_confirm(self, view: View, search: Search) -> bool:
        """Only on the layers are a search's variables the inputs themselves."""
        products = search.best.size * len(self.network.program.weights)
        is_slow = view.program is not None and products > _QUICKLY_EXACT
        return is_slow and self.clock.is_up() and bool(np.isfinite(search.best).all())

    def view(self, box: Box) -> View:
        """Raises `InputError` unless the network is proved to have a value all over the box."""
        if self.network.curves and tuple(box) not in self._defined_on:
            require_values(
                self.network, box, lambda front: Prover(front, self.clock, defined_on=box)
            )
            self._defined_on.add(tuple(box))
        return self._view(box, self.is_structured)

    def _view(self, box: Box, simplified: bool, *, keep: bool = True) -> View:
        key = tuple(box), simplified
        if (view := self._views.get(key)) is None:
            view = View(self.network.program, self._units if simplified else None, box, self.clock)
        if keep:
            self._views[key] = view
        return view


class _Record:
    """The best points so far, each confirmed on the weights in exact arithmetic."""

    def __init__(self, prover: Prover, quantities: Sequence[Expr]) -> None:
        self._prover, self._quantities = prover, quantities
        self.attained = np.full((len(quantities), 2), -np.inf)
        self._best: dict[tuple[int, int], tuple[Rational, Point]] = {}

    def wants(self, aim: Aim, ceilings: Floats) -> bool:
        goals = np.maximum(aim.goals(self.attained)[0], self.attained + aim.floor / 2)
        return bool(np.any(ceilings > goals))

    def confirm(self, search: Search, aim: Aim) -> None:
        wanted: dict[Point, list[int]] = defaultdict(list)
        located: dict[bytes, Point] = {}
        for index in range(len(self._quantities)):
            for side in aim.sides(search.attained[index]):
                if (key := search.points[index, side].tobytes()) not in located:
                    located[key] = search.witness(index, side)
                wanted[located[key]].append(index)
        self.add(wanted)

    def add(self, wanted: Mapping[Point, Sequence[int]]) -> None:
        for point, indices in wanted.items():
            values = self._prover.values_at([self._quantities[i] for i in indices], point)
            for index, (lo, hi) in zip(indices, values):
                self._keep((index, 0), lo, point)
                self._keep((index, 1), -hi, point)

    def take_over(self, search: Search) -> None:
        """With the search's own intervals at its points, where rationals would take too long."""
        for key, value in np.ndenumerate(search.best):
            self._keep((key[0], key[1]), exact(float(value)), search.witness(*key))

    def _keep(self, key: tuple[int, int], value: Rational, point: Point) -> None:
        if key not in self._best or value > self._best[key][0]:
            self._best[key] = value, point
            self.attained[key] = float_below(value)

    def extremes(self, upper: Floats) -> list[list[Extreme]]:
        return [
            [
                Extreme(*self._best[index, side], exact(end) if end < np.inf else None)
                for side, end in enumerate(ends)
            ]
            for index, ends in enumerate(upper.tolist())
        ]


def _capped(extreme: Extreme, ceiling: Rational) -> Extreme:
    """With the exact range as a second bound, and a last check of the one against the witness."""
    bounds = [bound for bound in (extreme.bound, ceiling) if bound is not None and bound < 2**1024]
    bound = min(bounds, default=None)
    if bound is not None and extreme.attained > bound:
        raise AssertionError(f"a bound is below the value at {extreme.witness}: please report this")
    return Extreme(extreme.attained, extreme.witness, bound)


def _halves(piece: Box, whole: Box) -> list[tuple[tuple[float, float], ...]]:
    """The piece cut across its relatively widest side; nothing, if no side has a float inside."""
    cuts = [
        ((hi - lo) / (whole[axis][1] - whole[axis][0]), axis, middle)
        for axis, (lo, hi) in enumerate(piece)
        if lo < (middle := lo / 2 + hi / 2) < hi
    ]
    if not cuts:
        return []
    _, axis, middle = max(cuts)
    sides = (piece[axis][0], middle), (middle, piece[axis][1])
    return [(*piece[:axis], side, *piece[axis + 1 :]) for side in sides]
