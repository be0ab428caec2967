"""One output of a CNN, as its stored weights have it."""

from fractions import Fraction
from functools import cached_property

import numpy as np

from nnbuild.audit.runs import finite
from nnbuild.box import Box
from nnbuild.cnn.layouts import Plan
from nnbuild.cnn.model import CNN
from nnbuild.cnn.recover import Recovered, can_prove, enclose_run, recover, size_of
from nnbuild.cnn.ridge import Ridge, Scaling, rationals
from nnbuild.cnn.run import run
from nnbuild.cnn.search import Function, peaks, probes
from nnbuild.layer import Floats, Layer
from nnbuild.network import FloatType, Network
from nnbuild.proof.clock import Clock
from nnbuild.proof.exact.rational import ONE, float_above, float_below


class Output:
    """Points are in the user's units. `intended` is the ridge function that it should equal."""

    def __init__(self, cnn: CNN, index: int, plan: Plan, intended: Ridge, clock: Clock) -> None:
        self.scaling, self.net, self.plan, self.clock = cnn.scaling, cnn.nets[index], plan, clock
        self.intended = self.scaling.normalise(intended)
        self.intended_floats = self.intended.rounded()
        self.size = size_of(self.intended_floats)
        self.work = sum(bias.size * filters.shape[2] for filters, bias in self.net.layers)
        proof = can_prove(self.net, plan) and recover(self.net, plan, prove=True, is_up=clock.is_up)
        self.interrupted = proof is None
        self.recovered = proof or recover(self.net, plan, prove=False)
        self.proved = bool(proof)
        self.distance = self.recovered.distance(self.intended) if self.recovered else None

    @cached_property
    def twin(self) -> Recovered | None:
        """The recovered ridge function, if it is close enough to stand in for the CNN."""
        found = self.recovered
        close = (
            found and found.slack <= 1e-6 * self.size and np.abs(found.ridge.table).max() < 1e150
        )
        return found if close else None

    @cached_property
    def _twin_floats(self) -> Ridge | None:
        return self.twin.ridge.rounded() if self.twin else None

    def run(self, points: Floats, dtype: FloatType = "float64") -> Floats:
        shape = (-1, self.plan.channels, self.plan.length)
        return run(self.net, self.scaling.inward(points).reshape(shape).astype(dtype))

    def guess(self, points: Floats) -> Floats:
        """The exact network's values, nearly, and by the quickest way."""
        twin = self._twin_floats
        return twin(self.scaling.inward(points)) if twin else self.run(points)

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
        if insist or self.proved:
            return enclose_run(self.net, z.reshape(self.plan.channels, -1), self.clock.is_up)
        return None

    def range(self) -> list[float | None]:
        """Proved for every input, as inputs are clipped."""
        if not (self.proved and self.twin):
            return [None, None]
        (lo, hi), slack = self.twin.ridge.extent(), self.twin.slack
        return [finite(float_below(ONE * (lo - slack))), finite(float_above(ONE * (hi + slack)))]

    def reached(self, box: Box) -> list[float | None]:
        """The least and the greatest value that a search finds."""
        domain = Scaling(box)

        def at(points: Floats) -> Floats:
            return self.guess(domain.outward(points))

        ends = self.highest(lambda u: -at(u), effort=1), self.highest(at, effort=1)
        return [finite(float(value)) for value in at(np.array(ends))]

    def stand_in(self) -> tuple[Network, Fraction] | None:
        """A shallow network, and a proved bound on its distance from the CNN at any input."""
        if not (self.proved and self.twin):
            return None
        scaling, eye = self.scaling, np.eye(len(self.scaling.lo))
        # It reads u = clip(x) - lo = relu(x - lo) - relu(x - hi), which passes a ReLU unchanged.
        corner = rationals(scaling.lo) - scaling.centre
        exact = self.twin.ridge.substituted(1 / scaling.radius, corner / scaling.radius)
        if np.abs(exact.table).max() > 1e300:
            return None
        ridge = exact.rounded()
        rows = np.vstack([eye, ridge.a])
        layers = (
            Layer.from_dense(np.vstack([eye, eye]), -np.append(scaling.lo, scaling.hi)),
            Layer.from_dense(np.hstack([rows, -rows]), np.append(0 * eye[0], ridge.kinks[:, -1])),
            Layer.from_dense([np.append(ridge.affine[:-1], ridge.c)], ridge.affine[-1]),
        )
        return Network(layers), self.twin.distance(
            ridge.exact().substituted(scaling.radius, -corner)
        )
