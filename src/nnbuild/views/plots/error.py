"""A network against its target: sampled curves, beside the bounds that an audit proved."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nnbuild.core.box import between
from nnbuild.core.clock import Clock
from nnbuild.core.digits import above, below, counted, rounded
from nnbuild.core.errors import InputError
from nnbuild.core.formula import floats
from nnbuild.core.formula.expression import Expr, is_constant, short_text
from nnbuild.core.layer import Floats
from nnbuild.core.number_formats import FLOAT64
from nnbuild.core.report import ClaimResult, Enclosure
from nnbuild.make.approx.lines import CLIP_LAYERS
from nnbuild.make.nodes.approx import Approx
from nnbuild.proof import Prover, knots_along
from nnbuild.spec.source import Source
from nnbuild.tasks.check.checker import audit_of
from nnbuild.tasks.check.network import NetworkAudit
from nnbuild.views.plots.pictures import (
    Axis,
    Chart,
    Column,
    Heat,
    Panel,
    Role,
    Trace,
    plain,
)
from nnbuild.views.plots.sampling import Function, envelope, extremes
from nnbuild.views.plots.widths import title

_MOST_COLUMNS = 3
_MOST_KNOTS = 130
_CLIPPING_NEURONS = 6
_SECONDS_TO_SIMPLIFY = 20.0
_REACH = 3.0
"""A bound is drawn if it is at most this many times as far out as the curve."""
_LARGEST = 1e300
"""Beyond this, the arithmetic of drawing overflows."""
_ERROR = "network − target"


def error_chart(source: Source, clock: Clock) -> Chart:
    audit = audit_of(source, None, clock)
    assert isinstance(audit, NetworkAudit)
    if np.abs(audit.box).max() > _LARGEST:
        raise InputError(f"the domain is too large to draw; keep it within ±{rounded(_LARGEST)}")
    report, count = audit.report(), audit.network.outputs
    errors = report.errors or ([report.error] if report.error else [])
    order = sorted(range(count), key=lambda i: -errors[i].lower if errors else 0)[:_MOST_COLUMNS]
    spans = report.range or [[None, None]] * count
    if clock.is_up():
        # Time may have cut the exact simplification short, and samples are noise without it.
        audit.prover = Prover(audit.network, Clock(_SECONDS_TO_SIMPLIFY))
    # The picture is of the exact network, which may keep a bound that its runs do not.
    verdicts = {
        claim.id: claim.verdict
        + f" for runs in {report.dtype}" * bool(_is_open(claim) and claim.runs)
        for claim in report.claims
    }
    outputs = [_Output(audit, i, errors[i] if errors else None, spans[i], verdicts) for i in order]
    free = [axis for axis, (lo, hi) in enumerate(audit.box) if lo < hi] or [0]
    remarks = []
    with np.errstate(all="ignore"):
        if len(free) == 2:
            columns = [output.maps(free) for output in outputs]
        else:
            each = _MOST_COLUMNS // len(outputs)
            columns = [out.curves(axis) for out in outputs for axis in out.liveliest(free)[:each]]
    if len(free) > 2:
        centre = "the witness" if errors else "the centre of the domain"
        remarks.append(f"slices through {centre}: one of {len(free):,} inputs varies in each")
    held = [(name, lo) for name, (lo, hi) in zip(report.inputs, audit.box) if lo == hi]
    if held:
        remarks.append(plain("at " + ", ".join(f"{name} = {rounded(x)}" for name, x in held), 50))
    if len(order) < count:
        remarks.append(f"the {'worst' if errors else 'first'} {len(order)} of {count:,} outputs")
    doubts = [
        f"{claim.id} {'is ' * (claim.verdict == 'undecided')}{verdicts[claim.id]}; check has the details"
        for claim in filter(_is_open, report.claims)
    ]
    return Chart(title(source), "; ".join(remarks), columns, (*doubts, *report.notes))


class _Bound(NamedTuple):
    """Its edges at each x of a line; NaN where it says nothing."""

    role: Role
    label: str
    low: Floats | float
    high: Floats | float


def _is_open(claim: ClaimResult) -> bool:
    return claim.verdict in ("fails", "undecided")


class _Output:
    """One output, seen along lines and planes through its witness, or else through the centre."""

    def __init__(
        self,
        audit: NetworkAudit,
        index: int,
        error: Enclosure | None,
        span: Sequence[float | None],
        verdicts: dict[str, str],
    ) -> None:
        self.audit, self.index, self.error, self.span = audit, index, error, span
        self.verdicts, self.settings, self.box = verdicts, audit.settings, audit.box
        self.anchor = np.array(error.witness if error else [lo / 2 + hi / 2 for lo, hi in self.box])
        self.title = f"output {index + 1}" if audit.network.outputs > 1 else ""

    def network(self, points: Floats) -> Floats:
        return self.audit.network.run(points, FLOAT64)[:, self.index]

    def target(self, points: Floats) -> Floats:
        return _formula((self.settings.targets or ())[self.index], points)

    def residual(self, points: Floats) -> Floats:
        """Never `network - target`, whose rounding can be larger than the error itself."""
        return self.audit.prover.sample([self.audit.residuals[self.index]], self.box, points)[:, 0]

    def along(self, axes: Sequence[int], f: Function) -> Function:
        """`f` of these inputs alone, with NaN for what cannot be drawn."""

        def batch(coordinates: Floats) -> Floats:
            points = np.tile(self.anchor, (len(coordinates), 1))
            points[:, axes] = coordinates
            return f(points)

        def restricted(coordinates: Floats) -> Floats:
            size = max(2**20 // max(len(self.anchor), self.audit.network.outputs), 1)
            starts = range(0, len(coordinates), size)
            values = np.concatenate([batch(coordinates[i : i + size]) for i in starts])
            return np.where(np.abs(values) <= _LARGEST, values, np.nan)

        return restricted

    def liveliest(self, axes: Sequence[int]) -> list[int]:
        """The inputs in order of how much the error, and then the network, changes along each."""
        fractions = np.random.default_rng(0).random(48)
        # Of very many inputs, only some are tried.
        tried = axes[:: -(-len(axes) // 64)]

        def change(axis: int) -> list[float]:
            x = between(*self.box[axis], fractions)[:, None]
            functions = [self.residual, self.network] if self.error else [self.network]
            ends = (_ends(self.along([axis], f)(x)) for f in functions)
            return [float(f"{lo - hi:.2g}") for lo, hi in ends]

        return sorted(tried, key=change)

    def curves(self, axis: int) -> Column:
        side, at = self.box[axis], self.anchor[axis]
        across, grid = self._axis(axis), between(*side, np.linspace(0, 1, 301))

        def curve(role: Role, label: str, f: Function) -> Trace:
            return Trace(role, label, *envelope(self.along([axis], f), side, at))

        bounds = list(self._bounds(axis, grid))
        network = curve("network", "network, sampled", self.network)
        if not self.error:
            middle = sum(_ends(network.y)) / 2
            return Column(self.title, [_panel(across, "value", [network], grid, bounds, middle)])
        values = [network, curve("target", self._target_label, self.target), *self._knots()]
        height = self.along([axis], self.residual)(np.array([[at]]))
        errors = [curve("error", "error, sampled", self.residual), self._witness([axis], height)]
        lower = _panel(across, _ERROR, errors, grid, bounds, 0.0)
        return Column(
            self.title, [_panel(across, "value", values, grid, [], values[0].y[0]), lower]
        )

    def _knots(self) -> Iterator[Trace]:
        """Where the pieces of a one-input network meet: in its first layer that does not clip."""
        network, ((lo, hi), *others) = self.audit.network, self.box
        if (
            others
            or network.depth < 2
            or (network.depth > 2 and not isinstance(self.audit.theory, Approx))
        ):
            return
        ends, earlier, random = np.array([[lo], [hi]]), np.array([lo, hi]), np.random.default_rng(0)
        for count in range(1, min(network.depth - 1, CLIP_LAYERS + 1) + 1):
            found = knots_along(network.layers, ends, [network.neurons + 2] * count, random)[:, 0]
            x, earlier = np.setdiff1d(found, earlier), found
            if len(x) > 1 or network.widths[count] > _CLIPPING_NEURONS:
                break
        if len(x) > _MOST_KNOTS:
            yield Trace("knots", f"{len(x):,} knots (too many to mark)")
        elif len(x):
            marks = np.column_stack([x, self.network(x[:, None])]).repeat(2, axis=0)
            marks[1::2] = np.nan
            yield Trace("knots", counted(len(x), "knot"), *marks.T)

    def maps(self, axes: Sequence[int]) -> Column:
        sides, at = [self.box[axis] for axis in axes], self.anchor[axes].tolist()
        x, y = map(self._axis, axes)
        marks = []
        values = extremes(self.along(axes, self.network), sides, at, climb=False)
        heats = [Heat(Axis.around("network, sampled", *_ends(values)), values, signed=False)]
        if self.error:
            errors = extremes(self.along(axes, self.residual), sides, at, climb=True)
            scale = Axis.around(_ERROR, *_ends(np.append(errors, 0.0)))
            heats.append(Heat(scale, errors, signed=True))
            marks = [
                Trace("target", self._target_label),
                Trace("error", "each cell: its worst sample"),
                self._witness(axes, np.array(at[1:])),
            ]
        marks += [
            Trace(bound.role, bound.label) for bound in self._bounds(axes[0], np.array(at[:1]))
        ]
        return Column(self.title, [Panel(x, y, marks, heat) for heat in heats])

    @property
    def _target_label(self) -> str:
        spelled = self.settings.target_text
        return f"target {plain(spelled[self.index], 200)}" if spelled else "target"

    def _axis(self, axis: int) -> Axis:
        return Axis.around(plain(self.settings.names[axis], 20), *self.box[axis])

    def _witness(self, axes: Sequence[int], height: Floats) -> Trace:
        assert self.error
        label = f"witness: |error| ≥ {below(self.error.lower)}"
        return Trace("witness", label, self.anchor[axes[:1]], height)

    def _bounds(self, axis: int, x: Floats) -> Iterator[_Bound]:
        def on_the_line(f: Function) -> Floats:
            return self.along([axis], f)(x[:, None])

        if not self.error:
            lo, hi = self.span
            label = f"proved range [{below(lo)}, {above(hi)}]"
            yield _Bound("proved", label, *(np.nan if end is None else end for end in (lo, hi)))
            return
        if (upper := self.error.upper) is None:
            yield _Bound("proved", "no upper bound is proved", np.nan, np.nan)
        else:
            yield _Bound("proved", f"proved: |error| ≤ {above(upper)}", -upper, upper)
        if np.isfinite(theory := on_the_line(self._theory)).any():
            lo, hi = _ends(theory)
            label = f"theory's bound {'up to ' * (lo < hi)}{above(hi)}"
            yield _Bound("theory", label, -theory, theory)
        tol, side, asked = self.settings.tol, self.settings.side, []
        if tol:
            asked.append(f"tol {self._spelled(tol)} {self.verdicts['tol']}")
        if side:
            asked.append(f"side {side} {self.verdicts['side']}")
        if asked:
            high = on_the_line(lambda points: _formula(tol, points)) if tol else np.nan
            edges = 0.0 if side == "above" else -high, 0.0 if side == "below" else high
            yield _Bound("tol", "; ".join(asked), *edges)

    def _theory(self, points: Floats) -> Floats:
        """The least of the theory's bounds that speak of each point."""
        least = np.full(len(points), np.nan)
        for limit in self.audit.error_limits:
            if limit.quantity is self.audit.residuals[self.index]:
                lo, hi = np.array(limit.box or self.box).T
                inside = ((lo <= points) & (points <= hi)).all(axis=1)
                bound = (
                    _formula(limit.bound, points) if isinstance(limit.bound, Expr) else limit.bound
                )
                least = np.fmin(least, np.where(inside, bound + limit.allowance, np.nan))
        return least

    def _spelled(self, formula: Expr) -> str:
        if is_constant(formula):
            return rounded(min(float(_formula(formula, self.anchor[None])[0]), _LARGEST))
        return plain((short_text([formula], self.settings.names) or ["..."])[0], 22)


