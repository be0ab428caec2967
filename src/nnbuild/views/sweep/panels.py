"""The curves of a sweep's figure."""

import re
from collections.abc import Sequence
from decimal import ROUND_CEILING, Decimal

from matplotlib.figure import Figure

from nnbuild.core.digits import counted, rounded
from nnbuild.core.errors import InputError
from nnbuild.tasks.sweep.results import Sweep, column_of
from nnbuild.views.plots.pictures import SUPERSCRIPTS, plain
from nnbuild.views.plots.sweep import MOST_CURVES, AxisScale, CurveFamily, Curves, Point, page_of
from nnbuild.views.sweep import words
from nnbuild.views.sweep.layout import MEASURES, Layout, Plot, bounds_on
from nnbuild.views.sweep.words import Row, is_number, number_in

_REACH = 1000
"""A bound that nobody named is drawn if it is at most this many times as high as the curves."""


def figure(found: Sweep, layout: Layout) -> tuple[Figure, list[str]]:
    """And warnings."""
    panels = _Panels(found, layout)
    families = [
        panels.family(plot._replace(x=x))
        for plot in layout.plots
        for x in ([plot.x] if plot.x else panels.counts)
    ]
    domain = plain(words.domain(found, lambda end: rounded(end, 6)), 80)
    title = words.subject(found) + f" on {_typeset(domain)}" * bool(domain)
    return page_of(families, title), [f"the plot {each}" for each in dict.fromkeys(panels.warnings)]


class _Panels:
    def __init__(self, found: Sweep, layout: Layout) -> None:
        self.layout, self.rows = layout, found.rows()
        self.warnings: list[str] = []
        self.counts = words.varying(found) or {column_of(found.keys[-1]): 1}
        self.shown = {key: self._typeset_column(key) for key in map(column_of, found.keys)}

    def _typeset_column(self, key: str) -> list[str]:
        entries = zip(self.rows, words.entries(self.rows, key))
        return [_typeset(x) if is_number(row[key]) else plain(x, 30) for row, x in entries]

    def family(self, plot: Plot) -> CurveFamily:
        y, asked, x = plot
        longest = max(reversed(self.counts), key=self.counts.__getitem__)
        along = x if x in self.shown else self.layout.along or longest
        across, places = self._across(x)
        if not (curves := self._curves(y, x, places, along)):
            raise InputError(f"nothing to draw: no cell has {y} and {x} above 0")
        if absent := len(self.rows) - sum(map(len, curves.values())):
            cells = counted(absent, "cell")
            self.warnings.append(f"leaves out {cells} with no error or size above 0")
        if len(curves) > MOST_CURVES:
            self.warnings.append(f"has no legend, as it has more than {MOST_CURVES} curves")
        bounds: dict[str, Curves] = {}
        for name in asked or bounds_on(y) * (self.layout.bounds and x in self.shown):
            kind, lines = MEASURES[name].kind, self._curves(name, x, places, along)
            if lines and not asked and _top(lines) > _REACH * _top(curves):
                top = _typeset(words.scientific(Decimal(_top(lines)), ROUND_CEILING))
                bounds[f"{kind} up to {top} (off scale)"] = {}
            elif lines:
                bounds[kind] = lines
        note = "" if x == along else f"points are marked with {_symbol(along)}"
        return CurveFamily(curves, across, AxisScale(_name(self.rows, y)), bounds, note)

    def _across(self, x: str) -> tuple[AxisScale, list[float | None]]:
        """The axis, and each cell's place on it."""
        values = [number_in(row, x) for row in self.rows]
        if x in MEASURES:
            places = [value if value and value > 0 else None for value in values]
            return AxisScale(_name(self.rows, x), powers=x.startswith("error")), places
        if not all(map(is_number, values)):
            names = list(dict.fromkeys(self.shown[x]))
            scale = AxisScale(_symbol(x), log=False, names=names)
            return scale, list(map(names.index, self.shown[x]))
        steps = sorted({*values})
        lo, hi = steps[0], steps[-1]
        is_even = len(steps) > 2 and hi - steps[-2] < 1.5 * (steps[1] - lo)
        return AxisScale(_symbol(x), lo > 0 and hi >= 8 * lo and not is_even, lo < 1), values

    def _curves(self, y: str, x: str, places: list[float | None], along: str) -> Curves:
        curves: dict[str, list[Point]] = {}
        others = [key for key in self.shown if key != along]
        for index, (row, place) in enumerate(zip(self.rows, places)):
            if place is not None and (height := number_in(row, y) or 0) > 0:
                name = ", ".join(f"{_symbol(key)} = {self.shown[key][index]}" for key in others)
                proved = "error" not in (x, y) or row["error_upper"] is not None
                label = "" if x == along else self.shown[along][index]
                curves.setdefault(name, []).append(Point(place, height, proved, label))
        return {name: sorted(line) if x == along else line for name, line in curves.items()}


def _top(curves: Curves) -> float:
    return max(point.y for points in curves.values() for point in points)


def _name(rows: Sequence[Row], name: str) -> str:
    quantity, kind = MEASURES[name]
    if name != "error":
        return quantity if kind == "built" else f"{quantity}, {kind}"
    proved = {row["error_upper"] is not None for row in rows if row["error_lower"] is not None}
    if True not in proved:
        return "lower bound on the sup error"
    return "proved bound on the sup error" + "\n(hollow: only a lower bound)" * (False in proved)


def _symbol(key: str) -> str:
    return "ε" if key.lower() == "eps" else plain(key, 30)


def _typeset(numbers: str) -> str:
    text = re.sub(r"(?<![\d.])1×", "", numbers.replace("e", "×10^").replace(" x ", " × "))
    return re.sub(r"\^(-?\d+)", lambda it: it[1].translate(SUPERSCRIPTS), text).replace("-", "−")
