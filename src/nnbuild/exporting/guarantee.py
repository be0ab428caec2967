"""What a source promises, and whether a file would still keep that promise."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Literal, NamedTuple

import numpy as np

from nnbuild.audit.network import Audit
from nnbuild.audit.runs import Runs
from nnbuild.audit.sizes import judge_limit
from nnbuild.audit.values import Judge, upper_float
from nnbuild.box import Box, spread
from nnbuild.digits import above, below, exactly
from nnbuild.digits import rounded as about
from nnbuild.errors import InputError, brief
from nnbuild.exporting.candidates import BrokenError, Candidate
from nnbuild.formula.expression import Expr, is_constant, number, short_text, text
from nnbuild.formula.floats import sample
from nnbuild.layer import Floats
from nnbuild.network import FloatType, Network
from nnbuild.proof.clock import Clock
from nnbuild.proof.domain import describe_point
from nnbuild.proof.prover import Prover, largest
from nnbuild.report import ClaimResult
from nnbuild.runtime.evaluate import evaluate_twofold
from nnbuild.source import Source

SAFETY = 2.0
"""A sample misses the worst run, so there must be room for this many times the worst seen."""
SLACK = 0.01
_LAST_BITS = 16

NewClock = Callable[[], Clock]
Lines = list[tuple[str, str]]


@dataclass(frozen=True)
class Guarantee:
    """On the box, each output is within `tol` of its target, and on `side` of it."""

    names: Sequence[str]
    box: Box | None
    targets: Sequence[Expr] = ()
    tol: Expr | None = None
    side: Literal["above", "below"] | None = None
    residuals: Sequence[Expr] = ()
    """Each output less its target, as the audit has them."""
    origin: str = "the source's tol"

    @property
    def tol_text(self) -> str | None:
        return text([self.tol], self.names)[0] if self.tol else None

    @property
    def meta(self) -> dict[str, Any]:
        """All that `check` needs. A target that is too long to spell takes its tol with it."""
        targets = short_text(self.targets, self.names)
        asked = {"tol": self.tol_text, "side": self.side}
        return {
            "spec": {key: value for key, value in asked.items() if value and targets},
            "target": targets[0] if targets and len(targets) == 1 else targets or None,
            "domain": self.box and dict(zip(self.names, self.box)),
        }

    def describe(self, subject: str | None = None) -> str:
        if not (self.box and self.tol):
            return f"none, as the source names no {'target' if self.box else 'domain'}"
        subject = subject or brief("; ".join(short_text(self.targets, self.names) or []), 60)
        ends = [f"[{exactly(lo)}, {exactly(hi)}]" for lo, hi in self.box]
        sides = f"{ends[0]}^{len(ends)}" if len(ends) > len({*ends}) == 1 else " x ".join(ends)
        return (
            f"within {brief(self.tol_text, 60)} of {subject or 'its target'}"
            + f" and {self.side} it" * bool(self.side)
            + f" on {brief(sides, 80)} ({self.origin})"
        )


class Evidence(NamedTuple):
    lines: Lines
    stray: float = 0.0
    """The farthest that a sampled run was from the exact network."""


def require_sound(claims: Iterable[ClaimResult], names: Sequence[str]) -> None:
    for claim in claims:
        if claim.verdict == "fails":
            where = (
                f" at {brief(describe_point(names, claim.witness), 60)}" if claim.witness else ""
            )
            raise InputError(
                f"not exported, as it fails its own claim '{claim.id}'{where}; see nnbuild check"
            )


def with_slack(guarantee: Guarantee, bound: float, slack: float, origin: str) -> Guarantee:
    """With a short decimal for a tol."""
    origin += f", {above(bound)}, plus a slack of {about(slack, 2)}" * (slack > 0)
    return replace(guarantee, tol=number(Fraction(above(bound + slack))), origin=origin)


class Promise:
    """A plain network that has passed its own audit."""

    def __init__(self, source: Source, new_clock: NewClock) -> None:
        settings, self.network, self._new_clock = source.settings, source.network, new_clock
        self._asked = Guarantee(
            settings.names, settings.box, settings.targets or (), settings.tol, settings.side
        )
        self._audit: Audit | None = None
        self._error: float | None = None
        claims = [judge_limit(self.network, *limit) for limit in settings.limits.items()]
        if source.theory or settings.targets or settings.tol or settings.side:
            self._audit = audit = Audit(source, None, new_clock())
            audit.gap = max(audit.gap, SLACK / 10)
            report = audit.report()
            claims, self._error = report.claims, report.error.upper if report.error else None
            self._asked = replace(self._asked, box=audit.box, residuals=audit.residuals)
        require_sound(claims, settings.names)
        self.undecided = [claim.id for claim in claims if claim.verdict == "undecided"]
        if asked := {"tol", "side"} & {*self.undecided}:
            raise _unproved(max(asked))

    def guarantee(self, dtype: FloatType) -> Guarantee:
        asked, audit, error = self._asked, self._audit, self._error
        if asked.tol or not (audit and asked.targets):
            return asked
        if error is None:
            raise _unproved("error")
        last_bits = _last_bits(dtype, audit.runs.scale)
        slack = last_bits if error <= audit.judge.floor else SLACK * error
        bound = _true_bound(audit)
        if bound is None or error > bound * (1 + SLACK) + audit.judge.floor:
            if bound is not None and self.undecided:
                raise _unproved("true bound")
            return with_slack(asked, error, slack, "the source's proved error")
        # A network that attains its bound leaves no room for a single rounding.
        slack = max(error + min(slack, last_bits) - bound, 0.0)
        return with_slack(asked, bound, slack, "the theory's true bound")

    def kept_by(self, candidate: Candidate, guarantee: Guarantee) -> Evidence:
        """Raises `BrokenError` unless it is proved of the exact weights, and runs leave it room."""
        if not (box := guarantee.box):
            return Evidence([])
        points, dtype = spread(box, candidate.affordable), candidate.dtype
        if not guarantee.tol:
            stray = float(_strays(candidate, points, self.network).max())
            runs = f"{len(points):,} points in {dtype}, {candidate.orders}"
            return Evidence([("sampled", f"{runs}: within {above(stray, 2)} of the source")], stray)
        judge = self._judge(candidate.network, box, guarantee.tol)
        band = _Band(candidate, guarantee, judge.runs.scale, points)
        if (band.strays > band.tols + band.last_bits).any():  # no proof could help
            raise band.breach()
        claims = _proved(judge, guarantee, candidate)
        band.add(np.array([claim.witness for claim in claims[:64]]))
        error = upper_float(largest([judge.supremum(each, box) for each in guarantee.residuals]))
        proved = f"the {dtype} weights in exact arithmetic keep it"
        if candidate.distance is not None:
            proved = (
                f"the table is within {above(candidate.distance, 2)} of the network, and keeps it"
            )
            error = (
                error if error is None else float(np.nextafter(error + candidate.distance, np.inf))
            )
        lines = [("proved", f"{proved}, with an error of at most {above(error)}")]
        if candidate.distance is None and not any(claim.note for claim in claims):
            lines.append(("proved", f"so does every run in {dtype}, in any order of summation"))
            passed = ""
        else:
            passed = band.require_room()
        runs = f"{len(points):,} points in {dtype}, {candidate.orders}"
        lines.append(("sampled", f"{runs}: rounding adds up to {above(band.stray, 2)}{passed}"))
        return Evidence(lines, band.stray)

    def _judge(self, network: Network, box: Box, tol: Expr) -> Judge:
        if self._audit and network is self.network:
            return self._audit.judge
        prover = Prover(network, self._new_clock())
        return Judge(prover, Runs(prover, box, tol), box)


def _unproved(what: str) -> InputError:
    return InputError(f"not exported, as its {what} could not be proved; raise --timeout")


def _last_bits(dtype: FloatType, scale: float) -> float:
    return _LAST_BITS * float(np.finfo(dtype).eps) * scale


def _true_bound(audit: Audit) -> float | None:
    """The largest of the outputs' bounds, if the theory has a finite one for each."""
    bounds = dict.fromkeys(audit.residuals, np.inf)
    for limit in audit.error_limits:
        if isinstance(limit.bound, float | int) and limit.box in (None, audit.box):
            bounds[limit.quantity] = min(bounds[limit.quantity], limit.bound)
    return most if (most := max(bounds.values())) < 1e300 else None


