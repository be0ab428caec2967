"""Families of curves through a few marked points, with their bounds."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.axis import Axis as Ruler
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter
from matplotlib.transforms import Bbox, ScaledTranslation

from nnbuild.views.plots import paper
from nnbuild.views.plots.blocks import text_length
from nnbuild.views.plots.pictures import SUPERSCRIPTS, Axis

# Okabe and Ito's colours. Seven of them and six markers give 42 pairs.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "black")
_MARKERS = "os^DvP"
_DASHES = {"true bound": (4, 2), "printed bound": (1, 1.5)}
_SIDES = ((1, 0), (1, 1), (1, -1), (-1, 0), (-1, 1), (-1, -1), (0, 1), (0, -1))
"""Where a point's label may go, in order of preference."""
MOST_CURVES = 14
_MOST_LABELS = 12
_LEGEND: dict[str, Any] = paper.BARE_LEGEND | {"bbox_to_anchor": (0.5, 0), "borderaxespad": 0}
_LEGEND |= {"columnspacing": 0.9, "handlelength": 1.7, "handletextpad": 0.5}
_LABEL: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "center_baseline"}


class Point(NamedTuple):
    x: float
    y: float
    proved: bool = True
    """If not, its error is only a lower bound."""
    label: str = ""


Curves = Mapping[str, Sequence[Point]]


class AxisScale(NamedTuple):
    name: str
    log: bool = True
    powers: bool = False
    """Whether even large ticks are written as powers of ten."""
    names: Sequence[str] = ()
    """What stands at 0, 1, 2 and so on, if the values are not numbers."""


class CurveFamily(NamedTuple):
    curves: Curves
    x: AxisScale
    y: AxisScale
    bounds: Mapping[str, Curves] = {}
    """Each takes the colour of the curve of its name. With no curves it is only in the legend."""
    note: str = ""


def write(curves: Curves, title: str, size: str, path: Path, inches: float, dpi: int) -> None:
    """Size against proved error."""
    error = AxisScale("proved bound on the sup error", powers=True)
    paper.write(page_of([CurveFamily(curves, error, AxisScale(size))], title, inches, dpi), path)


