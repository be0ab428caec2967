"""Meeting one tolerance: try each style, leave room for rounding, and prove the cheapest."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnbuild.core.box import describe, spread
from nnbuild.core.digits import above, rounded
from nnbuild.core.formula.expression import Expr
from nnbuild.core.formula.floats import sample
from nnbuild.core.network import Network
from nnbuild.core.number_formats import FLOAT32
from nnbuild.core.standing import Standing
from nnbuild.make.approx.band import OutOfReachError
from nnbuild.make.approx.lines import CLIP_LAYERS
from nnbuild.make.approx.plan import Allowance, Plan
from nnbuild.make.approx.recipes import Style
from nnbuild.make.approx.request import Request
from nnbuild.make.approx.terms import Terms
from nnbuild.make.approx.verify import Verifier, least_value
from nnbuild.run.sparse import evaluate_twofold

_ANY_DEPTH = 10_000
_MOST_RESERVE = 0.9
_GROUPS = (16, 4, 2)
_CROWDED = 0.2
"""Rounding that takes less of tol costs too few neurons to sample it, or to build more carefully."""
UNPROVED = "no network that was built for it could be proved"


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
    runs: Standing
    """How that share is known."""


class Attempt:
    def __init__(self, request: Request, terms: Terms, tol: Expr) -> None:
        self.request, self.terms, self.tol = replace(request, tol=tol), terms, tol
        self.least = min(least_value(tol, request.box, request.names), 1e300)
        self.reasons: list[str] = []
        self.is_rounding_limited = False
        self._rivals: list[tuple[Style, float]] = []
        self._offered: list[Style] = []
        self._roundings: list[float] = []

    def compiled(self, *, retry: bool = True) -> Compiled | None:
        for draft in self._drafts():
            if proved := self._proved(draft, retry=retry):
                return Compiled(proved.plan.network, self.tol, list(self._remarks(proved)))
        return None

    @property
    def least_rounding(self) -> float:
        """The least share of tol that rounding took in any draft, or 0 if there was none."""
        return min(self._roundings, default=0.0)

    def is_plausible(self) -> bool:
        return any(self._drafts())

    @cached_property
    @np.errstate(all="ignore")
    def floor(self) -> float:
        """How many times tol the rounding of the result alone can be."""
        points = spread(self.request.box, 512)
        values = np.abs(sample(self.request.targets, points)) / sample([self.tol], points)
        return float(np.finfo(self.request.dtype).eps * np.nan_to_num(values, posinf=1e300).max())

    def _cost(self, draft: _Draft) -> int:
        return int(getattr(draft.plan.network, self.request.minimize))

    def _drafts(self) -> Iterator[_Draft]:
        """From the cheapest up. A style that is sure to cost more is tried only if it is needed."""
        self.is_rounding_limited |= self.floor > 1
        self._offered = self._styles() if self.floor <= 1 else []
        done, ready = set[Style](), list[_Draft]()
        while len(done) < len(self._offered) or ready:
            ceiling = min(map(self._cost, ready), default=math.inf)
            for style in (each for each in self._offered if each not in done):  # which may grow
                draft = self._draft(replace(style, ceiling=ceiling))
                if draft or ceiling == math.inf:
                    done.add(style)
                if draft:
                    ready.append(draft)
                    ceiling = min(ceiling, self._cost(draft))
                    self._rivals.append((style, self._cost(draft)))
            if ready:
                ready.sort(key=lambda draft: (self._cost(draft), draft.plan.network.depth))
                yield ready.pop(0)

    def _offer_more_care(self, style: Style) -> None:
        """The same style with sums that round less, for one that rounding holds back."""
        style, layers = replace(style, ceiling=math.inf), (self.request.max_depth or _ANY_DEPTH) - 2
        layers -= CLIP_LAYERS * style.may_clip
        smaller = [size for size in _GROUPS if size < (style.groups or (math.inf,))[0]]
        if style.layers > 1:
            style = replace(style, by_size=True)
        elif smaller and layers:
            style = replace(style, groups=(smaller[0], layers))
        self._offered += [style] * (style not in self._offered)

    def _styles(self) -> list[Style]:
        request = self.request
        layers = (request.max_depth or _ANY_DEPTH) - 1
        # In float64 a level tail drifts only far out, which is not worth layers that are counted.
        has_room = not request.max_depth or (request.dtype == FLOAT32 and layers > CLIP_LAYERS)
        may_clip = len(request.box) == 1 and has_room
        flat = Style(1, request.minimize, request.dtype, shallow=True, may_clip=may_clip)
        deep = replace(flat, layers=layers, shallow=False, deep_only=len(request.box) == 1)
        if layers == 1:
            return [flat]
        styles = [deep, replace(deep, shallow=True), flat] if request.max_depth else [deep, flat]
        if request.max_neurons and request.minimize != "neurons":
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
            allowance = Allowance(self.tol, self.least, lower, upper, landmarks)
            plan = Plan(self.terms, style, allowance, self.request.tails)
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
        self, style: Style, reserve: float = 0.0, landmarks: tuple[float, ...] = ()
    ) -> _Draft | None:
        try:
            for _ in range(8):
                plan = self._plan(style, reserve, landmarks)
                if getattr(plan.network, self.request.minimize) > style.ceiling:
                    self._rivals.append((style, getattr(plan.network, self.request.minimize)))
                    return None
                verifier = Verifier(plan.network, self.request, self.least)
                needed, runs = verifier.proved_rounding(), Standing.PROVED
                is_deep = plan.network.depth > 2
                if needed > _CROWDED:
                    self._offer_more_care(style)
                if self.request.runs == "sampled" and needed > _CROWDED:
                    needed, runs = verifier.sampled_rounding(), Standing.SAMPLED
                self._roundings.append(needed)
                if needed <= reserve + 0.5 * (1 - plan.used) * plan.allowance.half:
                    return _Draft(plan, verifier, needed, runs)
                reserve = needed * (1.1 if is_deep else 1.0 + 0.1 * min(needed + 0.05, 1))
            self.is_rounding_limited = True
        except OutOfReachError as error:
            self.reasons.append(str(error))
        return None

    def _proved(self, draft: _Draft, *, retry: bool) -> _Draft | None:
        """The draft, or one with a little more care, once the proof goes through."""
        current: _Draft | None = draft
        landmarks: tuple[float, ...] = ()
        is_line = (draft.plan.network.depth, len(self.request.box)) == (2, 1)
        extras = (0.0, 1e-4, 0.01, 0.05, 0.2) if is_line else (0.05, 0.3, 0.6, 0.85)
        for extra in (*extras * retry, None):
            if current is None:
                break
            if (doubt := current.verifier.doubt(current.runs, current.reserve)) is None:
                return current
            if current.verifier.was_laborious:
                break
            if extra is not None:
                landmarks += doubt if len(doubt) == 1 else ()
                reserve = draft.reserve + extra * draft.plan.allowance.half
                style = replace(draft.plan.style, ceiling=math.inf)
                current = self._draft(style, reserve, landmarks)
        self.reasons.append(UNPROVED)
        return None

    def _remarks(self, draft: _Draft) -> Iterator[tuple[str, str]]:
        request = self.request
        yield "chose", _choice(draft.plan)
        yield "why", self._why(draft)
        side = f", from {request.side}" if request.side else ""
        yield "proved", f"within {request.tol_text}{side} on {describe(request.box)}, as stored"
        how = (
            "proved in any order of summation" if draft.runs == "proved" else "sampled, NOT proved"
        )
        share = above(100 * max(draft.reserve, 1e-4), 2)
        yield "rounding", f"a {request.dtype} run takes under {share}% of that: {how}"
        if far := self._where_tails_drift(draft.plan.network):
            cure = "; without max_depth it would stay level" * bool(request.max_depth)
            yield "outside", f"rounding spoils a tail from about |x| = {rounded(far)}{cure}"

    @np.errstate(all="ignore")
    def _where_tails_drift(self, network: Network) -> float | None:
        """The first power of ten at which a run is seen 1% of the curve's size from the exact value."""
        if len(self.request.box) > 1 or self.request.tails == "any":
            return None
        sizes = 10.0 ** np.arange(1, 21).repeat(8)
        points = (sizes * np.resize([1, -1, 0.7, -0.7, 0.47, -0.47, 0.31, -0.31], len(sizes)))[
            :, None
        ]
        runs = network.run(points, network.dtype)
        inside = np.abs(network.run(spread(self.request.box, 64), network.dtype)).max(axis=0)
        exact = evaluate_twofold(network.program, points)[0]
        is_off = np.abs(runs - exact) > 0.01 * np.maximum(inside, np.abs(exact))
        return float(sizes[is_off.any(axis=1)][0]) if is_off.any() else None

    def _why(self, draft: _Draft) -> str:
        request, plan, cost = self.request, draft.plan, self._cost(draft)
        is_flat = plan.style.layers == 1
        others = [cost for style, cost in self._rivals if (style.layers == 1) != is_flat]
        if request.max_depth == 2:
            is_line = len(request.box) == 1 and plan.network.depth == 2
            return "max_depth is 2" + ", and no broken line in the band has fewer pieces" * is_line
        if others and min(others) != cost:
            other = "a deep one" if is_flat else "one hidden layer a part"
            return f"{cost:,} {request.minimize}; {other} would take {min(others):,}"
        if plan.straight_cost > cost and plan.network.depth > 2:
            flat = f"one hidden layer would take about {plan.straight_cost:,}"
            return f"{cost:,} {request.minimize}; {flat}"
        return f"the fewest {request.minimize} of the ways that reach this tolerance"


def _choice(plan: Plan) -> str:
    parts = [name + f" ({count} times)" * (count > 1) for name, count in plan.names.most_common(6)]
    kind = {1: "no hidden layer", 2: "one hidden layer"}.get(plan.network.depth, "a deep network")
    return f"{kind}: {'; '.join(parts) or 'the formula is linear'}" + "; ..." * (
        len(plan.names) > 6
    )
