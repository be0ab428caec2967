"""One output of a CNN, as its stored weights have it."""

from fractions import Fraction
from functools import cached_property

import numpy as np

from nnbuild.cnn.core.model import CNN
from nnbuild.cnn.core.ridge import Ridge, Scaling, rationals
from nnbuild.cnn.core.run import run
from nnbuild.cnn.core.search import Function, peaks, probes
from nnbuild.cnn.filters.layouts import LayerPlan
from nnbuild.cnn.filters.recover import Recovered, can_prove, enclose_run, recover, size_of
from nnbuild.core.box import Box
from nnbuild.core.clock import Clock
from nnbuild.core.layer import Floats, Layer
from nnbuild.core.network import Network
from nnbuild.core.number_formats import FLOAT64, NumberFormat
from nnbuild.core.rational import ONE, Rational, exact, nearest
from nnbuild.proof import Extreme


class Output:
    """Points are in the user's units. `intended` is the ridge function that it should equal."""

    def __init__(
        self, cnn: CNN, index: int, plan: LayerPlan, intended: Ridge, clock: Clock
    ) -> None:
        self.scaling, self.net, self.plan, self.clock = cnn.scaling, cnn.nets[index], plan, clock
        self.intended = self.scaling.normalise(intended)
        self.intended_floats = self.intended.rounded()
        self.size = size_of(self.intended_floats)
        self.work = sum(bias.size * filters.shape[2] for filters, bias in self.net.layers)
        proof = can_prove(self.net, plan) and recover(self.net, plan, prove=True, is_up=clock.is_up)
        self.interrupted = proof is None
        self.recovered = proof or recover(self.net, plan, prove=False)
        self.proved = bool(proof)
        self._enclosed: dict[bytes, tuple[Fraction, Fraction] | None] = {}
        self.distance = self.recovered.distance(self.intended) if self.recovered else None

    @cached_property
    def twin(self) -> Recovered | None:
        """The recovered ridge function, if it is close enough to stand in for the CNN."""
        found = self.recovered
        is_close = found and found.slack <= 1e-6 * self.size
        return found if found and is_close and np.abs(found.ridge.table).max() < 1e150 else None

    @cached_property
    def _twin_floats(self) -> Ridge | None:
        return self.twin.ridge.rounded() if self.twin else None

    def run(self, points: Floats, dtype: NumberFormat = FLOAT64) -> Floats:
        shape = (-1, self.plan.channels, self.plan.length)
        return run(self.net, self.scaling.inward(points).reshape(shape).astype(dtype))

    def guess(self, points: Floats) -> Floats:
        """The exact network's values, nearly, and by the quickest way."""
        twin = self._twin_floats
        return twin(self.scaling.inward(points)) if twin else self.run(points)

    def nearly_exact(self, points: Floats) -> Floats:
        """As `guess`. Where that is only a run, the first points ever asked for are worked out."""
        values = self.guess(points)
        for index, point in enumerate(points[: 0 if self.twin else 2]):
            if len(self._enclosed) < 2 or point.tobytes() in self._enclosed:
                found = self.enclose(point)
                value = nearest(ONE * found[0]) if found else self.intended_at(point[None])[0]
                values[index] = value
        return values

    @np.errstate(over="ignore")
    def intended_at(self, points: Floats) -> Floats:
        """With no clipping."""
        beyond = points - np.clip(points, self.scaling.lo, self.scaling.hi)
        z = self.scaling.inward(points) + beyond / self.scaling.float_radius
        return self.intended_floats(z)

    def affordable(self, most: int) -> int:
        """How many runs take about a second."""
        return int(np.clip(2e9 // self.work, 32, most))

    def highest(self, height: Function, effort: int = 6) -> Floats:
        """A point of [-1, 1] where a function that calls `guess` is as high as a search finds."""
        random = np.random.default_rng(0)

        def ordered(points: Floats) -> Floats:
            with np.errstate(all="ignore"):
                return np.nan_to_num(height(points), nan=-np.inf)

        if self.twin or self.affordable(10**5) == 10**5:
            effort = effort if self.twin and self.plan.units <= 256 else 1
            return np.asarray(peaks(ordered, self.intended_floats, random, effort)[0])
        points = probes(self.intended_floats, self.affordable(8192), random)
        return np.asarray(points[ordered(points).argmax()])

    def enclose(self, point: Floats, *, insist: bool = True) -> tuple[Fraction, Fraction] | None:
        """The exact network's value at a point, and how far off that may be. None if too slow."""
        z = self.scaling.exactly_inward(point)
        if self.proved and self.twin and self.twin.slack <= 1e-20 * self.size:
            return self.twin.ridge(z[None])[0], self.twin.slack
        if (key := point.tobytes()) not in self._enclosed and (insist or self.proved):
            signals = z.reshape(self.plan.channels, -1)
            self._enclosed[key] = enclose_run(self.net, signals, self.clock.is_up)
        return self._enclosed.get(key)

    def extremes(self, box: Box) -> tuple[Extreme, Extreme]:
        """Its greatest value and its least, negated. The bounds hold for every input, as inputs are
        clipped; what is attained is what a search finds in floats."""
        domain, bounds = Scaling(box), [None, None]
        if self.proved and self.twin:
            lo, hi = self.twin.ridge.extent()
            bounds = [ONE * (hi + self.twin.slack), ONE * (self.twin.slack - lo)]

        def side(sign: int, bound: Rational | None) -> Extreme:
            point = domain.outward(self.highest(lambda u: sign * self.guess(domain.outward(u)), 1))
            value = float(np.nan_to_num(sign * self.guess(point[None])[0]))
            return Extreme(exact(value), tuple(point.tolist()), bound)

        return side(1, bounds[0]), side(-1, bounds[1])

    def stand_in(self, index: int, outputs: int) -> tuple[Network, Fraction] | None:
        """A shallow network with this among its outputs, and a proved bound on its distance from it."""
        if not (self.proved and self.twin):
            return None
        scaling, eye = self.scaling, np.eye(len(self.scaling.lo))
        # It reads u = clip(x) - lo = relu(x - lo) - relu(x - hi), which passes a ReLU unchanged.
        corner = rationals(scaling.lo) - scaling.centre
        moved = self.twin.ridge.substituted(1 / scaling.radius, corner / scaling.radius)
        if np.abs(moved.table).max() > 1e300:
            return None
        ridge, own = moved.rounded(), np.eye(outputs)[index]
        rows, readout = np.vstack([eye, ridge.a]), np.append(ridge.affine[:-1], ridge.c)
        layers = (
            Layer.from_dense(np.vstack([eye, eye]), -np.append(scaling.lo, scaling.hi)),
            Layer.from_dense(np.hstack([rows, -rows]), np.append(0 * eye[0], ridge.kinks[:, -1])),
            Layer.from_dense(np.outer(own, readout), own * ridge.affine[-1]),
        )
        moved_back = ridge.exact().substituted(scaling.radius, -corner)
        return Network(layers), self.twin.distance(moved_back)
