"""Claims about a network's size."""

from collections.abc import Iterator, Mapping
from typing import Any

from nnbuild.core.model import Model
from nnbuild.core.network import Network
from nnbuild.core.report import ClaimResult, Figure, StepOutline
from nnbuild.core.standing import ClaimVerdict
from nnbuild.make.claims import Size, SizeClaim


def measure(network: Model, name: str) -> Size:
    widths = network.widths
    hidden = {"wid1": widths[1], "widH": widths[-2], "width": max(widths[1:-1], default=0)}
    named: dict[str, Size] = {"layers": widths, **hidden}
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
    figures = _figure(measured), _figure(claim.true), _figure(printed)
    note = "the printed figure is a lower bound" if claim.relation == ">=" else None
    return ClaimResult(claim.id, *figures, verdict, note=note, relation=claim.relation)


def judge_limits(model: Model, limits: Mapping[str, int]) -> Iterator[ClaimResult]:
    for name, ceiling in limits.items():
        measured = measure(model, name)
        assert isinstance(measured, int)
        verdict: ClaimVerdict = "holds" if measured <= ceiling else "fails"
        yield ClaimResult(f"limits.{name}", measured, ceiling, None, verdict)


def _figure(size: Size | float | None) -> Figure:
    if isinstance(size, tuple):
        return list(size)
    return size if size is not None and abs(size) < 1e308 else None


def size_fields(model: Model) -> dict[str, Any]:
    """The fields of a report that describe the model itself."""
    return {
        "depth": model.depth,
        "layers": list(model.widths),
        "params": model.params,
        "nonzeros": model.nonzeros,
        "neurons": model.neurons,
        "dtype": str(model.dtype),
        "steps": step_outlines(model),
    }
