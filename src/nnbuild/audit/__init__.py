"""A source and what is claimed of it, to a report. The prover is imported once it is needed."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from nnbuild.errors import InputError, located
from nnbuild.proof.clock import Clock
from nnbuild.report import Report
from nnbuild.source import Source
from nnbuild.source.opening import SourceLike, open_source


def check(
    source: SourceLike,
    *,
    domain: Any = None,
    target: str | float | Sequence[str | float] | None = None,
    tol: str | float | None = None,
    side: Literal["above", "below", "either"] | None = None,
    limits: Mapping[str, float] | None = None,
    gap: float | None = None,
    timeout: float = 60.0,
) -> Report:
    """Audit a network or a spec. The first five options override the spec's settings.

    A claim that fails gives a report with that verdict; only bad input raises (`InputError`).
    """
    opened = open_source(source).overridden(
        domain=domain, target=target, tol=tol, side=side, limits=limits
    )
    return audit(opened, gap, Clock(timeout))


def audit(source: Source, gap: float | None, clock: Clock) -> Report:
    with located(source.name):
        if gap is not None and not 0 < gap <= 1:
            raise InputError(f"the gap must be above 0 and at most 1, not {gap}")
        source.model  # noqa: B018  (the time allowed is for proving, not for building)
        clock.restart()
        if source.is_cnn:
            from nnbuild.audit.cnn import CnnAudit

            return CnnAudit(source, gap, clock).report()
        from nnbuild.audit.network import Audit

        return Audit(source, gap, clock).report()
