"""A formula as a circuit: a recipe for each of its parts, and their wiring."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np

from nnbuild.core.box import between
from nnbuild.core.formula.expression import Expr, is_constant
from nnbuild.core.formula.floats import sample
from nnbuild.core.layer import Floats
from nnbuild.make.approx import gadgets, recipes
from nnbuild.make.approx.band import ErrorBand
from nnbuild.make.approx.budget import Budget, Part, allot, widened
from nnbuild.make.approx.circuit import Circuit, Wire, level
from nnbuild.make.approx.recipes import Style
from nnbuild.make.approx.request import Tails
from nnbuild.make.approx.tails import Ends, ends_of
from nnbuild.proof import Combination, Decomposition, Product, Univariate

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


class Plan:
    def __init__(self, terms: Decomposition, style: Style, allowance: Allowance, tails: Tails):
        self.terms, self.style, self.allowance, self.tails = terms, style, allowance, tails
        self.names: Counter[str] = Counter()
        self.used = 0.0
        """About how much of its band the network uses."""
        self.straight_cost = 0
        """With one input, about what one hidden layer would cost."""
        self._circuit = Circuit(
            terms.box,
            style.dtype,
            shallow=style.shallow,
            by_size=style.by_size,
            ceiling=1.5 * style.ceiling + 20,
            minimize=style.minimize,
        )
        self._recipes: dict[object, recipes.Recipe] = {}
        self._budgets: dict[Part, Budget] = {}
        self._wires: dict[Part, list[Wire]] = {}
        with np.errstate(all="ignore"):
            self.network = self._circuit.network(self._outputs())

    def _outputs(self) -> list[list[Wire]]:
        terms, allowance = self.terms, self.allowance
        if len(terms.box) == 1 and terms.box[0][0] < terms.box[0][1]:
            return [self._whole(index) for index in range(len(terms.curves))]
        for output in terms.outputs:
            allot(self._budgets, output, allowance.half * allowance.least * _SAFE_BY_PARTS)
        self.used = _SAFE_BY_PARTS
        return [self._centred(output) for output in terms.outputs]

    def _centred(self, output: Combination) -> list[Wire]:
        return [*self._sum(output), level(self.allowance.middle * self.allowance.least)]

    def _whole(self, index: int) -> list[Wire]:
        """With one input the band may vary."""
        curve, allowance, (lo, hi) = self.terms.curves[index], self.allowance, self.terms.box[0]
        varies = not is_constant(allowance.tol)
        # Beside a curve, a straight line has to be carried through its layers, tails and all.
        alike = [curve] if self.tails == "any" else self.terms.curves
        if all(each.is_straight for each in alike) and not varies and self.tails != "flat":
            return self._centred(self.terms.outputs[index])

        def at(x: Floats) -> tuple[Floats, Floats]:
            tol = _sampled(allowance.tol, x) if varies else np.full(len(x), allowance.least)
            return curve(x) + allowance.middle * tol, allowance.half * tol

        # Unlike the curve, the target was not simplified for the domain.
        target = partial(_sampled, self.terms.targets[index])
        ends = ends_of(target, (lo, hi), at(np.array([lo, hi]))[1] / allowance.half, self.tails)
        band = ErrorBand(lo, hi, at, (*curve.kinks, *allowance.landmarks), ends)
        recipe = self._choose(curve, band, plain=not (varies and allowance.middle))
        self.straight_cost += int(float(f"{band.pieces * self.style.per_piece():.2g}"))
        self.used = max(self.used, recipe.used)
        return recipe.make(self._circuit, self._circuit.inputs[0])

    def _choose(self, curve: Univariate, band: ErrorBand, *, plain: bool = True) -> recipes.Recipe:
        """`plain` says that the band's middle is the curve itself, but for a constant."""
        # Sums over many inputs have many parts that are alike.
        x = between(band.lo, band.hi, _PROBES)
        key = (band.landmarks, band.ends, *(samples.tobytes() for samples in (x, *band.at(x))))
        if key not in self._recipes:
            self._recipes[key] = self._cheapest(curve, band, plain=plain)
        self.names[self._recipes[key].name] += 1
        return self._recipes[key]

    def _cheapest(self, curve: Univariate, band: ErrorBand, *, plain: bool) -> recipes.Recipe:
        known = []
        if curve.is_broken_line and plain:
            knots, name = band.cut_at(curve.kinks), "an exact broken line"
            known.append(recipes.through(knots, band.at(knots)[0], band, self.style, name, 0.0))
        elif curve.is_parabola and plain and self.style.layers > 1 and _are_tangents(band.ends):
            known.append(recipes.parabola(band, self.style))
        exact_only = known and not band.at(np.array([band.lo]))[1][0] > 0
        return known[0] if exact_only else recipes.cheapest(band, self.style, known)

    def _sum(self, total: Combination) -> list[Wire]:
        inputs = [self._circuit.inputs[i].times(weight) for weight, i in total.inputs]
        parts = [wire.times(weight) for weight, part in total.parts for wire in self._part(part)]
        return [level(total.offset), *inputs, *parts]

    def _gathered(self, wires: list[Wire], lo: float, hi: float, error: float) -> Wire:
        return self._circuit.gather(wires).within(lo - error, hi + error)

    def _part(self, part: Part) -> list[Wire]:
        if part not in self._wires:
            whole, own, budgets = self._budgets[part]
            operands = [self._gathered(self._sum(x), x.lo, x.hi, error) for x, error in budgets]
            if isinstance(part, Product):
                wires = self._product(*operands, error=own)
            else:
                wires = self._function(part, operands[0], own)
            if self.terms.readers[part] > 1:
                wires = [self._circuit.settled(self._gathered(wires, *part.range, whole), 3)]
            self._wires[part] = wires
        return self._wires[part]

    def _product(self, a: Wire, b: Wire, *, error: float) -> list[Wire]:
        self.names["a product"] += 1
        pair = gadgets.factors(self._circuit, a, b)
        return gadgets.product(self._circuit, pair, recipes.needed(pair.error / error, self.style))

    def _function(self, f: Univariate, root: Wire, error: float) -> list[Wire]:
        lo, hi = widened(f) if root.layer else (f.root.lo, f.root.hi)
        ends = ends_of(f, (lo, hi), np.full(2, error), self.tails)
        band = ErrorBand(lo, hi, lambda x: (f(x), np.full(len(x), error)), f.kinks, ends)
        return self._choose(f, band).make(self._circuit, root)


def _are_tangents(ends: Ends | None) -> bool:
    return not ends or not (ends.kind == "flat" or ends.left.corner or ends.right.corner)


def _sampled(formula: Expr, x: Floats) -> Floats:
    return sample([formula], x[:, None])[:, 0]
