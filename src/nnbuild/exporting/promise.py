"""What a source promises, and the proof that a file would still keep that promise."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from nnbuild.audit.network import Audit
from nnbuild.audit.runs import Runs
from nnbuild.audit.sizes import judge_limit
from nnbuild.audit.values import Judge, upper_float
from nnbuild.box import Box, spread
from nnbuild.digits import above
from nnbuild.errors import InputError, brief
from nnbuild.exporting.candidates import BrokenError, Candidate, Gaps
from nnbuild.exporting.guarantee import SLACK, Guarantee, Lines, NewClock, require_sound, with_slack
from nnbuild.exporting.sampled import SampledRuns, last_bits_of, strays_of
from nnbuild.formula.expression import Expr
from nnbuild.layer import Floats
from nnbuild.network import FloatType, Network
from nnbuild.proof.domain import describe_point
from nnbuild.proof.prover import Prover, largest
from nnbuild.report import ClaimResult
from nnbuild.source import Source


class Evidence(NamedTuple):
    lines: Lines
    stray: float = 0.0
    """The farthest that a sampled run was from the exact network."""
    runs_proved: bool = False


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
        last_bits = last_bits_of(dtype, audit.runs.scale)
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
            stray = float(strays_of(candidate, points, self.network).max())
            runs = f"{len(points):,} points in {dtype}, {candidate.orders}"
            return Evidence([("sampled", f"{runs}: within {above(stray, 2)} of the source")], stray)
        judge = self._judge(candidate.network, box, guarantee.tol)
        band = SampledRuns(candidate, guarantee, judge.runs.scale, points)
        if (band.strays > band.tols + band.last_bits).any():  # no proof could help
            raise band.breach()
        claims, lines, runs_proved = (
            _table_proved(judge, guarantee, candidate.gaps, dtype)
            if candidate.gaps
            else _weights_proved(judge, guarantee, dtype)
        )
        band.add(np.array([claim.witness for claim in claims[:64]]))
        passed = ""
        if not runs_proved:
            passed = band.require_room()
            lines.append(("not proved", f"that every run in {dtype} keeps it"))
        runs = f"{len(points):,} points in {dtype}, {candidate.orders}"
        lines.append(("sampled", f"{runs}: rounding adds up to {above(band.stray, 2)}{passed}"))
        return Evidence(lines, band.stray, runs_proved)

    def _judge(self, network: Network, box: Box, tol: Expr) -> Judge:
        if self._audit and network is self.network:
            return self._audit.judge
        prover = Prover(network, self._new_clock())
        return Judge(prover, Runs(prover, box, tol), box)


def _unproved(what: str) -> InputError:
    return InputError(f"not exported, as its {what} could not be proved; raise --timeout")


def _true_bound(audit: Audit) -> float | None:
    """The largest of the outputs' bounds, if the theory has a finite one for each."""
    bounds = dict.fromkeys(audit.residuals, np.inf)
    for limit in audit.error_limits:
        if isinstance(limit.bound, float | int) and limit.box in (None, audit.box):
            bounds[limit.quantity] = min(bounds[limit.quantity], limit.bound)
    return most if (most := max(bounds.values())) < 1e300 else None


_Proof = tuple[list[ClaimResult], Lines, bool]
"""The claims that hold, the words for them, and whether they cover runs too."""


def _weights_proved(judge: Judge, guarantee: Guarantee, dtype: FloatType) -> _Proof:
    claims = _proved(judge, guarantee, dtype)
    kept = f"the {dtype} weights in exact arithmetic keep it"
    lines = [("proved", f"{kept}, with an error of at most {_error(judge, guarantee, 0.0)}")]
    if runs_proved := not any(claim.note for claim in claims):
        lines.append(("proved", f"so does every run in {dtype}, in any order of summation"))
    return claims, lines, runs_proved


def _table_proved(judge: Judge, guarantee: Guarantee, gaps: Gaps, dtype: FloatType) -> _Proof:
    """The network must leave free the largest share of tol that the table strays from it."""

    def kept_despite(apart: Floats, subject: str) -> tuple[list[ClaimResult], Lines]:
        assert guarantee.tol
        share = judge.prover.largest_share(apart, guarantee.tol, judge.box, gaps.cells)
        if not share < 1:
            raise BrokenError(f"in {dtype} the file strays by more than its tol", 2 * apart.max())
        claims = _proved(judge, guarantee, dtype, Fraction(share), apart.max())
        near = f"{subject} is within {above(apart.max(), 2)} of the network, and keeps it"
        error = _error(judge, guarantee, apart.max())
        return claims, [("proved", f"{near}, with an error of at most {error}")]

    with suppress(BrokenError):
        return *kept_despite(gaps.in_a_run, f"every {dtype} run of the table"), True
    return *kept_despite(gaps.exactly, "the table"), False


def _error(judge: Judge, guarantee: Guarantee, apart: float) -> str:
    error = upper_float(largest([judge.supremum(each, judge.box) for each in guarantee.residuals]))
    return above(
        float(np.nextafter(error + apart, np.inf)) if apart and error is not None else error
    )


def _proved(
    judge: Judge,
    guarantee: Guarantee,
    dtype: FloatType,
    share: Fraction | None = None,
    apart: float = 0.0,
) -> list[ClaimResult]:
    """One claim for each output and each part of the guarantee.

    With a `share` the network itself is not run, and must keep that much of tol from each edge.
    """
    assert guarantee.tol
    tol, side, run = guarantee.tol, guarantee.side, share is None
    claims = []
    for residual in guarantee.residuals:
        claims.append(judge.tolerance([residual], (1 - share) * tol if share else tol, run=run))
        if side:
            shifted = residual + (-share if side == "above" else share) * tol if share else residual
            claims.append(judge.side([shifted], side, run=run))
    for claim in claims:
        if claim.verdict != "holds":
            asked = f"its tol of {brief(guarantee.tol_text)}" if claim.id == "tol" else "its side"
            where = brief(describe_point(guarantee.names, claim.witness or ()), 60)
            cause = f"it {'leaves rounding no room in' if share else 'breaks'} {asked} at {where}"
            if claim.verdict == "undecided":
                cause = f"{asked} could not be proved (more --timeout may help)"
            needed = claim.measured if claim.id == "tol" else None
            assert not isinstance(needed, list)
            raise BrokenError(f"in {dtype} {cause}", needed and needed + apart)
    return claims
