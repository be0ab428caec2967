"""The chapter's figures, drawn anew from built networks."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from nnbuild.core.errors import InputError, unknown
from nnbuild.core.layer import Floats
from nnbuild.make.nodes.squares import Phi, PhiK, Sqr
from nnbuild.spec.opening import open_source
from nnbuild.views.plots.pictures import Axis, Chart, Column, Diagram, Heat, Panel, Picture, Stroke
from nnbuild.views.plots.tree import tree_diagram

_FAINTEST = -6
"""log10 of the least error that the contours tell from 0."""


def _square_error(node: Phi | PhiK, x: Floats) -> Floats:
    return np.abs(x**2 - node.build()(x)[:, 0])


def _phi_k_error() -> Chart:
    x, nodes = np.linspace(-2, 2, 200), [PhiK(k) for k in (1, 2, 5, 10, 15, 20)]
    curves = [Stroke("member", f"k = {n.k}", x, np.log10(_square_error(n, x))) for n in nodes]
    bounds = [Stroke("theory", "2^(−2k−2)", x[[0, -1]], np.log10([n.peak] * 2)) for n in nodes]
    up = Axis("|x² − Phi_k(x)|", math.floor(min(curve.y.min() for curve in curves)), 1, log=True)
    panel = Panel(Axis("x", -2, 2), up, [*curves, *bounds])
    subtitle = "bounded on [0, 1]; elsewhere the curves coincide"
    return Chart.of("The error of Phi_k, sampled at 200 points", subtitle, panel)


def _phi_contour() -> Chart:
    # The chapter's 100 values of x are too few for 64 teeth, and its 6 of eps blur the steps.
    x, powers = np.linspace(0, 1, 991), np.linspace(-4, 0, 201)
    errors = np.array([_square_error(Phi(10**power), x) for power in powers.tolist()])
    scale = Axis("|x² − Phi(x)|", _FAINTEST, -1, log=True)
    heat = Heat(scale, np.log10(np.maximum(errors, 10.0**_FAINTEST)), signed=False, bands=10)
    panel = Panel(Axis("x", 0, 1), Axis("eps", -4, 0, log=True), [], heat)
    return Chart.of("The error of Phi, sampled", "the darkest band reaches down to 0", panel)


def _sqr_depth() -> Chart:
    across, up = Axis("q", 2.1, 10), Axis("eps", 0.01, 4)
    qs, epsilons = (np.linspace(axis.lo, axis.hi, 100).tolist() for axis in (across, up))
    nodes = [Sqr(q, eps) for eps in epsilons for q in qs]
    # Networks with the same number of levels differ only in two scale factors: one of each is built.
    built = {count: node.build() for count, node in {node.levels: node for node in nodes}.items()}
    panels = {
        "built networks": [built[node.levels].depth for node in nodes],
        "the chapter's bound": [node.printed_sizes()["depth"][1] for node in nodes],
    }
    logs = {title: np.log10(np.array(each)).reshape(100, 100) for title, each in panels.items()}
    scale = Axis("log₁₀ depth", 0.3, math.ceil(10 * max(map(np.max, logs.values()))) / 10)
    bands = round(10 * (scale.hi - scale.lo))
    heats = {title: Heat(scale, each, signed=False, bands=bands) for title, each in logs.items()}
    columns = [Column(title, [Panel(across, up, [], heat)]) for title, heat in heats.items()]
    bound = "max(1 + (1 + (q/2) log₂(1/eps))/(q − 2), 2)"
    return Chart("The depth of Sqr(q, eps), and its bound", bound, columns)


def _diagram(spec: str) -> Diagram:
    return tree_diagram(open_source(spec))


FIGURES: dict[str, Callable[[], Picture]] = {
    "phi_k-error": _phi_k_error,
    "phi-contour": _phi_contour,
    "sqr-depth": _sqr_depth,
    "prd-diagram": partial(_diagram, "prd: {q: 3, eps: 0.1}"),
    "pwr-diagram": partial(_diagram, "pwr: {n: 3, q: 3, eps: 0.1}"),
    "pnm-diagram": partial(_diagram, "pnm: {coefficients: [4, 3, -2, 0.5], q: 3, eps: 0.1}"),
}


def chapter_figure(name: str) -> Picture:
    if name not in FIGURES:
        raise InputError(unknown("figure", name, FIGURES), "--figure")
    return FIGURES[name]()
