"""Fitting one output with more and more units: to a formula, or to samples.

A learner works in coordinates of its own, on standardised values, and hands back functions of z.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.random import Generator

from nnbuild.cnn.core.ridge import Fit, Ridge
from nnbuild.cnn.core.search import Function, peaks, probes, spokes
from nnbuild.cnn.filters.layouts import LayerPlan
from nnbuild.cnn.fitting.squares import FitSamples, Solution, flattened
from nnbuild.core.errors import InputError
from nnbuild.core.layer import Floats

_PATIENCE = 5
_MEMBER_SIZES = (8, 16)
Rows = tuple[Floats, Floats]
"""Points, and the value at each."""


class Watch:
    """Ends a descent after 5 steps that gain under 0.5% on validation, or at the goal."""

    def __init__(self, error: Callable[[Ridge], float], goal: float) -> None:
        self._error, self._goal = error, goal
        self._mark, self._waited = np.inf, 0

    def __call__(self, ridge: Ridge) -> bool:
        error, self._waited = self._error(ridge), self._waited + 1
        if error < 0.995 * self._mark:
            self._mark, self._waited = error, 0
        return error <= self._goal or self._waited >= _PATIENCE


class Learner(ABC):
    samples: FitSamples
    validation: Rows
    basis: Floats
    """Its own coordinates are `z @ basis`."""

    def __init__(self, y: Floats, random: Generator) -> None:
        self.mean, self.random = float(y.mean()), random
        self.spread = max(float(y.std()), 1e-12 * abs(self.mean), 1e-150)
        self.latest: Fit | None = None

    def standardised(self, y: Floats) -> Floats:
        return (y - self.mean) / self.spread

    def _rms(self, ridge: Ridge) -> float:
        x, y = self.validation
        return float(np.sqrt(((ridge(x) - y) ** 2).mean()))

    @property
    def _ridge(self) -> Ridge:
        assert self.latest is not None
        return self.latest.ridge

    @property
    def validation_error(self) -> float:
        """The root mean square, in the output's own units."""
        return self._rms(self._ridge) * self.spread

    @property
    def fit(self) -> Fit:
        assert self.latest is not None
        ridge = _rebased(self._ridge, self.basis).times(self.spread, self.mean)
        return Fit(ridge, self.latest.filters, self.latest.affine_weight * self.spread)

    def _start(self, before: Ridge | None, units: int) -> Solution:
        kinks = np.empty((0, len(self.basis) + 1)) if before is None else before.kinks
        kinks = kinks / (np.linalg.norm(kinks[:, :-1], axis=1, keepdims=True) + 1e-100)
        return Solution(self.samples, kinks).grown(units, self.random)

    def _descend(self, start: Solution, damping: float, steps: int, goal: float) -> Solution:
        watch, current = Watch(self._rms, goal), start
        for current in islice(start.descent(damping), steps):
            if watch(current.ridge):
                break
        return current

    def grow(self, units: int, goal: float = 0.0, plan: LayerPlan | None = None) -> None:
        """Stops once the validation error meets the goal. With a plan, trains its filters."""
        self._resample()
        goal /= self.spread
        self.latest = self._trained(plan, goal) if plan else Fit(self._fitted(units, goal))

    def _trained(self, plan: LayerPlan, goal: float) -> Fit:
        from nnbuild.cnn.fitting.train import train

        back = np.linalg.inv(self.basis).astype(np.float64)
        watch, samples = Watch(self._rms, goal), self.samples
        start = self._start(self._ridge if self.latest else None, plan.units).ridge
        in_z = FitSamples(samples.x @ back, samples.y, samples.penalty)
        trained = train(_rebased(start, self.basis), plan, in_z, lambda r: watch(_rebased(r, back)))
        if trained is None:
            raise InputError("no accurate short filters were found to start from; use method: lm")
        return replace(trained, ridge=_rebased(trained.ridge, back))

    @abstractmethod
    def _fitted(self, units: int, goal: float) -> Ridge: ...

    def _resample(self) -> None:  # noqa: B027
        pass

    def polish(self, tick: Callable[[float], None]) -> None:  # noqa: B027
        """Last work on a size that is to be kept."""

    @abstractmethod
    def error(self) -> float:
        """What `tol` is held against."""


