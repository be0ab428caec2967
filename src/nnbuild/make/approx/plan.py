"""A formula as a circuit: its parts, the error that each may make, and their wiring.

The formula's graph is split into linear steps, products, and largest parts that depend on one value.
The error allowed is shared equally among those that approximate, since size grows with its logarithm.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nnbuild.core.box import between
from nnbuild.core.formula.expression import Expr, is_constant
from nnbuild.core.formula.floats import sample
from nnbuild.core.layer import Floats
from nnbuild.core.network import Network
from nnbuild.make.approx import gadgets, recipes
from nnbuild.make.approx.band import Band
from nnbuild.make.approx.circuit import Circuit, Wire, level
from nnbuild.make.approx.recipes import Style
from nnbuild.make.approx.request import Tails
from nnbuild.make.approx.tails import Ends, Function, ends_of
from nnbuild.make.approx.terms import Part, Product, Sum, Terms, Univariate

_SAFE_BY_PARTS = 0.96
_PROBES = np.linspace(0, 1, 257) ** 1.1


@dataclass(frozen=True)
class Allowance:
    """The band around each output, from `lower * tol` to `upper * tol`."""

    tol: Expr
    least: float
    """The least value of tol on the box."""
    lower: float
    upper: float
    landmarks: tuple[float, ...] = ()

    @property
    def middle(self) -> float:
        return (self.lower + self.upper) / 2

    @property
    def half(self) -> float:
        return (self.upper - self.lower) / 2


@dataclass
class Plan:
    terms: Terms
    style: Style
    allowance: Allowance
    tails: Tails
    names: Counter[str] = field(default_factory=Counter)
    used: float = 0.0
    """About how much of its band the network uses."""

    straight_cost: int = 0
    """With one input, about what one hidden layer would cost."""

    def __post_init__(self) -> None:
        self._circuit = Circuit(
            self.terms.box,
            self.style.dtype,
            shallow=self.style.shallow,
            by_size=self.style.by_size,
            ceiling=1.5 * self.style.ceiling + 20,
            minimize=self.style.minimize,
        )
        self._recipes: dict[object, recipes.Recipe] = {}
        self._budgets: dict[Part, float] = {}
        self._wires: dict[Part, list[Wire]] = {}

    @cached_property
    def network(self) -> Network:
        allowance = self.allowance
        with np.errstate(all="ignore"):
            if len(self.terms.box) == 1 and self.terms.box[0][0] < self.terms.box[0][1]:
                return self._circuit.network([*map(self._whole, range(len(self.terms.curves)))])
            for output in (outputs := self.terms.outputs):
                self._allow(output, allowance.half * allowance.least * _SAFE_BY_PARTS)
            self.used = _SAFE_BY_PARTS
            return self._circuit.network(
                [
                    [*self._sum(output), level(allowance.middle * allowance.least)]
                    for output in outputs
                ]
            )

    def _whole(self, index: int) -> list[Wire]:
        """With one input the band may vary."""
        curve = self.terms.curves[index]
        allowance, style, circuit = self.allowance, self.style, self._circuit
        ((lo, hi),), x = self.terms.box, circuit.inputs[0]
        function, varies = curve.function, not is_constant(allowance.tol)

        def at(points: Floats) -> tuple[Floats, Floats]:
            tol = (
                sample([allowance.tol], points[:, None])[:, 0]
                if varies
                else np.full(len(points), allowance.least)
            )
            return function(points) + allowance.middle * tol, allowance.half * tol

        # Beside a curve, a straight line has to be carried through its layers, tails and all.
        alike = [curve] if self.tails == "any" else self.terms.curves
        if all(each.is_straight for each in alike) and not varies and self.tails != "flat":
            return [
                *self._sum(self.terms.outputs[index]),
                level(allowance.middle * allowance.least),
            ]

        def target(points: Floats) -> Floats:
            """Unlike the curve, this was not simplified for the domain."""
            return sample([self.terms.targets[index]], points[:, None])[:, 0]

        ends = ends_of(target, (lo, hi), at(np.array([lo, hi]))[1] / allowance.half, self.tails)
        band = Band(lo, hi, at, (*curve.kinks, *allowance.landmarks), ends)
        recipe = self._choose(curve, band, plain=not (varies and allowance.middle))
        self.straight_cost += int(float(f"{band.pieces * style.per_piece():.2g}"))
        self.used = max(self.used, recipe.used)
        return recipe.make(circuit, x)

    def _choose(self, curve: Univariate, band: Band, *, plain: bool = True) -> recipes.Recipe:
        """`plain` says that the band's middle is the curve itself, but for a constant."""
        # Sums over many inputs have many parts that are alike.
        x = between(band.lo, band.hi, _PROBES)
        key = (band.landmarks, band.ends, *(samples.tobytes() for samples in (x, *band.at(x))))
        if key not in self._recipes:
            self._recipes[key] = self._cheapest(curve, band, plain=plain)
        self.names[self._recipes[key].name] += 1
        return self._recipes[key]

    def _cheapest(self, curve: Univariate, band: Band, *, plain: bool) -> recipes.Recipe:
        known = []
        if curve.is_broken_line and plain:
            knots = np.unique(
                [band.lo, *(x for x in curve.kinks if band.lo < x < band.hi), band.hi]
            )
            known.append(
                recipes.through(
                    knots, band.at(knots)[0], band, self.style, "an exact broken line", 0.0
                )
            )
        elif curve.is_parabola and plain and self.style.layers > 1 and _are_tangents(band.ends):
            known.append(recipes.parabola(band, self.style))
        exact_only = known and not band.at(np.array([band.lo]))[1][0] > 0
        return known[0] if exact_only else recipes.cheapest(band, self.style, known)

    def _allow(self, total: Sum, budget: float) -> None:
        """Record how much error each part below this sum may have."""
        count = total.count
        for weight, part in total.parts:
            own = budget * (part.count / count if count else 1 / len(total.parts)) / abs(weight)
            if own < self._budgets.get(part, math.inf):
                self._budgets[part] = own
                for operand, allowed in self._operand_budgets(part):
                    self._allow(operand, allowed)

    def _operand_budgets(self, part: Part) -> list[tuple[Sum, float]]:
        each = self._budgets[part] / max(part.count, 1)
        if isinstance(part, Product):
            pairs = ((part.a, part.b), (part.b, part.a))
            return [(x, each * x.count / (1.01 * max(y.hi, -y.lo, 1e-300))) for x, y in pairs]
        return [(part.root, part.steadiness(each * part.root.count) if part.root.count else 0.0)]

    def _sum(self, total: Sum) -> list[Wire]:
        wires = [
            level(total.offset),
            *(self._circuit.inputs[i].times(weight) for weight, i in total.inputs),
        ]
        return wires + [
            wire.times(weight) for weight, part in total.parts for wire in self._part(part)
        ]

    def _operand(self, total: Sum, error: float) -> Wire:
        return self._circuit.gather(self._sum(total)).within(total.lo - error, total.hi + error)

    def _part(self, part: Part) -> list[Wire]:
        if part not in self._wires:
            circuit, own = (
                self._circuit,
                self._budgets[part] * (part.own_count / part.count if part.count else 1.0),
            )
            operands = [self._operand(*pair) for pair in self._operand_budgets(part)]
            if isinstance(part, Product):
                pair = gadgets.factors(circuit, *operands)
                wires = gadgets.product(circuit, pair, recipes.needed(pair.error / own, self.style))
                self.names["a product"] += 1
            else:
                lo, hi = part.interval if operands[0].layer else (part.root.lo, part.root.hi)
                ends = ends_of(part.function, (lo, hi), np.full(2, own), self.tails)
                band = Band(lo, hi, _around(part.function, own), part.kinks, ends)
                wires = self._choose(part, band).make(circuit, operands[0])
            if self.terms.readers[part] > 1:
                error = self._budgets[part]
                wires = [
                    circuit.settled(
                        circuit.gather(wires).within(part.lo - error, part.hi + error), 3
                    )
                ]
            self._wires[part] = wires
        return self._wires[part]


def _are_tangents(ends: Ends | None) -> bool:
    return not ends or not (ends.kind == "flat" or ends.left.corner or ends.right.corner)


def _around(function: Function, half: float) -> Callable[[Floats], tuple[Floats, Floats]]:
    return lambda x: (function(x), np.full(len(x), half))
