"""A CNN and what is claimed of it, to a report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from nnbuild.audit.cnn import exactness, scores, structure
from nnbuild.audit.cnn.error import PROVED_IF_ASKED, Residual, from_intended
from nnbuild.audit.cnn.output import Output
from nnbuild.audit.runs import finite
from nnbuild.audit.sizes import judge_limit
from nnbuild.audit.values import upper_float
from nnbuild.box import Box
from nnbuild.constructions.cnn import Cnn
from nnbuild.errors import InputError
from nnbuild.formula.expression import Expr, is_constant
from nnbuild.network import FloatType
from nnbuild.proof.clock import Clock
from nnbuild.proof.domain import settled_box
from nnbuild.proof.exact.formulas import at_point, float_at
from nnbuild.proof.exact.rational import exact, float_below, nearest
from nnbuild.proof.prover import Extreme, Prover, largest
from nnbuild.report import (
    ClaimResult,
    ClaimVerdict,
    CnnFindings,
    Enclosure,
    Exactness,
    Report,
    Rounding,
    Scores,
    Stray,
    Verdict,
)
from nnbuild.source import Source

_SEVERITY = ("holds", "undecided", "fails")
_ONLY_SAMPLED = "proved for the exact network; floating-point runs were only sampled"


class CnnAudit:
    def __init__(self, source: Source, gap: float | None, clock: Clock) -> None:
        self.source, self.settings, self.gap, self.clock = source, source.settings, gap, clock
        assert isinstance(source.tree, Cnn)
        self.node = source.tree
        self.request = request = self.node.request
        settings, tol = self.settings, self.settings.tol
        if not settings.targets and (settings.side or (tol and not is_constant(tol))):
            raise InputError("side, and a tol that varies, need a target; give one with --target")
        cnn = source.cnn
        self.cnn, self.plan = cnn, structure.plan_of(cnn, request)
        self.own_box: Box = tuple(map(tuple, cnn.scaling.box.tolist()))
        # Whether a formula is defined on the box does not depend on the network.
        blank = Prover.of_formulas(cnn.inputs, clock)
        roles = {"the target": settings.targets, "tol": [tol] if tol else []}
        self.box = settled_box(blank, settings.box or self.own_box, settings.names, roles)
        intended = [request.ridge] if request.ridge else cnn.ridges[-1]
        self.outputs = [Output(cnn, i, self.plan, ridge, clock) for i, ridge in enumerate(intended)]
        self.residuals = [
            Residual(output, target, self.box, asked=bool(gap or tol or settings.side))
            for output, target in zip(self.outputs, settings.targets or ())
        ]

    def report(self) -> Report:
        cnn, settings, outputs = self.cnn, self.settings, self.outputs
        apart = [from_intended(output, self.own_box) for output in outputs]
        rounding = Rounding(self._stray("float64"), self._stray("float32"))
        suprema, gap_missed = self._suprema(apart)
        scored = scores.scores(cnn, self.request)
        equalities = [
            _worst([*map(exactness.exact_claim, outputs, apart)]),
            _worst([*map(exactness.run_claim, outputs)]),
        ]
        invariance = []
        if equalities[0].verdict == "holds":  # else there is no ridge function to speak of
            invariance = [_worst([*map(exactness.normalisation_claim, outputs)])]
        claims = [
            *structure.shape_claims(cnn, self.plan),
            *equalities,
            *invariance,
            *self._asked(suprema, scored, rounding.float64.sampled),
            *(judge_limit(cnn, name, ceiling) for name, ceiling in settings.limits.items()),
        ]
        verdicts = {claim.verdict for claim in claims}
        unfinished = "undecided" in verdicts or gap_missed or any(o.interrupted for o in outputs)
        verdict: Verdict = "fail" if "fails" in verdicts else "undecided" if unfinished else "pass"
        target, equal = settings.target_text, all(each.verdict == "holds" for each in equalities)
        return Report(
            source=self.source.name,
            verdict=verdict,
            depth=cnn.depth,
            layers=list(cnn.widths),
            params=cnn.params,
            nonzeros=cnn.nonzeros,
            neurons=cnn.neurons,
            dtype=cnn.dtype,
            inputs=list(settings.names),
            domain=[list(side) for side in self.box],
            target=(target[0] if len(target) == 1 else list(target)) if target else None,
            error=self._enclosure(largest(suprema)) if suprema else None,
            errors=[*map(self._enclosure, suprema)] if len(suprema) > 1 else None,
            range=None if suprema else [output.range() for output in outputs],
            reached=None if suprema else [output.reached(self.box) for output in outputs],
            rounding=rounding,
            claims=claims,
            notes=list(dict.fromkeys(self._notes(equal=equal, unfinished=unfinished))),
            cnn=self._findings(suprema, scored),
        )

    def _stray(self, dtype: FloatType) -> Stray:
        sampled = finite(float(np.max([exactness.stray(output, dtype) for output in self.outputs])))
        return Stray(sampled, False, sampled, None)

    def _suprema(self, apart: list[Extreme]) -> tuple[list[Extreme], bool]:
        """The error of each output, and whether a gap that matters was missed."""
        settings, gap = self.settings, self.gap or (1e-6 if self.cnn.inputs == 1 else 1e-2)
        if not self.residuals:
            if self.request.data:
                return [], False
            same = self.box == self.own_box
            only = apart[0] if same else from_intended(self.outputs[0], self.box)
            return [only], bool(self.gap) and only.bound is None
        tol = (
            at_point([settings.tol], ())[0][0]
            if settings.tol and is_constant(settings.tol)
            else None
        )
        matters = bool(self.gap) or not (settings.tol or settings.side)
        suprema, missed = [], False
        for residual in self.residuals:
            suprema.append(found := residual.supremum(gap, tol, insist=matters))
            close = found.bound is not None and nearest(found.bound - found.attained) <= max(
                gap * nearest(found.bound), 2 * residual.floor
            )
            missed |= matters and not close and bool(self.gap or residual.prover)
        return suprema, missed

    def _enclosure(self, found: Extreme) -> Enclosure:
        method = "search, confirmed in exact arithmetic: a lower bound"
        if found.bound is not None:
            method = "the ridge function recovered from the weights"
            method = "branch and bound on " * bool(self.residuals) + method
        return Enclosure(
            float_below(found.attained), upper_float(found), list(found.witness), method
        )

    def _asked(
        self, suprema: Sequence[Extreme], scored: dict[str, Scores] | None, stray: float | None
    ) -> Iterator[ClaimResult]:
        tol, side, claims = self.settings.tol, self.settings.side, []
        if tol and not suprema:
            score, level = scored["validation"].cnn if scored else None, float_at(tol)
            verdict: ClaimVerdict = "holds" if score is not None and score <= level else "fails"
            yield ClaimResult("tol", score, level, None, verdict, note="on the validation rows")
        elif tol and is_constant(tol):
            worst, (lo, hi) = largest(suprema), at_point([tol], ())[0]
            # A run must meet it too, so the proof has to leave room for what runs were seen to add.
            room = (
                worst.bound is not None and stray is not None and worst.bound + exact(stray) <= lo
            )
            verdict = "fails" if worst.attained > hi else "holds" if room else "undecided"
            measured, witness = upper_float(worst), list(worst.witness)
            claims.append(ClaimResult("tol", measured, finite(nearest(lo)), None, verdict, witness))
        elif tol:
            excesses = [[r.quantity - tol, -r.quantity - tol] for r in self.residuals]
            claim = self._everywhere("tol", excesses, stray)
            claims.append(replace(claim, measured=upper_float(largest(suprema))))
        if side:
            excesses = [[-r.quantity if side == "above" else r.quantity] for r in self.residuals]
            claims.append(self._everywhere("side", excesses, stray))
        for claim in claims:
            yield replace(claim, note=_ONLY_SAMPLED) if claim.verdict == "holds" else claim

    def _everywhere(self, id: str, excesses: list[list[Expr]], stray: float | None) -> ClaimResult:
        found = [r.not_positive(each, stray or 0.0) for r, each in zip(self.residuals, excesses)]
        return _worst([ClaimResult(id, None, None, None, said, list(at)) for said, at in found])

    def _findings(
        self, suprema: Sequence[Extreme], scored: dict[str, Scores] | None
    ) -> CnnFindings:
        cnn, plan, request, outputs = self.cnn, self.plan, self.request, self.outputs
        own = scored["validation"].cnn if scored else None
        if request.f and self.box == self.own_box and self.settings.targets is self.node.targets:
            own = float_below(largest(suprema).attained)

        def most(values: list[float | None]) -> float | None:
            return None if None in values else max(filter(None, values), default=0.0)

        return CnnFindings(
            plan.layout,
            request.shifts,
            cnn.channels,
            cnn.length,
            plan.units,
            plan.long,
            cnn.depth - 1,
            structure.longest_filter(cnn, plan),
            Exactness(
                most([exactness.above(each.distance) for each in outputs]),
                most([exactness.above(each.distance, each.size) for each in outputs]),
                all(each.proved for each in outputs),
            ),
            scores.curve(cnn, request, own),
            list(request.data.inputs) if request.data else None,
            scored,
        )

    def _notes(self, *, equal: bool, unfinished: bool) -> Iterator[str]:
        if self.plan.layout != (wanted := self.request.plans(self.plan.units)[0].layout):
            yield f"layout {wanted} was not possible, so this is {self.plan.layout}"
        yield from self.source.warnings()
        if not equal:
            yield from exactness.diagnosis(max(self.outputs, key=lambda each: each.distance or 0))
        free = sum(lo < hi for lo, hi in self.box)
        if unfinished and self.clock.is_up():
            yield "stopped early: the bounds hold, and more time (--timeout) would narrow them"
        elif unfinished and self.residuals and free > PROVED_IF_ASKED:
            yield f"upper bounds are proved only where at most {PROVED_IF_ASKED} inputs vary"


def _worst(claims: Sequence[ClaimResult]) -> ClaimResult:
    return max(claims, key=lambda claim: (_SEVERITY.index(claim.verdict), claim.measured or 0))