class FormulaLearner(Learner):
    def __init__(self, f: Function, inputs: int, penalty: float | None, random: Generator) -> None:
        from scipy.stats.qmc import Sobol

        # The overhang is clipped onto the faces, where the largest errors tend to be.
        self._grid = np.clip(1.15 * (2 * Sobol(inputs, seed=random).random(8192) - 1), -1, 1)
        super().__init__(f(self._grid), random)
        self._f: Function = lambda z: self.standardised(f(z))
        self._hard = np.empty((0, inputs))
        self._penalty, self.basis = 1e-10 if penalty is None else penalty, np.eye(inputs)
        self.samples = self._sampled(self._grid)
        held = probes(Ridge(np.zeros((1, inputs + 2))), 4096, random)
        self.validation = held, self._f(held)

    def _sampled(self, *groups: Floats) -> FitSamples:
        return FitSamples(points := np.vstack(groups), self._f(points), self._penalty)

    def _peaks(self, ridge: Ridge, effort: int = 1) -> Floats:
        return peaks(lambda z: np.abs(ridge(z) - self._f(z)), ridge, self.random, effort)

    def _resample(self) -> None:
        if self.latest:
            self._hard = np.vstack([self._hard, self._peaks(self._ridge)[::3]])
            along = spokes(self._ridge, 2048, self.random)
            self.samples = self._sampled(self._grid, along, self._hard)

    def _fitted(self, units: int, goal: float) -> Ridge:
        start = self._start(self._ridge if self.latest else None, units)
        best = self._descend(start, 1e-3, 30, goal)
        for _ in range(2 * (units >= 8)):
            if self._rms(best.ridge) > goal:
                swapped = best.pruned(units // 8).grown(units, self.random)
                swapped = self._descend(swapped, 1e-3, 8, goal)
                best = min(best, swapped, key=lambda each: float(each.loss))
        return best.ridge

    def polish(self, tick: Callable[[float], None]) -> None:
        """From least squares towards least largest error, adding the worst points as it goes."""
        fits, powers = [self._ridge], np.geomspace(3, 32, 20)
        samples = self._sampled(self.samples.x, spokes(self._ridge, 1024, self.random))
        for done, power in enumerate(powers):
            tick(done / len(powers))
            samples = self._sampled(samples.x, self._peaks(fits[-1]))
            fits.append(flattened(fits[-1], samples, power))
        self.samples = samples = self._sampled(samples.x, *(self._peaks(f, 3) for f in fits[-3:]))
        self.latest = Fit(min(fits, key=lambda fit: np.abs(fit(samples.x) - samples.y).max()))

    def error(self) -> float:
        worst = self._peaks(self._ridge, 4)[:1]
        return float(np.abs(self._ridge(worst) - self._f(worst))[0]) * self.spread


class DataLearner(Learner):
    """Noisy data is often better served by the mean of several small fits than by one large one.

    That mean is a ridge function too, so both are made and the validation rows decide.
    """

    def __init__(self, training: Rows, validation: Rows, penalty: float, random: Generator) -> None:
        (z, y), (held_z, held_y) = training, validation
        super().__init__(y, random)
        self.basis = _half_whitening(z)
        self.samples = FitSamples(z @ self.basis, self.standardised(y), penalty)
        self.validation = held_z @ self.basis, self.standardised(held_y)
        self._single: Ridge | None = None
        self._members: dict[int, list[Ridge]] = {}

    def _fitted(self, units: int, goal: float) -> Ridge:
        self._single = self._larger(self._single, units, goal)
        if units in _MEMBER_SIZES:
            self._members[units] = [self._single]
        if self._rms(self._single) <= goal:
            return self._single
        means = [self._committee(units, size) for size in _MEMBER_SIZES if size < units]
        return min([self._single, *means], key=self._rms)

    def _committee(self, units: int, size: int) -> Ridge:
        (count, rest), members = divmod(units, size), self._members.setdefault(size, [])
        members += [self._fresh(size) for _ in range(count - len(members))]
        return _mean(members + ([self._fresh(rest)] if rest else []))

    def _larger(self, before: Ridge | None, units: int, goal: float = 0.0) -> Ridge:
        return self._descend(self._start(before, units), 0.1, 20, goal).ridge

    def _fresh(self, units: int) -> Ridge:
        """A fit that owes nothing to earlier ones."""
        return self._larger(self._fresh((units + 1) // 2) if units > 2 else None, units)

    def pilot_error(self) -> float:
        """Of a small, quick fit: for choosing the penalty."""
        return self._rms(_mean([self._fresh(8) for _ in range(2)])) * self.spread

    def error(self) -> float:
        return self.validation_error


def _mean(members: list[Ridge]) -> Ridge:
    units = sum(member.units for member in members)
    first, *others = (member.times(member.units / units) for member in members)
    return sum(others, first)


def _half_whitening(z: Floats) -> Floats:
    """Standardises, then evens out half of the spread between directions, on a log scale.

    Neighbouring rows are much alike. Their differences matter, and a plain penalty would bury them.
    """
    scale = 1 / (z.std(axis=0) + 1e-12)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(z * scale, rowvar=False)))
    basis: Floats = scale[:, None] * (axes * (variances + 0.01) ** -0.25 @ axes.T)
    return basis / math.sqrt((z @ basis).var(axis=0).mean() + 1e-12)


def _rebased(ridge: Ridge, basis: Floats) -> Ridge:
    """`x -> ridge(x @ basis)`."""
    return Ridge(np.column_stack([ridge.table[:, :-2] @ basis.T, ridge.table[:, -2:]]))
