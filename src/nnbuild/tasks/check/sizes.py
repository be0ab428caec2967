"""Claims about a network's size."""

from nnbuild.core.model import Model
from nnbuild.core.network import Network
from nnbuild.core.report import ClaimResult, Figure, StepOutline
from nnbuild.core.standing import ClaimVerdict
from nnbuild.make.claims import Size, SizeClaim


def measure(network: Model, name: str) -> Size:
    widths = network.widths
    named: dict[str, Size] = {
        "layers": widths,
        "wid1": widths[1],
        "widH": widths[-2],
        "width": max(widths[1:-1], default=0),
    }
    size: Size = named[name] if name in named else getattr(network, name)
    return size


def step_outlines(model: object) -> list[StepOutline] | None:
    """None unless it is a network that its widths do not describe."""
    if not isinstance(model, Network) or model.is_plain:
        return None
    return [StepOutline(step.operation.name, step.outputs, [*step.reads]) for step in model.steps]


def judge_size(network: Model, claim: SizeClaim) -> ClaimResult:
    measured, printed = measure(network, claim.measure), claim.printed
    verdict: ClaimVerdict = "holds"
    if measured != claim.true:
        verdict = "fails"
    elif isinstance(measured, tuple) or isinstance(printed, tuple) or claim.relation == "=":
        verdict = "holds" if printed in (None, measured) else "erratum"
    elif printed is not None:
        excess = measured - printed if claim.relation == "<=" else printed - measured
        verdict = "holds" if excess <= 1e-8 * measured else "erratum"
    return ClaimResult(
        claim.id,
        _figure(measured),
        _figure(claim.true),
        _figure(printed),
        verdict,
        note="the printed figure is a lower bound" if claim.relation == ">=" else None,
        relation=claim.relation,
    )


def judge_limit(network: Model, name: str, ceiling: int) -> ClaimResult:
    measured = measure(network, name)
    assert isinstance(measured, int)
    return ClaimResult(
        f"limits.{name}", measured, ceiling, None, "holds" if measured <= ceiling else "fails"
    )


def _figure(size: Size | float | None) -> Figure:
    if isinstance(size, tuple):
        return list(size)
    return size if size is not None and abs(size) < 1e308 else None
