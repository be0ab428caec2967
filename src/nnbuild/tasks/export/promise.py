"""What a source promises, and whether a file would still keep that promise."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nnbuild.core.clock import Clock
from nnbuild.core.digits import above, below, rounded
from nnbuild.core.errors import InputError, brief
from nnbuild.core.formula.expression import Expr, is_constant
from nnbuild.core.number_formats import NumberFormat
from nnbuild.core.report import ClaimResult
from nnbuild.core.standing import Finding, Standing
from nnbuild.files.candidates import BrokenError, Candidate
from nnbuild.files.guarantee import SLACK, Evidence, Guarantee, require_sound, with_slack
from nnbuild.proof import SAFETY, Band, Gaps, Judge, Prover, describe_point, float_at
from nnbuild.spec.source import Source
from nnbuild.tasks.check.network import NetworkAudit
from nnbuild.tasks.check.sizes import judge_limit
from nnbuild.tasks.check.values import upper_float

_LAST_BITS = 32
"""In unit roundoffs of the largest output: the slack for a bound that the network attains."""


class Promise:
    """A plain network that has passed its own audit."""

    def __init__(self, source: Source, clock: Clock) -> None:
        settings, self.network, self._clock = source.settings, source.network, clock
        self.dtype: NumberFormat = self.network.dtype.working
        self._asked = Guarantee(**settings.terms())
        self._audit: NetworkAudit | None = None
        self._error: float | None = None
        claims = [judge_limit(self.network, *limit) for limit in settings.limits.items()]
        if source.theory or settings.targets or settings.tol or settings.side:
            clock.start_proof()
            self._audit = audit = NetworkAudit(source, None, clock)
            audit.gap = max(audit.gap, SLACK / 10)
            report = audit.report()
            if audit.was_cut_short:
                raise clock.time_up()
            claims, self._error = report.claims, report.error.upper if report.error else None
            self._asked = replace(self._asked, box=audit.box)
        require_sound(claims, settings.names)
        self.undecided = left_open(claims)
        if asked := {"tol", "side"} & {*self.undecided}:
            raise _unproved(max(asked))

    def guarantee(self, dtype: NumberFormat) -> Guarantee:
        asked, audit, error = self._asked, self._audit, self._error
        if asked.tol or not (audit and asked.targets):
            return asked
        if error is None:
            raise _unproved("error")
        last_bits = _LAST_BITS * dtype.unit * audit.judge.runs.scale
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
        """Raises `BrokenError` unless the judge accepts the file."""
        if not (box := guarantee.box):
            return Evidence([])
        self._clock.start_proof()
        runtime = candidate if guarantee.tol else candidate.against(self.network)
        if self._audit and candidate.network is self.network:
            judge = self._audit.judge.run_by(runtime)
        else:
            judge = Judge(Prover(candidate.network, self._clock), runtime, box)
        stray, dtype = sampled_stray(judge), candidate.dtype
        runs = f"runs in {dtype}, {candidate.orders}"
        if not guarantee.tol:
            return Evidence([("sampled", f"{runs}: within {above(stray, 2)} of the source")], stray)
        findings = require_kept(judge, guarantee, stray)
        is_proved = all(each.runs is Standing.PROVED for each in findings.values())
        if apart := candidate.apart:
            subject = f"every {dtype} run of the table" if is_proved else "the table"
            gaps = apart.in_a_run if is_proved else _require_room(judge, guarantee, apart.exactly)
            near = f"{subject} is within {above(gaps.bounds.max(), 2)} of the network, and keeps it"
            lines = [("proved", f"{near}, {error_in_words(judge, guarantee, gaps)}")]
        else:
            kept = f"the {dtype} weights in exact arithmetic keep it"
            lines = [("proved", f"{kept}, {error_in_words(judge, guarantee)}")]
            lines += [
                ("proved", f"so does every run in {dtype}, in any order of summation")
            ] * is_proved
        lines += [("not proved", f"that every run in {dtype} keeps it")] * (not is_proved)
        notes = "".join({f"; {each.note}": None for each in findings.values() if each.note})
        lines.append(("sampled", f"{runs}: rounding adds up to {above(stray, 2)}{notes}"))
        return Evidence(lines, stray, Standing.PROVED if is_proved else Standing.SAMPLED)


def left_open(claims: Sequence[ClaimResult]) -> list[str]:
    """Those that are undecided for the exact network. The file's own runs are judged in their turn."""
    return [claim.id for claim in claims if claim.verdict == "undecided" and not claim.runs]


def _unproved(what: str) -> InputError:
    return InputError(f"not exported, as its {what} could not be proved; raise --timeout")


