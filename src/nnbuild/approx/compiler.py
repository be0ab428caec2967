"""The search: try each style, leave room for rounding, and prove the cheapest on its stored weights."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from nnbuild import calculus
from nnbuild.approx.band import OutOfReachError
from nnbuild.approx.plan import Allowance, Plan
from nnbuild.approx.recipes import Style
from nnbuild.approx.request import Request
from nnbuild.approx.terms import Terms
from nnbuild.approx.verify import Verifier, least_value
from nnbuild.box import spread
from nnbuild.errors import InputError
from nnbuild.formula.expression import Expr, is_constant, number, text
from nnbuild.formula.floats import sample
from nnbuild.network import Network
from nnbuild.proof.domain import settled_box
from nnbuild.proof.prover import Prover

_ANY_DEPTH = 10_000
_MOST_RESERVE = 0.9
_QUICK_NEURONS = 12_000
_FIRST_WORTH_TRYING = {"float64": 120, "float32": 12}
"""In last bits of the result. In float64 the proof's own rounding needs room too."""
_UNPROVED = "no network that was built for it could be proved"


@dataclass(frozen=True)
class Compiled:
    network: Network
    tol: Expr
    remarks: list[tuple[str, str]]


@dataclass(frozen=True)
class _Draft:
    """A network with room left for its rounding, not yet proved."""

    plan: Plan
    verifier: Verifier
    reserve: float
    """The share of tol that a floating-point run may stray by."""
    is_proved: bool
    """Whether that share is proved, and not sampled."""


def compile_formula(request: Request) -> Compiled:
    nothing = Prover(calculus.affine(np.zeros((1, len(request.box)))))
    box = settled_box(
        nothing,
        request.box,
        request.names,
        {"f": request.targets, "tol": [request.tol] if request.tol else []},
    )
    request = replace(request, box=box)
    terms = Terms(request.targets, box)
    if request.tol is None:
        return _least_error(request, terms)
    attempt = _Attempt(request, terms, request.tol)
    if compiled := attempt.compiled():
        return compiled
    raise InputError(_refusal(attempt))


