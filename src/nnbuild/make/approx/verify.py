"""Putting a candidate to the judge that `check` uses, so that what is built will pass."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from nnbuild.core.box import Box
from nnbuild.core.clock import Clock
from nnbuild.core.errors import InputError
from nnbuild.core.formula.expression import Expr, is_constant
from nnbuild.core.network import Network
from nnbuild.core.rational import float_below
from nnbuild.core.standing import Finding, Standing
from nnbuild.make.approx.band import OutOfReachError
from nnbuild.make.approx.request import Request
from nnbuild.proof import (
    Band,
    Formulas,
    Graph,
    Judge,
    Narrower,
    NetworkRuntime,
    Point,
    Prover,
    Rewriter,
    describe_point,
    satisfies,
)

_MUCH_WORK = 20_000_000
_SAMPLE_SAFETY = 3.0
"""More than the judge asks, so that another sample finds room too."""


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
    def __init__(self, network: Network, request: Request, least: float) -> None:
        """`least` is the least value of the request's tol."""
        assert request.tol
        self.network, self.request, self.tol, self.least = network, request, request.tol, least
        if not all(
            np.isfinite(part).all()
            for layer in network.layers
            for part in (layer.weights, layer.bias)
        ):
            raise OutOfReachError(f"its weights overflow {network.dtype}")
        self._prover = Prover(network)
        self._judge = Judge(self._prover, NetworkRuntime(network), request.box)

    def proved_rounding(self) -> float:
        """The largest share of tol that a run in any order of summation can stray by."""
        gaps = self._judge.runs.gaps
        assert gaps
        share = float(gaps.bounds.max()) / self.least * (1 + 1e-12)
        if share < 1e-6 or is_constant(self.tol):
            return share
        return min(share, self._judge.share_taken(gaps, self.tol))

    def sampled_rounding(self) -> float:
        """The same from a search in several orders, with a margin."""
        anywhere = self._judge.run_by(NetworkRuntime(self.network, in_any_order=True))
        return _SAMPLE_SAFETY * anywhere.runs.worst_share(self.tol)

    @property
    def was_laborious(self) -> bool:
        """Whether the exact part of its proof took many seconds, as it would for any like it."""
        return self._prover.view(self.request.box).graph.work > _MUCH_WORK

    def doubt(self, runs: Standing, reserve: float) -> Point | None:
        """None if the judge accepts it; else where it may not. A sample gets `reserve` of the tol."""
        for band in self._judge.bands(self.request).values():
            if runs is Standing.PROVED:
                finding = self._judge.room_for(band, self._judge.runs.gaps)
            else:
                finding = self._sampled(band, reserve)
            if finding.outcome != "holds":
                return finding.witness or ()
        return None

    def _sampled(self, band: Band, reserve: float) -> Finding:
        finding = self._judge.clears(band, Fraction(reserve) * self.tol)
        if finding.outcome != "holds":
            return finding
        return self._judge.sampled(band)