def page_of(
    families: Sequence[CurveFamily], title: str, inches: float = 3.4, dpi: int = 300
) -> Figure:
    """Two families to a row, each so many inches wide."""
    across, rows = min(len(families), 2), -(-len(families) // 2)
    with paper.styled():
        page = Figure(dpi=dpi)
        page.set_layout_engine("constrained", wspace=0.06, hspace=0.05)
        page.suptitle(title := textwrap.fill(title, int(across * inches * 15)), fontsize=8)
        places = [page.add_subplot(rows, across, k + 1) for k in range(len(families))]
        feet = [_draw(axes, family, inches) for axes, family in zip(places, families)]
        foot = sum(max(feet[k : k + 2]) for k in range(0, len(feet), 2))
        head = 0.3 + 0.15 * title.count("\n")
        page.set_size_inches(across * inches, head + rows * (1.2 + 0.36 * inches) + foot)
        page.align_ylabels()
        # Labels keep clear of lines, so the layout must be final before they are placed.
        page.draw_without_rendering()
        page.set_layout_engine("none")
        for axes, family in zip(places, families):
            _label(axes, family.curves)
        return page


def _draw(axes: Axes, family: CurveFamily, inches: float) -> float:
    """Returns the height of its legend."""
    curves, handles = family.curves, []
    for (name, points), colour, marker in zip(curves.items(), cycle(_COLOURS), cycle(_MARKERS)):
        look: dict[str, Any] = {"color": colour, "marker": marker, "markersize": 3.2}
        handles += axes.plot(*list(zip(*points))[:2], label=name, linewidth=1.0, **look)
        for point in points:
            if not point.proved:
                axes.plot(point.x, point.y, markerfacecolor="white", zorder=3, **look)
        for kind, bounds in family.bounds.items():
            if line := bounds.get(name):
                lone = "_" if len(line) == 1 else ""
                axes.plot(*list(zip(*line))[:2], color=colour, marker=lone, **_stroke(kind))
    lines = (points for each in (curves, *family.bounds.values()) for points in each.values())
    drawn = [point for points in lines for point in points]
    axes.set(xscale="log" if family.x.log else "linear", yscale="log")
    axes.set_xlim(_rule(axes.xaxis, family.x, [point.x for point in drawn]))
    axes.set_ylim(_rule(axes.yaxis, family.y, [point.y for point in drawn]))
    paper.open_frame(axes)
    named = [each for each, name in zip(handles, curves) if name and len(curves) <= MOST_CURVES]
    strokes = [
        Line2D([], [], color="0.3", label=kind, **_stroke(kind), visible=bool(bounds))
        for kind, bounds in family.bounds.items()
    ]
    strokes += [Line2D([], [], label=family.note, visible=False)] * bool(family.note)
    ticks = max((tick.get_text().count("\n") for tick in axes.get_xticklabels()), default=0)
    top = drop = 28.0 + 9 * (family.x.name.count("\n") + ticks)
    for entries in filter(None, (named, strokes)):
        drop += _legend(axes, entries, drop, 72 * inches - 50)
    return (drop - top) / 72


def _stroke(kind: str) -> dict[str, Any]:
    return {"linewidth": 0.8, "dashes": _DASHES.get(kind, (1, 0)), "zorder": 1.9}


def _legend(axes: Axes, entries: list[Line2D], drop: float, room: float) -> float:
    """So many points below the axes, to be read across. Returns its height in points."""

    def columns(count: int) -> list[list[Line2D]]:
        return [entries[first::count] for first in range(count)]

    def width(column: list[Line2D]) -> float:
        return max(text_length(str(each.get_label()), 7) for each in column) + 22

    for each in entries:
        each.set_label(textwrap.fill(str(each.get_label()), int(room / 4)))
    fitting = (k for k in range(1, len(entries) + 1) if sum(map(width, columns(k))) <= room)
    rows = -(-len(entries) // max(fitting, default=1))
    count = -(-len(entries) // rows)
    if earlier := axes.get_legend():
        axes.add_artist(earlier).set_clip_on(False)
    handles = [each for column in columns(count) for each in column]
    lowered = axes.transAxes + ScaledTranslation(0, -drop / 72, axes.figure.dpi_scale_trans)
    axes.legend(handles=handles, ncols=count, bbox_transform=lowered, **_LEGEND)
    return 11.0 * (rows + sum(str(each.get_label()).count("\n") for each in entries))


def _label(axes: Axes, curves: Curves) -> None:
    """As many points as can be marked clear of every line, point and other mark."""
    lines = [line.get_path().transformed(axes.transData) for line in axes.lines]
    pixels = axes.figure.dpi / 72
    vertices = (vertex for line in lines for vertex, _ in line.iter_segments(simplify=False))
    taken = [Bbox([vertex, vertex]).padded(2 * pixels) for vertex in vertices]
    for points, colour in zip(curves.values(), cycle(_COLOURS)):
        for point in points[:: -(-len(points) // _MOST_LABELS)]:
            for offset, box in _places(axes, point, pixels) if point.label else ():
                crossed = (line.intersects_bbox(box, filled=False) for line in lines)
                if not box.count_overlaps(taken) and not any(crossed):
                    taken.append(box)
                    axes.annotate(point.label, point[:2], offset, size=6, color=colour, **_LABEL)
                    break


def _places(axes: Axes, point: Point, pixels: float) -> Iterator[tuple[tuple[float, float], Bbox]]:
    """Within the axes: the offset of a label's centre in points, and its box in pixels."""
    x, y = axes.transData.transform(point[:2]) / pixels
    width, height = text_length(point.label, 6) + 1, 6
    for right, up in _SIDES:
        dx, dy = right * (width / 2 + (2.2 if up else 3.5)), up * (height / 2 + 2.2)
        edges = x + dx - width / 2, y + dy - height / 2, width, height
        box = Bbox.from_bounds(*(pixels * each for each in edges))
        if axes.bbox.count_contains(box.corners()) == 4:
            yield (dx, dy), box


def _rule(ruler: Ruler, scale: AxisScale, values: Sequence[float]) -> tuple[float, float]:
    """Returns its ends. Matplotlib's own labels are math text, which is off for users' text's sake."""
    label = scale.name
    if scale.log:
        ends = _span(values)
        ticks = _round_values(*map(math.log10, ends), powers=scale.powers)
    elif scale.names:
        ends, room = (-0.5, len(scale.names) - 0.5), max(44 // len(scale.names), 5)
        ticks = {k: textwrap.fill(name, room) for k, name in enumerate(scale.names)}
    else:
        axis = Axis.around(scale.name, min(values), max(values), margin=0.07)
        axis = Axis(axis.name, axis.lo, axis.hi, whole=all(x == int(x) for x in values))
        ends, ticks, label = (axis.lo, axis.hi), axis.ticks(8), axis.label
    ruler.set_label_text(label)
    paper.mark(ruler, ticks)
    ruler.set_minor_formatter(NullFormatter())
    ruler.set_tick_params(which="minor", length=0)
    return ends


def _span(values: Sequence[float]) -> tuple[float, float]:
    """With a margin, and long enough to hold two round values."""
    lo, hi = math.log10(min(values)), math.log10(max(values))
    margin = max(0.07 * (hi - lo), (0.8 - (hi - lo)) / 2)
    return 10 ** max(lo - margin, -307), 10 ** min(hi + margin, 307)


def _round_values(lo: float, hi: float, *, powers: bool) -> dict[float, str]:
    """Between two logarithms."""
    ticks, powers = {}, powers or lo < -1 or hi > 6.5
    step = math.ceil((hi - lo) / 8) or 1
    for power in range(math.floor(lo / step) * step, math.ceil(hi) + 1, step):
        for digit in (1, 2, 5) if hi - lo < (2 if powers else 2.7) else (1,):
            if lo <= power + math.log10(digit) <= hi:
                value = digit * 10.0**power
                scientific = f"{digit}×10".removeprefix("1×") + str(power).translate(SUPERSCRIPTS)
                ticks[value] = scientific if powers else f"{value:,.7g}"
    return ticks
