"""The second error: what happens when the network really runs in floating point."""

import math
from collections.abc import Sequence

import numpy as np

from nnbuild.box import Box, between
from nnbuild.formula.expression import Expr
from nnbuild.formula.floats import sample
from nnbuild.layer import Floats
from nnbuild.network import FloatType
from nnbuild.proof.exact.formulas import Point, at_point
from nnbuild.proof.exact.graph import constant
from nnbuild.proof.exact.rational import exact, nearest
from nnbuild.proof.prover import Prover
from nnbuild.report import Rounding, Stray
from nnbuild.runtime.evaluate import evaluate, evaluate_twofold

_SAMPLES = 256
_USEFUL = 1000
"""A proved bound over this many times the sampled figure is no headline, unless within tol."""


class Runs:
    def __init__(self, prover: Prover, box: Box, tol: Expr | None) -> None:
        self.prover, self.network, self.box = prover, prover.network, np.array(box)
        self._box, self._tol = box, tol
        self._random = np.random.default_rng(0)
        self.scale = 0.0
        """The largest output seen."""
        self.rounding = Rounding(self._stray("float64"), self._stray("float32"))
        self.own: Stray = getattr(self.rounding, self.network.dtype)

    def _points(self, box: Floats, around: Sequence[Point] = ()) -> Floats:
        """Points of the box: its two ends, random ones, and some near given points."""
        lo, hi = box.T
        share = np.vstack(
            [np.zeros_like(lo), np.ones_like(lo), self._random.random((_SAMPLES - 2, len(lo)))]
        )
        groups = [between(lo, hi, share)]
        for point in around:
            reach = np.geomspace(1e-17, 1e-2, _SAMPLES)[:, None] * (hi / 2 - lo / 2)
            groups += [np.array([point]), point + (2 * share - 1) * reach]
        return np.asarray(np.clip(np.vstack(groups), lo, hi))

    def _stray(self, dtype: FloatType) -> Stray:
        program, points = self.network.program, self._points(self.box)
        leading, trailing = evaluate_twofold(program, points)
        with np.errstate(all="ignore"):
            sampled = float(np.abs(evaluate(program, points, dtype) - leading - trailing).max())
        self.scale = self.scale or float(np.abs(leading[np.isfinite(leading)]).max(initial=0.0))
        bound = float(self.prover.rounding(self._box, dtype)[1].max())
        useful = _USEFUL * max(sampled, float(np.finfo(dtype).eps) * self.scale)
        if self._tol and useful < bound < math.inf:
            useful = float(sample([self._tol], points).max())
        proved = bound <= useful < math.inf
        return Stray(finite(bound if proved else sampled), proved, finite(sampled), finite(bound))

    @property
    def last_bits(self) -> float:
        """A few last bits of the output, in the network's own type."""
        return 8 * float(np.finfo(self.network.dtype).eps) * self.scale

    def worst_miss(
        self, excess: Expr, box: Box, near: Point, allowed: float
    ) -> tuple[Point, float] | None:
        """A sampled point where a run makes `excess` more than `allowed`, confirmed exactly."""
        points = self._points(np.array(box), [near])
        outputs = evaluate(self.network.program, points, self.network.dtype)
        if (overflowed := ~np.isfinite(outputs).all(axis=1)).any():
            return tuple(points[overflowed.argmax()].tolist()), math.inf
        guesses = np.nan_to_num(sample([excess], np.hstack([points, outputs]))[:, 0], nan=-np.inf)
        for index in np.argsort(-guesses, kind="stable")[:4]:
            if guesses[index] > allowed - 1e-14 * self.scale:
                point = tuple(points[index].tolist())
                least = at_point(
                    [excess], point, [constant(exact(y)) for y in outputs[index].tolist()]
                )[0][0]
                if least > exact(allowed):
                    return point, nearest(least)
        return None


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
