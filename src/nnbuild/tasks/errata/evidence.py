"""What trying a claim yields, and the one rule that turns it into a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Outcome = Literal["holds", "refuted", "undecided", "broken"]
"""`broken`: the built network misses a true bound, so it cannot testify against the chapter."""
Verdict = Literal["holds", "typo", "false", "vacuous", "undecided", "broken"]


@dataclass(frozen=True)
class Instance:
    """A claim tried once, most often on one network and one domain."""

    subject: str
    outcome: Outcome
    finding: str
    spec: str | None = None
    """What to give `nnbuild check` to see it again."""
    witness: list[float] | None = None


@dataclass(frozen=True)
class Evidence:
    instances: Sequence[Instance]
    """Of the claim as printed."""
    mended: Sequence[Instance] = ()
    """Of the claim with an evident slip mended, if it has one."""
    vacuity: str | None = None
    """What shows that the printed bound does not shrink with eps, if anything does."""
    caveat: str | None = None
    """In what way this falls short of a proof on each instance."""
    table: dict[str, dict[str, float]] | None = None

    @property
    def counterexample(self) -> Instance | None:
        return next((each for each in self.instances if each.outcome == "refuted"), None)

    @property
    def verdict(self) -> Verdict:
        printed, mended = ({each.outcome for each in of} for of in (self.instances, self.mended))
        if "broken" in printed | mended:
            return "broken"
        if "refuted" in printed:
            if not mended or "refuted" in mended:
                return "false"
            return "typo" if mended == {"holds"} else "undecided"
        if printed != {"holds"}:
            return "undecided"
        return "vacuous" if self.vacuity else "holds"


def decided(subject: str, holds: bool, finding: str) -> Instance:
    return Instance(subject, "holds" if holds else "refuted", finding)