def _formula(formula: Expr, points: Floats) -> Floats:
    return floats.sample([formula], points)[:, 0]


def _ends(values: Floats) -> tuple[float, float]:
    known = values[np.isfinite(values)]
    return (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)


def _panel(
    across: Axis, name: str, curves: list[Trace], x: Floats, bounds: Sequence[_Bound], origin: float
) -> Panel:
    """Scaled to the curves and the origin, and to those bounds that would not flatten them."""
    shown = [np.array([origin]), *(curve.y for curve in curves)]
    lo, hi = (origin + _REACH * (end - origin) for end in _ends(np.concatenate(shown)))
    lines = [np.concatenate([bound.low + 0 * x, [np.nan], bound.high + 0 * x]) for bound in bounds]
    shown += [y[(lo <= y) & (y <= hi)] for y in lines]
    up = Axis.around(name, *_ends(np.concatenate(shown)), margin=0.07)
    traces, far = list(curves), 10 * (up.hi - up.lo)
    for (role, label, _, _), y in zip(bounds, lines):
        if ((up.lo <= y) & (y <= up.hi)).any():
            y = np.clip(y, up.lo - far, up.hi + far)
            traces.append(Trace(role, label, np.concatenate([x, [np.nan], x]), y))
        else:
            traces.append(Trace(role, label + " (off scale)" * bool(np.isfinite(y).any())))
    return Panel(across, up, traces)