class _Attempt:
    """Meeting one tolerance."""

    def __init__(self, request: Request, terms: Terms, tol: Expr) -> None:
        self.request, self.terms, self.tol = request, terms, tol
        self.least = least_value(tol, request.box, request.names)
        self.reasons: list[str] = []
        self.is_rounding_limited = False
        self._rivals: list[tuple[Style, float]] = []

    def compiled(self, *, retry: bool = True) -> Compiled | None:
        for drafts in self._rounds():
            for draft in drafts:
                proved = (
                    self._proved(draft)
                    if retry
                    else None
                    if draft.verifier.doubt(draft.reserve)
                    else draft
                )
                if proved:
                    return Compiled(proved.plan.network, self.tol, list(self._remarks(proved)))
        return None

    def is_plausible(self) -> bool:
        return any(next(drafts, None) for drafts in self._rounds())

    def _rounds(self) -> Iterator[Iterator[_Draft]]:
        """In float32, a network whose rounding is only sampled never beats one where it is proved."""
        if self.floor > 1:
            self.is_rounding_limited = True
            return
        if self.request.dtype == "float32":
            yield self._drafts(may_sample=False)
        yield self._drafts(may_sample=True)

    @cached_property
    def floor(self) -> float:
        """How many times tol the rounding of the result alone can be."""
        points = spread(self.request.box, 512, overshoot=0.1)
        values = np.abs(sample(self.request.targets, points)) / sample([self.tol], points)
        return float(np.finfo(self.request.dtype).eps * np.nan_to_num(values, posinf=1e300).max())

    def _cost(self, draft: _Draft) -> int:
        return int(getattr(draft.plan.network, self.request.minimize))

    def _drafts(self, *, may_sample: bool) -> Iterator[_Draft]:
        """From the cheapest up. A style that is sure to cost more is tried only if it is needed."""
        waiting, ready = self._styles(), list[_Draft]()
        while waiting or ready:
            ceiling = min(map(self._cost, ready), default=math.inf)
            for style in list(waiting):
                draft = self._draft(replace(style, ceiling=ceiling), may_sample=may_sample)
                if draft or ceiling == math.inf:
                    waiting.remove(style)
                if draft:
                    ready.append(draft)
                    ceiling = min(ceiling, self._cost(draft))
                    self._rivals.append((style, self._cost(draft)))
            if ready:
                ready.sort(key=lambda draft: (self._cost(draft), draft.plan.network.depth))
                yield ready.pop(0)

    def _styles(self) -> list[Style]:
        request = self.request
        layers = (request.max_depth or _ANY_DEPTH) - 1
        flat = Style(1, request.minimize, request.dtype, shallow=True, tails=request.tails)
        deep = replace(flat, layers=layers, shallow=False, deep_only=len(request.box) == 1)
        styles = (
            [flat]
            if layers == 1
            else [deep, replace(deep, shallow=True), flat]
            if request.max_depth
            else [deep, flat]
        )
        if request.max_neurons and request.minimize != "neurons" and layers > 1:
            styles.insert(1, replace(deep, minimize="neurons"))
        return styles

    def _plan(self, style: Style, reserve: float, landmarks: tuple[float, ...]) -> Plan:
        side, limit = self.request.side, self.request.max_depth or _ANY_DEPTH
        lower, upper = (
            (0 if side == "above" else -1) + reserve,
            (0 if side == "below" else 1) - reserve,
        )
        if lower >= upper - (1 - _MOST_RESERVE):
            self.is_rounding_limited = True
            raise OutOfReachError("rounding takes up the tolerance")
        if self.request.max_neurons and (style.layers == 1 or style.minimize == "neurons"):
            style = replace(
                style,
                ceiling=min(style.ceiling, 1.5 * self.request.max_neurons * style.per_piece() + 20),
            )
        while True:
            plan = Plan(self.terms, style, Allowance(self.tol, self.least, lower, upper, landmarks))
            if (depth := plan.network.depth) <= limit:
                break
            if style.layers == 1:
                raise OutOfReachError(
                    f"its functions are nested, so max_depth must be at least {depth}"
                )
            style = replace(
                style,
                layers=max(min(style.layers - 1, style.layers * (limit - 1) // (depth - 1)), 1),
            )
        if plan.network.neurons > (self.request.max_neurons or math.inf):
            raise OutOfReachError(f"it needs {plan.network.neurons:,} neurons")
        return plan

    def _draft(
        self,
        style: Style,
        *,
        may_sample: bool,
        reserve: float = 0.0,
        landmarks: tuple[float, ...] = (),
    ) -> _Draft | None:
        try:
            for _ in range(8):
                plan = self._plan(style, reserve, landmarks)
                if getattr(plan.network, self.request.minimize) > style.ceiling:
                    self._rivals.append((style, getattr(plan.network, self.request.minimize)))
                    return None
                verifier = Verifier(plan.network, self.request, self.tol, self.least)
                needed, is_proved = verifier.proved_rounding(), True
                is_deep = plan.network.depth > 2
                if (
                    may_sample
                    and is_deep
                    and needed > (0.2 if self.request.dtype == "float64" else 0.0)
                ):
                    needed, is_proved = verifier.sampled_rounding(), False
                if needed <= reserve + 0.5 * (1 - plan.used) * plan.allowance.half:
                    return _Draft(plan, verifier, needed, is_proved)
                reserve = needed * (1.1 if is_deep else 1.0 + 0.1 * min(needed + 0.05, 1))
            self.is_rounding_limited = True
        except OutOfReachError as error:
            self.reasons.append(str(error))
        return None

    def _proved(self, draft: _Draft) -> _Draft | None:
        """The draft, or one with a little more care, once the proof goes through."""
        current: _Draft | None = draft
        landmarks: tuple[float, ...] = ()
        for extra in (
            (0.0, 1e-4, 0.01, 0.05, 0.2, None)
            if (draft.plan.network.depth, len(self.request.box)) == (2, 1)
            else (0.05, 0.3, 0.6, 0.85, None)
        ):
            if current is None:
                break
            if (doubt := current.verifier.doubt(current.reserve)) is None:
                return current
            if extra is not None:
                landmarks += doubt if len(doubt) == 1 else ()
                reserve = draft.reserve + extra * draft.plan.allowance.half
                style = replace(draft.plan.style, ceiling=math.inf)
                current = self._draft(
                    style, may_sample=not draft.is_proved, reserve=reserve, landmarks=landmarks
                )
        self.reasons.append(_UNPROVED)
        return None

    def _remarks(self, draft: _Draft) -> Iterator[tuple[str, str]]:
        request, network = self.request, draft.plan.network
        parts = [
            name if count == 1 else f"{name} ({count} times)"
            for name, count in draft.plan.names.most_common(6)
        ]
        kind = (
            "one hidden layer"
            if network.depth == 2
            else "no hidden layer"
            if network.depth == 1
            else "a deep network"
        )
        yield (
            "chose",
            f"{kind}: {'; '.join(parts) or 'the formula is linear'}"
            + "; ..." * (len(draft.plan.names) > 6),
        )
        others = [
            cost
            for style, cost in self._rivals
            if (style.layers == 1) != (draft.plan.style.layers == 1)
        ]
        other = "a deep one" if draft.plan.style.layers == 1 else "one hidden layer a part"
        if request.max_depth == 2:
            yield (
                "why",
                "max_depth is 2"
                + (
                    ", and no broken line in the band has fewer pieces"
                    if len(request.box) == 1 and network.depth == 2
                    else ""
                ),
            )
        elif others and min(others) != self._cost(draft):
            yield (
                "why",
                f"{self._cost(draft):,} {request.minimize}; {other} would take {min(others):,}",
            )
        elif draft.plan.straight_cost > self._cost(draft):
            yield (
                "why",
                f"{self._cost(draft):,} {request.minimize}; "
                f"one hidden layer would take about {draft.plan.straight_cost:,}",
            )
        else:
            yield "why", f"the fewest {request.minimize} of the ways that reach this tolerance"
        side = f", from {request.side}" if request.side else ""
        yield "proved", f"within {text([self.tol], request.names)[0]}{side}, on the stored weights"
        how = "proved in any order of summation" if draft.is_proved else "sampled, not proved"
        yield "rounding", f"{request.dtype} takes {draft.reserve:.2g} of tol, inside it: {how}"


def _ladder(start: float) -> Iterator[Fraction]:
    """Round numbers from `start` up."""
    exponent = math.floor(math.log10(start))
    while True:
        yield from (
            step for digit in (1, 2, 5) if (step := digit * Fraction(10) ** exponent) >= start
        )
        exponent += 1


def _refusal(attempt: _Attempt) -> str:
    request = attempt.request
    if request.max_neurons and (
        free := _Attempt(
            replace(request, max_neurons=None, minimize="neurons"), attempt.terms, attempt.tol
        ).compiled()
    ):
        return f"max_neurons is too low: this tolerance needs {free.network.neurons:,}"
    if _UNPROVED in attempt.reasons and not attempt.is_rounding_limited:
        return f"{_UNPROVED}; try a smaller domain or a simpler formula"
    if nested := [reason for reason in attempt.reasons if "max_depth" in reason]:
        return nested[-1]
    unit = attempt.least if is_constant(attempt.tol) else 1.0
    start = unit * max(1.5, _FIRST_WORTH_TRYING[request.dtype] * attempt.floor)
    cause = (
        f"{request.dtype} cannot reach this tolerance"
        if attempt.is_rounding_limited
        else f"this tolerance is out of reach ({attempt.reasons[-1]})"
    )
    for step, _ in zip(_ladder(start), range(30)):
        tol = number(step) if is_constant(attempt.tol) else step * attempt.tol
        if _Attempt(replace(request, max_neurons=_QUICK_NEURONS), attempt.terms, tol).compiled(
            retry=False
        ):
            at_depth = " at this depth" if request.max_depth else ""
            return f"{cause}{at_depth}; tol: {text([tol], request.names)[0]} builds"
    return cause


def _least_error(request: Request, terms: Terms) -> Compiled:
    """Bisect on the tolerance, for the size that is allowed."""
    request = replace(request, minimize="neurons")
    floor = max(_Attempt(request, terms, number(1)).floor, 1e-280)
    small, large = (
        math.log(_FIRST_WORTH_TRYING[request.dtype] * floor),
        math.log(4 * floor / float(np.finfo(request.dtype).eps)),
    )
    while large - small > 0.002:
        middle = (small + large) / 2
        fits = _Attempt(request, terms, number(math.exp(middle))).is_plausible()
        small, large = (small, middle) if fits else (middle, large)
    for slack in (1.001, 1.02, 1.1, 1.5, 3):
        attempt = _Attempt(request, terms, number(float(f"{math.exp(large) * slack:.3e}")))
        if compiled := attempt.compiled():
            return compiled
    raise InputError(
        f"max_neurons: {request.max_neurons} is too few for this formula ({attempt.reasons[-1]})"
    )
