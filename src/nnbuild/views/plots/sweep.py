"""Size against proved error, on logarithmic axes."""

import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis as Ruler
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from nnbuild.errors import InputError
from nnbuild.formats.files import replacing
from nnbuild.sweeps import Sweep
from nnbuild.views.plots.paper import STYLE, UNDATED
from nnbuild.views.plots.pictures import SUPERSCRIPTS, counted, plain
from nnbuild.views.sweep import spelled

# Okabe and Ito's colours. Seven of them and six markers give 42 pairs.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "black")
_MARKERS = "os^DvP"
_MOST_CURVES = 14
_MOST_LABELS = 12


class Point(NamedTuple):
    error: float
    size: int
    proved: bool = True
    """If not, `error` is only a lower bound."""
    label: str = ""


Curves = Mapping[str, Sequence[Point]]


def save(found: Sweep, size: str, path: Path) -> list[str]:
    """Draws a curve along the key with the most values, and returns warnings."""
    counts = {key: len({spelled(c.values[key]) for c in found.cells}) for key in found.keys}
    along = max(reversed(found.keys), key=counts.__getitem__)
    curves: dict[str, list[Point]] = {}
    for cell in found.cells:
        if cell.report and (error := cell.report.error):
            shown = {key: plain(spelled(value), 30) for key, value in cell.values.items()}
            proved = error.upper is not None
            point = Point(
                error.upper or error.lower, getattr(cell.report, size), proved, shown[along]
            )
            if point.error and point.size:
                name = ", ".join(
                    f"{plain(key, 30)} = {shown[key]}" for key in shown if key != along
                )
                curves.setdefault(name, []).append(point)
    if not curves:
        raise InputError("nothing to draw: no cell has an error and a size above 0", str(path))
    labelled = f"; points are marked with {plain(along, 30)}"
    write(curves, plain(found.source, 100) + labelled, size, path)
    absent = len(found.cells) - sum(map(len, curves.values()))
    said = [f"the plot leaves out {counted(absent, 'cell')} with no error or size above 0"] * bool(
        absent
    )
    if len(curves) > _MOST_CURVES:
        said.append(f"the plot has no legend, as it has more than {_MOST_CURVES} curves")
    return said


def write(
    curves: Curves, title: str, size: str, path: Path, inches: float = 3.4, dpi: int = 300
) -> None:
    kind = path.suffix.lower().removeprefix(".")
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        names = [name for name in curves if name] if len(curves) <= _MOST_CURVES else []
        across = max(1, min(3, int(inches * 17 / (max(map(len, names), default=0) + 6))))
        page = Figure(
            (inches, 1.5 + 0.36 * inches + 0.15 * -(-len(names) // across)), layout="constrained"
        )
        axes = page.subplots()
        page.suptitle(textwrap.fill(title, int(inches * 15)), fontsize=8)
        _draw(axes, curves, size)
        if names:
            page.legend(loc="outside lower center", ncols=across, frameon=False, columnspacing=1.2)
        with replacing(path) as file:
            page.savefig(file, format=kind, dpi=dpi, metadata=UNDATED[kind])


def _draw(axes: Axes, curves: Curves, size: str) -> None:
    everything = [point for points in curves.values() for point in points]
    for (name, points), colour, marker in zip(curves.items(), cycle(_COLOURS), cycle(_MARKERS)):
        look: dict[str, Any] = {
            "color": colour,
            "marker": marker,
            "markersize": 3.2,
            "linewidth": 1.0,
        }
        axes.loglog(
            *list(zip(*points))[:2], label=name, zorder=2 + 1 / (1 + len(axes.lines)), **look
        )
        for point in points:
            if not point.proved:
                axes.plot(point.error, point.size, markerfacecolor="white", zorder=3, **look)
    _rule(axes.xaxis, axes.set_xlim(*_span([point.error for point in everything])), powers=True)
    _rule(axes.yaxis, axes.set_ylim(*_span([point.size for point in everything])), powers=False)
    proved = [point.proved for point in everything]
    what = "proved bound on the sup error" + " (hollow: only a lower bound)" * (not all(proved))
    axes.set(xlabel=what if any(proved) else "lower bound on the sup error", ylabel=size)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92", linewidth=0.5)
    axes.set_axisbelow(True)
    _label(axes, curves)


def _label(axes: Axes, curves: Curves) -> None:
    """As many points as can be marked without one mark on another."""
    taken: list[tuple[float, float]] = []
    for points, colour in zip(curves.values(), cycle(_COLOURS)):
        for point in points[:: -(-len(points) // _MOST_LABELS)]:
            x, y = axes.transLimits.transform(axes.transScale.transform(point[:2]))
            if point.label and all(
                abs(x - a) > 0.03 + 0.02 * len(point.label) or abs(y - b) > 0.06 for a, b in taken
            ):
                taken.append((x, y))
                axes.annotate(
                    point.label,
                    point[:2],
                    (2.5, 2.5),
                    textcoords="offset points",
                    fontsize=6,
                    color=colour,
                )


def _span(values: Sequence[float]) -> tuple[float, float]:
    """With a margin, and long enough to hold two round values."""
    lo, hi = math.log10(min(values)), math.log10(max(values))
    margin = max(0.07 * (hi - lo), (0.8 - (hi - lo)) / 2)
    return 10 ** max(lo - margin, -307), 10 ** min(hi + margin, 307)


def _rule(ruler: Ruler, span: tuple[float, float], *, powers: bool) -> None:
    """Matplotlib's own labels are in its math text, which is off so that users' text is safe."""
    lo, hi = map(math.log10, span)
    ticks = {}
    for power in range(math.floor(lo), math.ceil(hi) + 1, math.ceil((hi - lo) / 8) or 1):
        for digit in (1, 2, 5) if hi - lo < (2 if powers else 2.7) else (1,):
            if lo <= power + math.log10(digit) <= hi:
                value = digit * 10.0**power
                scientific = f"{digit}×10".removeprefix("1×") + str(power).translate(SUPERSCRIPTS)
                ticks[value] = scientific if powers or value < 1 else f"{value:,.0f}"
    ruler.set_ticks(list(ticks), list(ticks.values()))
    ruler.set_minor_formatter(NullFormatter())
    ruler.set_tick_params(labelsize=7, length=2.5, width=0.6, pad=2)
    ruler.set_tick_params(which="minor", length=0)
