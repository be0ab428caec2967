"""A file's runs at sampled points, and whether they leave its guarantee room."""

import numpy as np

from nnbuild.digits import below
from nnbuild.digits import rounded as about
from nnbuild.errors import brief
from nnbuild.exporting.candidates import BrokenError, Candidate
from nnbuild.exporting.guarantee import SLACK, Guarantee
from nnbuild.formula.expression import is_constant
from nnbuild.formula.floats import sample
from nnbuild.layer import Floats
from nnbuild.network import FloatType, Network
from nnbuild.runtime.evaluate import evaluate_twofold

SAFETY = 2.0
"""A sample misses the worst run, so there must be room for this many times the worst seen."""
_LAST_BITS = 16


def last_bits_of(dtype: FloatType, scale: float) -> float:
    return _LAST_BITS * float(np.finfo(dtype).eps) * scale


def strays_of(candidate: Candidate, points: Floats, exact: Network) -> Floats:
    """At each point and output, the farthest that any run is from the exact network."""
    with np.errstate(all="ignore"):
        points = points.astype(candidate.dtype).astype(np.float64)
        leading, trailing = evaluate_twofold(exact.program, points)
        strays = np.zeros_like(leading)
        for run in candidate.runs(points):
            first = slice(len(run))
            strays[first] = np.maximum(strays[first], abs(run - leading[first] - trailing[first]))
    if not np.isfinite(strays).all():
        raise BrokenError(f"a run overflows {candidate.dtype}")
    return strays


class SampledRuns:
    """At sampled points: the band that the guarantee allows, the exact network, and its runs."""

    def __init__(
        self, candidate: Candidate, guarantee: Guarantee, size: float, points: Floats
    ) -> None:
        assert guarantee.box and guarantee.tol
        self.last_bits, self._noise = (last_bits_of(t, size) for t in (candidate.dtype, "float64"))
        self.candidate, self.guarantee = candidate, guarantee
        self._tol, self._is_flat = guarantee.tol, is_constant(guarantee.tol)
        self.strays = self.errors = np.empty((0, len(guarantee.targets)))
        self.tols = np.empty((0, 1))
        self.add(points.clip(*np.array(guarantee.box).T))

    def add(self, points: Floats) -> None:
        network = self.candidate.network
        leading, trailing = evaluate_twofold(network.program, points)
        errors = leading - sample(self.guarantee.targets, points) + trailing
        self.errors = np.vstack([self.errors, np.nan_to_num(errors)])
        self.strays = np.vstack([self.strays, strays_of(self.candidate, points, network)])
        self.tols = np.vstack([self.tols, np.nan_to_num(sample([self._tol], points))])

    @property
    def stray(self) -> float:
        return float(self.strays.max())

    def require_room(self) -> str:
        """Raises `BrokenError`, or says by how much runs may pass an edge that the network touches."""
        side, tols, last_bits, remark = self.guarantee.side, self.tols, self.last_bits, ""
        scale = np.where(tols > 0, tols, 1.0)
        for sign, edge in ((1, "below"), (-1, "above")):
            room = tols * (side != edge) - sign * self.errors
            touches = room.min(axis=0) <= self._noise
            grace = np.where(tols > 0, np.minimum(last_bits, SLACK * tols), last_bits) * touches
            needed = SAFETY * (self.strays / scale).max(axis=0)
            if (needed > ((room.clip(0) + grace) / scale).min(axis=0)).any():
                raise self.breach(side == edge)
            if touches.any() and self.stray:
                remark = "; the exact network touches its bound, so a run may pass it by as much"
        return remark

    def breach(self, of_side: bool = False) -> BrokenError:
        candidate, guarantee = self.candidate, self.guarantee
        error = float(np.abs(self.errors).max())
        cause = f"rounding moves a run in {candidate.dtype} by {about(self.stray, 2)}"
        if of_side:
            return BrokenError(f"{cause}, which may take it off its side")
        cause += f", against a guarantee of {brief(guarantee.tol_text)}"
        if self._is_flat and self.stray < self.tols[0, 0]:
            cause += f" of which the network itself uses {below(error)}"
        return BrokenError(cause, error + SAFETY * self.stray)