def _true_bound(audit: NetworkAudit) -> float | None:
    """The largest of the outputs' bounds, if the theory has a finite one for each."""
    bounds = dict.fromkeys(audit.residuals, np.inf)
    for limit in audit.error_limits:
        if isinstance(limit.bound, float | int) and limit.box in (None, audit.box):
            bounds[limit.quantity] = min(bounds[limit.quantity], limit.bound)
    return most if (most := max(bounds.values())) < 1e300 else None


def sampled_stray(judge: Judge) -> float:
    if not math.isfinite(stray := judge.runs.worst):
        raise BrokenError(f"a run overflows {judge.runs.runtime.dtype}")
    return stray


def require_kept(
    judge: Judge, guarantee: Guarantee, stray: float, residuals: Sequence[Expr] = ()
) -> dict[str, Finding]:
    """Raises `BrokenError` unless each part of the guarantee is kept."""
    assert guarantee.tol
    bands, findings = judge.bands(guarantee, residuals), {}
    moved = f"rounding moves a run in {judge.runs.runtime.dtype} by {rounded(stray, 2)}"
    against = f"{moved}, against a guarantee of {brief(guarantee.tol_text)}"
    last_bits = judge.runs.last_bits * judge.runs.scale
    if is_constant(guarantee.tol) and stray > 2 * float_at(guarantee.tol) + last_bits:
        # No proof could help, and one of a network that rounding has spoilt may never end.
        error = judge.runs.share_seen(bands["tol"], next(zip(*judge.box))) * float_at(guarantee.tol)
        raise BrokenError(
            against, error + SAFETY * stray if math.isfinite(error) else SAFETY * stray
        )
    for id, band in bands.items():
        findings[id] = finding = judge.decide(band, None)
        if finding.outcome == "holds" and guarantee.runs == "proved" and finding.runs != "proved":
            findings[id] = finding = judge.decide(band, "proved")
            if finding.outcome != "holds":
                cause = f"its runs in {judge.runs.runtime.dtype} can be sampled, but not proved"
                raise BrokenError(cause, _needed(judge, band, judge.runs.gaps), is_sampled=True)
        if finding.outcome == "holds":
            continue
        if not finding.runs:
            broken = _breach(judge, guarantee, band, finding, "breaks")
            raise BrokenError(str(broken), broken.needed and broken.needed + SAFETY * stray)
        if id == "side":
            raise BrokenError(f"{moved}, which may take it off its side")
        error = _needed(judge, band, None) or 0.0
        if is_constant(guarantee.tol) and stray < float_at(guarantee.tol):
            against += f" of which the network itself uses {below(error)}"
        raise BrokenError(against, error + SAFETY * stray)
    return findings


def _require_room(judge: Judge, guarantee: Guarantee, gaps: Gaps) -> Gaps:
    for band in judge.bands(guarantee).values() if gaps.bounds.any() else ():
        if (finding := judge.room_for(band, gaps, patient=True)).outcome != "holds":
            raise _breach(judge, guarantee, band, finding, "leaves rounding no room in", gaps)
    return gaps


def _breach(
    judge: Judge,
    guarantee: Guarantee,
    band: Band,
    found: Finding,
    does: str,
    gaps: Gaps | None = None,
) -> BrokenError:
    asked = f"its tol of {brief(guarantee.tol_text)}" if band.both_ways else "its side"
    where = brief(describe_point(guarantee.names, found.witness or judge.closest(band).witness), 60)
    cause = f"it {does} {asked} at {where}"
    if found.outcome == "undecided":
        cause = f"{asked} could not be proved (more --timeout may help)"
    return BrokenError(f"in {judge.runs.runtime.dtype} {cause}", _needed(judge, band, gaps))


def _needed(judge: Judge, band: Band, gaps: Gaps | None) -> float | None:
    """A proved bound on the error of anything within those gaps of the network."""
    error = upper_float(judge.largest_size(band)) if band.both_ways else None
    if error is None or gaps is None or not gaps.bounds.any():
        return error
    return float(np.nextafter(error + gaps.bounds.max(), np.inf))


def error_in_words(judge: Judge, guarantee: Guarantee, gaps: Gaps | None = None) -> str:
    """For a guarantee that is kept. Where its tol varies, only a share of that says anything."""
    band = judge.bands(guarantee)["tol"]
    if is_constant(band.ceiling):
        return f"with an error of at most {above(_needed(judge, band, gaps))}"
    share = judge.share_used(band, Finding("holds")) or 0.0
    share += judge.share_taken(gaps, band.ceiling) * (1 + 1e-15) if gaps else 0.0
    return f"with an error of at most {above(100 * min(share, 1.0), 3)}% of its tol"
