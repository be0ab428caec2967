"""What the theory bounds of the figures that a sweep tabulates."""

from nnbuild.core.report import Report
from nnbuild.spec.source import Source

BOUNDS = ("error_bound", "error_printed", "depth_printed", "params_printed")
"""A size has no true bound here: the theory knows it exactly."""


def bounds_of(source: Source, report: Report) -> dict[str, float]:
    if not (theory := source.theory):
        return {}
    claims = {claim.id.removeprefix(f"{theory.family}."): claim for claim in report.claims}
    found = {
        f"{size}_printed": claims[size].printed for size in ("depth", "params") if size in claims
    }
    claim, upper = claims.get(theory.error_id), report.error and report.error.upper
    # The claim may speak of another target, or, as Phi's does, of only a part of the domain.
    if (
        claim
        and source.settings.targets is theory.targets
        and isinstance(claim.measured, float)
        and (upper or 0.0) <= claim.measured
    ):
        found["error_printed"] = claim.printed
        if isinstance(claim.bound, float):
            found["error_bound"] = claim.bound + claim.allowance
    return {name: bound for name, bound in found.items() if isinstance(bound, int | float)}
