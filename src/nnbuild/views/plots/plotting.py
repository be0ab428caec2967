"""Pictures of a network. `error`, `widths` and `tree` say what to draw, as the plain data of
`pictures`; `paper` and `terminal` draw it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, get_args

from nnbuild.core.clock import Clock
from nnbuild.core.contract import Demand
from nnbuild.core.errors import InputError, located, unknown
from nnbuild.spec.opening import SourceLike, open_source
from nnbuild.spec.source import Source
from nnbuild.views.plots.pictures import Picture
from nnbuild.views.plots.tree import tree_diagram
from nnbuild.views.plots.widths import widths_chart

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Kind = Literal["error", "widths", "tree", "rate"]


def picture(source: Source, kind: Kind, clock: Clock) -> Picture:
    if kind not in get_args(Kind):
        raise InputError(unknown("kind", kind, get_args(Kind)))
    with located(source.name):
        source.settings  # noqa: B018  (a bad setting is refused, whatever is drawn)
        if source.is_cnn and kind != "widths":
            from nnbuild.cnn import plots

            if kind == "tree":
                return plots.layers_diagram(source)
            return (plots.error_chart if kind == "error" else plots.rate_chart)(source, clock)
        if kind == "rate":
            raise InputError("the kind rate is for a cnn")
        if kind == "error":
            from nnbuild.views.plots.error import error_chart

            return error_chart(source, clock)
        return widths_chart(source) if kind == "widths" else tree_diagram(source)


def plot(
    source: SourceLike,
    kind: Kind = "error",
    *,
    domain: Any = None,
    target: str | float | Sequence[str | float] | None = None,
    tol: str | float | None = None,
    side: Literal["above", "below", "either"] | None = None,
    runs: Demand | None = None,
    limits: Mapping[str, float] | None = None,
    timeout: float | None = None,
) -> "Figure":
    """A matplotlib figure of a network's error, widths or tree. The options are those of `check`.

    The figure is not known to pyplot: write it with its own `savefig`.
    """
    from nnbuild.views.plots import paper

    with Clock(timeout).enforced() as clock:
        opened = open_source(source).overridden(
            domain=domain, target=target, tol=tol, side=side, runs=runs, limits=limits
        )
        drawn = picture(opened, kind, clock)
    return paper.figure(drawn)
