"""Claims about a network's values, each proved or refuted on the whole of its box."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from nnbuild.audit.runs import Runs, finite
from nnbuild.box import Box
from nnbuild.claims import Limit, Printed, ValueClaim
from nnbuild.formula.expression import Expr, call, inputs_read, is_constant, number
from nnbuild.proof.aims import FEW_PIECES, SPARE_WORK, Magnitude, NotPositive
from nnbuild.proof.exact.formulas import Point, UndefinedError, at_point, float_at
from nnbuild.proof.exact.rational import ZERO, Rational, float_above, float_below
from nnbuild.proof.prover import Extreme, Prover, largest
from nnbuild.report import ClaimResult, ClaimVerdict

_THEORY_SLACK = 1 + Fraction(1, 10**8)
_ONLY_SAMPLED = "proved for the exact network; floating-point runs were only sampled"
_SEVERITY: tuple[ClaimVerdict, ...] = ("holds", "erratum", "undecided", "fails")


class Finding(NamedTuple):
    verdict: ClaimVerdict
    witness: Point | None = None
    note: str | None = None


class Judge:
    def __init__(self, prover: Prover, runs: Runs, box: Box) -> None:
        self.prover, self.runs, self.box = prover, runs, box
        self.floor = max(2.0**-46 * runs.scale, 1e-70)
        """A few last bits of the output, in float64."""
        self._suprema: dict[tuple[Expr, Box], Extreme] = {}

    def enclose(self, quantities: Sequence[Expr], box: Box, aim: Magnitude) -> list[Extreme]:
        """The largest size of each quantity, merged with what earlier searches found."""
        for quantity, sides in zip(quantities, self.prover.extremes(quantities, box, aim)):
            found = largest(sides)
            self._learn(quantity, box, replace(found, attained=max(found.attained, ZERO)))
        return [self._suprema[quantity, box] for quantity in quantities]

    def _learn(self, quantity: Expr, box: Box, found: Extreme) -> None:
        both = (found, self._suprema.get((quantity, box), found))
        bound = min((each.bound for each in both if each.bound is not None), default=None)
        self._suprema[quantity, box] = replace(
            max(both, key=lambda each: each.attained), bound=bound
        )

    def supremum(self, quantity: Expr, box: Box) -> Extreme:
        if (quantity, box) not in self._suprema:
            self.enclose(
                [quantity], box, Magnitude(1e-3, self.floor, insist=False, spare=SPARE_WORK // 4)
            )
        return self._suprema[quantity, box]

    def theory(self, claim: ValueClaim, *, run: bool) -> ClaimResult:
        """`run` asks that a floating-point run meets the true bound too."""
        results = [self._theory_limit(claim.id, limit, run) for limit in claim.limits]
        return max(
            results, key=lambda result: (_SEVERITY.index(result.verdict), result.measured or 0)
        )

    def _theory_limit(self, id: str, limit: Limit, run: bool) -> ClaimResult:
        box, printed = limit.box or self.box, limit.printed
        finding = Finding("holds", note="the theory gives no finite bound here")
        if (ceiling := with_slack(limit.bound, limit)) is not None:
            finding = self._within(limit.quantity, ceiling, box)
            # No run meets a bound of 0, but one that is proved to stray little does all it can.
            run &= not (limit.bound == 0 and self.runs.own.proved)
            if run and finding.verdict == "holds":
                finding = self._in_a_run(limit.quantity, ceiling, box)
                finding = Finding("holds") if finding.verdict == "holds" else finding
        if printed and finding.verdict == "holds":
            finding = self._against_printed(limit, printed, box)
        supremum = self.supremum(limit.quantity, box)
        true = None if ceiling is None else number(limit.bound)
        bounds = [bound for bound in (true, printed and printed.bound) if bound]
        return ClaimResult(
            id,
            upper_float(supremum),
            _at_corners(true, box) if true else None,
            _at_corners(printed.bound, box) if printed else None,
            finding.verdict,
            list(finding.witness or supremum.witness),
            finite(limit.allowance) or 0.0,
            not all(map(is_constant, bounds)),
            finding.note,
        )

    def _against_printed(self, limit: Limit, printed: Printed, box: Box) -> Finding:
        if printed.from_zero:
            if box[0][1] < 0:
                return Finding("holds", note="the chapter states its bound only for x >= 0")
            box = ((max(box[0][0], 0.0), box[0][1]),)
        least, most = (
            with_slack(bound, limit) for bound in (printed.least or printed.bound, printed.bound)
        )
        finding = Finding("undecided")
        try:
            if least and most:
                finding = self._within(limit.quantity, least, box)
                if finding.verdict == "fails" and finding.witness and printed.least:
                    excess = self.prover.values_at([abs(limit.quantity) - most], finding.witness)[
                        0
                    ][0]
                    finding = finding if excess > 0 else Finding("undecided")
        except UndefinedError:
            finding = Finding("undecided")
        if printed.is_theorem or finding.verdict == "holds":
            return finding
        if finding.verdict == "fails":
            return Finding("erratum", finding.witness)
        return Finding(
            "holds", note="only the true bound is proved; the printed one is not decided"
        )

    def tolerance(self, residuals: Sequence[Expr], tol: Expr, *, run: bool = True) -> ClaimResult:
        findings = []
        for residual in residuals:
            finding = self._within(residual, tol, self.box)
            if run and finding.verdict == "holds":
                finding = self._in_a_run(residual, tol, self.box)
            findings.append(finding)
        worst = max(findings, key=lambda each: (_SEVERITY.index(each.verdict), bool(each.note)))
        supremum = largest([self.supremum(residual, self.box) for residual in residuals])
        measured, witness = upper_float(supremum), worst.witness or supremum.witness
        bound = _at_corners(tol, self.box)
        return ClaimResult(
            "tol",
            measured,
            bound,
            None,
            worst.verdict,
            list(witness),
            0.0,
            not is_constant(tol),
            worst.note,
        )

    def side(self, residuals: Sequence[Expr], side: str, *, run: bool = True) -> ClaimResult:
        """`measured` is a bound on how far the network gets onto the wrong side."""
        wrong = [-residual if side == "above" else residual for residual in residuals]
        finding, worst = self._not_positive(wrong, self.box)
        if run and finding.verdict == "holds" and not self._leaves_room(wrong, number(0), self.box):
            touches = worst.attained >= -self.floor
            finding = self._run_finding(call("max", *wrong), self.box, worst.witness, touches)
        measured = upper_float(worst)
        witness = list(finding.witness or worst.witness)
        return ClaimResult(
            "side",
            measured and max(measured, 0.0),
            0.0,
            None,
            finding.verdict,
            witness,
            note=finding.note,
        )

    def _within(self, quantity: Expr, ceiling: Expr, box: Box) -> Finding:
        if not is_constant(ceiling):
            if self._is_far_below(quantity, ceiling, box):
                return Finding("holds")
            return self._not_positive([quantity - ceiling, -quantity - ceiling], box)[0]
        lo, hi = at_point([ceiling], ())[0]
        for last_try in (False, True):
            supremum = self.supremum(quantity, box)
            if supremum.bound is not None and supremum.bound <= lo:
                return Finding("holds")
            if supremum.attained > hi:
                return Finding("fails", supremum.witness)
            if not last_try:
                self.enclose(
                    [quantity],
                    box,
                    Magnitude(1.0, 0.0, (float_below(lo),), False, 0, FEW_PIECES),
                )
        return Finding("undecided", supremum.witness)

    def _is_far_below(self, quantity: Expr, ceiling: Expr, box: Box) -> bool:
        """Whether what is known on the whole domain will do. Most printed bounds are that loose."""
        known = self._suprema.get((quantity, self.box))
        if known is None or known.bound is None or inputs_read([ceiling]) > len(box):
            return False
        (least,) = (
            Prover.of_formulas(len(box), self.prover.clock).view(box).formulas.values([ceiling])
        )
        return bool(known.bound <= least.range[0])

    def _not_positive(
        self, quantities: Sequence[Expr], box: Box, patience: int | None = None
    ) -> tuple[Finding, Extreme]:
        worst = largest(
            [
                high
                for high, _ in self.prover.extremes(
                    quantities,
                    box,
                    NotPositive(insist=False, spare=patience, pieces=0)
                    if patience
                    else NotPositive(),
                )
            ]
        )
        if worst.bound is not None and worst.bound <= 0:
            return Finding("holds"), worst
        return Finding("fails" if worst.attained > 0 else "undecided", worst.witness), worst

    def _in_a_run(self, quantity: Expr, ceiling: Expr, box: Box) -> Finding:
        supremum, attained = self.supremum(quantity, box), False
        if self._leaves_room([quantity, -quantity], ceiling, box, supremum):
            return Finding("holds")
        if is_constant(ceiling):
            attained = supremum.attained >= float_at(ceiling) * (1 - 1e-5) - self.floor / 2**10
        return self._run_finding(abs(quantity) - ceiling, box, supremum.witness, attained)

    def _leaves_room(
        self, quantities: Sequence[Expr], ceiling: Expr, box: Box, known: Extreme | None = None
    ) -> bool:
        """Whether the quantities are proved to stay under the ceiling in any floating-point run.

        `box` lies in the domain, and `known` encloses the largest of them on it.
        """
        stray = self.runs.own.bound
        if stray is None:
            return False
        if not is_constant(ceiling):
            share = self.prover.rounding_share(ceiling, box, self.runs.network.dtype)
            left = (1 - Fraction(min(share, 1))) * ceiling
            if share < 1 and self._is_shown([quantity - left for quantity in quantities], box):
                return True
        if not self.runs.own.proved:
            return False
        if known and is_constant(ceiling):
            room = at_point([ceiling - Fraction(stray)], ())[0][0]
            if known.attained > room or (known.bound is not None and known.bound <= room):
                return bool(known.attained <= room)
        return self._is_shown(
            [quantity + Fraction(stray) - ceiling for quantity in quantities], box
        )

    def _is_shown(self, excesses: Sequence[Expr], box: Box) -> bool:
        return self._not_positive(excesses, box, patience=SPARE_WORK)[0].verdict == "holds"

    def _run_finding(self, excess: Expr, box: Box, near: Point, attained: bool) -> Finding:
        """A bound that the exact network attains may be passed by the last bits of a run."""
        miss = self.runs.worst_miss(excess, box, near, self.runs.last_bits if attained else 0.0)
        if miss is None:
            return Finding("holds", note=_ONLY_SAMPLED)
        how = f"misses it by {miss[1]:.3g}" if math.isfinite(miss[1]) else "overflows"
        return Finding(
            "fails",
            miss[0],
            f"the exact network meets this, but a run in {self.runs.network.dtype} {how}",
        )


def with_slack(bound: Expr | float, limit: Limit) -> Expr | None:
    """A bound of the theory as it is tried; None if it is not finite."""
    if not math.isfinite(limit.allowance + (0.0 if isinstance(bound, Expr) else bound)):
        return None
    return number(bound) * _THEORY_SLACK + limit.allowance


def upper_float(extreme: Extreme) -> float | None:
    bound: Rational | None = extreme.bound
    return None if bound is None else finite(float_above(bound))


def _at_corners(formula: Expr, box: Box) -> float | None:
    if is_constant(formula):
        box = ()
    corners = {*zip(*box), tuple(max(side, key=abs) for side in box)}
    try:
        return finite(max(float_at(formula, corner) for corner in corners))
    except UndefinedError:
        return None
