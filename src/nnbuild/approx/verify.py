"""Holding a compiled network to its promise, with the engine that `check` uses."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from nnbuild.approx.band import OutOfReachError
from nnbuild.approx.request import Request
from nnbuild.box import Box, spread
from nnbuild.errors import InputError
from nnbuild.formula.expression import Expr, is_constant, variable
from nnbuild.formula.floats import sample
from nnbuild.network import Network
from nnbuild.proof.aims import SPARE_WORK, NotPositive
from nnbuild.proof.clock import Clock
from nnbuild.proof.domain import describe_point
from nnbuild.proof.exact.formulas import Formulas, Point, satisfies
from nnbuild.proof.exact.graph import Graph
from nnbuild.proof.exact.rational import float_below
from nnbuild.proof.exact.squares import Rewriter
from nnbuild.proof.narrowing import Narrower
from nnbuild.proof.prover import Prover, largest
from nnbuild.runtime.blas import blas_run
from nnbuild.runtime.evaluate import evaluate_twofold

_MUCH_WORK = 20_000_000
_SAMPLES = 20_000
_SAMPLE_SAFETY = 3.0


def least_value(tol: Expr, box: Box, names: Sequence[str]) -> float:
    """A proved lower bound on the tolerance, which must be above 0."""
    graph = Graph(box)
    narrower = Narrower(graph, Clock())
    (value,) = Formulas(Rewriter(graph), [], narrower.settle).values([tol])
    narrower.by_parts(value)
    doubt = None if satisfies(value, "positive") else narrower.settle(value, "positive")
    if not float_below(value.range[0]) > 1e-300:
        where = f" at or near {describe_point(names, doubt[0])}" if doubt else ""
        raise InputError(f"tol must stay above 0, but it reaches 0{where}")
    return float_below(value.range[0])


class Verifier:
    def __init__(self, network: Network, request: Request, tol: Expr, least: float) -> None:
        self.network, self.request, self.tol, self.least = network, request, tol, least
        if not all(
            np.isfinite(part).all()
            for layer in network.layers
            for part in (layer.weights, layer.bias)
        ):
            raise OutOfReachError(f"its weights overflow {network.dtype}")
        self.prover = Prover(network)

    def proved_rounding(self) -> float:
        """The largest share of tol that a run in any order of summation can stray by."""
        box, dtype = self.request.box, self.network.dtype
        share = float(self.prover.rounding(box, dtype)[1].max()) / self.least * (1 + 1e-12)
        if share < 1e-6 or is_constant(self.tol):
            return share
        return min(share, self.prover.rounding_share(self.tol, box, dtype))

    def sampled_rounding(self) -> float:
        """The same from a sample, in our order of summation and in that of BLAS, with a margin."""
        network, points = self.network, spread(self.request.box, _SAMPLES)
        leading, trailing = evaluate_twofold(network.program, points)
        values = blas_run(network.layers, points, network.dtype)
        strays = np.maximum(
            *(np.abs(run - leading - trailing) for run in (values, network(points)))
        )
        shares = strays / np.maximum(sample([self.tol], points), self.least)
        return _SAMPLE_SAFETY * float(np.nan_to_num(shares, nan=np.inf).max())

    @property
    def was_laborious(self) -> bool:
        """Whether the exact part of its proof took many seconds, as it would for any like it."""
        return self.prover.view(self.request.box).graph.work > _MUCH_WORK

    def doubt(self, reserve: float) -> Point | None:
        """None if the error is proved to leave that share of tol free; else where it may not."""
        request, free = self.request, Fraction(reserve)
        upper, lower = (int(request.side != side) - free for side in ("below", "above"))
        residuals = [variable(len(request.box) + i) - f for i, f in enumerate(request.targets)]
        excesses = [
            excess for r in residuals for excess in (r - upper * self.tol, -r - lower * self.tol)
        ]
        patience = SPARE_WORK * (2 if len(request.box) > 1 else 10) + 50_000 * self.network.neurons
        found = self.prover.extremes(
            excesses, request.box, NotPositive(insist=False, spare=patience, pieces=0)
        )
        worst = largest([high for high, _ in found])
        return None if worst.bound is not None and worst.bound <= 0 else worst.witness
