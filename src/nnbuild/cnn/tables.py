"""A CNN's findings, as headed lines of a report."""

from collections.abc import Iterator, Sequence

from nnbuild.core.digits import above, rounded
from nnbuild.core.errors import brief
from nnbuild.core.report import CnnFindings, ErrorCurve, Exactness, Report


def rows(report: Report) -> Iterator[tuple[str, str]]:
    found = report.cnn
    assert found
    if report.error and not report.target:
        yield "target", "the given ridge function"
    if found.columns:
        yield "domain", _box_by_column(found, report.domain)
    layers = f"{found.layout}, {found.shifts} shifts, J = {found.convolutions:,}"
    ridge = f"{found.units:,} units, L = {found.filter_length:,}"
    yield "cnn", f"{layers}, {found.taps:,} taps; {ridge}"
    yield "to ridge", _exactness(found.exactness)
    for part, scores in (found.scores or {}).items():
        rivals = {"CNN": scores.cnn, "linear": scores.linear, "persistence": scores.persistence}
        shown = ", ".join(f"{name} {rounded(x)}" for name, x in rivals.items() if x is not None)
        yield part, f"RMS: {shown} ({scores.windows:,} windows)"
    if found.curve:
        yield from _curve(found.curve)


def _box_by_column(found: CnnFindings, domain: Sequence[Sequence[float]]) -> str:
    sides = zip(found.columns or (), domain[:: found.length])
    listed = (f"{name} in [{rounded(lo, 3)}, {rounded(hi, 3)}]" for name, (lo, hi) in sides)
    return brief(f"the last {found.length} rows, with about {', '.join(listed)}", 400)


def _exactness(found: Exactness) -> str:
    if found.distance is None:
        return "no bound on the distance was found"
    how = "proved" if found.proved else "an estimate, not proved:"
    return f"{how} within {above(found.distance, 2)} on the whole box"


def _curve(curve: ErrorCurve) -> Iterator[tuple[str, str]]:
    errors = ", ".join(f"{size}: {rounded(e, 2)}" for size, e in zip(curve.sizes, curve.errors))
    yield "by units", f"{errors} ({curve.measure})"
    rate = f"g({curve.sizes[-1]}) = {rounded(curve.rates[-1], 3)} in the paper's bound c0·v·g(m)"
    if curve.implied_constant is not None:
        rate += f"; implied c0 = {rounded(curve.implied_constant, 3)}"
    yield "rate", rate
    indices = f"approximation coefficient {rounded(curve.coefficient, 3)}"
    if curve.slope is not None and curve.rate_slope is not None:
        yield "slope", f"{curve.slope:.2f} measured, {curve.rate_slope:.2f} for the rate (log-log)"
        indices += f", Fréchet similarity {curve.similarity:.2f}"
    yield "indices", f"{indices} (our definitions of the paper's two names)"
