"""Claims about a CNN's shape, against the layout that its spec names."""

from collections.abc import Iterator

from nnbuild.cnn.core.model import CNN, ConvNet, FilterShape
from nnbuild.cnn.filters.layouts import Plan, bias_shapes, count_params
from nnbuild.cnn.request import Request
from nnbuild.core.report import ClaimResult, Figure


def plan_of(cnn: CNN, request: Request) -> Plan:
    """The layout that the weights have, among those that the spec allows; else the first of those."""
    stored = request.ridge or cnn.ridges[-1][0]
    plans = request.plans(request.units or stored.units)
    return next(
        (plan for plan in plans if _expected(plan, cnn.nets[0]) == cnn.nets[0].shapes), plans[0]
    )


def _expected(plan: Plan, net: ConvNet) -> list[FilterShape]:
    return plan.shapes(first_taps=net.shapes[0][2])


def longest_filter(cnn: CNN, plan: Plan) -> int:
    """The paper's merging layer has a length of its own, so it counts only where it stands alone."""
    merges = plan.layout == "common" or (plan.layout == "concat" and plan.channels > 1)
    return max(taps for net in cnn.nets for *_, taps in net.shapes[merges:] or net.shapes)


def shape_claims(cnn: CNN, plan: Plan) -> Iterator[ClaimResult]:
    def claim(name: str, measured: Figure, bound: Figure, holds: bool) -> ClaimResult:
        return ClaimResult(f"cnn.{name}", measured, bound, None, "holds" if holds else "fails")

    def widths(shapes: list[FilterShape]) -> list[int]:
        return [channels * width for channels, width in bias_shapes(shapes, plan.length)]

    expected = [_expected(plan, net) for net in cnn.nets]
    depth, planned = max(len(net.layers) for net in cnn.nets), max(map(len, expected))
    yield claim("depth", depth, planned, depth <= planned)
    taps, allowed = longest_filter(cnn, plan), plan.long if plan.layout == "single" else plan.taps
    yield claim("taps", taps, allowed, taps <= allowed)
    pairs = [(widths(net.shapes), widths(shapes)) for net, shapes in zip(cnn.nets, expected)]
    found, wanted = max(pairs, key=lambda pair: pair[0] != pair[1])
    yield claim("widths", found, wanted, found == wanted)
    params = sum(count_params(shapes, plan.length) for shapes in expected)
    yield claim("params", cnn.params, params, cnn.params <= params)
