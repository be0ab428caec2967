"""The audit of a plain network."""

from collections.abc import Sequence

from nnbuild.audit.runs import Runs, finite
from nnbuild.audit.sizes import judge_limit, judge_size
from nnbuild.audit.values import Judge, upper_float, with_slack
from nnbuild.box import Box
from nnbuild.claims import Claim, Limit, SizeClaim, ValueClaim
from nnbuild.errors import InputError
from nnbuild.formula.expression import Expr, is_constant, variable
from nnbuild.proof.aims import Extent, Magnitude
from nnbuild.proof.clock import Clock
from nnbuild.proof.domain import describe_point, settled_box
from nnbuild.proof.exact.formulas import at_point, float_at
from nnbuild.proof.exact.rational import float_below, nearest
from nnbuild.proof.prover import Extreme, Prover, largest
from nnbuild.report import ClaimResult, Enclosure, Report, Verdict
from nnbuild.source import Source


class Audit:
    def __init__(self, source: Source, gap: float | None, clock: Clock) -> None:
        self.source, self.network, self.settings = source, source.network, source.settings
        if not self.settings.targets and (self.settings.tol or self.settings.side):
            raise InputError("tol and side need a target; give one with --target")
        self.prover = Prover(self.network, clock)
        box, tol = self.settings.box, self.settings.tol
        if box is None:
            raise InputError("it names no domain; give one, as in --domain '[-1, 1]'")
        roles = {"the target": self.settings.targets, "tol": [tol] if tol else []}
        self.box: Box = settled_box(self.prover, box, self.settings.names, roles)
        self.runs = Runs(self.prover, self.box, self.settings.tol)
        self.judge = Judge(self.prover, self.runs, self.box)
        self.theory = source.theory
        self.claims: list[Claim] = list(self.theory.claims(self.box)) if self.theory else []
        self.residuals = self._residuals()
        self.error_limits = [limit for claim in self.claims for limit in self._on_the_error(claim)]
        self.gap = gap or (1e-6 if self.network.inputs == 1 else 1e-2)
        self.gap_matters = gap is not None or not (
            self.error_limits or self.settings.tol or self.settings.side
        )

    def _residuals(self) -> list[Expr]:
        """Each output less its target: the theory's own, if the target is."""
        targets = self.settings.targets or ()
        if self.theory and targets is self.theory.targets:
            return self.theory.residuals
        return [variable(self.network.inputs + i) - target for i, target in enumerate(targets)]

    def _on_the_error(self, claim: Claim) -> list[Limit]:
        own = set(self.residuals)
        return (
            [limit for limit in claim.limits if limit.quantity in own]
            if isinstance(claim, ValueClaim)
            else []
        )

    def report(self) -> Report:
        network, settings = self.network, self.settings
        suprema = self._enclose_error(insist=False) if self.residuals else []
        claims = self._judge_claims()
        ranges = [] if self.residuals else self._enclose_range()
        if self.residuals:
            if self.gap_matters and not all(map(self._is_close, suprema)):
                self._enclose_error(insist=True)
            suprema = [self.judge.supremum(residual, self.box) for residual in self.residuals]
        gap_met = all(map(self._is_close, suprema)) and all(
            self._is_close(*sides) for sides in ranges
        )

        verdicts = {claim.verdict for claim in claims}
        unfinished = "undecided" in verdicts or (self.gap_matters and not gap_met)
        verdict: Verdict = "fail" if "fails" in verdicts else "undecided" if unfinished else "pass"
        errors, target = [self._enclosure([each]) for each in suprema], settings.target_text
        return Report(
            self.source.name,
            verdict,
            network.depth,
            list(network.widths),
            network.params,
            network.nonzeros,
            network.neurons,
            network.dtype,
            list(settings.names),
            [list(side) for side in self.box],
            (target[0] if len(target) == 1 else list(target)) if target else None,
            self._enclosure(suprema) if suprema else None,
            errors if len(errors) > 1 else None,
            [[(lo := upper_float(low)) and -lo, upper_float(high)] for high, low in ranges] or None,
            [
                [finite(nearest(-low.attained)), finite(nearest(high.attained))]
                for high, low in ranges
            ]
            or None,
            self.runs.rounding,
            claims,
            self._notes(gap_missed=self.gap_matters and not gap_met, unfinished=unfinished),
        )

    def _enclose_error(self, *, insist: bool) -> list[Extreme]:
        ceilings = [
            self.settings.tol,
            *(with_slack(limit.bound, limit) for limit in self.error_limits[:8]),
        ]
        marks = {
            float_below(at_point([each], ())[0][0])
            for each in ceilings
            if each and is_constant(each)
        }
        insist |= (
            self.gap_matters
            and not self.claims
            and not self.settings.tol
            and not self.settings.side
        )
        suprema = self.judge.enclose(
            self.residuals, self.box, Magnitude(self.gap, self.judge.floor, tuple(marks), insist)
        )
        for target, supremum in zip(self.settings.targets or (), suprema):
            if supremum.bound is None and finite(float_at(target, supremum.witness)) is None:
                where = describe_point(self.settings.names, supremum.witness)
                raise InputError(f"the target is too large for float64 at {where}")
        return suprema

    def _enclose_range(self) -> list[tuple[Extreme, Extreme]]:
        outputs = [variable(self.network.inputs + i) for i in range(self.network.outputs)]
        return self.prover.extremes(outputs, self.box, Extent(self.gap, self.judge.floor))

    def _is_close(self, *sides: Extreme) -> bool:
        """Whether the gap is met: by a supremum, or by the two ends of a range together."""
        bounds = [side.bound for side in sides if side.bound is not None]
        open_gap = nearest(sum(bounds) - sum(side.attained for side in sides))
        return len(bounds) == len(sides) and open_gap <= max(
            self.gap * nearest(sum(bounds)), self.judge.floor
        )

    def _judge_claims(self) -> list[ClaimResult]:
        judge, settings, asked = self.judge, self.settings, []
        if settings.tol:
            asked.append(judge.tolerance(self.residuals, settings.tol))
        if settings.side:
            asked.append(judge.side(self.residuals, settings.side))
        asked += [
            judge_limit(self.network, name, ceiling) for name, ceiling in settings.limits.items()
        ]
        if self.theory and self.theory.residuals is not self.residuals:
            judge.enclose(
                self.theory.residuals, self.box, Magnitude(1e-3, judge.floor, insist=False)
            )
        own = set(self.theory.residuals if self.theory else ())
        return [
            judge_size(self.network, claim)
            if isinstance(claim, SizeClaim)
            else judge.theory(claim, run=claim.limits[0].quantity in own and len(own) <= 64)
            for claim in self.claims
        ] + asked

    def _enclosure(self, suprema: Sequence[Extreme]) -> Enclosure:
        worst = largest(suprema)
        return Enclosure(
            float_below(worst.attained),
            upper_float(worst),
            list(worst.witness),
            self.prover.method(self.box),
        )

    def _notes(self, *, gap_missed: bool, unfinished: bool) -> list[str]:
        notes = self.source.warnings()
        bound = max(
            (limit.bound for limit in self.error_limits if isinstance(limit.bound, float)),
            default=0.0,
        )
        stray = self.runs.own.sampled
        if bound > 0 and (stray is None or stray > bound / 10):
            notes.append(
                f"rounding-limited: a run in {self.network.dtype} strays by more than "
                "a tenth of the true bound"
            )
        if unfinished and self.prover.clock.is_up():
            notes.append(
                "stopped early: the bounds hold, and more time (--timeout) would narrow them"
            )
        elif gap_missed:
            notes.append(
                f"float64 cannot resolve a gap of {self.gap:g} here; ask for a larger --gap"
            )
        return notes
