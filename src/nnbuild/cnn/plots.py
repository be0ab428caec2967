"""Pictures of a CNN. Every curve comes from running its convolutions."""

import math
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from nnbuild.cnn.audit.audit import CnnAudit
from nnbuild.cnn.audit.scores import predict, unscored
from nnbuild.cnn.held_out import held_out_windows
from nnbuild.cnn.node import Cnn
from nnbuild.cnn.windows import score
from nnbuild.core.box import between
from nnbuild.core.clock import Clock
from nnbuild.core.digits import above, below, counted, rounded
from nnbuild.core.errors import InputError
from nnbuild.core.formula.floats import sample
from nnbuild.core.layer import Floats
from nnbuild.core.report import Enclosure, Report
from nnbuild.spec.source import Source
from nnbuild.tasks.check.checker import audit_of
from nnbuild.views.plots.pictures import (
    Axis,
    Block,
    Chart,
    Column,
    Diagram,
    Heat,
    Panel,
    Series,
    Trace,
    plain,
)
from nnbuild.views.plots.widths import sizes, title

_MOST_COLUMNS, _MOST_PANELS, _MOST_ROWS = 3, 6, 2000
_LARGEST = 1e300
_ERROR = "CNN − target"


@dataclass(frozen=True)
class LogAxis(Axis):
    """Positions are logarithms, and the ticks say the numbers themselves."""

    marks: tuple[float, ...] = ()

    @classmethod
    def holding(cls, name: str, values: Floats, marks: Floats) -> "LogAxis":
        lo, hi = math.log10(values.min()) - 0.12, math.log10(values.max()) + 0.12
        return cls(
            name, lo, hi, marks=tuple(x for x in marks.tolist() if lo <= math.log10(x) <= hi)
        )

    @property
    def label(self) -> str:
        return self.name

    def ticks(self, most: int) -> dict[float, str]:
        marks = self.marks or (10 ** ((self.lo + self.hi) / 2),)
        return {math.log10(x): rounded(x, 3) for x in marks[:: -(-len(marks) // (most + 2))]}


def error_chart(source: Source, clock: Clock) -> Chart:
    if source.task and not source.settings.targets:
        return _motion_chart(source)
    audit = audit_of(source, None, clock)
    assert isinstance(audit, CnnAudit)
    if np.abs(audit.box).max() > _LARGEST:
        raise InputError(f"the domain is too large to draw; keep it within ±{rounded(_LARGEST)}")
    report = audit.report()
    errors = report.errors or ([report.error] if report.error else [])
    index, error = max(enumerate(errors), key=lambda pair: pair[1].lower)
    view = _View(audit, index, error)
    free = [axis for axis, (lo, hi) in enumerate(audit.box) if lo < hi] or [0]
    remarks = [f"output {index + 1}, the worst of {len(errors)}"] * (len(errors) > 1)
    with np.errstate(all="ignore"):
        if len(free) == 2:
            columns = [view.maps(free)]
        else:
            columns = [view.slice(axis) for axis in view.liveliest(free)[:_MOST_COLUMNS]]
    if len(free) > 2:
        remarks.append(f"slices through the witness: one of {len(free):,} inputs varies in each")
    return Chart(title(source), "; ".join(remarks), columns, _doubts(report))


def _doubts(report: Report) -> tuple[str, ...]:
    words = {"fails": "fails", "undecided": "is undecided"}
    doubts = (
        f"{c.id} {words[c.verdict]}; check has the details"
        for c in report.claims
        if c.verdict in words
    )
    return (*doubts, *report.notes)


def _axis(name: str, *values: Floats, margin: float = 0.07) -> Axis:
    known = np.concatenate([each[np.isfinite(each)] for each in values])
    ends = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    return Axis.around(plain(name, 24), *ends, margin=margin)


class _View:
    """One output along lines and planes through its witness."""

    def __init__(self, audit: CnnAudit, index: int, error: Enclosure) -> None:
        self.output, self.box, self.names = audit.outputs[index], audit.box, audit.settings.names
        self.formula = audit.settings.targets[index] if audit.settings.targets else None
        self.error, self.anchor = error, np.array(error.witness)
        self.witness = f"witness: |error| ≥ {below(error.lower)}"
        self.proved = "no upper bound is proved"
        if error.upper is not None:
            self.proved = f"proved: |error| ≤ {above(error.upper)}, before a run's rounding"

    def _values(self, axes: list[int], coordinates: Floats) -> Floats:
        """The CNN and its target, with NaN for what cannot be drawn."""
        points = np.tile(self.anchor, (len(coordinates), 1))
        points[:, axes] = coordinates
        formula, output = self.formula, self.output
        target = sample([formula], points)[:, 0] if formula else output.intended_at(points)
        both = np.array([output.run(points), target])
        return np.where(np.abs(both) < _LARGEST, both, np.nan)

    def _line(self, axis: int, count: int) -> Floats:
        return between(*self.box[axis], np.linspace(0, 1, count))

    def liveliest(self, axes: list[int]) -> list[int]:
        def change(axis: int) -> float:
            return -float(np.ptp(np.subtract(*self._values([axis], self._line(axis, 5)[:, None]))))

        return sorted(axes[:: -(-len(axes) // 32)], key=change)

    def slice(self, axis: int) -> Column:
        x = np.union1d(self._line(axis, self.output.affordable(400)), self.anchor[axis])
        cnn, target = self._values([axis], x[:, None])
        across, error, at = (
            _axis(self.names[axis], x, margin=0),
            cnn - target,
            x == self.anchor[axis],
        )
        traces = [Trace("error", "error, sampled", x, error), Trace("proved", self.proved)]
        if (upper := self.error.upper) is not None and upper <= 3 * np.nanmax(np.abs(error)):
            edges = np.array([upper, upper, np.nan, -upper, -upper])
            traces[1] = Trace("proved", self.proved, x[[0, -1, 0, 0, -1]], edges)
        traces.append(Trace("witness", self.witness, x[at], error[at]))
        label = "target" if self.formula else "ridge function"
        values = [Trace("network", "CNN, sampled", x, cnn), Trace("target", label, x, target)]
        lower = Panel(across, _axis(_ERROR, np.zeros(1), *(trace.y for trace in traces)), traces)
        return Column("", [Panel(across, _axis("value", cnn, target), values), lower])

    def maps(self, axes: list[int]) -> Column:
        count = max(math.isqrt(self.output.affordable(120**2)), 16)
        lines = [self._line(axis, 2 * count + 1) for axis in axes]
        centres = np.stack(np.meshgrid(*(line[1::2] for line in lines)), axis=-1).reshape(-1, 2)
        cnn, target = self._values(axes, centres).reshape(2, count, count)
        error = cnn - target
        x, y = (_axis(self.names[axis], line, margin=0) for axis, line in zip(axes, lines))
        marks = [
            Trace("witness", self.witness, *self.anchor[axes, None]),
            Trace("proved", self.proved),
        ]
        heats = [
            Heat(_axis("CNN, sampled", cnn, margin=0), cnn, signed=False),
            Heat(_axis(_ERROR, error, np.zeros(1), margin=0), error, signed=True),
        ]
        return Column("", [Panel(x, y, marks, heat) for heat in heats])


def _motion_chart(source: Source) -> Chart:
    """Predicted against true, for each output, on the test rows."""
    cnn, task, held = source.cnn, source.task, source.cnn.held_out
    assert task and held
    try:
        _, test = held_out_windows(cnn, task)
    except InputError as error:
        raise InputError(f"the test rows cannot be drawn, because {error.cause}") from None
    rows = test.rows[:_MOST_ROWS].astype(float)
    predicted, linear = cnn.run(test.x), predict(cnn, held.linear, test.x)
    # A gap costs no window of one row, so rows that are missing there were drawn for another part.
    breaks = np.flatnonzero((np.diff(rows) > 1) & (cnn.length + task.horizon > 1)) + 1
    across, columns = _axis("row (test)", rows, margin=0), []
    for index, name in enumerate(task.outputs[:_MOST_PANELS]):
        ours, true = (each[:_MOST_ROWS, index] for each in (predicted, test.y))
        x, ours, true = (np.insert(each, breaks, np.nan) for each in (rows, ours, true))
        traces = [
            Trace("network", "predicted by the CNN", x, ours),
            Trace("target", "true", x, true),
        ]
        label = f"change in {name}" if task.difference else name
        columns.append(Panel(across, _axis(label, ours, true), traces))
    rivals = {"CNN": predicted, "linear": linear, "persistence": test.persistence}
    scores = [f"{name} {rounded(min(score(y, test.y), 1e308), 3)}" for name, y in rivals.items()]
    subtitle = f"{counted(task.horizon, 'row')} ahead; test RMS: "
    subtitle += ", ".join(scores[: 3 if task.horizon else 2])
    if len(columns) < cnn.outputs or len(rows) < len(test.rows):
        subtitle += f"; the first {counted(len(columns), 'output')} and {len(rows):,} windows"
    return Chart(title(source), subtitle, [Column("", columns)], wide=True)


def rate_chart(source: Source, clock: Clock) -> Chart:
    """The measured error against the number of units, beside the paper's rate."""
    report = audit_of(source, None, clock).report()
    if isinstance(source.tree, Cnn) and (lacking := unscored(source.cnn, source.tree.request)):
        raise InputError(lacking)
    if not report.cnn or not (curve := report.cnn.curve) or min(curve.errors) <= 0:
        raise InputError("--kind rate needs a CNN that was fitted, with errors above 0")
    units, errors = np.array(curve.sizes, float), np.array(curve.errors)
    theory = np.array(curve.rates) * np.exp(np.log(errors / curve.rates).mean())
    decades = 10.0 ** np.arange(-300, 300)
    slopes, subtitle = ["", ""], f"approximation coefficient {rounded(curve.coefficient, 3)}"
    if curve.similarity is not None:
        slopes = [f", slope {slope:.2f}" for slope in (curve.slope, curve.rate_slope)]
        subtitle += f", similarity {curve.similarity:.2f} (our definitions)"
    x = np.log10(units)
    traces = [
        Trace("error", curve.measure + slopes[0], x, np.log10(errors)),
        Trace("theory", "the paper's rate g(m), scaled to fit" + slopes[1], x, np.log10(theory)),
    ]
    up = LogAxis.holding("error", np.append(errors, theory), np.outer(decades, [1, 2, 5]).ravel())
    panel = Panel(LogAxis.holding("units, m", units, units), up, traces)
    return Chart(title(source), subtitle, [Column("", [panel])], _doubts(report))


def layers_diagram(source: Source) -> Diagram:
    """The layers of the first output's network, with runs of like ones as one block."""
    cnn = source.cnn
    blocks = [Block("linear", "Clip and scale", ("to [-1, 1]", "each input"), cnn.inputs)]
    for (out, into, taps), same in groupby(cnn.nets[0].shapes):
        name = counted(len(list(same)), "convolution")
        blocks.append(Block("network", name, (counted(taps, "tap"), f"channels: {into} to {out}")))
    blocks.append(Block("linear", "Readout", (), len(cnn.nets[0].readout)))
    subtitle = sizes(source) + f"; one of {cnn.outputs} like networks" * (cnn.outputs > 1)
    inputs = f"{cnn.channels}×{cnn.length} inputs"
    return Diagram(title(source), subtitle, Series([*blocks]), inputs, "output")