def _proved(judge: Judge, guarantee: Guarantee, candidate: Candidate) -> list[ClaimResult]:
    """One claim for each output and each part of the guarantee."""
    assert guarantee.tol
    tol, side, distance = guarantee.tol, guarantee.side, Fraction(candidate.distance or 0)
    claims = []
    for residual in guarantee.residuals:
        claims.append(judge.tolerance([residual], tol - distance if distance else tol))
        if side:
            shifted = residual + (-distance if side == "above" else distance)
            claims.append(judge.side([shifted if distance else residual], side))
    for claim in claims:
        if claim.verdict != "holds":
            asked = f"its tol of {brief(guarantee.tol_text)}" if claim.id == "tol" else "its side"
            where = brief(describe_point(guarantee.names, claim.witness or ()), 60)
            cause = f"it breaks {asked} at {where}"
            if claim.verdict == "undecided":
                cause = f"{asked} could not be proved (more --timeout may help)"
            needed = claim.measured if claim.id == "tol" else None
            assert not isinstance(needed, list)
            raise BrokenError(f"in {candidate.dtype} {cause}", needed and needed + float(distance))
    return claims


def _strays(candidate: Candidate, points: Floats, exact: Network) -> Floats:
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


class _Band:
    """At sampled points: the band that the guarantee allows, the exact network, and its runs."""

    def __init__(
        self, candidate: Candidate, guarantee: Guarantee, size: float, points: Floats
    ) -> None:
        assert guarantee.box and guarantee.tol
        self.last_bits, self._noise = (_last_bits(t, size) for t in (candidate.dtype, "float64"))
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
        self.strays = np.vstack([self.strays, _strays(self.candidate, points, network)])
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
